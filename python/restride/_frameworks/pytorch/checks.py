"""The operators' own checks, for calls that PyTorch's operators carry out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch.compiler import is_dynamo_compiling

from restride._frameworks import Call, split_arguments


def as_call(name: str, arguments: Sequence[Any]) -> Call:
    """From the arguments of an operator in `torch.ops.restride`."""
    call = split_arguments(name.removesuffix("_evenly"), [*arguments, None])
    if name != "pad" or len(pads := call.attributes[0]) <= 2:
        return call
    return call.but(attributes=([*zip(pads[::2], pads[1::2], strict=True)], *call.attributes[1:]))


def check_types(name: str, arguments: Sequence[Any]) -> None:
    """With symbolic sizes, this is left to the kernel or to PyTorch's operators."""
    leaves = torch.utils._pytree.tree_leaves(arguments)
    numbers = [
        n for each in leaves for n in (each.shape if isinstance(each, torch.Tensor) else [each])
    ]
    if not any(isinstance(number, torch.SymInt) for number in numbers):
        call = as_call(name, arguments)
        fixed = tuple(0 if isinstance(each, torch.Tensor) else each for each in call.attributes)
        call.but(attributes=fixed).result_shapes()


def _can_wait_for(values: torch.Tensor) -> bool:
    if torch.compiler.is_compiling() or type(values) is not torch.Tensor or values.is_meta:
        return False
    if (
        torch._C._functorch.is_functorch_wrapped_tensor(values)
        or torch._C._are_functorch_transforms_active()
    ):
        return False
    return not (values.is_cuda and torch.cuda.is_current_stream_capturing())


def on_one_device(
    call: Call, name: str, tensors: list[torch.Tensor], attributes: list[Any]
) -> list[torch.Tensor]:
    """Checks the call, and brings indices and lengths from the host to the device of the data."""
    given = [each for each in call.inputs if isinstance(each, torch.Tensor)]
    x = given[0] if given and call.has_many_inputs else tensors[0]
    for each in given:
        if each.device != x.device and (call.has_many_inputs or each.device.type != "cpu"):
            raise ValueError(
                f"{call.name}: the inputs are on {x.device} and {each.device}, but need one device"
            )
    if is_dynamo_compiling():
        # The operator's rule for tensors without data checks them. Its unused result is dropped.
        hollow = [torch.empty(each.shape, dtype=each.dtype, device="meta") for each in tensors]
        fixed = [
            hollow[0].new_empty(()) if isinstance(each, torch.Tensor) else each
            for each in attributes
        ]
        getattr(torch.ops.restride, name)(*([hollow] if call.has_many_inputs else hollow), *fixed)
    elif not torch.jit.is_tracing():
        check_types(name, [*([tensors] if call.has_many_inputs else tensors), *attributes])
        if not call.has_many_inputs and len(tensors) == 2 and _can_wait_for(tensors[1]):
            # A bad index on a GPU would end the process's use of it. Elements of no bytes are free
            # to move, and their indices are checked all the same.
            values = tensors[1].cpu().numpy()
            Call(name, [np.empty(x.shape, "V0"), values], tuple(attributes), None).run()
    return [each.to(x.device) for each in tensors]


def check_out(name: str, outs: list[Any], results: Sequence[torch.Tensor]) -> None:
    if len(outs) != len(results):
        raise ValueError(
            f"{name}: out has {len(outs)} tensors, but there are {len(results)} results"
        )
    for out, result in zip(outs, results, strict=True):
        if not isinstance(out, torch.Tensor) or out.dtype != result.dtype:
            raise TypeError(f"{name}: out must be a tensor of type {result.dtype}")
        if out.shape != result.shape or out.device != result.device:
            raise ValueError(
                f"{name}: out must have shape {tuple(result.shape)}, on {result.device}"
            )
