"""Working level by level: cut rows into chunks, fold each chunk, and go on with those partial results as the rows.

The recursive reduction, Blelloch's scan and the CPU all do. No launch of theirs waits on another block.
"""

from dataclasses import replace
from typing import NamedTuple

from .._model.operands import Divisor, Operand, divisor, operand, unused
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.rounding import ceil_div
from .._model.views import View, Views


class Chunks(NamedTuple):
    """One level, as its kernels see it."""

    partials: Operand  # a state for each chunk, laid out as (outer, chunks, inner); unused if a row is one chunk
    length: int  # of a row
    size: int  # of a chunk
    per_row: Divisor
    inner: Divisor


class RowResults(NamedTuple):
    """Where a reduction's last level writes."""

    target: Operand
    initial: Operand
    counted: int  # the length of the original rows


class Level(NamedTuple):
    problem: Problem
    chunks: Chunks
    partials: Views  # none at the top, where a row is one chunk

    @property
    def tasks(self) -> int:
        return self.problem.rows * self.chunks.per_row.size

    def reduction_above(self) -> Problem:
        """What is left of a reduction once rows are reduced to the partial results."""
        problem = self.problem
        return replace(problem, fold=problem.fold.over_states(), source=self.partials, counted=problem.count)

    def scan_above(self) -> Problem:
        """The scan of the partial results, in place, which gives each chunk what comes before it."""
        return self.problem.scan_of(self.partials)

    def totals_only(self) -> "Level":
        """A scan's level as a reduction that stops at the partial results, and so never touches its target."""
        target = tuple(view._replace(shape=(1,) * len(view.shape)) for view in self.partials)
        initial = tuple(map(View.scalar, self.problem.fold.state))
        fold = self.problem.fold.unfinished()
        return self._replace(problem=replace(self.problem, fold=fold, target=target, initial=initial, exclusive=False))


def cut_level(plan: Plan, problem: Problem, chunk: int) -> Level:
    per_row = ceil_div(problem.length, chunk)
    state = problem.fold.state
    partials: Views = ()
    stored = unused(state)
    if per_row > 1:
        shape, order = problem.partial_shape(per_row)
        partials = plan.temporary(state, shape, order)
        stored = operand(partials, order)
    return Level(problem, Chunks(stored, problem.length, chunk, divisor(per_row), divisor(problem.inner)), partials)


def row_results(problem: Problem) -> RowResults:
    return RowResults(problem.per_row(problem.target), problem.per_row(problem.initial), problem.count)
