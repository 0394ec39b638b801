"""Segments, a chunk of the merge path to each task: for the CPU, and for scans of values with features."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, compile_fold, divide, load, make_fold_stretch, make_scan_stretch, store
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig
from ..._model.views import View
from ..tasks import Task, run_tasks
from ..validation import Checks
from . import merge_path
from .merge_path import EMPTY_LEAD, LEAD, NO_LEAD, ChunkOutputs, Path, make_clamp, make_offset, make_stretch_of
from .problem import Reduction


class ChunkConfig(NamedTuple):
    stretch: StretchConfig
    reverse: bool


def suits(reduction: Reduction) -> bool:
    """Single values in their order."""
    return reduction.members.order.counting and reduction.features == 1


def run(plan: Plan, reduction: Reduction) -> None:
    problem, offsets = reduction.as_one_row(), reduction.members.offsets
    path = _cut(plan, problem, offsets, False, reduction.checks)
    reports, outputs = merge_path.chunk_outputs(plan, problem, path)
    task = Task(make_reduce_chunk, StretchConfig.of(problem))
    run_tasks(plan, task, path.chunks, path.span, path, problem.flat(problem.source), outputs)
    merge_path.join_chunks(plan, problem, path, reports, outputs)


def scan(plan: Plan, problem: Problem, offsets: View, reverse: bool, checks: Checks) -> None:
    path = _cut(plan, problem, offsets, reverse, checks)
    config = StretchConfig.of(problem, tuning.columns.GROUP if plan.gpu else tuning.tasks.GROUP)
    reports = merge_path.new_reports(plan, problem, path)
    grid = path.chunks * problem.rows, path.span
    arguments = path, problem.by_row(problem.source), divisor(problem.rows), operand(reports)

    run_tasks(plan, Task(make_report, ChunkConfig(config.unfinished(), reverse)), *grid, *arguments)
    merge_path.scan_reports(plan, problem, reports)
    outputs = problem.by_row(problem.target), operand(problem.initial)
    run_tasks(plan, Task(make_scan_chunk, ChunkConfig(config, reverse)), *grid, *arguments, *outputs)


def _cut(plan: Plan, problem: Problem, offsets: View, reverse: bool, checks: Checks) -> Path:
    return merge_path.cut_path(plan, offsets, problem.length, tuning.segments.SPAN * problem.growth, reverse, checks)


def make_report(config: ChunkConfig, compiler: Compiler) -> Callable:
    jit = compiler.jit
    offset, stretch_of, clamp = make_offset(config.reverse, jit), make_stretch_of(jit), make_clamp(jit)
    fold_stretch, blank = make_fold_stretch(config.stretch, compiler), compile_fold(config.stretch.fold, compiler).blank

    @jit
    def report(task: int, path: Path, source: Operand, width: Divisor, reports: Operand) -> None:
        chunk, feature = divide(task, width)
        _, stop, begin, end = stretch_of(path, chunk)
        start = offset(path, stop)
        low = clamp(start, begin, end)
        state = fold_stretch(at_row(source, feature), low, end) if low < end else blank()
        store(reports, task, (1 if start >= begin or low == end else 0,) + state)

    return report


def make_reduce_chunk(config: StretchConfig, compiler: Compiler) -> Callable:
    jit, fold = compiler.jit, compile_fold(config.fold, compiler)
    offset, stretch_of, clamp = make_offset(False, jit), make_stretch_of(jit), make_clamp(jit)
    fold_stretch = make_fold_stretch(config, compiler)
    conclude, finish, convert, blank = fold.conclude, fold.finish, fold.convert, fold.blank

    @jit
    def reduce_chunk(chunk: int, path: Path, source: Operand, outputs: ChunkOutputs) -> None:
        segment, stop, low, end = stretch_of(path, chunk)
        initial, count = load(outputs.initial, 0), outputs.counted
        continues = chunk > 0 and offset(path, segment) < low
        ending = offset(path, min(segment + 1, stop))
        store(outputs.leads, chunk, (NO_LEAD,) + blank())
        while segment <= stop:
            # Asking for the next end now hides its wait behind this segment's.
            high = clamp(ending, low, end) if segment < stop else end
            ending = offset(path, min(segment + 2, stop))
            has_items = high > low
            state = fold_stretch(source, low, high) if has_items else convert(initial)
            if segment == stop:
                store(outputs.reports, chunk, (0 if continues and has_items else 1,) + state)
            elif continues:
                store(outputs.leads, chunk, (LEAD if has_items else EMPTY_LEAD,) + state)
            else:
                store(outputs.target, segment, conclude(state, initial, count) if has_items else finish(state, count))
            segment += 1
            low, continues = high, False

    return reduce_chunk


def make_scan_chunk(config: ChunkConfig, compiler: Compiler) -> Callable:
    jit = compiler.jit
    offset, stretch_of, clamp = make_offset(config.reverse, jit), make_stretch_of(jit), make_clamp(jit)
    scan_stretch, blank = make_scan_stretch(config.stretch, compiler), compile_fold(config.stretch.fold, compiler).blank

    @jit
    def scan_chunk(
        task: int, path: Path, source: Operand, width: Divisor, reports: Operand, target: Operand, initial: Operand
    ) -> None:
        chunk, feature = divide(task, width)
        segment, stop, low, end = stretch_of(path, chunk)
        source, target = at_row(source, feature), at_row(target, feature)
        continues = chunk > 0 and offset(path, segment) < low
        carry = load(reports, task - width.size)[1:] if continues else blank()
        while low < end:
            high = clamp(offset(path, segment + 1), low, end) if segment < stop else end
            scan_stretch(source, target, low, high, carry, continues, load(initial, 0))
            segment += 1
            low, continues = high, False

    return scan_chunk
