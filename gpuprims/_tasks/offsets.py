"""Turning counts into offsets, as a step of a larger plan."""

from collections.abc import Callable

from .._core import operators
from .._core.axes import Axes
from .._core.folds import Fold
from .._core.functions import Function
from .._core.plan import Plan
from .._core.problems import Problem
from .._core.views import View, Views


def running_total(
    plan: Plan, source: Views, target: View, exclusive: bool = False, count: Callable | None = None
) -> None:
    """The int64 scan along the last axis of `source`, or of what `count` makes of each of its tuples."""
    if not target.size:
        return
    fold, last = Fold(("int64",), (operators.function_of("add", "int64"),)), len(target.shape) - 1
    if count:
        read = tuple(view.type for view in source)
        fold = Fold(fold.types, fold.combine, transform=Function.of(count), read=read, transform_tupled=True)
    source = tuple(view.broadcast(target.shape, "counts") for view in source)
    problem = Problem(fold, Axes(tuple(range(last)), (last,)), source, (target,), (View.scalar("int64"),), exclusive)
    plan.backend.scan(plan, problem, "auto")
