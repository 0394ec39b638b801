"""The up-sweep and the down-sweep of one level, with a whole chunk to each task."""

from collections.abc import Callable

from .._device.lazy import at_row, compile_fold, divide, load, make_fold_stretch, make_scan_stretch, store
from .._model.operands import Operand
from .._model.plan import Plan
from .._model.rebuild import Compiler
from .._model.sizes import smaller
from .._model.tiles import StretchConfig
from .levels import Chunks, Level, RowResults, row_results
from .tasks import Task, run_tasks


def sweep_up(plan: Plan, level: Level, config: StretchConfig) -> None:
    """Folds each chunk into the partial results, or a row's only chunk into the target."""
    problem, chunks = level.problem, level.chunks
    source = problem.by_row(problem.source)
    items = smaller(chunks.size, chunks.length)
    run_tasks(plan, Task(make_up, config), level.tasks, items, source, chunks, row_results(problem))


def sweep_down(plan: Plan, level: Level, config: StretchConfig) -> None:
    """Scans each chunk, carrying on from the scanned partial results."""
    problem, chunks = level.problem, level.chunks
    arrays = problem.by_row(problem.source), problem.by_row(problem.target), problem.per_row(problem.initial)
    run_tasks(plan, Task(make_down, config), level.tasks, smaller(chunks.size, chunks.length), chunks, *arrays)


def make_find_chunk(config: StretchConfig, compiler: Compiler) -> Callable:
    if config.short:
        return compiler.jit(lambda task, chunks: (task, 0, chunks.length))

    @compiler.jit
    def find_chunk(task: int, chunks: Chunks) -> tuple[int, int, int]:
        """A task's row, its first item and the one after its last. Tasks run through (outer, chunks, inner)."""
        rest, column = divide(task, chunks.inner)
        outer, number = divide(rest, chunks.per_row)
        first = number * chunks.size
        stop = first + chunks.size if first + chunks.size < chunks.length else chunks.length
        return outer * chunks.inner.size + column, first, stop

    return find_chunk


def make_up(config: StretchConfig, compiler: Compiler) -> Callable:
    find_chunk = make_find_chunk(config, compiler)
    fold_stretch = make_fold_stretch(config, compiler)
    conclude = compile_fold(config.fold, compiler).conclude

    @compiler.jit
    def up(task: int, source: Operand, chunks: Chunks, results: RowResults) -> None:
        row, first, stop = find_chunk(task, chunks)
        state = fold_stretch(at_row(source, row), first, stop)
        if chunks.per_row.size > 1:
            store(chunks.partials, task, state)
        else:
            store(results.target, row, conclude(state, load(results.initial, row), results.counted))

    return up


def make_down(config: StretchConfig, compiler: Compiler) -> Callable:
    find_chunk = make_find_chunk(config, compiler)
    scan_stretch = make_scan_stretch(config, compiler)
    blank = compile_fold(config.fold, compiler).blank

    @compiler.jit
    def down(task: int, chunks: Chunks, source: Operand, target: Operand, initial: Operand) -> None:
        row, first, stop = find_chunk(task, chunks)
        carry = load(chunks.partials, task - chunks.inner.size) if first else blank()
        scan_stretch(at_row(source, row), at_row(target, row), first, stop, carry, first > 0, load(initial, row))

    return down
