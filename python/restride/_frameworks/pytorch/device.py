"""PyTorch's tensors on a GPU."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

from restride._frameworks import gpu
from restride._native import DeviceView


class TorchGpu:
    def __init__(self, watchers: Sequence[Callable[[], object]] = ()) -> None:
        self._watchers = watchers

    def holds(self, array: Any) -> bool:
        return isinstance(array, torch.Tensor) and array.is_cuda

    def can_fuse(self, x: torch.Tensor) -> bool:
        is_plain = type(x) in (torch.Tensor, torch.nn.Parameter) and x.layout == torch.strided
        learns = x.requires_grad and torch.is_grad_enabled()
        is_watched = learns or x.is_conj() or x.is_neg() or any(each() for each in self._watchers)
        return gpu.KERNELS_ARE_ON and self.holds(x) and is_plain and not is_watched

    def view(self, array: Any) -> DeviceView:
        strides = [step * array.element_size() for step in array.stride()]
        return DeviceView(
            array, array.data_ptr(), self.device(array), array.dtype, array.shape, strides
        )

    def empty(self, shape: Sequence[int], dtype: str, like: Any) -> Any:
        return like.new_empty(shape, dtype=getattr(torch, dtype))

    def dtype_name(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def address(self, array: Any) -> int:
        return int(array.data_ptr())

    def device(self, array: Any) -> int:
        return int(array.get_device())

    def stream(self, array: Any) -> int:
        return int(torch.cuda.current_stream(array.device).cuda_stream)
