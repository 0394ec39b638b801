"""Segments, a chunk of the merge path to each task: for the CPU, and for values with features."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, compile_fold, divide, load, make_fold_stretch, make_scan_stretch, store
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Argument, Factory, Plan
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig
from ..tasks import Task, run_tasks
from . import merge_path
from .merge_path import (
    EMPTY_LEAD,
    LEAD,
    NO_LEAD,
    Path,
    SegmentOutputs,
    Segments,
    make_clamp,
    make_offset,
    make_stretch_of,
)


class ChunkConfig(NamedTuple):
    stretch: StretchConfig
    reverse: bool


def fold_segments(plan: Plan, segments: Segments) -> None:
    problem, width = segments.problem, segments.problem.rows
    chunks, path = merge_path.cut_path(plan, segments, tuning.segments.SPAN * problem.growth)
    config = StretchConfig.of(problem, tuning.columns.GROUP if plan.gpu else tuning.tasks.GROUP)

    def each_chunk(make: Factory, config: StretchConfig, *arguments: Argument) -> None:
        task, source = Task(make, ChunkConfig(config, segments.reverse)), problem.by_row(problem.source)
        run_tasks(plan, task, chunks * width, path.span, path, source, divisor(width), *arguments)

    if segments.scanning:
        reports = plan.temporary(problem.fold.segmented().state, (chunks, width))
        each_chunk(make_report, config.unfinished(), operand(reports))
        merge_path.scan_reports(plan, problem, reports)
        each_chunk(make_scan_chunk, config, operand(reports), segments.target, operand(problem.initial))
    else:
        reports, outputs = merge_path.segment_outputs(plan, segments, chunks)
        each_chunk(make_reduce_chunk, config, outputs)
        merge_path.join_chunks(plan, problem, path, reports, outputs)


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


def make_reduce_chunk(config: ChunkConfig, compiler: Compiler) -> Callable:
    jit, fold = compiler.jit, compile_fold(config.stretch.fold, compiler)
    offset, stretch_of, clamp = make_offset(config.reverse, jit), make_stretch_of(jit), make_clamp(jit)
    fold_stretch = make_fold_stretch(config.stretch, compiler)
    conclude, finish, convert, blank = fold.conclude, fold.finish, fold.convert, fold.blank

    @jit
    def reduce_chunk(task: int, path: Path, source: Operand, width: Divisor, outputs: SegmentOutputs) -> None:
        chunk, feature = divide(task, width)
        segment, stop, low, end = stretch_of(path, chunk)
        source, target, initial = at_row(source, feature), at_row(outputs.target, feature), load(outputs.initial, 0)
        continues = chunk > 0 and offset(path, segment) < low
        ending = offset(path, min(segment + 1, stop))
        store(outputs.leads, task, (NO_LEAD,) + blank())
        while segment <= stop:
            # Asking for the next end now hides its wait behind this segment's.
            high = clamp(ending, low, end) if segment < stop else end
            ending = offset(path, min(segment + 2, stop))
            state = fold_stretch(source, low, high) if high > low else convert(initial)
            if segment == stop:
                store(outputs.reports, task, (0 if continues and high > low else 1,) + state)
            elif continues:
                store(outputs.leads, task, (LEAD if high > low else EMPTY_LEAD,) + state)
            else:
                count = outputs.counted
                store(target, segment, conclude(state, initial, count) if high > low else finish(state, count))
            segment, low, continues = segment + 1, high, False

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
            segment, low, continues = segment + 1, high, False

    return scan_chunk
