"""Results for each item that depend on the rest of its group: scans, and the softmax."""

import math
from collections.abc import Callable
from dataclasses import replace

from ..._model.folds import Statistics
from ..._model.functions import Function
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View, Views, constants, stored_types
from ..segments import pieces
from ..segments.problem import Items, Members, Outputs, Reduction
from ..segments.scan import scan_segments
from ..softmax.two_passes import Passes
from .members import unsort
from .spread import Mixing, spread


def in_order(plan: Plan, views: Views, members: Members) -> Views:
    """The items, gathered group by group."""
    arrays = tuple(view for view in views if view.bits is None)
    if members.order.counting or not arrays:
        return views
    gathered = plan.temporary(stored_types(arrays), views[0].shape)
    spread(plan, members.order, arrays, gathered)
    stored = iter(gathered)
    return tuple(view if view.bits else next(stored) for view in views)


def through_order(
    plan: Plan, source: Views, target: Views, members: Members, work: Callable[[Views, Views], None]
) -> None:
    """Gathers the items in their order, plans `work(items, results)` on those, and gathers the results back."""
    if members.order.counting:
        return work(source, target)
    ordered = in_order(plan, source, members)
    results = plan.temporary(tuple(view.type for view in target), source[0].shape)
    work(ordered, results)
    (places,) = plan.temporary((members.order.type,), members.order.shape)
    unsort(plan, members, View.positions("int64", places.shape), places)
    spread(plan, places, results, target)


def scan_members(plan: Plan, problem: Problem, members: Members, reverse: bool) -> None:
    def scan(source: Views, target: Views) -> None:
        scan_segments(plan, replace(problem, source=source, target=target), members.offsets, reverse)

    through_order(plan, problem.source, problem.target, members, scan)


def softmax(plan: Plan, scores: View, ids: View, members: Members, log: bool, target: View) -> None:
    """One pass finds each group's maximum and its sum of exponentials, and another gives each item its share."""
    fold, share = Passes.of(scores, target, log)
    features = scores.shape[1:]
    table = plan.temporary(fold.types, (members.offsets.size - 1, *features))
    if table[0].size:
        outputs = Outputs(table, tuple(map(View.scalar, fold.types)))
        pieces.run(plan, Reduction(Statistics((fold,)), Items.plain((scores,), features), members, outputs))
    (dropped,) = constants(fold.types[:1], (-math.inf if log else 0,))
    spread(plan, ids, table, (target,), Mixing(Function.of(share), (scores,), dropped))
