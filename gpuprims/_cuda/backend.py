"""A GPU as a place to plan and run work."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

from .._core.errors import NoDeviceError
from .._core.folds import Fold
from .._core.plan import Plan
from .._core.problems import Problem, RunTargets
from .._core.views import Views
from . import regimes, tuning
from .kernels import runs, sweeps
from .runtime import driver, kernels, scratch, setup


class Gpu:
    def __init__(self, ordinal: int) -> None:
        setup.require_gpu()
        if not ordinal < driver.device_count():
            raise NoDeviceError(f"there is no GPU {ordinal}; they are numbered from 0 to {driver.device_count() - 1}")
        self.capability = driver.capability(ordinal)
        if self.capability < setup.OLDEST_CAPABILITY:
            raise NoDeviceError(setup.too_old(ordinal))
        self.context = driver.primary_context(ordinal)  # the one that CuPy, PyTorch, JAX and Numba share
        self.is_current = driver.make_is_current(self.context)
        self.loading = tuning.loading_for(self.capability)
        self.boards = scratch.Boards()

    def reduce(self, plan: Plan, problem: Problem, method: str) -> None:
        regimes.plan_reduce(plan, problem, method)

    def scan(self, plan: Plan, problem: Problem, method: str) -> None:
        regimes.plan_scan(plan, problem, method)

    def reduce_runs(self, plan: Plan, problem: Problem, targets: RunTargets) -> None:
        runs.reduce_runs(plan, problem, targets)

    def copy(self, plan: Plan, source: Views, target: Views, fold: Fold | None = None) -> None:
        sweeps.copy(plan, source, target, fold)

    def compiler(self) -> Any:
        return kernels.compiler(self.capability)

    @contextlib.contextmanager
    def activated(self) -> Iterator[None]:
        previous = driver.current_context()
        driver.set_context(self.context)
        try:
            yield
        finally:
            if previous:  # a thread that had none keeps ours, as it would after any CUDA library's call
                driver.set_context(previous)

    def prepare(self, plan: Plan, allocate_workspace: Callable) -> Callable[[list, list, int], None]:
        with self.activated():
            functions = [kernels.load(launch.kernel, self.capability, self.context) for launch in plan.launches]
        launchers = list(map(driver.make_launcher, functions, plan.launches))
        return scratch.executor(launchers, plan.workspace, allocate_workspace, plan.board, self.boards)

    def read_count(self, address: int, stream: int) -> int:
        if driver.is_capturing(stream):
            raise ValueError("trim is True while a CUDA graph is being captured; pass trim=False, which does not wait")
        count = ctypes.c_int64()
        driver.copy(ctypes.addressof(count), address, 8, stream)
        driver.synchronize(stream)
        return count.value

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        driver.copy(target, source, size, stream)


gpu = functools.cache(Gpu)


def current_ordinal() -> int:
    setup.require_gpu()
    return driver.current_device() if driver.current_context() else 0
