"""Which way segments and groups are reduced: the first in the table that suits.

Sorting and then pieces serve every request. Each of the other ways is quicker for some.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.folds import Statistics
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.views import View
from ..segments import chunks, pieces, tiles
from ..segments.problem import Ids, Items, Members, Outputs, Reduction
from ..validation import Checks, validate
from . import bins, by_sorting, cpu_tables, digit_limbs, empty, fixed_point, partitions, scatter_add, short_rows


class Way(NamedTuple):
    grouping: type
    suits: Callable[[Reduction], bool]
    run: Callable[[Plan, Reduction], Reduction | None]  # it carries the checks, and returns what it leaves undone
    on_gpu: bool = True
    on_cpu: bool = True
    needs_plain: bool = True
    fills: bool = False  # whether it sees which groups are empty; else they get their fill afterwards

    def takes(self, plan: Plan, reduction: Reduction) -> bool:
        is_here = self.on_gpu if plan.gpu else self.on_cpu
        is_able = isinstance(reduction.grouping, self.grouping) and (reduction.is_plain or not self.needs_plain)
        return is_here and is_able and self.suits(reduction)


def _always(_: Reduction) -> bool:
    return True


def _run_sparse(plan: Plan, reduction: Reduction) -> None:
    by_sorting.run_sparse(plan, reduction, reduce_groups)


WAYS = (
    Way(Ids, empty.suits, empty.run, fills=True),
    Way(Ids, scatter_add.suits_varying_bits, scatter_add.run),
    Way(Ids, digit_limbs.suits, digit_limbs.run, on_cpu=False, needs_plain=False, fills=True),
    Way(Ids, bins.suits, bins.run_plain, on_cpu=False),
    Way(Ids, bins.suits, bins.run, on_cpu=False, needs_plain=False, fills=True),
    Way(Ids, short_rows.suits, short_rows.run, on_cpu=False),
    Way(Ids, fixed_point.suits, fixed_point.run, on_cpu=False, needs_plain=False),
    Way(Ids, scatter_add.suits_integers, scatter_add.run),
    Way(Ids, partitions.suits, partitions.run, on_cpu=False, needs_plain=False, fills=True),
    Way(Ids, cpu_tables.suits, cpu_tables.run, on_gpu=False, needs_plain=False, fills=True),
    Way(Ids, by_sorting.suits_sparse, _run_sparse, fills=True),
    Way(Ids, _always, by_sorting.run, needs_plain=False),
    Way(Members, tiles.suits, tiles.run, on_cpu=False),
    Way(Members, chunks.suits, chunks.run, on_gpu=False),
    Way(Members, _always, pieces.run, needs_plain=False, fills=True),
)


def reduce_sorted_groups(plan: Plan, reduction: Reduction, ids: View) -> None:
    """Of members whose ids are at hand too. Many single values are best read as they lie, into tables.

    Rows are not: they fill their cache lines in any order, and each group's bits must ignore the others.
    """
    by_ids = replace(reduction, grouping=Ids(ids, reduction.members.offsets.size - 1))
    is_large = reduction.features == 1 and ids.size >= tuning.groups.FEWEST_SORTED_FOR_TABLES
    if is_large and (bins.suits(by_ids) or (plan.gpu and digit_limbs.suits(by_ids))):
        reduce_groups(plan, by_ids)
    elif plan.gpu and partitions.suits(by_ids):
        partitions.run(plan, by_ids)
    else:
        reduce_groups(plan, reduction)


def reduce_groups(plan: Plan, reduction: Reduction) -> None:
    way = next(way for way in WAYS if way.takes(plan, reduction))
    if rest := way.run(plan, reduction):
        reduce_groups(plan, rest)
    elif reduction.outputs.fill and not way.fills:
        empty.fill_empty_groups(plan, reduction)


def sum_groups(plan: Plan, ids: View, weights: View, sums: View, checks: Checks = ()) -> None:
    fold = fold_of("add", (sums.type,))
    items, outputs = Items.plain((weights,), ()), Outputs((sums,), (View.scalar(fold.types[0]),))
    if not sums.size:
        return validate(plan, *checks)
    reduce_groups(plan, Reduction(Statistics((fold,)), items, Ids(ids, sums.shape[-1]), outputs, ("add",), checks))
