"""Which way segments are reduced or scanned."""

from ..._model.plan import Plan
from . import chunks, tiles
from .merge_path import Segments


def fold_segments(plan: Plan, segments: Segments) -> None:
    (tiles if plan.gpu and segments.problem.rows == 1 else chunks).fold_segments(plan, segments)
