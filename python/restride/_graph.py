"""Gives the native graph classes their Python habits: indexing, refusals and pictures."""

import math
import operator
from collections.abc import Iterator
from typing import Any, NoReturn

from restride import _functions as ops
from restride._native import Graph, Session, Value

__all__ = ["Graph", "Session", "Value"]


def _shape(value: Value, known: int | None = 0) -> tuple[Any, ...]:
    """The shape, whose rank and first `known` extents (None for all) must be known."""
    shape: tuple[Any, ...] | None = value.shape
    if shape is None or not all(isinstance(extent, int) for extent in shape[:known]):
        raise TypeError(f"too little is known of the shape of {value!r}")
    return shape


def _length(value: Value) -> int:
    if not (shape := _shape(value, 1)):
        raise TypeError(f"{value!r} has no axes")
    return int(shape[0])


def _rows(value: Value) -> Iterator[Value]:
    return iter(ops.unpack(value, num=_length(value)))


def _spell_out(key: tuple[Any, ...], rank: int) -> tuple[Any, ...]:
    """The key with an item for each axis, and with no ellipsis."""
    ellipses = [place for place, item in enumerate(key) if item is ...]
    missing = rank + len(ellipses) - sum(item is not None for item in key)
    if missing < 0 or len(ellipses) > 1:
        raise IndexError(f"too many indices for a value of rank {rank}")
    place = ellipses[0] if ellipses else len(key)
    return (*key[:place], *[slice(None)] * missing, *key[place + 1 :])


def _index(value: Value, key: object) -> Value:
    """NumPy's basic indexing, as a slice and a reshape."""
    shape = _shape(value)
    items = _spell_out(key if isinstance(key, tuple) else (key,), len(shape))
    ranges = []
    for extent, item in zip(shape, (item for item in items if item is not None), strict=True):
        if isinstance(item, slice):
            ranges.append(item)
            continue
        if isinstance(item, Value | bool) or getattr(item, "ndim", 0) or isinstance(item, list):
            raise TypeError("a value takes integers and slices as indices: use restride.gather")
        if not isinstance(extent, int):
            raise TypeError(
                f"an integer index needs a known extent of {value!r}: use restride.gather"
            )
        position = operator.index(item)
        if not -extent <= position < extent:
            raise IndexError(f"index {position} is out of range for an axis of {extent} entries")
        ranges.append(slice(position, position + 1 or None))
    starts, stops = [each.start for each in ranges], [each.stop for each in ranges]
    part = ops.slice(value, starts, stops, None, [each.step for each in ranges])
    if all(isinstance(item, slice) for item in items):
        return part
    extents = iter(part.shape)
    spelled = [(item, 1 if item is None else next(extents)) for item in items]
    kept = [extent for item, extent in spelled if item is None or isinstance(item, slice)]
    return ops.reshape(part, [-1 if extent is None else extent for extent in kept])


def _refuse_data(value: Value, *_arguments: object, **_keywords: object) -> NoReturn:
    raise TypeError(
        f"{value!r} has no data yet, so a graph or a fused function cannot branch or compute on it."
        " Use only restride's operators on it, and pass what steers the code as numbers or lists."
    )


def _picture(graph: Graph) -> str | None:
    """For notebooks, which show the text instead where Graphviz is not installed."""
    import shutil
    import subprocess

    if not (dot := shutil.which("dot")):
        return None
    return subprocess.check_output([dot, "-Tsvg"], input=graph.to_dot(), encoding="utf-8")


_NEEDS_DATA = (
    *("__bool__", "__int__", "__index__", "__float__", "__complex__", "__array__", "__setitem__"),
    *("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__", "__contains__"),
    *("__add__", "__sub__", "__mul__", "__truediv__", "__mod__", "__neg__"),
    *("all", "any", "item", "max", "mean", "min", "sum", "tolist"),
)
_VALUE_MEMBERS = {
    "ndim": property(lambda value: len(_shape(value))),
    "size": property(lambda value: math.prod(_shape(value, None))),
    "T": property(ops.transpose),
    "__len__": _length,
    "__iter__": _rows,
    "__getitem__": _index,
    **dict.fromkeys(_NEEDS_DATA, _refuse_data),
}
for _class, _members in (
    (Value, _VALUE_MEMBERS),
    (Graph, {"_repr_svg_": _picture, "__repr__": Graph.__str__}),
):
    for _name, _member in _members.items():
        setattr(_class, _name, _member)
