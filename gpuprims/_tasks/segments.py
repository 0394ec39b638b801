"""Segments, a chunk of the merge path to each task: for the CPU, and for values with features."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.levels import CHUNK, SweepConfig
from .._core.operands import Columns, divisor, operand
from .._core.plan import Argument, Plan, Task
from .._core.problems import Segments
from . import merge_path
from .merge_path import EMPTY_LEAD, LEAD, NO_LEAD, make_clamp, make_offset, make_share_of


def plan_segments(plan: Plan, segments: Segments) -> None:
    problem, width = segments.problem, segments.problem.rows
    span = 2 * CHUNK * problem.growth  # so that cuts and reports stay under 2% of the input
    chunks, path = merge_path.cut(plan, segments, span)
    config, source = SweepConfig.of(problem, plan.backend.group), problem.by_row(problem.source)

    def each_chunk(make: Callable, config: SweepConfig, *arguments: Argument) -> None:
        plan.each(
            Task(make, (config, segments.reverse)), chunks * width, span, *path, source, divisor(width), *arguments
        )

    if not segments.scanning:
        reduce_chunks = functools.partial(each_chunk, make_reduce_chunk, config)
        return merge_path.reduce_and_join(plan, segments, path, chunks, reduce_chunks)
    reports = plan.temporary(merge_path.tagged(problem).state, (chunks, width))
    each_chunk(make_report, replace(config, fold=problem.fold.unfinished(), exclusive=False), operand(reports))
    merge_path.scan_reports(plan, problem, reports)
    each_chunk(make_scan_chunk, config, operand(reports), segments.target, operand(problem.opening))


def make_report(specialisation: tuple[SweepConfig, bool], compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, store
    from .._jit.steps import make_steps
    from .._jit.stretches import make_fold_stretch

    (config, reverse), jit = specialisation, compiler.jit
    steps, offset, share_of = make_steps(config.fold, compiler), make_offset(reverse, jit), make_share_of(jit)
    fold_stretch, blank, clamp = make_fold_stretch(config, steps, jit), steps.blank, make_clamp(jit)

    @jit
    def report(
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, width: tuple, reports: Columns
    ) -> None:
        chunk, feature = divide(task, width)
        _, stop, begin, end = share_of(cuts, chunk, sizes[2])
        start = offset(offsets, stop, sizes[1])
        low = clamp(start, begin, end)
        state = fold_stretch(at_row(source, feature), low, end) if low < end else blank()
        store(reports, task, (1 if start >= begin or low == end else 0,) + state)

    return report


def make_reduce_chunk(specialisation: tuple[SweepConfig, bool], compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, load, store
    from .._jit.steps import make_steps
    from .._jit.stretches import make_fold_stretch

    (config, reverse), jit = specialisation, compiler.jit
    steps, offset, share_of = make_steps(config.fold, compiler), make_offset(reverse, jit), make_share_of(jit)
    fold_stretch, clamp = make_fold_stretch(config, steps, jit), make_clamp(jit)
    conclude, finish, convert, blank = steps.conclude, steps.finish, steps.convert, steps.blank

    @jit
    def reduce_chunk(
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, width: tuple,
        reports: Columns, leads: Columns, target: Columns, opening: Columns, count: int,
    ) -> None:  # fmt: skip
        chunk, feature = divide(task, width)
        segment, stop, low, end = share_of(cuts, chunk, sizes[2])
        source, target, start = at_row(source, feature), at_row(target, feature), load(opening, 0)
        continues = chunk > 0 and offset(offsets, segment, sizes[1]) < low
        ending = offset(offsets, min(segment + 1, stop), sizes[1])
        store(leads, task, (NO_LEAD,) + blank())
        while segment <= stop:
            # Asking for the next end now hides its wait behind this segment's.
            high = clamp(ending, low, end) if segment < stop else end
            ending = offset(offsets, min(segment + 2, stop), sizes[1])
            state = fold_stretch(source, low, high) if high > low else convert(start)
            if segment == stop:
                store(reports, task, (0 if continues and high > low else 1,) + state)
            elif continues:
                store(leads, task, (LEAD if high > low else EMPTY_LEAD,) + state)
            else:
                store(target, segment, conclude(state, start, count) if high > low else finish(state, count))
            segment, low, continues = segment + 1, high, False

    return reduce_chunk


def make_scan_chunk(specialisation: tuple[SweepConfig, bool], compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, load
    from .._jit.steps import make_steps
    from .._jit.stretches import make_scan_stretch

    (config, reverse), jit = specialisation, compiler.jit
    steps, offset, share_of = make_steps(config.fold, compiler), make_offset(reverse, jit), make_share_of(jit)
    scan_stretch, clamp, blank = make_scan_stretch(config, steps, jit), make_clamp(jit), steps.blank

    @jit
    def scan_chunk(
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, width: tuple,
        reports: Columns, target: Columns, opening: Columns,
    ) -> None:  # fmt: skip
        chunk, feature = divide(task, width)
        segment, stop, low, end = share_of(cuts, chunk, sizes[2])
        source, target = at_row(source, feature), at_row(target, feature)
        continues = chunk > 0 and offset(offsets, segment, sizes[1]) < low
        carry = load(reports, task - width[0])[1:] if continues else blank()
        while low < end:
            high = clamp(offset(offsets, segment + 1, sizes[1]), low, end) if segment < stop else end
            scan_stretch(source, target, low, high, carry, continues, load(opening, 0))
            segment, low, continues = segment + 1, high, False

    return scan_chunk
