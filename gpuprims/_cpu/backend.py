"""The CPU as a place to plan and run work."""

import contextlib
import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.levels import reduce_in_levels, scan_in_levels
from .._core.plan import WORKSPACE, Argument, Plan, Task
from .._core.problems import Problem
from .._tasks import groups, segments, sweeps
from . import runs, scatter, selection, sorting
from .runtime import Loop


def _make_task(task: Task) -> Callable:
    from .compiler import TARGET

    return task.make(task.config, TARGET)


class Cpu:
    reduce_runs = staticmethod(runs.reduce_runs)
    segments = staticmethod(segments.plan_segments)
    groups = staticmethod(groups.sort_and_reduce)
    scatter_add = staticmethod(scatter.scatter_add)
    select = staticmethod(selection.select)
    sort = staticmethod(sorting.sort)
    group = 8  # small items that a task loads at once
    piece_bits = 12  # ranges of bytes are copied a page at a time

    def reduce(self, plan: Plan, problem: Problem, method: str) -> None:
        reduce_in_levels(plan, problem, sweeps.in_chunks)

    def scan(self, plan: Plan, problem: Problem, method: str) -> None:
        if problem.keys:
            runs.scan_runs(plan, problem)
        else:
            scan_in_levels(plan, problem, sweeps.in_chunks)

    def launch_tasks(self, plan: Plan, task: Task, count: int, items: int, *arguments: Argument) -> None:
        plan.launch(_make_task, task, count, items, *arguments)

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

    def read_numbers(self, address: int, count: int, _: int) -> list[int]:
        return list((ctypes.c_int64 * count).from_address(address))

    def copy_bytes(self, target: int, source: int, size: int, _: int) -> None:
        ctypes.memmove(target, source, size)


CPU = Cpu()
