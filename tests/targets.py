"""Lets one test, written with NumPy arrays, run on the CPU, the emulator and the GPU.

A backend has the public functions. It moves each array's whole buffer to its device, so offsets, strides and overlaps
stay as they were, and brings buffers and results back afterwards.
"""

import contextlib
import ctypes
import dataclasses
import functools
import importlib
from types import ModuleType
from unittest import mock

import numpy as np

import gpuprims


def _buffer_of(array):
    """The bytes of the array that owns the memory."""
    while isinstance(getattr(array, "base", None), np.ndarray) or hasattr(getattr(array, "base", None), "base"):
        array = array.base
    return np.ctypeslib.as_array((ctypes.c_uint8 * array.nbytes).from_address(array.ctypes.data))


class Cpu:
    name, package = "cpu", gpuprims
    lengths = (1, 2, 7, 8, 9, 255, 256, 257, 513, 4099, 70_001, 1_100_003)
    long = 150_001  # several levels or tiles

    def __getattr__(self, name):
        return getattr(self.package, name)

    def module(self, name):
        return importlib.import_module(f"{self.package.__name__}.{name}")


class _Remote:
    """The class `Groups`, or one of its objects, on a device."""

    def __init__(self, backend, held):
        self.backend, self.held = backend, held

    def __call__(self, *arguments, **keywords):
        return self.backend._call(self.held, *arguments, **keywords)

    def __getattr__(self, name):
        found = getattr(self.held, name)
        return functools.partial(self.backend._call, found) if callable(found) else self.backend._call(lambda: found)


class _Device(Cpu):
    def __getattr__(self, name):
        found = getattr(self.package, name)
        if name == "Groups":
            return _Remote(self, found)
        return found if isinstance(found, type | ModuleType) else functools.partial(self._call, found)

    def _call(self, function, *arguments, **keywords):
        buffers, originals = {}, {}

        def there(value):
            if isinstance(value, _Remote):
                return value.held
            if isinstance(value, list) and value and isinstance(value[0], str):
                return value
            if isinstance(value, list):
                value = np.array(value)
            if isinstance(value, tuple):
                return tuple(map(there, value))
            if not isinstance(value, np.ndarray):
                return value
            host = _buffer_of(value)
            key = host.ctypes.data
            if key not in buffers:
                buffers[key] = host, self.upload(host), value
            moved = self.view(buffers[key][1], value.ctypes.data - key if value.size else 0, value)
            originals[id(moved)] = value, moved
            return moved

        def back(value):
            if isinstance(value, self.package.Runs):
                return self.package.Runs(*(back(getattr(value, field.name)) for field in dataclasses.fields(value)))
            if isinstance(value, self.package.Groups):
                return _Remote(self, value)
            if isinstance(value, tuple | list):
                return getattr(value, "_make", type(value))(map(back, value))
            if isinstance(value, int):
                return value
            if value is None or id(value) in originals:
                return value if value is None else originals[id(value)][0]
            array = self.download(value)
            return array if array.ndim else array[()]

        keywords = {name: value if name == "q" else there(value) for name, value in keywords.items()}
        try:
            return back(function(*there(arguments), **keywords))
        finally:
            for host, moved, _ in buffers.values():
                host[:] = self.download(moved)
            # `there` and `back` call themselves, so these would keep a GPU's memory until the next collection.
            buffers.clear()
            originals.clear()

    @property
    def cuda(self):
        return self.module("_device.ptx").cuda

    def loading(self, asynchronous, bulk):
        """Uses the load path of an older GPU, and its smaller shared memory."""
        older = {} if bulk else {"shared_bytes": 64 << 10, "has_fast_float64": False}
        return self.pretending(loading=self.module("_model.plan").Loading(asynchronous, bulk), **older)

    @contextlib.contextmanager
    def pretending(self, **traits):
        """Plans as for another GPU."""
        gpu, families = self.module("_backends.cuda.backend").gpu(0), self.module("_runtime.families").FAMILIES
        families.clear()
        try:
            with mock.patch.object(gpu, "chip", gpu.chip._replace(**traits)):
                yield
        finally:
            families.clear()


class Emulator(_Device):
    name = "emulator"
    lengths = (1, 2, 3, 4, 95, 97, 191, 192, 193, 385, 1733)
    long = 1001

    @property
    def package(self):
        import emulator

        return emulator.load()

    def upload(self, host):
        view = self.module("_model.views").View.dense("uint8", host.shape, 0)
        return self.module("_runtime.arrays.uploads").DeviceArray.upload(view, host.ctypes.data, 0, self._home, 0)

    def view(self, buffer, offset, like):
        kind = self.module("_runtime.arrays.library").Kind(
            *self._home.view(like, "x")[0][:-1], not offset % like.itemsize
        )
        array = object.__new__(type(buffer))
        vars(array).update(vars(buffer), address=buffer.address + offset)
        array.view = self.module("_runtime.arguments").Argument.of(0, kind, like.shape, like.strides).view
        return array

    def download(self, array):
        return array.download(0)

    def launch(self, kernel, blocks, threads, *arguments):
        """Runs a user's kernel on C-ordered NumPy arrays, which it may change."""
        from emulator import heap, ptx, scheduler

        moved = list(arguments)
        arrays = [(place, value) for place, value in enumerate(arguments) if isinstance(value, np.ndarray)]
        for place, array in arrays:
            moved[place] = ptx.Array(heap.allocate(-(-array.nbytes // 4) * 4), array.shape, array.dtype)
            heap.write(moved[place].address, array.tobytes())
        scheduler.run(kernel, moved, blocks, threads)
        for place, array in arrays:
            array.flat = np.frombuffer(heap.read(moved[place].address, array.nbytes), array.dtype)

    @property
    def _home(self):
        return self.module("_runtime.arrays.host").NUMPY


class Gpu(_Device):
    name = "gpu"
    lengths = (1, 2, 31, 32, 993, 3967, 3968, 3969, 7935, 7936, 7937, 16_129, 270_001, 9_000_001)
    long = 300_001

    def upload(self, host):
        import cupy

        return cupy.asarray(host)

    def view(self, buffer, offset, like):
        import cupy

        return cupy.ndarray(like.shape, like.dtype, buffer.data + offset if offset else buffer.data, like.strides)

    def download(self, array):
        return array.get(order="A")

    def launch(self, kernel, blocks, threads, *arguments):
        kernel[blocks, threads](*arguments)  # Numba copies host arrays there and back
