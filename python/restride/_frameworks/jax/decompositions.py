"""Operators in JAX's own, on checked arguments. One that is missing here goes by its positions."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np


def _wide(values: Any) -> Any:
    """In a type that holds any extent. A large unsigned value must not count from the end."""
    limit = jnp.iinfo(jax.dtypes.canonicalize_dtype(int)).max
    if jnp.iinfo(values.dtype).max > limit:
        values = jnp.minimum(values, values.dtype.type(limit))
    return values.astype(int)


def _reverse_sequence(x: Any, lengths: Any, seq_axis: int, batch_axis: int) -> Any:
    def along(values: Any, axis: int) -> Any:
        return jnp.expand_dims(values, [each for each in range(x.ndim) if each != axis % x.ndim])

    steps = along(jnp.arange(x.shape[seq_axis]), seq_axis)
    ends = along(_wide(lengths), batch_axis)
    return jnp.take_along_axis(x, jnp.where(steps < ends, ends - 1 - steps, steps), seq_axis)


def _gather(x: Any, indices: Any, axis: int, batch_dims: int, mode: str) -> Any:
    batch_dims += indices.ndim if batch_dims < 0 else 0
    take = functools.partial(
        jnp.take, axis=axis % x.ndim - batch_dims, mode="fill" if mode == "raise" else mode
    )
    for _ in range(batch_dims):
        take = jax.vmap(take)
    # To wrap, a large unsigned index must keep its value.
    return take(x, indices if mode == "wrap" and indices.dtype.itemsize >= 4 else _wide(indices))


def _gather_elements(x: Any, indices: Any, axis: int) -> Any:
    corner = [slice(None if i == axis % x.ndim else n) for i, n in enumerate(indices.shape)]
    return jnp.take_along_axis(x[tuple(corner)], _wide(indices), axis)


def _gather_nd(x: Any, indices: Any, batch_dims: int) -> Any:
    if batch_dims > 0:
        return jax.vmap(functools.partial(_gather_nd, batch_dims=batch_dims - 1))(x, indices)
    return x[jnp.unstack(_wide(indices), axis=-1)]


def _items(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _roll(x: Any, shift: Any, axis: Any) -> Any:
    rolled = x.ravel() if axis is None else x
    for places, along in np.broadcast(_items(shift), _items(0 if axis is None else axis)):
        # A shift may not fit JAX's integers, but its remainder does.
        rolled = jnp.roll(rolled, int(places) % max(rolled.shape[along], 1), int(along))
    return rolled.reshape(x.shape)


def _slice(x: Any, starts: Any, stops: Any, axes: Any, steps: Any) -> Any:
    key = [slice(None)] * x.ndim
    for i, bounds in enumerate(zip(_items(starts), _items(stops), strict=True)):
        step = None if steps is None else _items(steps)[i]
        key[i if axes is None else _items(axes)[i]] = slice(bounds[0], bounds[1], step)
    return x[tuple(key)]


def _split(x: Any, sections: Any, axis: int) -> list[Any]:
    if not isinstance(sections, tuple):
        return list(jnp.split(x, sections, axis))
    ends = zip((None, *sections), (*sections, None), strict=True)  # They may go back.
    return [_slice(x, start, stop, axis, None) for start, stop in ends]


def _pad(x: Any, pads: Any, mode: str, value: Any) -> Any:
    pairs = [(_items(each)[0], _items(each)[-1]) for each in _items(pads)]
    is_nested = any(isinstance(each, tuple) for each in _items(pads))
    widths = np.broadcast_to(pairs if is_nested else pads, (x.ndim, 2)).tolist() if x.ndim else []
    if mode == "constant":
        return jax.lax.pad(x, value, [(*each, 0) for each in widths])
    return jnp.pad(x, widths, mode) if widths else x


# Each takes what the operator does, without `out`.
DECOMPOSITIONS: dict[str, Any] = {
    "broadcast_to": lambda x, shape: jnp.broadcast_to(x, _items(shape)),
    "concat": jnp.concatenate,
    "copy": jnp.copy,
    "gather": _gather,
    "gather_elements": _gather_elements,
    "gather_nd": _gather_nd,
    "pack": jnp.stack,
    "pad": _pad,
    "reshape": jnp.reshape,
    "reverse": jnp.flip,
    "reverse_sequence": _reverse_sequence,
    "roll": _roll,
    "slice": _slice,
    "split": _split,
    "tile": jnp.tile,
    "transpose": lambda x, perm: jnp.transpose(x, None if perm is None else _items(perm)),
    "unpack": lambda x, axis, num: jnp.unstack(x, axis=axis),
}


def _within(values: Any, extents: Any) -> Any:
    return ((_wide(values) >= -extents) & (_wide(values) < extents)).all()


# Whether the indices or lengths are good. Where they are not, the kernels say why.
VALUES_ARE_GOOD: dict[str, Any] = {
    "gather": lambda x, indices, axis, batch_dims, mode: (
        mode != "raise" or _within(indices, x.shape[axis])
    ),
    "gather_elements": lambda x, indices, axis: _within(indices, x.shape[axis]),
    "gather_nd": lambda x, indices, batch_dims: _within(
        indices, np.array(x.shape[batch_dims:][: indices.shape[-1]], int)
    ),
    "reverse_sequence": lambda x, lengths, seq_axis, batch_axis: (
        (_wide(lengths) >= 0) & (_wide(lengths) <= x.shape[seq_axis])
    ).all(),
}
