"""PyTorch tensors, on the CPU or a GPU."""

import contextlib
import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ..._backends.cuda import driver
from ..._backends.protocol import HOST, Allocator
from ..._model.views import Shape
from . import torch_private as private
from .exchange import LOWEST_TRUSTED_ADDRESS, Exchange, describer_of, dtype_table
from .library import BareAllocator, Kind, Library, NeedsOverride, Viewed

_Tensor = torch.Tensor
_COMPLEX = frozenset((torch.complex64, torch.complex128))
_TRACING_MODES = ("FakeTensorMode", "ProxyTorchDispatchMode", "FunctionalTensorMode")
_TRACING_TENSORS = ("FakeTensor", "FunctionalTensor")


class Torch(Library):
    name = "a PyTorch tensor"
    strides_in_bytes = False
    uint8_widens_to = "int64"

    def view(self, value: Any, argument: str) -> Viewed:
        if value.requires_grad and torch.is_grad_enabled():
            raise NeedsOverride(f"{argument} requires grad")
        if private.is_tracing() or private.count_modes() or private.dual_level() >= 0:
            _check_unwatched(value, argument)
        try:
            address, device, shape = value.data_ptr() if type(value) is _Tensor else 0, value.get_device(), value.shape
        except RuntimeError:
            address = 0
        if address < LOWEST_TRUSTED_ADDRESS or not (device == HOST or value.is_cuda):
            _check_plain(value, argument)
            address, device, shape = value.data_ptr(), value.get_device(), value.shape
        dtype, is_dense = value.dtype, value.is_contiguous()
        if value.is_neg() or (dtype in _COMPLEX and value.is_conj()):
            return self.view(value.resolve_conj().resolve_neg(), argument)
        kind = Kind(
            argument, self, device, dtype, len(shape), is_dense, not (address & 15 and address % dtype.itemsize)
        )
        return Viewed(kind, value, address, shape, None if is_dense else value.stride())

    def reader(self, array_type: type) -> Exchange | Callable:
        """A subclass may be anything, so it is always looked at closely."""
        return self._exchange if self._exchange and array_type in (_Tensor, torch.nn.Parameter) else self.view

    @functools.cached_property
    def _exchange(self) -> Exchange | None:
        """From PyTorch 2.10."""
        describe, dtypes = describer_of(_Tensor), dtype_table(lambda name: getattr(torch, name, None))
        probes = (private.is_tracing, False), (private.count_modes, 0), (private.dual_level, -1)
        obstacles = probes, _Tensor.is_neg, operator.attrgetter("requires_grad"), torch.is_grad_enabled
        return Exchange(self, self.view, describe, dtypes, *obstacles) if describe else None

    def bare_allocator(self, name: str, device: int) -> BareAllocator:
        empty = private.empty_on_host if device == HOST else private.empty_on_gpu
        return BareAllocator(empty, getattr(torch, name), _Tensor.data_ptr)

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        empty, dtype, _ = self.bare_allocator(name, device)

        def allocate(shape: Shape, strides: Shape, _: Any, __: int) -> tuple[Any, int]:
            try:
                tensor = empty(shape, strides, dtype)
            except RuntimeError as error:
                if any(sign in str(error) for sign in ("out of memory", "can't allocate", "overflow")):
                    place = "cpu" if device == HOST else f"cuda:{device}"
                    raise MemoryError(f"no room on {place} for a tensor of shape {shape} and type {name}") from error
                raise
            return tensor, tensor.data_ptr()

        return allocate

    def graph_memory(self, device: int, size: int, zeros: int, stream: int) -> tuple[Any, int] | None:
        if not _is_own_capture(device, driver.capture_identity(stream)):
            return None
        memory, address = self.allocator("uint8", None, device)((size + zeros,), (1,), None, stream)
        if zeros:
            memory[size:].fill_(0)
        return memory, address

    def written(self, value: Any, array: Any) -> None:
        if array is not value:
            value.copy_(array)
        elif not value.is_inference():
            torch.autograd.graph.increment_version(value)  # so that autograd notices a saved tensor has changed

    def current_stream(self, array: Any) -> int:
        device = array.get_device()
        return 0 if device == HOST else private.raw_stream(device)

    def make_current_stream(self, device: int) -> Callable[[], int | None]:
        """PyTorch changes the driver's context only when it must, so the two may disagree on the current device."""
        if device == HOST:
            return int
        if torch.cuda.device_count() == 1:
            return functools.partial(private.raw_stream, device)
        return lambda: private.raw_stream(device) if torch.cuda.current_device() == device else None

    def on_device(self, device: int) -> Any:
        return contextlib.nullcontext() if torch.cuda.current_device() == device else torch.cuda.device(device)

    def using(self, stream: int, device: int) -> Any:
        is_default = stream in (0, 1)
        return torch.cuda.stream(
            torch.cuda.default_stream(device) if is_default else torch.cuda.ExternalStream(stream, device)
        )

    def memory_of(self, array: Any) -> Any:
        """`record_stream` would use the stream again when the tensor is freed, and it may be gone by then."""
        return array.untyped_storage()


def _check_unwatched(tensor: Any, argument: str) -> None:
    """Whatever follows PyTorch's operators does not see our kernels."""
    if private.is_tracing():
        raise TypeError(f"{argument} is being traced, and the trace would leave this call out; use torch.compile")
    may_have_tangent = private.dual_level() >= 0 and not private.is_below_autograd()
    if may_have_tangent and forward_ad.unpack_dual(tensor).tangent is not None:
        raise TypeError(
            f"{argument} has a forward-mode tangent, which gpuprims does not carry; pass {argument}.detach()"
        )
    modes = map(type, private.dispatch_modes())
    if any(mode.__name__ in _TRACING_MODES for mode in modes):
        raise NeedsOverride(f"{argument} is being traced")


def _check_plain(tensor: Any, argument: str) -> None:
    kind = type(tensor)
    if kind.__name__ in _TRACING_TENSORS or private.is_transformed(tensor):
        raise NeedsOverride(f"{argument} is being traced or transformed")
    if tensor.layout is not torch.strided or not (tensor.is_cuda or tensor.is_cpu) or tensor.is_nested:
        raise TypeError(f"{argument} is a {tensor.layout} tensor on {tensor.device}; it must be dense, on cpu or cuda")
    if kind.__name__ == "MaskedTensor":
        raise TypeError(f"{argument} is a masked tensor; pass its data, with its mask as where=")
    if kind.__torch_dispatch__ is not _Tensor.__torch_dispatch__:
        raise TypeError(f"{argument} is a {kind.__name__}, which is not plain memory; pass the tensor that it holds")
    try:
        storage = tensor.untyped_storage()
        last = tensor.storage_offset() + sum(
            (n - 1) * step for n, step in zip(tensor.shape, tensor.stride(), strict=True)
        )
        has_memory = storage.data_ptr() and storage.nbytes() > last * tensor.element_size()
    except RuntimeError:
        has_memory = False
    if tensor.numel() and not has_memory:
        raise TypeError(f"{argument} is a tensor with no memory of its own; its storage is freed, or was never made")


@functools.lru_cache(maxsize=8)
def _is_own_capture(device: int, capture: int) -> bool:
    """Only then does its allocator draw on a private pool, which lasts as long as the graph."""
    if torch.cuda.get_allocator_backend() != "native":
        return False
    trial = torch.empty(1, device=f"cuda:{device}")
    for segment in torch.cuda.memory_snapshot():
        if 0 <= trial.data_ptr() - segment["address"] < segment["total_size"]:
            return any(segment["segment_pool_id"])
    return False


TORCH = Torch()
