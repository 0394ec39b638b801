"""Copying items, and rows chosen by index."""

from collections.abc import Callable

from ..._model.folds import Fold
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..tasks import Task, run_tasks


def copy(plan: Plan, source: Views, target: Views, fold: Fold | None = None) -> None:
    """Broadcasts and casts. With a fold, the source holds initial values, and the target gets an empty row's result."""
    source = tuple(view.broadcast(target[0].shape, "initial") for view in source)
    task = Task(make_copy, fold if fold and fold.finish else None)
    run_tasks(plan, task, target[0].size, 1, operand(source), operand(target))


def clear(plan: Plan, target: View) -> None:
    copy(plan, (View.scalar(target.type),), (target,))


def take_rows(plan: Plan, source: Views, leading: int, indices: View, target: Views, count: View | None = None) -> None:
    """`target[j] = source[indices[j]]`, where the source's `leading` axes count as one. `count` limits j."""
    ndim, width = len(source[0].shape), target[0].size // max(indices.size, 1)
    rows = operand(source, range(leading), range(leading, ndim))
    places = operand(target, [0], range(1, len(target[0].shape)))
    limit = operand((count or View.number(indices.size),))
    run_tasks(plan, Task(make_take), target[0].size, 1, rows, operand((indices,)), places, limit, divisor(width or 1))


def make_copy(fold: Fold | None, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import load, store

    finish = compile_fold(fold, compiler).finish if fold else compiler.jit(lambda item, count: item)

    @compiler.jit
    def copy_item(index: int, source: Operand, target: Operand) -> None:
        store(target, index, finish(load(source, index), 0))

    return copy_item


def make_take(_: None, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, divide, load, move

    @compiler.jit
    def take(task: int, source: Operand, indices: Operand, target: Operand, limit: Operand, width: Divisor) -> None:
        place, feature = divide(task, width)
        if place < load(limit, 0)[0]:
            move(at_row(target, feature), place, at_row(source, feature), load(indices, place)[0])

    return take
