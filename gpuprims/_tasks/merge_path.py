"""Cutting segments into even chunks, and carrying what crosses from one chunk to the next.

The merge path lists items and segment ends in order, each end straight after its last item. Cutting it evenly balances
the work, whatever the lengths. Each chunk reports the state of the segment that it leaves open, and a scan of the
reports gives each chunk its carry.

Offsets may be garbage (`check=False`), so every number that comes from them is clamped before it is used.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.axes import Axes
from .._core.folds import Fold
from .._core.operands import Columns, Operand, divisor, operand
from .._core.plan import Plan, Task
from .._core.problems import Problem, Segments
from .._core.views import Views

NO_LEAD, EMPTY_LEAD, LEAD = 0, 1, 2


def cut(plan: Plan, segments: Segments, span: int) -> tuple[int, tuple[Operand, Operand, tuple]]:
    """How many chunks of `span` steps there are, and (offsets, cuts, sizes), from which each finds its share."""
    sizes = segments.segment_count, segments.problem.length, span
    chunks = -(-(sizes[0] + sizes[1]) // span)
    arguments = operand((segments.offsets,)), operand(plan.temporary(("int64", "int64"), (chunks + 1,))), sizes
    plan.each(Task(make_cut, segments.reverse), chunks + 1, 64, *arguments)
    return chunks, arguments


def reduce_and_join(plan: Plan, segments: Segments, path: tuple, chunks: int, reduce_chunks: Callable) -> None:
    """`reduce_chunks(reports, leads, target, opening, count)` plans a pass that finishes segments within one chunk.

    A chunk's lead is its part of a segment that began earlier and ends in it.
    """
    problem, width = segments.problem, segments.problem.rows
    reports, leads = (
        plan.temporary(types, (chunks, width)) for types in (tagged(problem).state, ("int8", *problem.fold.state))
    )
    outputs = operand(reports), operand(leads), segments.target, operand(problem.opening), problem.count
    reduce_chunks(*outputs)
    scan_reports(plan, problem, reports)
    plan.each(Task(make_join, problem.fold), (chunks - 1) * width, 1, path[1], divisor(width), *outputs)


def tagged(problem: Problem) -> Fold:
    return replace(problem.fold.unfinished(), segmented=True)


def scan_reports(plan: Plan, problem: Problem, reports: Views) -> None:
    if reports[0].shape[0] > 2:  # the last is never read, and the first is its own scan
        by_chunk = replace(problem, fold=tagged(problem), axes=Axes((), (0,), (1,)))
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
