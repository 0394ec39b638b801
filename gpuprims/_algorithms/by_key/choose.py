"""Which way runs of equal keys are reduced and scanned."""

from ..._model.folds import Statistics
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.views import View
from ..copy.items import clear, copy
from ..segments import pieces
from ..segments.problem import Items, Members, Outputs, Reduction
from . import cpu, keyed_scan, keyed_sum
from .problem import RunTargets


def reduce_runs(plan: Plan, problem: Problem, found: RunTargets) -> None:
    (keys,) = problem.keys
    if not keys.size:
        clear(plan, *found.total)
        if found.offsets:
            clear(plan, found.offsets)
    elif len(problem.source[0].shape) > len(keys.shape):
        _reduce_features(plan, problem, found)
    else:
        (keyed_sum if plan.gpu else cpu).reduce_runs(plan, problem, found)


def scan_runs(plan: Plan, problem: Problem) -> None:
    (keyed_scan if plan.gpu else cpu).scan_runs(plan, problem)


def _reduce_features(plan: Plan, problem: Problem, found: RunTargets) -> None:
    """The runs' starts are offsets, and as many empty segments follow them as there could have been runs."""
    (keys,) = problem.keys
    features = problem.source[0].shape[1:]
    (offsets,) = plan.temporary(("int64",), (keys.size + 1,))
    copy(plan, (View.number(keys.size),), (offsets,))
    positions = (View.positions("int64", keys.shape),)
    reduce_runs(plan, Problem(fold_of("min", ("int64",)), problem.axes, positions, (offsets,), (), keys=(keys,)), found)
    if problem.target[0].size:
        items, members = Items.plain(problem.source, features), Members.in_order(offsets, keys.size)
        outputs = Outputs(problem.target, tuple(map(View.scalar, problem.fold.types)))
        pieces.run(plan, Reduction(Statistics((problem.fold,)), items, members, outputs, wanted=found.total[0]))
