"""One primitive for all operators, with its rules for compiling, differentiating and mapping.

Its operands are those of a `Call`. Each starts with `mapped` axes that `vmap` has added, on which
an extent of 1 is broadcast.
"""

import functools
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from restride._frameworks import Call, positions
from restride._frameworks.jax import kernels
from restride._frameworks.jax.decompositions import DECOMPOSITIONS, VALUES_ARE_GOOD

# The results that XLA's own operators make in the time of a call out of XLA, and of each further
# mapped entry within that call.
_CALL_BYTES = 1 << 20
_ENTRY_BYTES = 128 << 10
# XLA merges the other operators that it knows into their neighbours, which a kernel cannot beat.
_FASTER_AS_KERNELS = {"reverse", "unpack", *VALUES_ARE_GOOD}
_THEIR_OWN_INVERSES = {"reverse", "reverse_sequence"}

_move = Primitive("restride")
_move.multiple_results = True


def bind(call: Call, mapped: int = 0) -> list[Any]:
    """The attributes that are no operands must be hashable."""
    fixed = call.without_operands().attributes
    return list(_move.bind(*call.operands, name=call.name, attributes=fixed, mapped=mapped))


def _on_call(rule: Callable[[Call, int], Any]) -> Any:
    def on_operands(*operands: Any, name: str, attributes: Any, mapped: int) -> Any:
        return rule(Call.of_operands(name, operands, attributes), mapped)

    return on_operands


def _types(call: Call, mapped: int) -> list[Any]:
    batch = np.broadcast_shapes(*(each.shape[:mapped] for each in call.operands))
    entries = [jax.ShapeDtypeStruct(each.shape[mapped:], each.dtype) for each in call.inputs]
    zeros = [0] * len(call.elements)
    shapes = call.with_operands(entries + zeros).result_shapes()
    return [jax.ShapeDtypeStruct(batch + shape, call.inputs[0].dtype) for shape in shapes]


def _abstract_results(call: Call, mapped: int) -> list[Any]:
    """They keep the axes of `shard_map` over which the first input varies."""
    x = call.inputs[0]
    whole = x.sharding.update(spec=jax.sharding.PartitionSpec())
    return [
        x.update(shape=each.shape, sharding=whole, weak_type=False) for each in _types(call, mapped)
    ]


def _for_each_entry(function: Any, call: Call, mapped: int) -> Any:
    """Calls a function of the operator's arguments, as `vmap` would."""
    if mapped == 0:
        return function(*call.arguments())
    is_shared = all(each.shape[0] == 1 for each in call.operands)
    axes = [0 if is_shared or each.shape[0] != 1 else None for each in call.operands]
    operands = [
        each[0] if axis is None else each for each, axis in zip(call.operands, axes, strict=True)
    ]

    def on_entries(*entries: Any) -> Any:
        return _for_each_entry(function, call.with_operands(entries), mapped - 1)

    return jax.vmap(on_entries, tuple(axes))(*operands)


def _numbered(call: Call) -> Call:
    shapes = [each.shape for each in call.data]
    if positions.count(shapes) > jnp.iinfo(jax.dtypes.canonicalize_dtype(int)).max:
        raise ValueError(f"{call.name}: so many elements need jax_enable_x64")
    return positions.numbered(
        call, shapes, lambda start, stop: start + jax.lax.iota(int, stop - start)
    )


def _by_positions(call: Call, mapped: int) -> list[Any]:
    """The host finds the sources, and the data stays on its device."""
    numbered = _numbered(call)
    types = _types(numbered, mapped)
    hollow = call.without_operands()

    def find_sources(*operands: Any) -> list[Any]:
        sources = [np.empty(each.shape, each.dtype) for each in types]
        kernels.fill(hollow.with_operands([*map(np.asarray, operands)]), sources, mapped)
        return sources

    zeros = functools.partial(jnp.zeros, dtype=call.inputs[0].dtype)
    row = jnp.concatenate(positions.flattened(call, zeros))
    return [row[each] for each in jax.pure_callback(find_sources, types, *numbered.operands)]


def decompose(call: Call, mapped: int = 0) -> list[Any]:
    """In JAX's own operators."""
    if call.name not in DECOMPOSITIONS:
        return _by_positions(call, mapped)
    results = _for_each_entry(DECOMPOSITIONS[call.name], call, mapped)
    return list(results) if call.has_many_results else [results]


def _kernels_are_faster(name: str, types: list[Any], mapped: int) -> bool:
    total = sum(each.size * each.dtype.itemsize for each in types)
    entries = math.prod(types[0].shape[:mapped])
    return name in _FASTER_AS_KERNELS and total >= _CALL_BYTES + (entries - 1) * _ENTRY_BYTES


def _with_checked_indices(call: Call, types: list[Any], mapped: int) -> Call:
    """The program leaves XLA only to report a bad one."""
    may_skip = call.name in VALUES_ARE_GOOD
    are_good = may_skip and jnp.all(_for_each_entry(VALUES_ARE_GOOD[call.name], call, mapped))

    def checked() -> list[Any]:
        zero = kernels.check_values(call, types, mapped)
        return [each + zero.astype(each.dtype) for each in call.indices]

    return call.with_indices(jax.lax.cond(are_good, lambda: call.indices, checked))


def _on_cpu(call: Call, mapped: int) -> list[Any]:
    types = _types(call, mapped)
    is_empty = any(each.size == 0 for each in call.data)  # JAX refuses some empty axes.
    if call.name not in DECOMPOSITIONS or is_empty or _kernels_are_faster(call.name, types, mapped):
        return kernels.run(call, types, mapped)
    return decompose(_with_checked_indices(call, types, mapped) if call.indices else call, mapped)


def _lowering(rule: Callable[[Call, int], list[Any]]) -> Any:
    def on_bits(call: Call, mapped: int) -> list[Any]:
        """XLA would change the NaNs of narrow floats, and its buffers show NumPy only its types."""
        dtype = call.inputs[0].dtype
        if not _types(call, mapped):
            return []
        if not jnp.issubdtype(dtype, jnp.floating) or dtype.itemsize > 2:
            return rule(call, mapped)
        bits = [each.view(f"u{dtype.itemsize}") for each in call.data]
        return [each.view(dtype) for each in rule(call.with_data(bits), mapped)]

    return mlir.lower_fun(_on_call(on_bits))


def _push_tangents(primals: Any, tangents: Any, *, name: str, attributes: Any, mapped: int) -> Any:
    call = Call.of_operands(name, primals, attributes)
    moved = [*map(ad.instantiate_zeros, call.with_operands(tangents).data)]
    return bind(call, mapped), bind(call.with_data(moved), mapped)


def _gradients(call: Call, mapped: int, cotangents: list[Any]) -> list[Any]:
    """Of the data, of which the call holds only the types."""
    x, shapes = call.inputs[0], [each.shape for each in call.data]
    if call.name in _THEIR_OWN_INVERSES and x.shape == cotangents[0].shape:
        return bind(call.with_data(cotangents), mapped)
    if call.name in DECOMPOSITIONS:
        transposed = jax.linear_transpose(
            lambda *data: decompose(call.with_data(data), mapped), *call.data
        )
        return list(transposed(cotangents))
    row = jnp.zeros(positions.count(shapes), x.dtype)
    for sources, cotangent in zip(bind(_numbered(call), mapped), cotangents, strict=True):
        row = row.at[sources].add(cotangent)
    return positions.unflattened(row, shapes)


def _pull_cotangents(
    cotangents: Any, *operands: Any, name: str, attributes: Any, mapped: int
) -> list[Any]:
    call = Call.of_operands(name, operands, attributes)
    types = [each.aval if ad.is_undefined_primal(each) else jax.typeof(each) for each in call.data]
    pulled = _gradients(call.with_data(types), mapped, [*map(ad.instantiate_zeros, cotangents)])
    pairs = zip(operands, call.with_data(pulled).operands, strict=True)
    return [gradient if ad.is_undefined_primal(each) else None for each, gradient in pairs]


def _map_one_more_axis(operands: Any, axes: Any, *, mapped: int, **move: Any) -> Any:
    operands = [
        each[None] if axis is None else jnp.moveaxis(each, axis, 0)
        for each, axis in zip(operands, axes, strict=True)
    ]
    results = _move.bind(*operands, mapped=mapped + 1, **move)
    return results, [0] * len(results)


_compiled = jax.jit(_move.bind, static_argnames=("name", "attributes", "mapped"))


def _run_compiled(*operands: Any, **move: Any) -> Any:
    with jax.disable_jit(False):  # Or it would call itself.
        return _compiled(*operands, **move)


_move.def_abstract_eval(_on_call(_abstract_results))
_move.def_impl(_run_compiled)
mlir.register_lowering(_move, _lowering(decompose))
mlir.register_lowering(_move, _lowering(_on_cpu), platform="cpu")
ad.primitive_jvps[_move] = _push_tangents
ad.primitive_transposes[_move] = _pull_cotangents
batching.primitive_batchers[_move] = _map_one_more_axis
