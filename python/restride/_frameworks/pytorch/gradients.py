"""Backward passes that are faster than going by positions: moves, or sums along whole axes.

Each takes the gradient of the result, the shape of the data, and the operator's other arguments.
It gives None for a call that it does not serve.
"""

import itertools
import math
from typing import Any

from torch import Tensor

import restride as rs
from restride import cuda
from restride._frameworks import Call
from restride._frameworks.pytorch import by_positions
from restride._frameworks.pytorch import decompositions as ops


def _gather(
    grad: Tensor, shape: Any, indices: Tensor, axis: int, batch_dims: int, mode: str
) -> Tensor:
    layout, places, _ = ops.gather_layout(shape, indices, axis, batch_dims, mode)
    if batch_dims != 0:
        return grad.new_zeros(layout).scatter_add(2, places, grad.reshape(places.shape)).view(shape)
    axis %= len(shape)
    rows = ops.positions(indices, shape[axis], mode).reshape(-1)
    return grad.new_zeros(shape).index_add_(
        axis, rows, grad.reshape(*shape[:axis], rows.shape[0], *shape[axis + 1 :])
    )


def _gather_elements(grad: Tensor, shape: Any, indices: Tensor, axis: int) -> Tensor:
    return grad.new_zeros(shape).scatter_add_(axis, ops.positions(indices, shape[axis]), grad)


def _gather_nd(grad: Tensor, shape: Any, indices: Tensor, batch_dims: int) -> Tensor:
    key = ops.tuple_key(shape, indices, batch_dims)
    return grad.new_zeros(shape).index_put_(
        key, grad if indices.ndim > 1 else grad[None], accumulate=True
    )


def _transpose(grad: Tensor, shape: Any, perm: list[int] | None) -> Any:
    return rs.transpose(
        grad, perm and sorted(range(len(shape)), key=lambda i: perm[i] % len(shape))
    )


def _tile(grad: Tensor, shape: Any, reps: list[int]) -> Tensor:
    extents = [1] * (grad.ndim - len(shape)) + list(shape)
    pairs = zip([1] * (grad.ndim - len(reps)) + reps, extents, strict=True)
    copies = grad.reshape([each for pair in pairs for each in pair])
    return copies.sum(list(range(0, copies.ndim, 2))).reshape(shape)


def _slice(grad: Tensor, shape: Any, *bounds: Any) -> Any:
    backward, key = ops.forward_slices(len(shape), *bounds)
    whole = grad.new_zeros(shape)
    whole[key] = grad
    return rs.reverse(whole, backward) if backward else whole


def _pad(grad: Tensor, shape: Any, pads: list[int], mode: str, value: None) -> Any:
    amounts = ops.pad_amounts(pads, len(shape))
    if mode == "constant":
        return rs.slice(
            grad,
            [before for _, before, _ in amounts],
            [before + shape[axis] for axis, before, _ in amounts],
        )
    for axis, before, after in amounts:
        if before != 0 or after != 0:
            sources = ops.pad_sources(shape[axis], before, after, mode, grad.device)
            grad = grad.new_zeros(
                [*grad.shape[:axis], shape[axis], *grad.shape[axis + 1 :]]
            ).index_add_(axis, sources, grad)
    return grad


def _split(grads: list[Tensor], shape: Any, cuts: Any, axis: int) -> Any:
    parts_overlap = sum(grad.shape[axis] for grad in grads) != shape[axis]
    return None if parts_overlap else rs.concat(grads, axis)


def _concat(grad: Tensor, shapes: Any, axis: int | None) -> list[Any]:
    sizes = [math.prod(shape) if axis is None else shape[axis] for shape in shapes]
    parts = rs.split(grad, list(itertools.accumulate(sizes))[:-1], axis or 0)
    return [part.view(shape) for part, shape in zip(parts, shapes, strict=True)]


_RULES: dict[str, Any] = {
    "broadcast_to": lambda grad, shape, _: grad.sum_to_size(shape),
    "concat": _concat,
    "copy": lambda grad, shape: grad,
    "gather": _gather,
    "gather_elements": _gather_elements,
    "gather_nd": _gather_nd,
    "pack": lambda grad, shapes, axis: list(rs.unpack(grad, axis)),
    "pad": _pad,
    "reshape": lambda grad, shape, _: grad.reshape(shape),
    "reverse": lambda grad, shape, axis: rs.reverse(grad, axis),
    "reverse_sequence": lambda grad, shape, *rest: rs.reverse_sequence(grad, *rest),
    "roll": lambda grad, shape, shift, axis: rs.roll(grad, [-each for each in shift], axis),
    "slice": _slice,
    "split": _split,
    "tile": _tile,
    "transpose": _transpose,
    "unpack": lambda grads, shape, axis, num: rs.pack(grads, axis),
}


def remember(ctx: Any, call: Call) -> None:
    """The data itself is never needed, so it is not kept alive."""
    ctx.call = call.without_operands()
    ctx.shapes = [each.shape for each in call.data]
    ctx.has_rule = call.name in _RULES and not any(each.requires_grad for each in call.elements)
    ctx.save_for_backward(*call.indices)


def of_data(ctx: Any, grads: list[Tensor]) -> list[Tensor | None]:
    call = ctx.call.with_indices(ctx.saved_tensors)
    with cuda.defer_errors():  # The forward pass has checked the values.
        if ctx.has_rule:
            pulled = _RULES[call.name](
                grads if call.has_many_results else grads[0],
                ctx.shapes if call.has_many_inputs else ctx.shapes[0],
                *call.arguments()[1:],
            )
            if pulled is not None:
                return (pulled if call.has_many_inputs else [pulled]) + [None] * len(call.elements)
        return [*by_positions.gradients(call, ctx.shapes, grads)]
