"""The results of groups that have no items."""

from collections.abc import Callable

from ..._device.lazy import divide, load, load_index, store
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..copy.items import copy
from ..segments.problem import Members, Reduction
from ..tasks import Task, run_tasks
from ..validation import validate
from .scatter_add import count_groups


def suits(reduction: Reduction) -> bool:
    return not reduction.ids.view.size


def run(plan: Plan, reduction: Reduction) -> None:
    """Writes every result as if its group were empty."""
    validate(plan, *reduction.checks)
    target, _, fill = reduction.outputs
    if fill:
        copy(plan, fill, target)
    else:
        copy(plan, reduction.initial, target, reduction.fold)


def fill_empty_groups(plan: Plan, reduction: Reduction) -> None:
    """After a way that cannot tell an empty group from one whose items cancel. So a fill changes no other's bits."""
    if isinstance(reduction.grouping, Members):
        starts = reduction.members.offsets
        stops = starts.sliced(0, 1, starts.size - 1)
    else:
        starts, (stops,) = View.number(0), plan.temporary(("int64",), reduction.ids.shape)
        count_groups(plan, reduction.ids.view, stops)
    target, _, fill = reduction.outputs
    arrays = operand((starts,)), operand((stops,)), operand(fill), operand(target)
    run_tasks(plan, Task(make_fill), reduction.results, 1, divisor(reduction.features), *arrays)


def make_fill(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def fill_one(
        place: int, features: Divisor, starts: Operand, stops: Operand, fill: Operand, target: Operand
    ) -> None:
        group, _ = divide(place, features)
        if load_index(starts, group) == load_index(stops, group):
            store(target, place, load(fill, 0))

    return fill_one
