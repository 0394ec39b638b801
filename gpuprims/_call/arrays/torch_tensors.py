"""PyTorch tensors, on the CPU or a GPU."""

from collections.abc import Sequence
from typing import Any

import torch

from ..._backends.protocol import HOST
from ..._model.views import View
from .library import Allocator, Library

# The public route builds a Stream object, which takes longer than a small kernel runs.
_raw_stream = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda device: torch.cuda.current_stream(device).cuda_stream
)


class Torch(Library):
    name = "a PyTorch tensor"
    strides_in_bytes = False
    uint8_widens_to = "int64"

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        if value.requires_grad and torch.is_grad_enabled():
            raise TypeError(
                f"{argument} requires grad, and gpuprims records no gradients; "
                f"pass {argument}.detach(), or call under torch.no_grad()"
            )
        if value.layout is not torch.strided or not (value.is_cuda or value.is_cpu) or value.is_nested:
            raise TypeError(
                f"{argument} is a {value.layout} tensor on {value.device}; it must be dense, on cpu or cuda"
            )
        if type(value) is not torch.Tensor and type(value).__name__ == "MaskedTensor":
            raise TypeError(f"{argument} is a masked tensor; pass its data, with its mask as where=")
        if value.is_conj() or value.is_neg():
            value = value.resolve_conj().resolve_neg()
        address, dtype = value.data_ptr(), value.dtype
        aligned = not address % dtype.itemsize
        return value, address, (argument, self, value.get_device(), dtype, value.shape, value.stride(), aligned)

    def allocator(self, shape: tuple[int, ...], name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype, place = getattr(torch, name), torch.device("cpu") if device == HOST else torch.device("cuda", device)
        strides = View.dense("uint8", tuple(size or 1 for size in shape), 0, order).strides

        def allocate(_: Any, __: int) -> tuple[Any, int]:
            try:
                tensor = torch.empty_strided(shape, strides, dtype=dtype, device=place)
            except RuntimeError as error:
                if any(sign in str(error) for sign in ("out of memory", "can't allocate", "overflow")):
                    raise MemoryError(f"no room on {place} for a tensor of shape {shape} and type {name}") from error
                raise
            return tensor, tensor.data_ptr()

        return allocate

    def written(self, value: Any, array: Any) -> None:
        if array is not value:
            value.copy_(array)
        elif not value.is_inference():
            torch.autograd.graph.increment_version(value)  # so that autograd notices a saved tensor has changed

    def current_stream(self, array: Any) -> int:
        device = array.get_device()
        return 0 if device == HOST else _raw_stream(device)

    def using(self, stream: int, device: int) -> Any:
        is_default = stream in (0, 1)
        return torch.cuda.stream(
            torch.cuda.default_stream(device) if is_default else torch.cuda.ExternalStream(stream, device)
        )


TORCH = Torch()
