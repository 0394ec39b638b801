"""Top-k by pruning: a row's best k items lie in the k groups of 32 whose own best items are best.

So one pass finds each group's best, the same search on those picks k groups, and only their items are candidates. A
radix selection picks among the candidates, and a sort orders the k. No step depends on how the values are spread, so
sorted or equal ones cost what random ones do. Ties go by position at every step, and so in the result.

A very short row needs none of this: see `in_registers.py`.
"""

from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.axes import arrange, memory_order
from ..._model.operands import operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View, Views
from ..copy.items import copy, flattened
from ..reduce.choose import reduce
from ..sort.choose import sort_pairs
from ..sort.problem import Sorting
from . import cpu, in_registers, radix_select
from .problem import Candidates, Picking


class Wanted(NamedTuple):
    k: int
    largest: bool


def top(plan: Plan, keys: View, largest: bool, target: Views) -> None:
    """Along the last axis. `target` takes the keys and their positions, and is new memory with no gaps."""
    last, k = len(keys.shape) - 1, target[0].shape[-1]
    if not target[0].size:
        return
    if in_registers.suits(keys.shape[-1], k):
        return in_registers.top(plan, Sorting.of((keys,), target, last, largest), k)
    if k * tuning.topk.SHARE_TO_SORT < keys.shape[-1]:
        # Until the sort fills it, the target's memory is scratch. Seen in C order, it needs no kernel of its own.
        best = plan.temporary((keys.type, "int64"), target[0].shape)
        spare = tuple(View.dense(view.type, view.shape, view.address) for view in target)
        _pick(plan, keys, Wanted(k, largest), best, spare)
        return sort_pairs(plan, best, target, last, largest)
    ordered = plan.temporary((keys.type, "int64"), keys.shape)
    positions = View.positions("int64", keys.shape)
    sort_pairs(plan, (keys, positions), ordered, last, largest)
    firsts, written = (tuple(view.sliced(last, 0, k).as_bits() for view in views) for views in (ordered, target))
    copy(plan, firsts, written)


def top_of_all(plan: Plan, keys: View, largest: bool, target: Views) -> None:
    top(plan, flattened(plan, keys), largest, target)


def _is_worth_pruning(keys: View, k: int) -> bool:
    """It costs two launches more, so short rows must be many, and must shrink fourfold."""
    length, candidates = keys.shape[-1], k << tuning.topk.GROUP_BITS
    if length > tuning.topk.LONGEST_UNPRUNED:
        return 2 * candidates <= length
    return 4 * candidates <= length and keys.size >= tuning.topk.FEWEST_PRUNED


def _pick(plan: Plan, keys: View, wanted: Wanted, best: Views, spare: Views) -> None:
    """Fills `best` with the best k keys and their positions, in the order of their positions.

    `spare` is as large, and takes the chosen groups. The two swap roles at each level of pruning.
    """
    *rows, length = keys.shape
    groups, in_groups = best[1], 0
    size = length
    if _is_worth_pruning(keys, wanted.k):
        _pick(plan, _best_of_groups(plan, keys, wanted.largest), wanted, spare, best)
        groups, in_groups = spare[1], wanted.k << tuning.topk.GROUP_BITS
        size = in_groups + length % (1 << tuning.topk.GROUP_BITS)

    sorting = Sorting.of((keys,), best[:1], len(rows), wanted.largest)
    read, chosen, written = (
        operand(views, sorting.along, sorting.rows) for views in (sorting.source, (groups,), (*sorting.target, best[1]))
    )
    picking = Picking(Candidates(read, chosen, in_groups, size, length, sorting.order), wanted.k, written)
    (radix_select if plan.gpu else cpu).pick(plan, picking, sorting.row_count, keys.type)


def _best_of_groups(plan: Plan, keys: View, largest: bool) -> View:
    """NaN counts as the largest value, which is just how "max" and "fmin" treat it."""
    last, group = len(keys.shape) - 1, 1 << tuning.topk.GROUP_BITS
    firsts = keys.sliced(last, 0, keys.shape[-1] // group, group)
    grouped = firsts._replace(shape=(*firsts.shape, group), strides=(*firsts.strides, keys.strides[-1]))
    (best,) = plan.temporary((keys.type,), firsts.shape, memory_order((firsts,)))
    fold = fold_of("max" if largest else "fmin", (keys.type,))
    target = best.with_axes([last + 1])
    reduce(plan, Problem(fold, arrange((grouped,), [last + 1]), (grouped,), (target,), (View.scalar(fold.types[0]),)))
    return best
