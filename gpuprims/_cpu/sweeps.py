"""Reductions, scans and copies on the CPU: the shared sweeps, one chunk to a task."""

from collections.abc import Callable

from .._core.folds import Fold
from .._core.levels import CHUNK, Level, Method, SweepConfig
from .._core.plan import Plan
from .._core.problems import Problem


def choose(problem: Problem) -> Method:
    return Method(CHUNK * problem.growth, _up, _down)


def _up(plan: Plan, level: Level) -> None:
    items = min(level.chunk, level.problem.length)
    plan.launch(make_up, SweepConfig.of(level.problem), level.tasks, items, *level.up_arguments())


def _down(plan: Plan, level: Level) -> None:
    items = min(level.chunk, level.problem.length)
    plan.launch(make_down, SweepConfig.of(level.problem), level.tasks, items, *level.down_arguments())


def make_up(config: SweepConfig) -> Callable:
    from .._jit.sweeps import make_sweep_up
    from .compiler import TARGET

    return make_sweep_up(config, TARGET)


def make_down(config: SweepConfig) -> Callable:
    from .._jit.sweeps import make_sweep_down
    from .compiler import TARGET

    return make_sweep_down(config, TARGET)


def make_copy(fold: Fold | None) -> Callable:
    from .._jit.sweeps import make_copy_item
    from .compiler import TARGET

    return make_copy_item(fold, TARGET)
