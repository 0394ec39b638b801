"""From ids to the members of each group, and back. An id of -1 belongs to none."""

from collections.abc import Callable

from ..._device.lazy import load, load_index, make_find_owner, store_one
from ..._model.operands import Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..copy.items import clear
from ..segments.problem import Ids, Members
from ..sort.choose import sort
from ..sort.lower_bounds import lower_bounds
from ..sort.problem import IDS, Order, Sorting
from ..tasks import Task, run_tasks
from ..validation import Checks
from . import counting_sort, cpu
from .places import Bins, make_bin_of


def narrowest_type(largest: int, least_bits: int = 32) -> str:
    return next(f"int{bits}" for bits in (least_bits, 32, 64) if largest < 1 << (bits - 1))


def flatten_ids(plan: Plan, ids: Ids, target: View) -> None:
    """Into ids that tell batches apart, so that one sort serves them all."""
    places = Bins(ids.groups, batch=divisor(ids.view.shape[-1] or 1), width=divisor(1))
    run_tasks(plan, Task(make_flatten), target.size, 1, operand((ids.view,)), operand((target,)), places)


def sortable_ids(plan: Plan, ids: Ids) -> View:
    if ids.all_groups > ids.groups:
        (flat,) = plan.temporary((narrowest_type(ids.all_groups),), ids.view.shape)
        flatten_ids(plan, ids, flat)
        return flat
    # Numba would mix uint64 with signed numbers as floats.
    return ids.view.as_bits() if ids.view.type in ("bool", "uint64") else ids.view


def sort_by_id(
    plan: Plan, ids: View, groups: int, source: Views, target: Views, checks: Checks = (), low_bit: int = 0
) -> View:
    """Into 1-D arrays. It returns the sorted ids, in which `groups` stands for none, and so comes last."""
    (ordered,) = plan.temporary((narrowest_type(groups, 16),), (ids.size,))
    read = ids, *(view.as_bits() for view in source)
    written = tuple(view.as_bits().split(ids.shape) for view in (ordered, *target))
    sort(
        plan,
        Sorting(read, written, (), tuple(range(len(ids.shape))), IDS, limit=groups, low_bit=low_bit, checks=checks),
    )
    return ordered


def members_of(plan: Plan, ids: Ids, checks: Checks = ()) -> Members:
    size = ids.view.size
    (offsets,) = plan.temporary((narrowest_type(size),), (ids.all_groups + 1,))
    (order,) = plan.temporary((narrowest_type(size),), (size,))
    sort_members(plan, ids, Members(offsets, order), checks)
    return Members(offsets, order)


def sort_members(plan: Plan, ids: Ids, members: Members, checks: Checks = ()) -> None:
    """Items of no group come last in the order, after the last offset."""
    if not plan.gpu:
        return cpu.sort_members(plan, sortable_ids(plan, ids), members)
    if counting_sort.suits(ids.view.size, ids.all_groups):
        return counting_sort.sort_members(plan, sortable_ids(plan, ids), members, checks)
    positions = View.positions(members.order.type, ids.view.shape)
    sorted_ids = sort_by_id(plan, sortable_ids(plan, ids), ids.all_groups, (positions,), (members.order,), checks)
    find_offsets(plan, sorted_ids, members.offsets)


def find_offsets(plan: Plan, ordered_ids: View, offsets: View) -> None:
    if not ordered_ids.size:
        return clear(plan, offsets)
    lower_bounds(plan, ordered_ids, View.positions("int64", offsets.shape), offsets, IDS, Order(0, offsets.size - 1))


def ids_of_offsets(plan: Plan, offsets: View, size: int, ids: View | None = None) -> View:
    ids = ids or plan.temporary((narrowest_type(offsets.size),), (size,))[0]
    run_tasks(plan, Task(make_find_id), size, 32, operand((offsets,)), offsets.size, operand((ids,)))
    return ids


def unsort(plan: Plan, members: Members, ordered: View, target: View) -> None:
    """Takes a number for each place in the order back to its item."""
    kept = operand((members.offsets.sliced(0, members.offsets.size - 1, 1),))
    arrays = (operand((view,)) for view in (members.order, ordered, target))
    run_tasks(plan, Task(make_unsort), target.size, 1, kept, *arrays)


def count_members(plan: Plan, offsets: View, counts: View) -> None:
    run_tasks(plan, Task(make_count), counts.size, 1, operand((offsets,)), operand((counts,)))


def make_flatten(_: None, compiler: Compiler) -> Callable:
    bin_of = make_bin_of(False, compiler.jit)

    @compiler.jit
    def flatten(at: int, ids: Operand, target: Operand, bins: Bins) -> None:
        store_one(target, at, bin_of(load(ids, at), at, bins))

    return flatten


def make_find_id(_: None, compiler: Compiler) -> Callable:
    find_owner = make_find_owner(compiler.jit)

    @compiler.jit
    def find_id(item: int, offsets: Operand, entries: int, ids: Operand) -> None:
        after = find_owner(0, entries, offsets, item)
        store_one(ids, item, after - 1 if after < entries else -1)

    return find_id


def make_unsort(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def unsort_one(place: int, kept: Operand, order: Operand, ordered: Operand, target: Operand) -> None:
        number = load_index(ordered, place) if place < load_index(kept, 0) else -1
        store_one(target, load_index(order, place), number)

    return unsort_one


def make_count(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def count(group: int, offsets: Operand, counts: Operand) -> None:
        store_one(counts, group, load_index(offsets, group + 1) - load_index(offsets, group))

    return count
