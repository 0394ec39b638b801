"""Segments, a chunk of the merge path to each task: for the CPU, and for values with features.

The merge path lists items and segment ends in order, each end straight after its last item. Cutting it evenly balances
the work, whatever the lengths. Each chunk reports the state of the segment that it leaves open, and a scan of the reports
gives each chunk its carry. A scan then goes over the chunks again; a reduction has only one segment of each left to do.

Offsets may be garbage (`check=False`), so every number that comes from them is clamped before it is used.
"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.folds import Fold
from .._core.levels import CHUNK, SweepConfig
from .._core.operands import Operand, divisor, operand
from .._core.plan import Argument, Plan, Task
from .._core.problems import Axes, Problem, Segments
from .._core.views import Views

Columns = Any
NO_LEAD, EMPTY_LEAD, LEAD = 0, 1, 2


def cut(plan: Plan, segments: Segments, span: int) -> tuple[int, tuple[Operand, Operand, tuple]]:
    """How many chunks of `span` steps there are, and (offsets, cuts, sizes), from which each finds its share."""
    sizes = segments.segment_count, segments.problem.length, span
    chunks = -(-(sizes[0] + sizes[1]) // span)
    arguments = operand((segments.offsets,)), operand(plan.temporary(("int64", "int64"), (chunks + 1,))), sizes
    plan.each(Task(make_cut, segments.reverse), chunks + 1, 64, *arguments)
    return chunks, arguments


def plan_segments(plan: Plan, segments: Segments) -> None:
    problem, width = segments.problem, segments.problem.rows
    span = 2 * CHUNK * problem.growth  # so that cuts and reports stay under 2% of the input
    chunks, path = cut(plan, segments, span)
    config, source = SweepConfig.of(problem, plan.backend.group), problem.by_row(problem.source)

    def each_chunk(make: Callable, config: SweepConfig, *arguments: Argument) -> None:
        plan.each(
            Task(make, (config, segments.reverse)), chunks * width, span, *path, source, divisor(width), *arguments
        )

    if not segments.scanning:
        return reduce_and_join(plan, segments, path, chunks, functools.partial(each_chunk, make_reduce_chunk, config))
    reports = plan.temporary(_tagged(problem).state, (chunks, width))
    each_chunk(make_report, replace(config, fold=problem.fold.unfinished(), exclusive=False), operand(reports))
    _scan_reports(plan, problem, reports)
    each_chunk(make_scan_chunk, config, operand(reports), segments.target, operand(problem.opening))


def reduce_and_join(plan: Plan, segments: Segments, path: tuple, chunks: int, reduce_chunks: Callable) -> None:
    """`reduce_chunks(reports, leads, target, opening, count)` plans a pass that finishes segments within one chunk.

    A chunk's lead is its part of a segment that began earlier and ends in it.
    """
    problem, width = segments.problem, segments.problem.rows
    reports, leads = (
        plan.temporary(types, (chunks, width)) for types in (_tagged(problem).state, ("int8", *problem.fold.state))
    )
    outputs = operand(reports), operand(leads), segments.target, operand(problem.opening), problem.count
    reduce_chunks(*outputs)
    _scan_reports(plan, problem, reports)
    plan.each(Task(make_join, problem.fold), (chunks - 1) * width, 1, path[1], divisor(width), *outputs)


def _tagged(problem: Problem) -> Fold:
    return replace(problem.fold.unfinished(), segmented=True)


def _scan_reports(plan: Plan, problem: Problem, reports: Views) -> None:
    if reports[0].shape[0] > 2:  # the last is never read, and the first is its own scan
        by_chunk = replace(problem, fold=_tagged(problem), axes=Axes((), (0,), (1,)))
        plan.backend.scan(plan, by_chunk.scan_of(reports), "auto")


def make_offset(reverse: bool, jit: Callable) -> Callable:
    from .._jit.memory import load, make_convert

    convert = make_convert(("int64",))

    @jit
    def offset(offsets: Columns, segment: int, length: int) -> int:
        """Where a segment starts. With `reverse`, both arrays come flipped, so it counts from the other end."""
        (value,) = convert(load(offsets, segment))
        return length - value if reverse else value

    return offset


def make_clamp(jit: Callable) -> Callable:
    return jit(lambda value, low, high: low if value < low else high if value > high else value)


def make_share_of(jit: Callable) -> Callable:
    from .._jit.memory import load

    clamp = make_clamp(jit)

    @jit
    def share_of(cuts: Columns, chunk: int, span: int) -> tuple[int, int, int, int]:
        """The chunk has the ends of segments `first` up to `stop`, and the items from `begin` up to `end`."""
        (first, begin), (stop, end) = load(cuts, chunk), load(cuts, chunk + 1)
        return first, clamp(stop, first, first + span), begin, clamp(end, begin, begin + span)

    return share_of


def make_cut(reverse: bool, compiler: Any) -> Callable:
    from .._jit.memory import store
    from .._jit.searches import make_bisect

    jit = compiler.jit
    offset, clamp = make_offset(reverse, jit), make_clamp(jit)
    bisect = make_bisect(jit(lambda segment, at: offset(at[0], segment + 1, at[1]) + segment < at[2]), jit)

    @jit
    def cut_path(chunk: int, offsets: Columns, cuts: Columns, sizes: tuple) -> None:
        segments, length, span = sizes
        low = clamp(offset(offsets, 0, length), 0, length)
        step = low + chunk * span
        ends = bisect(0, segments, (offsets, length, step))
        store(cuts, chunk, (ends, clamp(step - ends, low, clamp(offset(offsets, segments, length), low, length))))

    return cut_path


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
            high, ending = (
                clamp(ending, low, end) if segment < stop else end,
                offset(offsets, min(segment + 2, stop), sizes[1]),
            )
            state = fold_stretch(source, low, high) if high > low else convert(start)
            if segment == stop:
                store(reports, task, (0 if continues and high > low else 1,) + state)
            elif continues:
                store(leads, task, (LEAD if high > low else EMPTY_LEAD,) + state)
            else:
                store(target, segment, conclude(state, start, count) if high > low else finish(state, count))
            segment, low, continues = segment + 1, high, False

    return reduce_chunk


def make_join(fold: Fold, compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, load, store
    from .._jit.steps import make_steps

    steps = make_steps(fold, compiler)
    combine, conclude = steps.combine, steps.conclude

    @compiler.jit
    def join(
        task: int, cuts: Columns, width: tuple,
        reports: Columns, leads: Columns, target: Columns, opening: Columns, count: int,
    ) -> None:  # fmt: skip
        """Finishes the segment that a chunk leaves open, if it ends in the next."""
        chunk, feature = divide(task, width)
        carry, lead, segment = load(reports, task)[1:], load(leads, task + width[0]), load(cuts, chunk + 1)[0]
        if lead[0] != NO_LEAD:
            state = combine(carry, lead[1:]) if lead[0] == LEAD else carry
            store(at_row(target, feature), segment, conclude(state, load(opening, 0), count))

    return join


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
