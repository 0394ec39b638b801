"""CuPy arrays, and other GPU arrays (JAX's, say) seen through CuPy."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any

import cupy

from ..._backends.cuda import driver
from ..._backends.protocol import Allocator
from ..._model import dtypes
from ..._model.views import Shape
from .library import Kind, Library, Viewed, inverse

OLDEST, OLDEST_FOR_STREAMS = 13, 14

_current_stream, _ndarray = cupy.cuda.get_current_stream, cupy.ndarray


def _require(version: int, purpose: str) -> None:
    if int(cupy.__version__.partition(".")[0]) < version:
        raise TypeError(f"CuPy is {cupy.__version__}, and {purpose} needs {version} or later; upgrade it")


_require(OLDEST, "gpuprims")


class _Handle:
    """A bare stream, in the form of the CUDA stream protocol."""

    def __init__(self, stream: int) -> None:
        self.stream = stream

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.stream


class CuPy(Library):
    name = "a CuPy array"

    def view(self, value: Any, argument: str) -> Viewed:
        memory, dtype, shape = value.data, value.dtype, value.shape
        is_dense = getattr(value, "_c_contiguous", False)  # private, known in 13 and 14, and quicker than `flags`
        address = memory.ptr
        kind = Kind(argument, self, memory.device_id, dtype, len(shape), is_dense, not address % dtype.itemsize)
        return Viewed(kind, value, address, shape, None if is_dense else value.strides)

    def allocator(self, name: str, order: Sequence[int] | None, device: int) -> Allocator:
        dtype = dtypes.numpy_dtype(name)

        def allocate(shape: Shape, _: Shape, __: Any, ___: int) -> tuple[Any, int]:
            array = _ndarray([shape[axis] for axis in order] if order else shape, dtype)
            return array.transpose(inverse(order)) if order else array, array.data.ptr

        return allocate

    def current_stream(self, array: Any) -> int:
        return _current_stream(array.data.device_id).ptr

    def make_current_stream(self, device: int) -> Callable[[], int]:
        return lambda: _current_stream(device).ptr

    def using(self, stream: int, device: int) -> Any:
        _require(OLDEST_FOR_STREAMS, "stream=")
        return cupy.cuda.Stream.from_external(_Handle(stream))

    def memory_of(self, array: Any) -> Any:
        return array.data


class _Streamless:
    """An array's interface without its stream, for which CuPy would make the host wait."""

    def __init__(self, owner: Any, interface: dict) -> None:
        self.owner, self.__cuda_array_interface__ = owner, interface | {"stream": None}


class _Borrowed:
    """Another library's array, seen by CuPy."""

    def __init__(self, array: Any, stream: int | None) -> None:
        self.data, self.stream = array.data, stream


class Foreign(CuPy):
    """DLPack makes an array ready on CuPy's current stream. The CUDA Array Interface names the stream of its owner."""

    name = "a GPU array"
    arrays_carry_streams = is_foreign = True

    def view(self, value: Any, argument: str) -> Viewed:
        interface = _interface_of(value)
        if hasattr(value, "__dlpack__"):
            with cupy.cuda.Device(value.__dlpack_device__()[1]):
                array = cupy.from_dlpack(value)
        elif interface.get("mask") is not None:
            raise TypeError(f"{argument} is a masked array; fill the masked places, or pass its data with where=")
        else:
            address = interface["data"][0]  # CuPy would copy an array that is not on its current device
            with cupy.cuda.Device(driver.device_of(address) if address else None):
                array = cupy.asarray(_Streamless(value, interface))
        kind, _, address, shape, strides = super().view(array, argument)
        return Viewed(kind, _Borrowed(array, interface.get("stream")), address, shape, strides)

    def streams_of(self, array: Any) -> tuple[int, ...]:
        return (self.current_stream(array), array.stream) if array.stream else (self.current_stream(array),)

    def is_writable(self, value: Any) -> bool:
        is_read_only = _interface_of(value).get("data", (0, False))[1]
        return not is_read_only and not type(value).__module__.startswith("jax")


def _interface_of(value: Any) -> dict:
    with contextlib.suppress(AttributeError, TypeError, RuntimeError):  # one that has DLPack too may refuse a type
        return value.__cuda_array_interface__
    return {}


CUPY, FOREIGN = CuPy(), Foreign()
