"""Looking through data before a call: for the first bad entry, and for the sizes that results will need."""

from collections.abc import Callable
from typing import NamedTuple

from .._core.axes import Axes
from .._core.folds import Fold
from .._core.functions import Function
from .._core.problems import Problem
from .._core.views import View, Views
from .._tasks.copies import clear
from .call import Call

TOO_MANY = 2**61  # totals stop here rather than wrap, and no allocation so large can succeed


class Finding(NamedTuple):
    fault: int  # zero, or what the verdict made of the first bad entry
    position: int
    value: int
    total: int  # of the amounts
    largest: int


def _merge(a: tuple, b: tuple) -> tuple:
    first = a if a[0] else b
    return first[0], first[1], first[2], min(a[3] + b[3], TOO_MANY), max(a[4], b[4])


def survey(call: Call, verdict: Callable, arrays: Views, *numbers: int) -> None:
    """Plans a `Finding`. `verdict((position, *entries, *numbers))` gives (fault, position, value, amount)."""

    def judge(item: tuple) -> tuple:
        fault, position, value, amount = verdict(item)
        return fault, position, value, min(max(amount, 0), TOO_MANY), amount

    shape, found = arrays[0].shape, call.plan.result("int64", (len(Finding._fields),))
    call.reports(found)
    if not arrays[0].size:
        return clear(call.plan, found)
    scalars = (View.scalar("int64", (number, 0)).broadcast(shape, "") for number in numbers)
    source = (View.positions("int64", shape), *arrays, *scalars)
    read, types = tuple(view.type for view in source), ("int64",) * found.size
    fold = Fold(types, Function.of(_merge), tupled=True, transform=Function.of(judge), read=read, transform_tupled=True)
    target = tuple(found.sliced(0, place, 1).split((1,) * len(shape)) for place in range(found.size))
    problem = Problem(fold, Axes((), tuple(range(len(shape)))), source, target, tuple(map(View.scalar, types)))
    call.backend.reduce(call.plan, problem, "auto")
