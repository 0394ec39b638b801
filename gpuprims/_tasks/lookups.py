"""Work in which each output finds its own input by binary search, and so is balanced on the output."""

from collections.abc import Callable
from typing import Any

from .._core.operands import Columns, divisor, operand
from .._core.plan import Plan, Task
from .._core.sorting import make_rank
from .._core.views import View
from .offsets import running_total

_STRETCH = 8  # outputs of `repeat` for each search


def lower_bounds(
    plan: Plan, keys: View, wanted: View, target: View, key: str, order: tuple, count: View | None = None
) -> None:
    """For each wanted key, how many of the first `count` sorted `keys` come before it."""
    arrays = (operand((view,)) for view in (keys, wanted, target, count or View.scalar("int64", (keys.size, 0))))
    plan.each(Task(make_lower_bound, key), target.size, 32, *arrays, order)


def repeat_rows(plan: Plan, source: View, counts: View, target: View) -> None:
    if not (source.size and target.size):
        return
    (ends,), features = plan.temporary(("int64",), source.shape[:1]), range(1, len(source.shape))
    running_total(plan, (counts,), ends)
    rows, width = target.shape[0], target.size // target.shape[0]
    arrays = operand((source,), [0], features), operand((ends,)), operand((target,), [0], features)
    plan.each(
        Task(make_repeat_rows), -(-rows // _STRETCH) * width, _STRETCH, *arrays, (ends.size, rows), divisor(width)
    )


def make_lower_bound(key: str, compiler: Any) -> Callable:
    from .._jit.memory import load, store
    from .._jit.searches import make_bisect

    jit, sign = compiler.jit, -(1 << 63)
    rank = jit(make_rank(key))
    signed_rank = jit(lambda keys, at, order: rank(load(keys, at)[0], order) ^ sign)
    bisect = make_bisect(jit(lambda at, search: signed_rank(search[0], at, search[1]) < search[2]), jit)

    @jit
    def lower_bound(at: int, keys: Columns, wanted: Columns, target: Columns, count: Columns, order: tuple) -> None:
        store(target, at, (bisect(0, load(count, 0)[0], (keys, order, signed_rank(wanted, at, order))),))

    return lower_bound


def make_repeat_rows(_: None, compiler: Any) -> Callable:
    from .._jit.memory import at_row, divide, load, move
    from .._jit.searches import make_find_owner

    find_owner = make_find_owner(compiler.jit)

    @compiler.jit
    def repeat_stretch(task: int, source: Columns, ends: Columns, target: Columns, sizes: tuple, width: tuple) -> None:
        stretch, feature = divide(task, width)
        source, target, last = at_row(source, feature), at_row(target, feature), sizes[0] - 1
        at, stop = stretch * _STRETCH, min(stretch * _STRETCH + _STRETCH, sizes[1])
        row = find_owner(ends, at, 0, last)
        while at < stop:
            if row < last and load(ends, row)[0] <= at:
                row = row + 1 if load(ends, row + 1)[0] > at else find_owner(ends, at, row + 1, last)
            move(target, at, source, row)
            at += 1

    return repeat_stretch
