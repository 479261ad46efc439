"""JAX. Arrays with values are moved at once. Traced ones go through a primitive, which on the CPU
calls the kernels through XLA's foreign function interface, and elsewhere is decomposed."""

import functools
import operator
import sys
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from restride._frameworks import Call, dlpack


def is_readable(array: Any) -> bool:
    if isinstance(array, jax.core.Tracer):
        return False
    devices = array.devices()
    return len(devices) == 1 and next(iter(devices)).platform == "cpu"


def view(array: Any) -> Any:
    return np.asarray(array)


memory = view


def wrap(result: Any, like: Any) -> Any:
    return jax.device_put(result, like.sharding if like.committed else None, may_alias=True)


def _reverse_sequence(x: Any, lengths: Any, seq_axis: int, batch_axis: int) -> list[Any]:
    def along(values: Any, axis: int) -> Any:
        return jnp.expand_dims(values, [each for each in range(x.ndim) if each != axis])

    steps, lengths = (
        along(jnp.arange(x.shape[seq_axis]), seq_axis),
        along(lengths.astype(int), batch_axis),
    )
    source = jnp.where(steps < lengths, lengths - 1 - steps, steps)
    return [jnp.take_along_axis(x, source, seq_axis)]


def _gather(x: Any, indices: Any, axis: int, batch_dims: int, mode: str) -> list[Any]:
    take = functools.partial(
        jnp.take, axis=axis - batch_dims, mode="fill" if mode == "raise" else mode
    )
    for _ in range(batch_dims):
        take = jax.vmap(take)
    # A narrow type may not hold the axis's extent.
    return [take(x, indices.astype(int) if indices.dtype.itemsize < 4 else indices)]


_DECOMPOSITIONS: dict[str, Any] = {
    "reverse_sequence": _reverse_sequence,
    "reverse": lambda x, axes: [jnp.flip(x, axes)],
    "gather": _gather,
    "unpack": lambda x, axis, num: list(jnp.unstack(x, axis=axis)),
}

_move = Primitive("restride")
_move.multiple_results = True


def _bind(name: str, inputs: Any, *attributes: Any) -> list[Any]:
    return list(_move.bind(*inputs, name=name, attributes=attributes))


def _decompose(*inputs: Any, name: str, attributes: Any) -> Any:
    return _DECOMPOSITIONS[name](*inputs, *attributes)


def _shaped_like(x: Any, shape: tuple[int, ...]) -> Any:
    """It keeps the axes of `shard_map` over which `x` varies."""
    whole = x.sharding.update(spec=jax.sharding.PartitionSpec())
    return x.update(shape=shape, sharding=whole, weak_type=False)


def _result_types(*inputs: Any, name: str, attributes: Any) -> list[Any]:
    shapes = Call(name, list(inputs), attributes, None).result_shapes()
    return [_shaped_like(inputs[0], shape) for shape in shapes]


def _call_kernels(*inputs: Any, name: str, attributes: Any) -> Any:
    results = _result_types(*map(jax.typeof, inputs), name=name, attributes=attributes)
    if inputs[0].dtype.kind == "V" or not results:  # XLA's buffers show NumPy only its own types.
        bits = jnp.dtype(f"u{inputs[0].dtype.itemsize}")
        moved = results and _call_kernels(
            inputs[0].view(bits), *inputs[1:], name=name, attributes=attributes
        )
        return [each.view(inputs[0].dtype) for each in moved]

    def fill(_context: Any, out: Any, *buffers: Any) -> None:
        arrays = [np.asarray(each) for each in out]
        Call(
            name, [*map(np.asarray, buffers)], attributes, arrays if name == "unpack" else arrays[0]
        ).run()

    return buffer_callback(
        fill, [jax.ShapeDtypeStruct(each.shape, each.dtype) for each in results]
    )(*inputs)


def _push_tangent(primals: Any, tangents: Any, **move: Any) -> Any:
    tangent = ad.instantiate_zeros(tangents[0])
    return _move.bind(*primals, **move), _move.bind(tangent, *primals[1:], **move)


def _pull_cotangents(cotangents: Any, x: Any, *rest: Any, name: str, attributes: Any) -> list[Any]:
    cotangents = [ad.instantiate_zeros(each) for each in cotangents]
    if name.startswith("reverse"):  # Each is its own inverse.
        pulled = _bind(name, (*cotangents, *rest), *attributes)
    else:
        like = jax.ShapeDtypeStruct(x.aval.shape, x.aval.dtype)
        pulled = jax.linear_transpose(
            lambda x: _decompose(x, *rest, name=name, attributes=attributes), like
        )(cotangents)
    return [*pulled, *[None] * len(rest)]


def _move_batch(inputs: Any, axes: Any, *, name: str, attributes: Any) -> Any:
    """The mapped axis goes first, and the operator's own axes move up."""
    size = next(
        each.shape[axis] for each, axis in zip(inputs, axes, strict=True) if axis is not None
    )
    x, *rest = (
        batching.bdim_at_front(each, axis, size) for each, axis in zip(inputs, axes, strict=True)
    )
    if name == "reverse":
        results = _bind(name, [x], tuple(axis + 1 for axis in attributes[0]))
    elif name == "unpack":
        results = _bind(name, [x], attributes[0] + 1, None)
    elif name == "gather":
        results = _bind(name, [x, *rest], attributes[0] + 1, attributes[1] + 1, attributes[2])
    else:
        seq_axis, batch_axis = attributes
        x = jnp.moveaxis(x, batch_axis + 1, 1)
        rows = x.reshape(size * x.shape[1], *x.shape[2:])
        (rows,) = _bind(name, [rows, rest[0].ravel()], seq_axis + (seq_axis < batch_axis), 0)
        results = [jnp.moveaxis(rows.reshape(x.shape), 1, batch_axis + 1)]
    return results, [0] * len(results)


_compiled = jax.jit(_move.bind, static_argnames=("name", "attributes"))


def _run_compiled(*inputs: Any, **move: Any) -> Any:
    with jax.disable_jit(False):  # Or it would call itself.
        return _compiled(*inputs, **move)


_move.def_abstract_eval(_result_types)
_move.def_impl(_run_compiled)
mlir.register_lowering(_move, mlir.lower_fun(_decompose))
mlir.register_lowering(_move, mlir.lower_fun(_call_kernels), platform="cpu")
ad.primitive_jvps[_move] = _push_tangent
ad.primitive_transposes[_move] = _pull_cotangents
batching.primitive_batchers[_move] = _move_batch


def _counted_from_the_front(call: Call) -> tuple[Any, ...]:
    rank = call.inputs[0].ndim
    first, *rest = call.attributes
    if call.name == "reverse":
        return (
            tuple(int(axis) % rank for axis in (range(rank) if first is None else np.ravel(first))),
        )
    if call.name == "reverse_sequence":
        rest[0] = operator.index(rest[0]) % rank
    if call.name == "gather":
        rest[0] = operator.index(rest[0] + call.inputs[1].ndim if rest[0] < 0 else rest[0])
    return (operator.index(first) % rank, *rest)


def _has_whole_bytes(dtype: Any) -> bool:
    is_key = jax.dtypes.issubdtype(dtype, jax.dtypes.extended)
    return not is_key and (dtype.kind == "b" or jax.dtypes.itemsize_bits(dtype) >= 8)


def apply(call: Call) -> Any:
    if call.out is not None:
        raise TypeError(f"{call.name}: JAX's arrays do not change, so there is no out")
    for each in call.inputs:
        if isinstance(each, jax.Array) and not _has_whole_bytes(each.dtype):
            raise TypeError(f"{call.name}: the elements of {each.dtype} are not plain bytes")
    if all(map(dlpack.has_values, call.inputs)):
        return dlpack.run_on_views(call, sys.modules[__name__])
    if call.name not in _DECOMPOSITIONS:
        raise TypeError(
            f"{call.name}: of traced arrays and those on other devices, only"
            f" {', '.join(_DECOMPOSITIONS)} are taken. jax.numpy has the others."
        )
    call = call.but(inputs=[*map(_as_jax, call.inputs)])
    call.result_shapes()
    results = _bind(call.name, call.inputs, *_counted_from_the_front(call))
    return tuple(results) if call.has_many_results else results[0]


def _as_jax(given: Any) -> Any:
    if isinstance(given, jax.Array):
        return given
    values = dlpack.as_indexable(given)
    array = jnp.asarray(values.astype(jax.dtypes.canonicalize_dtype(values.dtype)))
    if values.dtype.kind in "iu" and (values.astype(array.dtype) != values).any():
        raise ValueError("an integer does not fit the 32 bits that JAX has without jax_enable_x64")
    return array
