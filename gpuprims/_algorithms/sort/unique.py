"""The distinct values of an array: a sort, and then a reduction of runs."""

from typing import NamedTuple

from ..._model.axes import Axes
from ..._model.folds import Fold
from ..._model.operators import fold_of, function_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View, Views
from ..by_key.choose import reduce_runs
from ..by_key.problem import RunTargets
from .choose import sort
from .lower_bounds import lower_bounds
from .problem import Sorting


class Extras(NamedTuple):
    """What `unique` may give beside the distinct values."""

    firsts: View | None
    inverse: View | None
    counts: View | None


def find_unique(plan: Plan, x: View, found: RunTargets, extras: Extras) -> None:
    """Sorts, and then measures the runs of equal values. The least position in a run is its value's first."""
    ordered, *places = plan.temporary((x.type, "int64")[: 1 + bool(extras.firsts)], (x.size,))
    sorting = Sorting.of((x, *(View.positions("int64", x.shape) for _ in places)), (ordered, *places), None, False)
    sort(plan, sorting)
    source: Views = (View.number(1, ordered.shape),)
    fold = fold_of("add", ("int64",))
    target = (extras.counts,) if extras.counts else plan.temporary(("int64",), (x.size,))
    if extras.firsts:
        fold = Fold(("int64", "int64"), (function_of("add", "int64"), function_of("min", "int64")))
        source, target = (*source, *places), (*target, extras.firsts)
    reduce_runs(plan, Problem(fold, Axes((), (0,)), source, target, (), keys=(ordered,)), found)
    if extras.inverse:
        lower_bounds(plan, found.keys.as_bits(), x.as_bits(), extras.inverse, x.type, sorting.order, found.total[0])
