"""Which way segments are reduced or scanned."""

import math
from dataclasses import replace

from ..._model.axes import Axes
from ..._model.operands import operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View
from . import chunks, pieces, tiles
from .merge_path import Segments
from .problem import Members, Reduction


def reduce_members(plan: Plan, reduction: Reduction, members: Members) -> None:
    """Pieces serve every case. The merge path reads single values in their order faster."""
    _, items, outputs, lone = reduction
    if lone and members.order.counting and math.prod(items.features) == 1:
        values = tuple(view.transposed([0]) for view in items.values)
        problem = Problem(lone.fold, Axes((), (0,)), values, (), lone.initial)
        fold_segments(plan, Segments(problem, members.offsets, operand(outputs.target, row_axes=())))
    else:
        pieces.reduce_members(plan, reduction, members)


def scan_segments(plan: Plan, problem: Problem, offsets: View, reverse: bool) -> None:
    if reverse:
        source, target = (tuple(view.flipped([0]) for view in views) for views in (problem.source, problem.target))
        problem, offsets = replace(problem, source=source, target=target), offsets.flipped([0])
    fold_segments(plan, Segments(problem, offsets, problem.by_row(problem.target), True, reverse))


def fold_segments(plan: Plan, segments: Segments) -> None:
    (tiles if plan.gpu and segments.problem.rows == 1 else chunks).fold_segments(plan, segments)
