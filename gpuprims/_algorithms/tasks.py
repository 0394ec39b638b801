"""Work in which threads need not cooperate, which both backends run: a task is a function of (number, *arguments)."""

from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from .. import _tuning as tuning
from .._device.lazy import cuda
from .._model.plan import Argument, Factory, Plan
from .._model.rebuild import Compiler
from .._model.rounding import ceil_div


class Task(NamedTuple):
    make: Factory
    config: Hashable = None
    bounds: tuple[int, int] | None = None  # a block's threads, and the blocks that registers must leave room for

    def __repr__(self) -> str:
        return f"{self.make.__module__}.{self.make.__name__}({self.config!r}){self.bounds or ''}"


def _bounds(task: Task) -> tuple[int, int]:
    return task.bounds or (tuning.tasks.THREADS, 1)


def run_tasks(plan: Plan, task: Task, count: int, items: int, *arguments: Argument) -> None:
    """Does `count` tasks of about `items` items: one to a GPU thread, or many to a CPU thread."""
    if not count:
        return
    if plan.gpu:
        threads, _ = _bounds(task)
        plan.launch(make_each_alone, task, ceil_div(count, threads), threads, count, *arguments)
    else:
        plan.launch(task.make, task.config, count, items, *arguments)


def make_each_alone(task: Task, compiler: Compiler) -> Callable:
    do_task = task.make(task.config, compiler)

    @cuda.jit(launch_bounds=_bounds(task))
    def each_alone(count: int, *arguments: Any) -> None:
        number = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if number < count:
            do_task(number, *arguments)

    return each_alone
