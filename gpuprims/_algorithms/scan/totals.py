"""Turning counts into offsets, as a step of a larger plan."""

from collections.abc import Callable
from dataclasses import replace

from ..._model.axes import Axes
from ..._model.functions import Function
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View, Views
from .choose import scan


def running_total(
    plan: Plan, source: Views, target: View, exclusive: bool = False, count: Callable | None = None
) -> None:
    """The int64 scan along the last axis of `source`, or of what `count` makes of each of its tuples."""
    if not target.size:
        return
    fold = fold_of("add", ("int64",))
    last = len(target.shape) - 1
    if count:
        read = tuple(view.type for view in source)
        fold = replace(fold, lift=Function.of(count), read=read, lift_tupled=True)
    source = tuple(view.broadcast(target.shape, "counts") for view in source)
    scan(plan, Problem(fold, Axes(tuple(range(last)), (last,)), source, (target,), (View.number(0),), exclusive))
