"""Cutting segments into even chunks, and carrying what crosses from one chunk to the next.

The merge path lists items and segment ends in order, each end straight after its last item. Cutting it evenly balances
the work, whatever the lengths. Each chunk reports the state of the segment that it leaves open, and a scan of the
reports gives each chunk its carry. A chunk's lead is its part of a segment that began earlier and ends in it.

Offsets may be garbage (`check=False`), so every number that comes from them is clamped before it is used.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import at_row, compile_fold, divide, load, make_bisect, make_convert, store
from ..._model.axes import Axes
from ..._model.folds import Fold
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler, Jit
from ..._model.views import View, Views
from ..scan.choose import scan
from ..tasks import Task, run_tasks

NO_LEAD, EMPTY_LEAD, LEAD = 0, 1, 2


class Segments(NamedTuple):
    """Items lie along the problem's first axis, and its rows are their features."""

    problem: Problem
    offsets: View
    target: Operand  # by row: an item for each segment, or when scanning, for each item
    scanning: bool = False
    reverse: bool = False  # the offsets have been flipped along with the values


class Path(NamedTuple):
    offsets: Operand
    cuts: Operand  # for each chunk, the segment ends and the items before it
    segments: int
    length: int  # in items
    span: int  # steps in a chunk


class Stretch(NamedTuple):
    """A chunk has the ends of segments `first` up to `stop`, and the items from `begin` up to `end`."""

    first: int
    stop: int
    begin: int
    end: int


class SegmentOutputs(NamedTuple):
    reports: Operand  # for each chunk and feature: whether a segment starts in it, and the open one's state
    leads: Operand  # likewise: one of the three kinds of lead, and its state
    target: Operand
    initial: Operand
    counted: int


def cut_path(plan: Plan, segments: Segments, span: int) -> tuple[int, Path]:
    """How many chunks of `span` steps there are, and the path from which each finds its stretch."""
    count, length = segments.offsets.size - 1, segments.problem.length
    chunks = -(-(count + length) // span)
    cuts = plan.temporary(("int64", "int64"), (chunks + 1,))
    path = Path(operand((segments.offsets,)), operand(cuts), count, length, span)
    run_tasks(plan, Task(make_cut, segments.reverse), chunks + 1, 64, path)
    return chunks, path


def segment_outputs(plan: Plan, segments: Segments, chunks: int) -> tuple[Views, SegmentOutputs]:
    """For a pass that finishes the segments within one chunk. The views are the reports, which `join_chunks` needs."""
    problem, shape = segments.problem, (chunks, segments.problem.rows)
    reports = plan.temporary(problem.fold.segmented().state, shape)
    leads = operand(plan.temporary(("int8", *problem.fold.state), shape))
    return reports, SegmentOutputs(operand(reports), leads, segments.target, operand(problem.initial), problem.count)


def join_chunks(plan: Plan, problem: Problem, path: Path, reports: Views, outputs: SegmentOutputs) -> None:
    """Finishes the segments that cross from chunk to chunk."""
    chunks, width = reports[0].shape
    scan_reports(plan, problem, reports)
    run_tasks(plan, Task(make_join, problem.fold), (chunks - 1) * width, 1, path.cuts, divisor(width), outputs)


def scan_reports(plan: Plan, problem: Problem, reports: Views) -> None:
    if reports[0].shape[0] > 2:  # the last is never read, and the first is its own scan
        scan(plan, replace(problem, fold=problem.fold.segmented(), axes=Axes((), (0,), (1,))).scan_of(reports))


def make_offset(reverse: bool, jit: Jit) -> Callable:
    convert = make_convert(("int64",))

    @jit
    def offset(path: Path, segment: int) -> int:
        """Where a segment starts. With `reverse`, both arrays come flipped, so it counts from the other end."""
        (value,) = convert(load(path.offsets, segment))
        return path.length - value if reverse else value

    return offset


def make_clamp(jit: Jit) -> Callable:
    return jit(lambda value, low, high: low if value < low else high if value > high else value)


def make_stretch_of(jit: Jit) -> Callable:
    clamp = make_clamp(jit)

    @jit
    def stretch_of(path: Path, chunk: int) -> Stretch:
        (first, begin), (stop, end) = load(path.cuts, chunk), load(path.cuts, chunk + 1)
        return Stretch(first, clamp(stop, first, first + path.span), begin, clamp(end, begin, begin + path.span))

    return stretch_of


def make_cut(reverse: bool, compiler: Compiler) -> Callable:
    jit = compiler.jit
    offset, clamp = make_offset(reverse, jit), make_clamp(jit)
    ends_before = make_bisect(jit(lambda path, segment, step: offset(path, segment + 1) + segment < step), jit)

    @jit
    def cut(chunk: int, path: Path) -> None:
        low = clamp(offset(path, 0), 0, path.length)
        step = low + chunk * path.span
        ends = ends_before(0, path.segments, path, step)
        high = clamp(offset(path, path.segments), low, path.length)
        store(path.cuts, chunk, (ends, clamp(step - ends, low, high)))

    return cut


def make_join(fold: Fold, compiler: Compiler) -> Callable:
    compiled = compile_fold(fold, compiler)
    combine, conclude = compiled.combine, compiled.conclude

    @compiler.jit
    def join(task: int, cuts: Operand, width: Divisor, outputs: SegmentOutputs) -> None:
        """Finishes the segment that a chunk leaves open, if it ends in the next."""
        chunk, feature = divide(task, width)
        carry, lead = load(outputs.reports, task)[1:], load(outputs.leads, task + width.size)
        segment, _ = load(cuts, chunk + 1)
        if lead[0] != NO_LEAD:
            state = combine(carry, lead[1:]) if lead[0] == LEAD else carry
            store(at_row(outputs.target, feature), segment, conclude(state, load(outputs.initial, 0), outputs.counted))

    return join
