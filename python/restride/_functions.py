"""The operators as functions. Their rules live in the C++ library."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

from restride import _native

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Array = NDArray[Any]

_reverse_sequence = _native.bind("reverse_sequence")
_reverse = _native.bind("reverse")
_gather = _native.bind("gather")
_unpack = _native.bind("unpack")


def reverse_sequence(
    x: ArrayLike,
    lengths: ArrayLike,
    seq_axis: int,
    batch_axis: int = 0,
    *,
    out: Array | None = None,
) -> Array:
    """For each batch entry `b`, reverse the first `lengths[b]` steps and copy the rest.

    `lengths` is 1-D, with one integer from 0 to `x.shape[seq_axis]` for each position along
    `batch_axis`. With `out=x` this works in place.

    >>> reverse_sequence([[1, 2, 3], [4, 5, 6]], [3, 2], seq_axis=1).tolist()
    [[3, 2, 1], [5, 4, 6]]
    """
    return _reverse_sequence(x, lengths, seq_axis, batch_axis, out)


def reverse(
    x: ArrayLike, axis: int | Sequence[int] | None = None, *, out: Array | None = None
) -> Array:
    """Reverse one axis, several, or by default all. With `out=x` this works in place.

    >>> reverse([[1, 2, 3], [4, 5, 6]], -1).tolist()
    [[3, 2, 1], [6, 5, 4]]
    """
    return _reverse(x, axis, out)


def gather(
    x: ArrayLike,
    indices: ArrayLike,
    axis: int = 0,
    *,
    batch_dims: int = 0,
    mode: Literal["raise", "clip", "wrap"] = "raise",
    out: Array | None = None,
) -> Array:
    """Pick entries along `axis`.

    The result has shape `x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1:]`. The
    first `batch_dims` axes of `x` and `indices` go in step. `mode` is as in `numpy.take`.

    >>> gather([[1, 2, 3], [4, 5, 6]], [-1, 0], axis=1).tolist()
    [[3, 1], [6, 4]]
    """
    return _gather(x, indices, axis, batch_dims, mode, out)


def unpack(
    x: ArrayLike, axis: int = 0, *, num: int | None = None, out: Sequence[Array] | None = None
) -> tuple[Array, ...]:
    """Return one array for each position along `axis`, all made in one pass over `x`.

    `num`, if given, must equal `x.shape[axis]`. `out` has an array for each result.

    >>> [part.tolist() for part in unpack([[1, 2, 3], [4, 5, 6]], axis=1)]
    [[1, 4], [2, 5], [3, 6]]
    """
    return _unpack(x, axis, num, out)
