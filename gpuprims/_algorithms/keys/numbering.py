"""Numbering the distinct rows of several keys: a stable sort by each key, the last first, and a count of changes."""

from collections.abc import Callable

from ..._device.lazy import load, load_index, load_one, make_differ, store_one
from ..._model.axes import Axes
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..groups.members import find_offsets, unsort
from ..groups.spread import spread
from ..scan.choose import scan
from ..segments.problem import Members
from ..sort.choose import sort_pairs
from ..tasks import Task, run_tasks


def rank_keys(plan: Plan, keys: Views, order: View, ranks: View) -> None:
    """`ranks` gets the group of each place in `order`."""
    if not order.size:
        return
    so_far = View.positions(order.type, order.shape)
    for number, key in reversed(list(enumerate(keys))):
        arranged, (ordered,) = key, plan.temporary((key.type,), order.shape)
        if not so_far.counting:
            (arranged,) = plan.temporary((key.type,), order.shape)
            spread(plan, so_far, (key,), (arranged,))
        (further,) = plan.temporary((order.type,), order.shape) if number else (order,)
        sort_pairs(plan, (arranged, so_far), (ordered, further), 0, descending=False)
        so_far = further

    changes = View.scalar(ranks.type).broadcast(ranks.shape, "keys")
    for key in keys:
        run_tasks(plan, Task(make_mark), order.size, 1, *(operand((view,)) for view in (key, order, changes, ranks)))
        changes = ranks
    scan(plan, Problem(fold_of("add", (ranks.type,)), Axes((), (0,)), (ranks,), (ranks,), (View.scalar(ranks.type),)))


def finish_groups(plan: Plan, keys: Views, ranks: View, members: Members, ids: View, distinct: Views) -> None:
    find_offsets(plan, ranks, members.offsets)
    unsort(plan, members, ranks, ids)
    (firsts,) = plan.temporary((members.order.type,), distinct[0].shape)
    spread(plan, members.offsets.sliced(0, 0, firsts.size), (members.order,), (firsts,))
    spread(plan, firsts, keys, distinct)


def make_mark(_: None, compiler: Compiler) -> Callable:
    differ = make_differ(compiler.jit)

    @compiler.jit
    def mark_change(place: int, key: Operand, order: Operand, earlier: Operand, changes: Operand) -> None:
        here, before = load(key, load_index(order, place)), load(key, load_index(order, max(place - 1, 0)))
        store_one(changes, place, 1 if differ(before, here) else load_one(earlier, place))

    return mark_change
