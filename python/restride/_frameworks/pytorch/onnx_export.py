"""reverse_sequence as ONNX's own node. The other operators export as PyTorch's do."""

from typing import Any

import torch
from torch import Tensor

from restride._frameworks.pytorch import decompositions


class _ForTorchScript(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(ctx: Any, x: Tensor, lengths: Tensor, time: int) -> Tensor:
        return decompositions.reverse_sequence(x, lengths, time, 1 - time)

    @staticmethod
    def symbolic(graph: Any, x: Any, lengths: Any, time: int) -> Any:
        node = graph.op("ReverseSequence", x, lengths, time_axis_i=time, batch_axis_i=1 - time)
        return node.setType(x.type())


def reverse_sequence(x: Tensor, lengths: Tensor, seq_axis: int, batch_axis: int) -> Tensor:
    seq_axis, batch_axis = seq_axis % x.ndim, batch_axis % x.ndim
    # ONNX wants the two axes first.
    axes, time = sorted((seq_axis, batch_axis)), int(batch_axis < seq_axis)
    order = axes + [axis for axis in range(x.ndim) if axis not in axes]
    moved = x if axes == [0, 1] else x.permute(order)
    # ONNX Runtime does not copy a row of length 0. A length of 1 means the same, and is copied.
    lengths = lengths.long()
    lengths = torch.where(lengths == 0, 1, lengths)
    if torch.jit.is_tracing():
        result = _ForTorchScript.apply(moved, lengths, time)
    else:
        attributes = {"time_axis": time, "batch_axis": 1 - time}
        result = torch.onnx.ops.symbolic(
            "ReverseSequence", (moved, lengths), attributes, dtype=x.dtype, shape=moved.shape
        )
    return (
        result if axes == [0, 1] else result.permute([order.index(axis) for axis in range(x.ndim)])
    )
