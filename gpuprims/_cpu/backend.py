"""The CPU as a place to plan and run work."""

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.folds import Fold
from .._core.levels import reduce_in_levels, scan_in_levels
from .._core.operands import operand
from .._core.plan import WORKSPACE, Plan
from .._core.problems import Problem, RunTargets
from .._core.views import Views
from . import runs, sweeps
from .runtime import Loop


class Cpu:
    def reduce(self, plan: Plan, problem: Problem, method: str) -> None:
        reduce_in_levels(plan, problem, sweeps.choose)

    def scan(self, plan: Plan, problem: Problem, method: str) -> None:
        if problem.keys:
            runs.scan_runs(plan, problem)
        else:
            scan_in_levels(plan, problem, sweeps.choose)

    def reduce_runs(self, plan: Plan, problem: Problem, targets: RunTargets) -> None:
        runs.reduce_runs(plan, problem, targets)

    def copy(self, plan: Plan, source: Views, target: Views, fold: Fold | None = None) -> None:
        plan.launch(sweeps.make_copy, fold, target[0].size, 1, operand(source), operand(target))

    def compiler(self) -> Any:
        from .compiler import TARGET

        return contextlib.nullcontext(TARGET)

    def is_current(self) -> bool:
        return True

    def activated(self) -> Any:
        return contextlib.nullcontext()

    def prepare(self, plan: Plan, _: Any) -> Callable[[list, list, int], None]:
        loops, size = [Loop(launch) for launch in plan.launches], plan.workspace

        def execute(slots: list, arrays: list, _: int) -> None:
            if size:
                arrays[WORKSPACE] = np.empty(-(-size // 16), np.complex128)  # for its alignment
                slots[WORKSPACE] = arrays[WORKSPACE].ctypes.data
            for loop in loops:
                loop(slots, arrays)

        return execute

    def read_count(self, address: int, _: int) -> int:
        return ctypes.c_int64.from_address(address).value

    def copy_bytes(self, target: int, source: int, size: int, _: int) -> None:
        ctypes.memmove(target, source, size)


CPU = Cpu()
