"""Backward passes: moves where each element is read once, and PyTorch's sums where it is not.

Each takes the gradient of the result, the shape of the data, and the operator's other arguments.
"""

import itertools
import math
from typing import Any

import torch
from torch import Tensor

import restride as rs
from restride import cuda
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


def _pad(grad: Tensor, shape: Any, pads: list[int], mode: str, value: Tensor) -> Any:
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


def _pad_value(grad: Tensor, shape: Any, pads: list[int], mode: str, value: Tensor) -> Tensor:
    inside = torch.zeros(shape, dtype=torch.bool, device=grad.device)
    border = ops.pad(inside, pads, "constant", inside.new_full((), mode == "constant"))
    return torch.where(border, grad, 0).sum()


def _split(grads: list[Tensor], shape: Any, cuts: list[int], axis: int) -> Any:
    if sum(grad.shape[axis] for grad in grads) == shape[axis]:
        return rs.concat(grads, axis)
    whole = grads[0].new_zeros(shape)  # Cuts that go back make parts that overlap.
    for grad, start, stop in zip(grads, [None, *cuts], [*cuts, None], strict=True):
        whole[(*(slice(None),) * (axis % len(shape)), slice(start, stop))] += grad
    return whole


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
    "split_evenly": lambda grads, shape, sections, axis: rs.concat(grads, axis),
    "tile": _tile,
    "transpose": _transpose,
    "unpack": lambda grads, shape, axis, num: rs.pack(grads, axis),
}


def remember(ctx: Any, inputs: Any, output: Any) -> None:
    """The data itself is never needed, so it is not kept alive."""
    x, *rest = inputs
    ctx.shape = [each.shape for each in x] if isinstance(x, list | tuple) else x.shape
    ctx.save_for_backward(*[each if isinstance(each, Tensor) else None for each in rest])
    ctx.rest = [None if isinstance(each, Tensor) else each for each in rest]


def backward(name: str, ctx: Any, grad: Any) -> tuple[Any, ...]:
    rest = [
        fixed if saved is None else saved
        for saved, fixed in zip(ctx.saved_tensors, ctx.rest, strict=True)
    ]
    # Beside lists of tensors, PyTorch takes an empty list for one, and wants a list back.
    others: list[Any] = [[] if name == "split" and each == [] else None for each in rest]
    if name == "pad" and ctx.needs_input_grad[-1]:
        others[-1] = _pad_value(grad, ctx.shape, *rest)
    with cuda.defer_errors():  # The forward pass has checked the values.
        return (_RULES[name](grad, ctx.shape, *rest), *others)
