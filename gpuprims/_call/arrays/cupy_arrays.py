"""CuPy arrays, and other GPU arrays (JAX's, say) seen through CuPy."""

import threading
from collections.abc import Sequence
from typing import Any

import cupy

from ..._model import dtypes
from .library import Allocator, Library, inverse

_current_stream, _ndarray = cupy.cuda.get_current_stream, cupy.ndarray


class _Handle:
    """A bare stream, in the form of the CUDA stream protocol."""

    def __init__(self, stream: int) -> None:
        self.stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.stream


class CuPy(Library):
    name = "a CuPy array"

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        memory, dtype = value.data, value.dtype
        address = memory.ptr
        aligned = not address % dtype.itemsize
        return value, address, (argument, self, memory.device_id, dtype, value.shape, value.strides, aligned)

    def allocator(self, shape: tuple[int, ...], name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype, stored = dtypes.numpy_dtype(name), tuple(shape[axis] for axis in order) if order else shape

        def allocate(_: Any, __: int) -> tuple[Any, int]:
            array = _ndarray(stored, dtype)
            return array.transpose(inverse(order)) if order else array, array.data.ptr

        return allocate

    def current_stream(self, array: Any) -> int:
        return _current_stream(array.data.device_id).ptr

    def using(self, stream: int, device: int) -> Any:
        return cupy.cuda.Stream.from_external(_Handle(stream))


class Foreign(CuPy):
    """Both protocols make the array ready on CuPy's current stream."""

    name = "a GPU array"
    arrays_carry_streams = True

    def __init__(self) -> None:
        self._held: list[tuple[Any, Any]] = []
        self._lock = threading.Lock()

    def view(self, value: Any, argument: str) -> tuple[Any, Any, tuple]:
        if hasattr(value, "__dlpack__"):
            with cupy.cuda.Device(value.__dlpack_device__()[1]):
                return super().view(cupy.from_dlpack(value), argument)
        if value.__cuda_array_interface__.get("mask") is not None:
            raise TypeError(f"{argument} is a masked array; fill the masked places, or pass its data with where=")
        return super().view(cupy.asarray(value), argument)

    def in_use(self, array: Any, stream: int) -> None:
        """Its own library knows nothing of our work, and would reuse the memory as soon as it is let go."""
        with self.using(stream, array.data.device_id):
            done = cupy.cuda.Event(disable_timing=True)
            done.record()
        with self._lock:
            self._held = [held for held in self._held if not held[0].done] + [(done, array)]

    def is_writable(self, value: Any) -> bool:
        interface = getattr(value, "__cuda_array_interface__", None)
        return not (interface and interface["data"][1]) and not type(value).__module__.startswith("jax")


CUPY, FOREIGN = CuPy(), Foreign()
