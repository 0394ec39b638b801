"""A GPU as a place to run plans."""

import contextlib
import ctypes
import functools
from collections.abc import Iterator

from ..._model.errors import NoDeviceError
from ..._model.plan import Chip, Plan
from ..protocol import AllocateWorkspace, Execute, OpenCompiler
from . import driver, kernels, scratch, setup


class Gpu:
    def __init__(self, ordinal: int) -> None:
        setup.require_gpu()
        if not ordinal < driver.device_count():
            raise NoDeviceError(f"there is no GPU {ordinal}; they are numbered from 0 to {driver.device_count() - 1}")
        self.capability = driver.capability(ordinal)
        if self.capability < setup.OLDEST_CAPABILITY:
            raise NoDeviceError(setup.too_old(ordinal))
        self.context = driver.primary_context(ordinal)  # the one that CuPy, PyTorch, JAX and Numba share
        self._is_current = driver.make_is_current(self.context)
        loading = setup.loading_for(self.capability)
        self.chip = Chip(loading, driver.multiprocessors(ordinal), driver.shared_bytes(ordinal))
        self.overlaps = self.capability >= setup.OVERLAPPING_CAPABILITY and driver.version() >= setup.OVERLAPPING_DRIVER
        self.statuses = scratch.StatusBuffers()

    def is_current(self) -> bool:
        return self._is_current()

    @property
    def compiler(self) -> OpenCompiler:
        return functools.partial(kernels.compiler, self.capability)

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        previous = driver.current_context()
        driver.set_context(self.context)
        try:
            yield
        finally:
            if previous:  # a thread that had none keeps ours, as it would after any CUDA library's call
                driver.set_context(previous)

    def prepare(self, plan: Plan, allocate_workspace: AllocateWorkspace) -> Execute:
        with self.activated():
            functions = [kernels.load(launch.kernel, self.capability, self.context) for launch in plan.launches]
        launchers = [driver.make_launcher(*pair, self.overlaps) for pair in zip(functions, plan.launches, strict=True)]
        return scratch.executor(launchers, plan.workspace, allocate_workspace, plan.status_bytes, self.statuses)

    def read_numbers(self, address: int, count: int, stream: int) -> list[int]:
        if driver.is_capturing(stream):
            raise ValueError(
                "this call must wait for the GPU, and a CUDA graph is being captured; "
                "pass whichever it takes of trim=False, check=False, size=, num_groups= and initial="
            )
        numbers = (ctypes.c_int64 * count)()
        driver.copy(ctypes.addressof(numbers), address, 8 * count, stream)
        driver.synchronize(stream)
        return list(numbers)

    def upload(self, target: int, source: int, size: int, stream: int) -> None:
        if driver.is_capturing(stream):
            raise ValueError(
                "a host array cannot be uploaded while a CUDA graph is being captured; copy it to the GPU first"
            )
        driver.copy(target, source, size, stream)

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        driver.copy(target, source, size, stream)


gpu = functools.cache(Gpu)


def current_ordinal() -> int:
    setup.require_gpu()
    return driver.current_device() if driver.current_context() else 0
