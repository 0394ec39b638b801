"""From ids to each group's members on the CPU: one counting sort, whose counts become the offsets."""

from collections.abc import Callable

from ..._device.lazy import load_index, store_one
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..segments.problem import Members


def sort_members(plan: Plan, ids: View, members: Members) -> None:
    arrays = operand((ids,)), operand((members.offsets,)), operand((members.order,))
    plan.launch(make_counting_sort, None, 1, ids.size, *arrays, ids.size, members.offsets.size - 1)


def make_counting_sort(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def group_of(ids: Operand, item: int, groups: int) -> int:
        """`groups` stands for none."""
        given = load_index(ids, item)
        return given if 0 <= given < groups else groups

    @compiler.jit
    def counting_sort(_: int, ids: Operand, offsets: Operand, order: Operand, size: int, groups: int) -> None:
        # Count each group, and turn the counts into ends.
        for group in range(groups + 1):
            store_one(offsets, group, 0)
        for item in range(size):
            group = group_of(ids, item, groups)
            store_one(offsets, group, load_index(offsets, group) + 1)
        for group in range(groups):
            store_one(offsets, group + 1, load_index(offsets, group) + load_index(offsets, group + 1))

        # Fill each group from its end, which leaves its start behind.
        for item in range(size - 1, -1, -1):
            group = group_of(ids, item, groups)
            place = load_index(offsets, group) - 1
            if place >= 0:  # always, unless another thread is changing the ids
                store_one(order, place, item)
                store_one(offsets, group, place)

    return counting_sort
