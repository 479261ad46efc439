"""Operators in PyTorch's own, on checked arguments. None of them waits for a device.

One that is missing here goes by its positions.
"""

import math
from typing import Any

import torch
from torch import Tensor

FAR = 2**61  # An open end: beyond any axis, and within what a SymInt holds.


def _new(view: Tensor) -> Tensor:
    return view.clone(memory_format=torch.contiguous_format)


def _modulo(places: Tensor, period: Any) -> Tensor:
    """The exporter to ONNX takes a symbolic period only as a tensor."""
    return places % (period if type(period) is int else torch.zeros_like(places) + period)


def positions(indices: Tensor, extent: int, mode: str = "raise") -> Tensor:
    """As int64 from 0 up. Under "raise", a bad index stays one."""
    wide = indices.long()
    huge = indices.dtype == torch.uint64  # Those from 2**63 up have turned negative.
    if mode == "clip":
        return (torch.where(wide < 0, extent, wide) if huge else wide).clamp(0, extent - 1)
    if mode == "wrap":
        return _modulo(wide % extent + (wide < 0) * (2**64 % extent) if huge else wide, extent)
    return torch.where(
        wide < 0, extent if huge else torch.where(wide < -extent, extent, wide + extent), wide
    )


def reverse_sequence(x: Tensor, lengths: Tensor, seq_axis: int, batch_axis: int) -> Tensor:
    def along(values: Tensor, axis: int) -> Tensor:
        return values.reshape(
            [values.shape[0] if each == axis % x.ndim else 1 for each in range(x.ndim)]
        )

    steps = along(torch.arange(x.shape[seq_axis], device=x.device), seq_axis)
    ends = along(lengths.long(), batch_axis)
    source = torch.where(
        steps < ends, ends - 1 - steps, torch.where(ends < 0, x.shape[seq_axis], steps)
    )
    return x.gather(seq_axis, source.expand(x.shape)).contiguous()


def reverse(x: Tensor, axis: list[int] | None) -> Tensor:
    axes = list(range(x.ndim)) if axis is None else axis
    return x.flip(axes).contiguous() if axes else _new(x)


def gather_layout(
    shape: Any, indices: Tensor, axis: int, batch_dims: int, mode: str
) -> tuple[Any, ...]:
    """A gather as one on four axes: the shape of x in them, the indices, and the result's shape."""
    axis %= len(shape)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    batch, outer, inner = (
        math.prod(part) for part in (shape[:batch_dims], shape[batch_dims:axis], shape[axis + 1 :])
    )
    count = math.prod(indices.shape[batch_dims:])
    places = (
        positions(indices, shape[axis], mode)
        .reshape(batch, 1, count, 1)
        .expand(batch, outer, count, inner)
    )
    return (
        (batch, outer, shape[axis], inner),
        places,
        (*shape[:axis], *indices.shape[batch_dims:], *shape[axis + 1 :]),
    )


def gather(x: Tensor, indices: Tensor, axis: int, batch_dims: int, mode: str) -> Tensor:
    layout, places, shape = gather_layout(x.shape, indices, axis, batch_dims, mode)
    if batch_dims == 0:
        return (
            x.index_select(axis, positions(indices, x.shape[axis], mode).reshape(-1))
            .reshape(shape)
            .contiguous()
        )
    return x.reshape(layout).gather(2, places).reshape(shape)


def gather_elements(x: Tensor, indices: Tensor, axis: int) -> Tensor:
    return x.gather(axis, positions(indices, x.shape[axis])).contiguous()


def tuple_key(shape: Any, indices: Tensor, batch_dims: int) -> tuple[Tensor, ...]:
    """The key with which plain indexing is `gather_nd`."""
    rank = indices.ndim - 1
    batches = [
        torch.arange(shape[axis], device=indices.device).reshape(
            [shape[axis]] + [1] * (rank - 1 - axis)
        )
        for axis in range(batch_dims)
    ]
    columns = [
        positions(column, shape[batch_dims + i]) for i, column in enumerate(indices.unbind(-1))
    ]
    # Indexing with a tensor of rank 0 would read its value.
    return tuple(each if rank else each[None] for each in batches + columns)


def gather_nd(x: Tensor, indices: Tensor, batch_dims: int) -> Tensor:
    picked = x[tuple_key(x.shape, indices, batch_dims)]
    return (picked if indices.ndim > 1 else picked[0]).contiguous()


def roll(x: Tensor, shift: list[int], axis: list[int] | None) -> Tensor:
    result, axes = (x.reshape(-1), [0]) if axis is None else (x, axis)
    for i in range(len(axes) if len(shift) == 1 else len(shift)):
        along = axes[i % len(axes)] % result.ndim
        extent, places = result.shape[along], shift[i % len(shift)]
        if type(extent) is int and not torch.jit.is_tracing():
            result = result.roll(places % max(extent, 1), along)
        else:  # An export would keep the remainder by the example's extent.
            sources = _modulo(torch.arange(extent, device=x.device) - places, extent)
            result = result.index_select(along, sources)
    return _new(x) if result is x else result.reshape(x.shape).contiguous()


def forward_slices(
    rank: int, starts: Any, stops: Any, axes: Any, steps: Any
) -> tuple[list[int], Any]:
    """PyTorch slices only forwards: the axes to reverse first, and the key."""
    backward, key = [], [slice(None)] * rank
    for axis, start, stop, step in zip(
        range(rank) if axes is None else axes, starts, stops, steps, strict=False
    ):
        first, last = (start, stop) if step > 0 else (-1 - start, -1 - stop)
        # As numbers, the open ends would put guards on a symbolic extent.
        key[axis] = slice(
            None if type(first) is int and first <= -FAR else first,
            None if type(last) is int and last >= FAR - 1 else last,
            abs(step),
        )
        backward += [axis] if step < 0 else []
    return backward, tuple(key)


def slice_(x: Tensor, *bounds: Any) -> Tensor:
    backward, key = forward_slices(x.ndim, *bounds)
    return _new((x.flip(backward) if backward else x)[key])


def pad_amounts(pads: list[int], rank: int) -> list[tuple[int, int, int]]:
    """Each axis, with what goes before and after it."""
    return [
        (axis, pads[2 * axis % len(pads)], pads[(2 * axis + 1) % len(pads)]) for axis in range(rank)
    ]


def pad_sources(extent: int, before: int, after: int, mode: str, device: torch.device) -> Tensor:
    places = torch.arange(-before, extent + after, device=device)
    if mode == "edge":
        return places.clamp(0, extent - 1)
    if mode == "wrap":
        return _modulo(places, extent)
    period = (torch.zeros_like(places) + 2 * extent - 2 * (mode == "reflect")).clamp(min=1)
    places = places % period
    return torch.minimum(places, period - int(mode == "symmetric") - places)


def pad(x: Tensor, pads: list[int], mode: str, value: Tensor) -> Tensor:
    result = x
    for axis, before, after in pad_amounts(pads, x.ndim):
        if before == 0 and after == 0:
            continue
        if mode == "constant":
            first, last = (
                value.expand([*result.shape[:axis], width, *result.shape[axis + 1 :]])
                for width in (before, after)
            )
            result = torch.cat([first, result, last], axis)
        else:
            result = result.index_select(
                axis, pad_sources(x.shape[axis], before, after, mode, x.device)
            )
    return _new(x) if result is x else result.contiguous()


def concat(xs: list[Tensor], axis: int | None) -> Tensor:
    return torch.cat([x.reshape(-1) for x in xs] if axis is None else xs, axis or 0).contiguous()


def split(x: Tensor, cuts: list[int] | int, axis: int) -> list[Tensor]:
    if not isinstance(cuts, list):
        return [_new(part) for part in x.split([x.shape[axis] // cuts] * cuts, axis)]
    lead = (slice(None),) * (axis % x.ndim)
    return [
        _new(x[(*lead, slice(*ends))]) for ends in zip([None, *cuts], [*cuts, None], strict=True)
    ]


DECOMPOSITIONS: dict[str, Any] = {
    "broadcast_to": lambda x, shape: _new(x.expand(shape)),
    "concat": concat,
    "copy": _new,
    "gather": gather,
    "gather_elements": gather_elements,
    "gather_nd": gather_nd,
    "pack": lambda xs, axis: torch.stack(xs, axis).contiguous(),
    "pad": pad,
    "reshape": lambda x, shape: _new(x).view(shape),
    "reverse": reverse,
    "reverse_sequence": reverse_sequence,
    "roll": roll,
    "slice": slice_,
    "split": split,
    "tile": lambda x, reps: x.repeat([1] * (x.ndim - len(reps)) + reps) if reps else _new(x),
    "transpose": lambda x, perm: _new(
        x.permute(list(range(x.ndim))[::-1] if perm is None else [axis % x.ndim for axis in perm])
    ),
    "unpack": lambda x, axis, num: [_new(part) for part in x.unbind(axis)],
}
