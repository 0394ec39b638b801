"""Numba's device arrays."""

from collections.abc import Sequence
from typing import Any

from ..._backends.cuda import driver
from ..._backends.cuda.streams import handle_of
from ..._backends.protocol import Allocator
from ..._device.numba_cuda import cuda
from ..._model import dtypes
from ..._model.views import Shape
from .library import Kind, Library, Viewed


class Numba(Library):
    name = "a Numba device array"
    arrays_carry_streams = True

    def view(self, value: Any, argument: str) -> Viewed:
        address = value.__cuda_array_interface__["data"][0]
        device = driver.device_of(address) if address else cuda.get_current_device().id
        kind = Kind(argument, self, device, value.dtype, value.ndim, False, not address % value.dtype.itemsize)
        return Viewed(kind, value, address, tuple(value.shape), tuple(value.strides))

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype = dtypes.numpy_dtype(name)

        def allocate(shape: Shape, steps: Shape, like: Any, stream: int) -> tuple[Any, int]:
            strides = tuple(step * dtype.itemsize for step in steps)
            # The array remembers its stream, so that `copy_to_host` waits for the result.
            owner = like.stream if self.current_stream(like) == stream else stream and cuda.external_stream(stream)
            try:
                array = cuda.device_array(shape, dtype, strides, stream=owner)
            except Exception as error:
                if "OUT_OF_MEMORY" in str(error):
                    raise MemoryError(
                        f"no room on GPU {device} for an array of shape {shape} and type {name}"
                    ) from error
                raise
            return array, array.__cuda_array_interface__["data"][0]

        return allocate

    def current_stream(self, array: Any) -> int:
        return handle_of(array.stream)


NUMBA = Numba()
