"""The host drivers that work level by level: cut rows into chunks, fold each chunk, and recurse on the results.

They serve the recursive reduction, Blelloch's scan, the column kernels and the CPU. No launch here waits on
another block.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from .dtypes import size_of
from .folds import Fold
from .operands import Operand, divisor, operand, unused
from .plan import Plan
from .problems import Problem, stored_types
from .views import Views

# The most items that a thread adds up before their total goes a level higher.
CHUNK = 256


class Level(NamedTuple):
    """A problem cut into chunks. `partials` has a state for each, laid out as (outer, chunks, inner)."""

    problem: Problem
    chunk: int
    chunks: int
    partials: Operand

    @property
    def tasks(self) -> int:
        return self.problem.rows * self.chunks

    def arguments(self, source: Operand, target: Operand) -> tuple:
        """What every level kernel takes: source, partials, target, opening, sizes, inner, chunks."""
        problem = self.problem
        sizes = problem.length, self.chunk, problem.count
        opening = problem.per_row(problem.opening)
        return source, self.partials, target, opening, sizes, divisor(problem.inner), divisor(self.chunks)

    def up_arguments(self) -> tuple:
        return self.arguments(self.problem.by_row(self.problem.source), self.problem.per_row(self.problem.target))

    def down_arguments(self) -> tuple:
        return self.arguments(self.problem.by_row(self.problem.source), self.problem.by_row(self.problem.target))


class Method(NamedTuple):
    """How to do one level."""

    chunk: int
    up: Callable[[Plan, Level], None]  # folds each chunk into `partials`, or a row's only chunk into the target
    down: Callable[[Plan, Level], None] | None = None  # scans each chunk, carrying on from the scanned `partials`


@dataclass(frozen=True)
class SweepConfig:
    """Specialises the sweeps in which one thread does a whole chunk."""

    fold: Fold
    exclusive: bool
    group: int  # items loaded at once
    short: bool = False  # whether a row is no longer than a group

    @classmethod
    def of(cls, problem: Problem, group: int = 8) -> "SweepConfig":
        width = max(size_of(problem.fold.state), size_of(stored_types(problem.source)))
        return cls(problem.fold, problem.exclusive, group if width <= 4 else 8 if width <= 16 else 2)


def reduce_in_levels(plan: Plan, problem: Problem, choose: Callable[[Problem], Method]) -> None:
    method = choose(problem)
    level, partials = _cut(plan, problem, method.chunk)
    method.up(plan, level)
    if level.chunks > 1:
        reduce_in_levels(plan, problem.reduction_of(partials), choose)


def scan_in_levels(plan: Plan, problem: Problem, choose: Callable[[Problem], Method]) -> None:
    method = choose(problem)
    assert method.down
    level, partials = _cut(plan, problem, method.chunk)
    if level.chunks > 1:
        above = problem.scan_of(partials)
        upward = replace(above, fold=problem.fold.unfinished(), source=problem.source, target=_untouched(partials))
        method.up(plan, level._replace(problem=upward))
        scan_in_levels(plan, above, choose)
    method.down(plan, level)


def _cut(plan: Plan, problem: Problem, chunk: int) -> tuple[Level, Views]:
    chunks = -(-problem.length // chunk)
    if chunks == 1:
        return Level(problem, chunk, 1, unused(problem.fold.state)), ()
    shape, order = problem.partial_shape(chunks)
    partials = plan.temporary(problem.fold.state, shape, order)
    return Level(problem, chunk, chunks, operand(partials, order)), partials


def _untouched(partials: Views) -> Views:
    """A target for an up-sweep that only ever writes partial results."""
    return tuple(view._replace(shape=(1,) * len(view.shape)) for view in partials)
