"""Which way groups are reduced. Sorting serves every operator; two kinds of sum are spared it."""

from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.views import View
from ..copy.items import copy
from . import atomics, bins, by_sorting, cpu
from .problem import Grouping

_ATOMIC_TYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")


def reduce_groups(plan: Plan, grouping: Grouping, adds_in_any_order: bool = False, counting: bool = False) -> None:
    """`counting` says that every value is one."""
    first, *others = grouping.target
    has_atomics = first.type in _ATOMIC_TYPES and first.type == grouping.fold.types[0] and first.aligned and not others
    if not (grouping.ids.size and first.size):
        copy(plan, grouping.initial, grouping.target, grouping.fold)
    elif adds_in_any_order and has_atomics:
        copy(plan, grouping.initial, grouping.target)
        atomics.scatter_add(plan, grouping, counting) if plan.gpu else cpu.scatter_add(plan, grouping)
    elif plan.gpu and bins.suits(grouping):
        bins.sum_groups(plan, grouping)
    else:
        by_sorting.sort_and_reduce(plan, grouping)


def count_groups(plan: Plan, ids: View, counts: View) -> None:
    fold, ones = fold_of("add", ("int64",)), View.number(1, ids.shape)
    grouping = Grouping(ids, counts.shape[-1], fold, (ones,), (counts,), (View.number(0),))
    reduce_groups(plan, grouping, adds_in_any_order=True, counting=True)
