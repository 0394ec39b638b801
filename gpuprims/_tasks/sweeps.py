"""The up-sweep and the down-sweep, with a whole chunk to each task.

They take `Level.arguments`. Task numbers run through (outer, chunks, inner), as partial results do.
"""

from collections.abc import Callable
from typing import Any

from .._core.levels import CHUNK, Level, Method, SweepConfig
from .._core.operands import Columns
from .._core.plan import Plan, Task
from .._core.problems import Problem


def in_chunks(problem: Problem) -> Method:
    return method(CHUNK * problem.growth, SweepConfig.of)


def method(chunk: int, configure: Callable[[Problem], SweepConfig]) -> Method:
    def up(plan: Plan, level: Level) -> None:
        task = Task(make_up, configure(level.problem))
        plan.each(task, level.tasks, min(chunk, level.problem.length), *level.up_arguments())

    def down(plan: Plan, level: Level) -> None:
        task = Task(make_down, configure(level.problem))
        plan.each(task, level.tasks, min(chunk, level.problem.length), *level.down_arguments())

    return Method(chunk, up, down)


def _make_locate(config: SweepConfig, jit: Callable) -> Callable:
    from .._jit.memory import divide

    if config.short:
        return jit(lambda task, sizes, inner, chunks: (task, 0, sizes[0]))

    @jit
    def locate(task: int, sizes: tuple, inner: tuple, chunks: tuple) -> tuple[int, int, int]:
        """A task's row, and its first item and the one after its last."""
        length, chunk, _ = sizes
        rest, column = divide(task, inner)
        outer, number = divide(rest, chunks)
        first = number * chunk
        return outer * inner[0] + column, first, first + chunk if first + chunk < length else length

    return locate


def make_up(config: SweepConfig, compiler: Any) -> Callable:
    from .._jit.memory import at_row, load, store
    from .._jit.steps import make_steps
    from .._jit.stretches import make_fold_stretch

    jit, steps = compiler.jit, make_steps(config.fold, compiler)
    locate, fold_stretch, conclude = _make_locate(config, jit), make_fold_stretch(config, steps, jit), steps.conclude

    @jit
    def sweep_up(
        task: int, source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple,
    ) -> None:  # fmt: skip
        row, first, stop = locate(task, sizes, inner, chunks)
        state = fold_stretch(at_row(source, row), first, stop)
        if chunks[0] > 1:
            store(partials, task, state)
        else:
            store(target, row, conclude(state, load(opening, row), sizes[2]))

    return sweep_up


def make_down(config: SweepConfig, compiler: Any) -> Callable:
    from .._jit.memory import at_row, load
    from .._jit.steps import make_steps
    from .._jit.stretches import make_scan_stretch

    jit, steps = compiler.jit, make_steps(config.fold, compiler)
    locate, scan_stretch, blank = _make_locate(config, jit), make_scan_stretch(config, steps, jit), steps.blank

    @jit
    def sweep_down(
        task: int, source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple,
    ) -> None:  # fmt: skip
        row, first, stop = locate(task, sizes, inner, chunks)
        carry = load(partials, task - inner[0]) if first else blank()
        scan_stretch(at_row(source, row), at_row(target, row), first, stop, carry, first > 0, load(opening, row))

    return sweep_down
