"""The CUDA driver, through ctypes: it loads in no time. The runner makes the launches, by address."""

import collections
import contextlib
import ctypes
import functools
import sys
import weakref
from collections.abc import Iterator
from ctypes import byref, c_int, c_int64, c_size_t, c_void_p
from typing import Any, ClassVar

from ..._model.plan import Launch
from ..protocol import LEGACY_STREAMS, GpuLauncher

# The values of cuda.h's enumerations.
_OUT_OF_MEMORY, _NOT_READY = 2, 600
_PORTABLE_AND_MAPPED = 3
_MULTIPROCESSOR_COUNT, _CAPABILITY_MAJOR, _CAPABILITY_MINOR, _SHARED_PER_MULTIPROCESSOR = 16, 75, 76, 81
_POINTER_MEMORY_TYPE, _POINTER_DEVICE_ORDINAL = 2, 9
_CAPTURE_MODE_RELAXED = 2
_EVENT_DISABLE_TIMING = 2
_MAX_DYNAMIC_SHARED_BYTES = 8
_PROGRAMMATIC_STREAM_SERIALIZATION = 6


class DriverError(RuntimeError):
    pass


@functools.cache
def _library() -> Any:
    """Raises OSError if there is no driver."""
    return ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")


def _fail(status: int, function: str) -> None:
    name = ctypes.c_char_p()
    _library().cuGetErrorName(status, byref(name))
    if status == _OUT_OF_MEMORY:
        raise MemoryError(f"the GPU is out of memory ({function}); free some, or empty your array library's pool")
    raise DriverError(f"{function} failed with {(name.value or b'error').decode()} ({status})")


def _call(function: str, *arguments: Any) -> None:
    if status := getattr(_library(), function)(*arguments):
        _fail(status, function)


def _get(function: str, kind: Any, *arguments: Any) -> int:
    result = kind()
    _call(function, byref(result), *arguments)
    return result.value or 0


def address_of(function: str) -> int:
    return ctypes.cast(getattr(_library(), function), c_void_p).value or 0


def initialize() -> None:
    _call("cuInit", 0)


def version() -> tuple[int, int]:
    number = _get("cuDriverGetVersion", c_int)
    return number // 1000, number % 1000 // 10


def device_count() -> int:
    return _get("cuDeviceGetCount", c_int)


def device_name(ordinal: int) -> str:
    name = ctypes.create_string_buffer(256)
    _call("cuDeviceGetName", name, len(name), ordinal)
    return name.value.decode()


def _attribute(which: int, ordinal: int) -> int:
    return _get("cuDeviceGetAttribute", c_int, which, ordinal)


def capability(ordinal: int) -> tuple[int, int]:
    return _attribute(_CAPABILITY_MAJOR, ordinal), _attribute(_CAPABILITY_MINOR, ordinal)


def multiprocessors(ordinal: int) -> int:
    return _attribute(_MULTIPROCESSOR_COUNT, ordinal)


def shared_bytes(ordinal: int) -> int:
    """Of one multiprocessor."""
    return _attribute(_SHARED_PER_MULTIPROCESSOR, ordinal)


def device_of(address: int) -> int:
    return _get("cuPointerGetAttribute", c_int, _POINTER_DEVICE_ORDINAL, c_void_p(address))


def primary_context(ordinal: int) -> int:
    return _get("cuDevicePrimaryCtxRetain", c_void_p, ordinal)


_Cell = c_int64 * 1  # passed without `byref`, which saves time on the calls that every launch makes


def current_context() -> int:
    return _get("cuCtxGetCurrent", c_void_p)


def set_context(context: int) -> None:
    _call("cuCtxSetCurrent", c_void_p(context))


def current_device() -> int:
    return _get("cuCtxGetDevice", c_int)


@contextlib.contextmanager
def _despite_capture() -> Iterator[None]:
    """Lets this thread load code or manage memory while a graph is being captured, on any thread."""
    mode = c_int(_CAPTURE_MODE_RELAXED)
    _call("cuThreadExchangeStreamCaptureMode", byref(mode))
    try:
        yield
    finally:
        _call("cuThreadExchangeStreamCaptureMode", byref(mode))


class LoadedKernel:
    """In the current context. Unloading may wait for the GPU, so a dropped one lingers until that loads the next."""

    _dropped: ClassVar[dict[int, list[int]]] = collections.defaultdict(list)  # modules, by context

    def __init__(self, cubin: bytes, name: str, keeps: Any) -> None:
        dropped = self._dropped[current_context()]
        with _despite_capture():
            while dropped:
                _call("cuModuleUnload", c_void_p(dropped.pop()))
            module = _get("cuModuleLoadData", c_void_p, cubin)
            self.handle = _get("cuModuleGetFunction", c_void_p, c_void_p(module), name.encode())
        self.keeps = keeps  # whatever its code may hold the address of
        self._shared_bytes = 0
        weakref.finalize(self, dropped.append, module)

    def allow_shared_bytes(self, size: int) -> None:
        """The limit only grows, since programs that need different amounts may share the kernel."""
        if size > self._shared_bytes:
            _call("cuFuncSetAttribute", c_void_p(self.handle), _MAX_DYNAMIC_SHARED_BYTES, size)
            self._shared_bytes = size


def allocate_pinned(size: int) -> int:
    """Host memory that every GPU reaches by the same address."""
    with _despite_capture():
        return _get("cuMemHostAlloc", c_void_p, c_size_t(size), _PORTABLE_AND_MAPPED)


def is_pinned(address: int) -> bool:
    """Or managed: the driver knows nothing of any other host memory."""
    return not _library().cuPointerGetAttribute(byref(c_int()), _POINTER_MEMORY_TYPE, c_void_p(address))


def allocate(size: int) -> int:
    with _despite_capture():
        return _get("cuMemAlloc_v2", c_void_p, c_size_t(size))


def free(address: int) -> None:
    """Waits for the work that is already queued."""
    with _despite_capture():
        _call("cuMemFree_v2", c_void_p(address))


def allocate_in_stream(size: int, stream: int) -> int:
    return _get("cuMemAllocAsync", c_void_p, c_size_t(size), c_void_p(stream))


def free_in_stream(address: int, stream: int) -> None:
    _call("cuMemFreeAsync", c_void_p(address), c_void_p(stream))


def clear(address: int, size: int, stream: int) -> None:
    _call("cuMemsetD8Async", c_void_p(address), 0, c_size_t(size), c_void_p(stream))


def copy(target: int, source: int, size: int, stream: int) -> None:
    if size:
        _call("cuMemcpyAsync", c_void_p(target), c_void_p(source), c_size_t(size), c_void_p(stream))


def synchronize(stream: int) -> None:
    _call("cuStreamSynchronize", c_void_p(stream))


def is_capturing(stream: int) -> bool:
    if stream in LEGACY_STREAMS:
        return False
    cell = _Cell()
    _call("cuStreamIsCapturing", c_void_p(stream), cell)
    return cell[0] != 0


def capture_identity(stream: int) -> int:
    status, identity = c_int(), _Cell()
    _call("cuStreamGetCaptureInfo", c_void_p(stream), byref(status), identity)
    return identity[0]


def _is_done(function: str, handle: int) -> bool:
    status = getattr(_library(), function)(c_void_p(handle))
    if status not in (0, _NOT_READY):
        _fail(status, function)
    return not status


def is_idle(stream: int) -> bool:
    return _is_done("cuStreamQuery", stream)


def record_event(stream: int) -> int:
    event = _get("cuEventCreate", c_void_p, _EVENT_DISABLE_TIMING)
    _call("cuEventRecord", c_void_p(event), c_void_p(stream))
    return event


def has_happened(event: int) -> bool:
    with _despite_capture():
        return _is_done("cuEventQuery", event)


def destroy_event(event: int) -> None:
    _call("cuEventDestroy_v2", c_void_p(event))


def order(first: int, then: int) -> None:
    """Makes stream `then` wait for what is now queued on stream `first`."""
    event = record_event(first)
    try:
        _call("cuStreamWaitEvent", c_void_p(then), c_void_p(event), 0)
    finally:
        destroy_event(event)


# One launch attribute: its id, padding, and a value of 64 bytes.
_OVERLAP = (c_int * 18)(_PROGRAMMATIC_STREAM_SERIALIZATION, 0, 1)


def make_launcher(function: LoadedKernel, launch: Launch, overlap: bool) -> GpuLauncher:
    """With `overlap`, the kernel may start while the previous one is ending, and must itself wait for it."""
    threads, shared = int(launch.size), int(launch.shared)
    function.allow_shared_bytes(shared)
    attribute = ctypes.addressof(_OVERLAP) if overlap else 0
    fail = functools.partial(_fail, function="cuLaunchKernelEx")
    return GpuLauncher(address_of("cuLaunchKernelEx"), function.handle, threads, shared, attribute, fail, function)
