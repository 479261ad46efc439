"""The rules that serve any operator: see `positions.py`. Each takes a call in canonical form."""

import functools
import math
import re
from typing import Any

import torch
from torch import Tensor

from restride import _native
from restride._frameworks import Call, gpu, positions
from restride._frameworks.pytorch import schemas


def _sources(call: Call, shapes: list[Any], device: torch.device) -> list[Tensor]:
    """On a device without kernels, the host finds them."""
    has_kernels = device.type == "meta" or (gpu.KERNELS_ARE_ON and device.type == "cuda")
    finder = device if has_kernels else torch.device("cpu")
    call = call.with_indices([each.to(finder) for each in call.indices])
    call = positions.numbered(call, shapes, functools.partial(torch.arange, device=finder))
    found = schemas.run(call)
    return [each.to(device) for each in (found if call.has_many_results else [found])]


def decompose(call: Call) -> Any:
    x = call.data[0]
    row = torch.cat(positions.flattened(call, x.new_zeros))
    results = [
        row.index_select(0, each.reshape(-1)).view(each.shape)
        for each in _sources(call, [each.shape for each in call.data], x.device)
    ]
    return results if call.has_many_results else results[0]


def _in_one_row(parts: list[Tensor]) -> Tensor:
    flat = [each.reshape(-1) for each in parts]
    return flat[0] if len(flat) == 1 else torch.cat(flat)


def gradients(call: Call, shapes: list[Any], grads: list[Tensor]) -> list[Tensor]:
    """One for each part of the data, which has these shapes."""
    sources, grad = _in_one_row(_sources(call, shapes, grads[0].device)), _in_one_row(grads)
    row = grad.new_zeros(positions.count(shapes)).index_add_(0, sources, grad)
    return positions.unflattened(row, shapes)


def _evaluate(extent: int | str, sizes: dict[str, Any]) -> Any:
    """Of a sum of products, such as `n0*n1*2-1`."""
    total = 0
    for sign, term in re.findall(r"([+-]?)([^+-]+)", str(extent)):
        product = math.prod(sizes[each] if each in sizes else int(each) for each in term.split("*"))
        total = total - product if sign == "-" else total + product
    return total


def result_shapes(call: Call) -> list[Any]:
    """A symbolic size stays one where the shape function takes it as a name. Else it is fixed."""
    sizes: dict[str, Any] = {}

    def named(size: Any) -> int | str:
        if isinstance(size, int):
            return size
        sizes[name := f"n{len(sizes)}"] = size
        return name

    def infer(extent_of: Any) -> list[Any]:
        types = [(each.dtype, [*map(extent_of, each.shape)]) for each in call.inputs]
        return _native.infer(call.name, types, attributes)

    fixed = torch.utils._pytree.tree_map_only(torch.SymInt, int, call.attributes)
    hollow = call.but(attributes=fixed).with_operands(call.inputs + [0] * len(call.elements))
    attributes = schemas.for_kernels(hollow).attributes
    try:
        shapes = infer(named)
    except ValueError:  # It needs a number, or the call is wrong and fails again.
        return infer(int)
    if any(None in shape for shape in shapes):
        return infer(int)
    return [[_evaluate(extent, sizes) for extent in shape] for shape in shapes]
