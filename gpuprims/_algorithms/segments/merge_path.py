"""Cutting segments into even chunks, and carrying what crosses from one chunk to the next.

The merge path lists items and segment ends in order, each end straight after its last item. Cutting it evenly balances
the work, whatever the lengths. Each chunk reports the state of the segment that it leaves open, and a scan of the
reports gives each chunk its carry. A chunk's lead is its part of a segment that began earlier and ends in it.

Offsets may be garbage (`check=False`), so every number that comes from them is clamped before it is used.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import compile_fold, load, load_index, make_bisect, store
from ..._model.axes import Axes
from ..._model.folds import Fold
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.views import View, Views
from ..riders import run_checked_tasks
from ..scan.choose import scan
from ..tasks import Task, run_tasks
from ..validation import Checks

NO_LEAD, EMPTY_LEAD, LEAD = 0, 1, 2


class Path(NamedTuple):
    offsets: Operand
    cuts: Operand  # for each chunk, the segment ends and the items before it
    segments: int
    length: int  # in items
    span: int  # steps in a chunk
    chunks: int


class Stretch(NamedTuple):
    """A chunk has the ends of segments `first` up to `stop`, and the items from `begin` up to `end`."""

    first: int
    stop: int
    begin: int
    end: int


class ChunkOutputs(NamedTuple):
    reports: Operand  # for each chunk: whether a segment starts in it, and the open one's state
    leads: Operand  # for each chunk: one of the three kinds of lead, and its state
    target: Operand
    initial: Operand
    counted: int


def cut_path(plan: Plan, offsets: View, length: int, span: int, reverse: bool, checks: Checks) -> Path:
    """Into chunks of `span` steps. With `reverse`, the offsets have been flipped along with the values."""
    segments = offsets.size - 1
    chunks = ceil_div(segments + length, span)
    cuts = plan.temporary(("int64", "int64"), (chunks + 1,))
    path = Path(operand((offsets,)), operand(cuts), segments, length, span, chunks)
    run_checked_tasks(plan, checks, Task(make_cut, reverse), chunks + 1, 64, path)
    return path


def chunk_outputs(plan: Plan, problem: Problem, path: Path) -> tuple[Views, ChunkOutputs]:
    """For a pass that finishes the segments within one chunk. The views are the reports, which `join_chunks` needs."""
    reports = new_reports(plan, problem, path)
    leads = plan.temporary(("int8", *problem.fold.state), (path.chunks,))
    target, initial = operand(problem.target), operand(problem.initial)
    return reports, ChunkOutputs(operand(reports), operand(leads), target, initial, problem.count)


def new_reports(plan: Plan, problem: Problem, path: Path) -> Views:
    return plan.temporary(problem.fold.segmented().state, (path.chunks, problem.rows))


def scan_reports(plan: Plan, problem: Problem, reports: Views) -> None:
    if reports[0].shape[0] > 2:  # the last is never read, and the first is its own scan
        scan(plan, replace(problem, fold=problem.fold.segmented(), axes=Axes((), (0,), (1,))).scan_of(reports))


def join_chunks(plan: Plan, problem: Problem, path: Path, reports: Views, outputs: ChunkOutputs) -> None:
    """Finishes the segments that cross from chunk to chunk."""
    scan_reports(plan, problem, reports)
    run_tasks(plan, Task(make_join, problem.fold), path.chunks - 1, 1, path.cuts, outputs)


def make_offset(reverse: bool, jit: Jit) -> Callable:
    @jit
    def offset(path: Path, segment: int) -> int:
        """Where a segment starts. With `reverse`, both arrays come flipped, so it counts from the other end."""
        given = load_index(path.offsets, segment)
        return path.length - given if reverse else given

    return offset


def make_clamp(jit: Jit) -> Callable:
    return jit(lambda value, low, high: low if value < low else high if value > high else value)


def make_stretch_of(jit: Jit) -> Callable:
    clamp = make_clamp(jit)

    @jit
    def stretch_of(path: Path, chunk: int) -> Stretch:
        first, begin = load(path.cuts, chunk)
        stop, end = load(path.cuts, chunk + 1)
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
    def join(chunk: int, cuts: Operand, outputs: ChunkOutputs) -> None:
        """Finishes the segment that a chunk leaves open, if it ends in the next."""
        carry = load(outputs.reports, chunk)[1:]
        lead = load(outputs.leads, chunk + 1)
        segment, _ = load(cuts, chunk + 1)
        if lead[0] != NO_LEAD:
            state = combine(carry, lead[1:]) if lead[0] == LEAD else carry
            store(outputs.target, segment, conclude(state, load(outputs.initial, 0), outputs.counted))

    return join
