"""Stands in for `_backends.cuda.driver`: GPUs on which work is done as soon as it is queued.

The real runner launches on them, through callbacks that stand for the driver's functions.
"""

import ctypes
import itertools
import sys
import threading
import weakref

from . import heap, scheduler
from .memory import Column

capturing = set()  # streams that a test has declared to be in capture
devices = 1
owners = {}  # the device that was current at each allocation, by address
_thread = threading.local()
_kernels = weakref.WeakValueDictionary()  # by handle


class DriverError(RuntimeError):
    pass


def _ignore(*_):
    pass


initialize = synchronize = order = _ignore
allocate_pinned = heap.allocate_pinned


def allocate(size):
    address = heap.allocate(size)
    owners[address] = current_device()
    return address


def free(address):
    assert owners.pop(address) == current_device()
    heap.free(address)


def version():
    return 13, 0


def device_count():
    return devices


def capability(_):
    return 9, 0


def multiprocessors(_):
    return 1


def shared_bytes(_):
    return 228 << 10


def primary_context(ordinal):
    return 1 + ordinal


def current_context():
    return getattr(_thread, "context", 1)


def set_context(context):
    _thread.context = context


def current_device():
    return current_context() - 1


def allocate_in_stream(size, _):
    return heap.allocate(size)


def free_in_stream(address, _):
    heap.free(address)


def clear(address, size, _):
    heap.write(address, bytes(size))


def copy(target, source, size, _):
    if not size:
        return
    if source < heap.FIRST_ADDRESS:
        return heap.write(target, ctypes.string_at(source, size))
    block, offset = heap.locate(source, size)  # results may have unwritten places past their count
    data = bytes(block.data[offset : offset + size])
    return ctypes.memmove(target, data, size) if target < heap.FIRST_ADDRESS else heap.write(target, data)


def is_capturing(stream):
    return stream in capturing


def is_idle(_):
    return True


def is_pinned(_):
    return False


class _Config(ctypes.Structure):
    """`CUlaunchConfig`."""

    _fields_ = (
        ("grid", ctypes.c_uint * 3), ("block", ctypes.c_uint * 3), ("shared_bytes", ctypes.c_uint),
        ("stream", ctypes.c_void_p), ("attributes", ctypes.c_void_p), ("attribute_count", ctypes.c_uint),
    )  # fmt: skip


class _Kernel:
    def __init__(self, function, launch):
        self.function, self.signature, self.context = function, launch.kernel.signature, current_context()
        self.shared_bytes, self.words = int(launch.shared), len(launch.words)

    def run(self, config, parameters, extra):
        assert self.context == current_context()
        assert config.grid[0] > 0
        assert config.grid[1:] == config.block[1:] == [1, 1]
        assert (config.shared_bytes, config.attributes, config.attribute_count) == (self.shared_bytes, _OVERLAP, 1)
        assert (parameters, extra[0], extra[2], extra[4]) == (None, 1, 2, 0)
        assert ctypes.c_size_t.from_address(extra[3]).value == 8 * self.words
        words = iter((ctypes.c_int64 * self.words).from_address(extra[1])[:])

        def argument(kind):
            if kind is None:
                return next(words)
            if hasattr(kind, "fields"):
                return kind.kind(*map(argument, kind.fields))
            return [Column(access, tuple(itertools.islice(words, access.words))) for access in kind]

        scheduler.run(self.function, list(map(argument, self.signature)), config.grid[0], config.block[0])


_OVERLAP = 0xA77  # stands for the attribute's address
_Words = ctypes.POINTER(ctypes.c_int64)


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(_Config), ctypes.c_size_t, ctypes.c_void_p, _Words)
def _launch(config, handle, parameters, extra):
    try:
        _kernels[handle].run(config.contents, parameters, extra)
    except BaseException as error:
        _thread.errors = [error]
        return 1
    return 0


@ctypes.CFUNCTYPE(ctypes.c_int, _Words)
def _get_context(place):
    place[0] = current_context()
    return 0


def _fail(_):
    raise _thread.errors.pop()


def _make_question(answer):
    @ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, _Words)
    def ask(stream, place):
        place[0] = answer(stream)
        return 0

    return ask


_FUNCTIONS = {
    "cuLaunchKernelEx": _launch,
    "cuCtxGetCurrent": _get_context,
    "cuStreamIsCapturing": _make_question(is_capturing),
    "cuStreamGetId": _make_question(int),
}


def address_of(function):
    return ctypes.cast(_FUNCTIONS[function], ctypes.c_void_p).value


def make_launcher(function, launch, _overlap):
    kernel = _Kernel(function, launch)
    _kernels[id(kernel)] = kernel
    shape = int(launch.size), kernel.shared_bytes
    launcher = sys.modules["emulated_gpuprims._backends.protocol"].GpuLauncher
    return launcher(address_of("cuLaunchKernelEx"), id(kernel), *shape, _OVERLAP, _fail, kernel)
