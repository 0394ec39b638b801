"""Segments, a chunk of the merge path to each task: for the CPU, and for values with features.

The merge path lists items and segment ends in order, each end straight after its last item. Cutting it evenly balances
the work, whatever the lengths. Each chunk reports the state of the segment that it leaves open, a scan of the reports
gives each chunk its carry, and then chunks are finished independently.

Offsets may be garbage (`check=False`), so every number that comes from them is clamped before it is used.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.levels import CHUNK, SweepConfig
from .._core.operands import Operand, divisor, operand
from .._core.plan import Plan, Task
from .._core.problems import Axes, Segments

Columns = Any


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
    config, tagged = SweepConfig.of(problem, plan.backend.group), replace(problem.fold.unfinished(), segmented=True)
    reports = plan.temporary(tagged.state, (chunks, width))
    arguments = *path, problem.by_row(problem.source), operand(reports), divisor(width)

    reporting = replace(config, fold=problem.fold.unfinished(), exclusive=False)
    plan.each(Task(make_report, (reporting, segments.reverse)), chunks * width, span, *arguments)
    if chunks > 1:
        plan.backend.scan(plan, replace(problem, fold=tagged, axes=Axes((), (0,), (1,))).scan_of(reports), "auto")
    finish = Task(make_scan_chunk if segments.scanning else make_reduce_chunk, (config, segments.reverse))
    plan.each(finish, chunks * width, span, *arguments, segments.target, operand(problem.opening), problem.count)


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
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, reports: Columns, width: tuple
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
    combine, conclude, finish, convert = steps.combine, steps.conclude, steps.finish, steps.convert

    @jit
    def reduce_chunk(
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, reports: Columns, width: tuple,
        target: Columns, opening: Columns, count: int,
    ) -> None:  # fmt: skip
        chunk, feature = divide(task, width)
        segment, stop, low, end = share_of(cuts, chunk, sizes[2])
        source, target, start = at_row(source, feature), at_row(target, feature), load(opening, 0)
        continues = chunk > 0 and offset(offsets, segment, sizes[1]) < low
        ending = offset(offsets, min(segment + 1, stop), sizes[1])
        while segment < stop:
            # Asking for the next end now hides its wait behind this segment's.
            high, ending = clamp(ending, low, end), offset(offsets, min(segment + 2, stop), sizes[1])
            state = load(reports, task - width[0])[1:] if continues else convert(start)
            if high > low:
                own = fold_stretch(source, low, high)
                state = combine(state, own) if continues else own
            store(target, segment, conclude(state, start, count) if continues or high > low else finish(state, count))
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
        task: int, offsets: Columns, cuts: Columns, sizes: tuple, source: Columns, reports: Columns, width: tuple,
        target: Columns, opening: Columns, _: int,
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
