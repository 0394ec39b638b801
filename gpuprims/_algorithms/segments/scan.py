"""Which way segments are scanned. `groups/choose.py` has the ways in which they are reduced."""

from dataclasses import replace

from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View
from ..validation import Checks
from . import chunks, tiles


def scan_segments(plan: Plan, problem: Problem, offsets: View, reverse: bool, checks: Checks = ()) -> None:
    """Items lie along the problem's first axis, and its rows are their features."""
    if reverse:
        source, target = (tuple(view.flipped([0]) for view in views) for views in (problem.source, problem.target))
        problem, offsets = replace(problem, source=source, target=target), offsets.flipped([0])
    (tiles if plan.gpu and problem.rows == 1 else chunks).scan(plan, problem, offsets, reverse, checks)
