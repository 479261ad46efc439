"""What every operator has in common, for the libraries that have no rule for one.

An operator only moves elements. So, run on their position numbers, it tells where each element of
its results comes from. A take at those sources is the operator, and a sum into them is its
gradient. `flattened` lays the elements out, and `numbered` counts them in the same order.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

from restride._frameworks import Call

# Position 0 holds a zero, so that an operator may also fill its result with zeros.
_FIRST = 1


def ranges(shapes: list[Any]) -> Iterator[tuple[Any, Any]]:
    """Where the positions of each operand start and stop, given their shapes."""
    start = _FIRST
    for shape in shapes:
        stop = start + math.prod(shape)
        yield start, stop
        start = stop


def count(shapes: list[Any]) -> Any:
    return _FIRST + sum([math.prod(shape) for shape in shapes])


def numbered(call: Call, shapes: list[Any], arange: Callable[[Any, Any], Any]) -> Call:
    """The call with position numbers for its data, which has these shapes."""
    pairs = zip(ranges(shapes), shapes, strict=True)
    return call.with_data([arange(*ends).reshape(shape) for ends, shape in pairs])


def flattened(call: Call, zeros: Callable[[int], Any]) -> list[Any]:
    """The parts of the row that has each element at its position."""
    return [zeros(_FIRST), *[each.reshape(-1) for each in call.data]]


def unflattened(row: Any, shapes: list[Any]) -> list[Any]:
    pairs = zip(ranges(shapes), shapes, strict=True)
    return [row[start:stop].reshape(shape) for (start, stop), shape in pairs]
