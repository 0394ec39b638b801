"""Which way groups are reduced. Sorting serves every case; simple ones are spared it."""

from ..._model import dtypes
from ..._model.folds import Statistics
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.views import View
from ..copy.items import copy
from ..segments.problem import Items, LoneFold, Outputs, Reduction
from . import atomics, bins, by_sorting, cpu, fixed_point, short_rows
from .problem import Grouping

_ATOMIC_TYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")


def reduce_groups(plan: Plan, reduction: Reduction, ids: View, groups: int, deterministic: bool = True) -> None:
    _, items, outputs, lone = reduction
    if not lone:
        return by_sorting.sort_and_reduce(plan, reduction, ids, groups)
    grouping = Grouping(ids, groups, lone.fold, items.values, outputs.target, lone.initial, lone.name)
    if not ids.size:
        copy(plan, grouping.initial, grouping.target, grouping.fold)
    elif not deterministic and _has_atomics(grouping):
        _scatter_add(plan, grouping)
    elif plan.gpu and bins.suits(grouping):
        bins.reduce_groups(plan, grouping)
    elif plan.gpu and short_rows.suits(grouping):
        short_rows.reduce_groups(plan, grouping)
    elif plan.gpu and fixed_point.suits(grouping):
        fixed_point.sum_groups(plan, grouping)
    elif dtypes.kind(grouping.target[0].type) in "iu" and _has_atomics(grouping):  # the same in any order
        _scatter_add(plan, grouping)
    else:
        by_sorting.sort_and_reduce(plan, reduction, ids, groups)


def count_groups(plan: Plan, ids: View, counts: View) -> None:
    fold, ones = fold_of("add", ("int64",)), View.number(1, ids.shape)
    _scatter_add(plan, Grouping(ids, counts.shape[-1], fold, (ones,), (counts,), (View.number(0),), "count"))


def sum_groups(plan: Plan, ids: View, weights: View, sums: View) -> None:
    fold = fold_of("add", (sums.type,))
    zero = (View.scalar(fold.types[0]),)
    items, lone = Items.plain((weights,), ()), LoneFold("add", fold, zero)
    if sums.size:
        reduce_groups(plan, Reduction(Statistics((fold,)), items, Outputs((sums,), zero), lone), ids, sums.shape[-1])


def _has_atomics(grouping: Grouping) -> bool:
    first, *others = grouping.target
    is_sum = grouping.name == "add" and first.type == grouping.fold.types[0] and not others
    return is_sum and first.type in _ATOMIC_TYPES and first.aligned


def _scatter_add(plan: Plan, grouping: Grouping) -> None:
    copy(plan, grouping.initial, grouping.target)
    if grouping.ids.size and grouping.target[0].size:
        (atomics if plan.gpu else cpu).scatter_add(plan, grouping)
