"""Copying items, and rows chosen by index."""

from collections.abc import Callable
from typing import Any

from .._core.folds import Fold
from .._core.operands import Columns, divisor, operand
from .._core.plan import Plan, Task
from .._core.views import View, Views


def copy(plan: Plan, source: Views, target: Views, fold: Fold | None = None) -> None:
    """Broadcasts and casts. With a fold, the source is an opening, and the target gets an empty row's result."""
    source = tuple(view.broadcast(target[0].shape, "initial") for view in source)
    task = Task(make_copy, fold if fold and fold.finish else None)
    plan.each(task, target[0].size, 1, operand(source), operand(target))


def clear(plan: Plan, target: View) -> None:
    copy(plan, (View.scalar(target.type),), (target,))


def take_rows(plan: Plan, source: Views, leading: int, indices: View, target: Views, count: View | None = None) -> None:
    """`target[j] = source[indices[j]]`, where the source's `leading` axes count as one. `count` limits j."""
    ndim, width = len(source[0].shape), target[0].size // max(indices.size, 1)
    rows = operand(source, range(leading), range(leading, ndim))
    places = operand(target, [0], range(1, len(target[0].shape)))
    limit = operand((count or View.scalar("int64", (indices.size, 0)),))
    plan.each(Task(make_take), target[0].size, 1, rows, operand((indices,)), places, limit, divisor(width or 1))


def make_copy(fold: Fold | None, compiler: Any) -> Callable:
    from .._jit.memory import load, store
    from .._jit.steps import make_steps

    finish = make_steps(fold, compiler).finish if fold else compiler.jit(lambda item, count: item)

    @compiler.jit
    def copy_item(index: int, source: Columns, target: Columns) -> None:
        store(target, index, finish(load(source, index), 0))

    return copy_item


def make_take(_: None, compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, load, move

    @compiler.jit
    def take(task: int, source: Columns, indices: Columns, target: Columns, limit: Columns, width: tuple) -> None:
        place, feature = divide(task, width)
        if place < load(limit, 0)[0]:
            move(at_row(target, feature), place, at_row(source, feature), load(indices, place)[0])

    return take
