"""The kernel in which each thread does one task alone, through global memory: no shared memory, shuffles or waiting.

With a few items to a task, the sweeps are Blelloch's scan: up, each node of a tree takes the total of its children;
down, each hands its children what comes before them. With a hundred or so, they reduce and scan columns.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._core.levels import Method, SweepConfig
from ..._core.plan import Argument, Plan, Task
from ..._core.problems import Problem
from ..._tasks import sweeps
from .. import tuning


def blelloch_level(problem: Problem) -> Method:
    """The radix grows with the states, which keeps the whole tree smaller than the input."""
    return sweeps.method(tuning.BLELLOCH_RADIX * -(-problem.growth // 4), SweepConfig.of)


def wide_columns(problem: Problem, scanning: bool) -> Method:
    if scanning and problem.rows >= tuning.ENOUGH_COLUMNS:
        return sweeps.method(tuning.LONGEST_COLUMN, _column_config)
    is_small = problem.rows * problem.length < tuning.FEW_ITEMS
    chunk = tuning.SHORT_COLUMN_CHUNK if is_small else tuning.COLUMN_CHUNK
    return sweeps.method(chunk * problem.growth, _column_config)


def _column_config(problem: Problem) -> SweepConfig:
    """Short columns get a kernel with no loop, whose few registers leave room for many threads."""
    config = SweepConfig.of(problem)
    if problem.length <= config.group:
        return replace(config, group=min(config.group, 4 if problem.length <= 4 else 8), short=True)
    return SweepConfig.of(problem, tuning.COLUMN_GROUP)


def launch_tasks(plan: Plan, task: Task, count: int, *arguments: Argument) -> None:
    plan.launch(make_kernel, task, -(-count // tuning.TASK_THREADS), tuning.TASK_THREADS, count, *arguments)


def make_kernel(task: Task) -> Callable:
    from ..hardware import COMPILER, cuda

    do_task = task.make(task.config, COMPILER)

    @cuda.jit(launch_bounds=(tuning.TASK_THREADS, 1))
    def each_alone(count: int, *arguments: Any) -> None:
        number = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if number < count:
            do_task(number, *arguments)

    return each_alone
