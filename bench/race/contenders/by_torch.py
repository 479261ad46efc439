from typing import Any

import torch

from race.cases import Array, Case
from race.contenders import (
    Ways,
    leading_axes_are_batch_and_steps,
    mirrored_positions,
    mirrored_rows,
)

VERSION = torch.__version__


def to_numpy(result: Any) -> Any:
    return result.numpy()


def _own(array: Array) -> Any:
    return torch.from_numpy(array).clone()


def reverse_sequence(case: Case, array: Array, lengths: Array) -> Ways:
    x, seq = _own(array), case.attributes["seq_axis"]
    positions = mirrored_positions(case, torch, _own(lengths))
    yield "gather", lambda: x.gather(seq, positions().expand(x.shape))
    if leading_axes_are_batch_and_steps(case):
        rows, flat = mirrored_rows(case, torch, _own(lengths)), x.flatten(0, 1)
        yield "index_select", lambda: flat.index_select(0, rows()).view(x.shape)


def reverse(case: Case, array: Array) -> Ways:
    x, axes = _own(array), case.axes
    yield "flip", lambda: x.flip(axes)
    if len(axes) == 1:
        order = torch.arange(x.shape[axes[0]]).flip(0)
        yield "index_select", lambda: x.index_select(axes[0], order)


def gather(case: Case, array: Array, picks: Array) -> Ways:
    x, axis = _own(array), case.axes[0]
    indices = _own(picks) if picks.itemsize >= 4 else _own(picks).int()
    if case.attributes.get("batch_dims"):
        entries, rows = torch.arange(len(x))[:, None], x.flatten(0, 1)
        starts, picked = entries * x.shape[1], (*indices.shape, *x.shape[2:])
        yield "indexing", lambda: x[entries, indices]
        yield "index_select", lambda: rows.index_select(0, (indices + starts).view(-1)).view(picked)
        if x.ndim == 2:
            yield "gather", lambda: x.gather(1, indices)
        return
    flat, shape = indices.view(-1), (*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])
    yield "index_select", lambda: x.index_select(axis, flat).view(shape)
    key = (*[slice(None)] * axis, indices)
    yield "indexing", lambda: x[key].contiguous()
    spread = flat.long().view([-1 if i == axis else 1 for i in range(x.ndim)])
    spread = spread.expand(*x.shape[:axis], -1, *x.shape[axis + 1 :])
    yield "gather", lambda: x.gather(axis, spread).view(shape)


def unpack(case: Case, array: Array) -> Ways:
    x, axis, dense = _own(array), case.axes[0], torch.contiguous_format
    yield "copies", lambda: [part.clone(memory_format=dense) for part in x.unbind(axis)]
    yield "one copy", lambda: x.movedim(axis, 0).clone(memory_format=dense).unbind()
