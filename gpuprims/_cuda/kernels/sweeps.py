"""Kernels in which each thread works alone, through global memory: no shared memory, shuffles or waiting.

With a few items to a thread, the sweeps are Blelloch's scan: up, each node of a tree takes the total of its
children; down, each hands its children what comes before them. With a hundred or so, they reduce and scan columns.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._core.folds import Fold
from ..._core.levels import Level, Method, SweepConfig
from ..._core.operands import operand
from ..._core.plan import Argument, Plan
from ..._core.problems import Problem
from ..._core.views import Views
from .. import tuning

Columns = Any


def blelloch_level(problem: Problem) -> Method:
    """The radix grows with the states, which keeps the whole tree smaller than the input."""
    return _method(tuning.BLELLOCH_RADIX * -(-problem.growth // 4), SweepConfig.of)


def wide_columns(problem: Problem, scanning: bool) -> Method:
    in_one_pass = scanning and problem.rows >= tuning.ENOUGH_COLUMNS
    return _method(tuning.LONGEST_COLUMN if in_one_pass else tuning.COLUMN_CHUNK * problem.growth, _column_config)


def copy(plan: Plan, source: Views, target: Views, fold: Fold | None) -> None:
    _launch(plan, make_copy, fold, target[0].size, operand(source), operand(target))


def _column_config(problem: Problem) -> SweepConfig:
    """Short columns get a kernel with no loop, whose few registers leave room for many threads."""
    config = SweepConfig.of(problem)
    if problem.length <= config.group:
        return replace(config, group=min(config.group, 4 if problem.length <= 4 else 8), short=True)
    return SweepConfig.of(problem, tuning.COLUMN_GROUP)


def _method(chunk: int, configure: Callable[[Problem], SweepConfig]) -> Method:
    def up(plan: Plan, level: Level) -> None:
        _launch(plan, make_up, configure(level.problem), level.tasks, *level.up_arguments())

    def down(plan: Plan, level: Level) -> None:
        _launch(plan, make_down, configure(level.problem), level.tasks, *level.down_arguments())

    return Method(chunk, up, down)


def _launch(plan: Plan, make: Callable, config: Any, tasks: int, *arguments: Argument) -> None:
    plan.launch(make, config, -(-tasks // tuning.SWEEP_THREADS), tuning.SWEEP_THREADS, tasks, *arguments)


def make_up(config: SweepConfig) -> Callable:
    from ..._jit.sweeps import make_sweep_up
    from ..hardware import COMPILER

    return _make_sweep(make_sweep_up(config, COMPILER))


def make_down(config: SweepConfig) -> Callable:
    from ..._jit.sweeps import make_sweep_down
    from ..hardware import COMPILER

    return _make_sweep(make_sweep_down(config, COMPILER))


def _make_sweep(do_task: Callable) -> Callable:
    from ..hardware import cuda

    @cuda.jit(launch_bounds=(tuning.SWEEP_THREADS, 1))
    def sweep(
        tasks: int, source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple,
    ) -> None:  # fmt: skip
        task = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if task < tasks:
            do_task(task, source, partials, target, opening, sizes, inner, chunks)

    return sweep


def make_copy(fold: Fold | None) -> Callable:
    from ..._jit.sweeps import make_copy_item
    from ..hardware import COMPILER, cuda

    copy_item = make_copy_item(fold, COMPILER)

    @cuda.jit(launch_bounds=tuning.SWEEP_THREADS)
    def copy_items(count: int, source: Columns, target: Columns) -> None:
        index = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if index < count:
            copy_item(index, source, target)

    return copy_items
