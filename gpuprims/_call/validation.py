"""Looking through data before it is trusted: for the first bad entry, and for the lengths that results will need."""

from collections.abc import Callable
from typing import NamedTuple

from .._algorithms.copy.items import clear
from .._algorithms.reduce.choose import reduce
from .._model.axes import Axes
from .._model.folds import Fold
from .._model.functions import Function
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.views import View, Views

TOO_MANY = 2**61  # totals stop here rather than wrap, and no allocation so large can succeed


class Finding(NamedTuple):
    fault: int  # zero, or what the verdict made of the first bad entry
    position: int
    value: int
    total: int  # of the amounts
    largest: int


class Validation(NamedTuple):
    arrays: Callable[[Plan], Views]  # of one shape; finding them may take work of its own
    numbers: tuple[int, ...]
    verdict: Callable  # compiled: (position, *entries, *numbers) -> (fault, position, value, amount)
    settle: Callable[..., int | None]  # (finding, *numbers): raises for a fault, and else gives the length, if any

    def plan(self, plan: Plan, found: View) -> None:
        """An ordinary reduction, which leaves a `Finding` in `found`."""
        arrays, verdict = self.arrays(plan), self.verdict
        if not arrays[0].size:
            return clear(plan, found)

        def judge(item: tuple) -> tuple:
            fault, position, value, amount = verdict(item)
            return fault, position, value, min(max(amount, 0), TOO_MANY), amount

        shape, types = arrays[0].shape, ("int64",) * len(Finding._fields)
        source = (View.positions("int64", shape), *arrays, *(View.number(number, shape) for number in self.numbers))
        read = tuple(view.type for view in source)
        fold = Fold(types, Function.of(_merge), True, Function.of(judge), read, transform_tupled=True)
        target = tuple(found.sliced(0, place, 1).split((1,) * len(shape)) for place in range(len(types)))
        reduce(plan, Problem(fold, Axes((), tuple(range(len(shape)))), source, target, tuple(map(View.scalar, types))))


def _merge(a: tuple, b: tuple) -> tuple:
    fault, position, value, _, _ = a if a[0] else b
    return fault, position, value, min(a[3] + b[3], TOO_MANY), max(a[4], b[4])


def settled_total(found: Finding, size: int, of: str) -> int:
    """The finding's total, which must be `size` unless that is negative, for not given."""
    if size >= 0 and size != found.total:
        raise ValueError(f"size is {size}; it must be {of}, {found.total}")
    return found.total
