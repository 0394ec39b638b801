"""The ops behind `Groups`.

A `Groups` holds `offsets`, and unless its items are in order already, `ids` (-1 for a dropped item) and `order`.
"""

from collections.abc import Callable

import numpy as np

from .._algorithms.copy.items import copy
from .._algorithms.groups import members, quantile, within
from .._algorithms.groups.members import narrowest_type
from .._algorithms.groups.spread import spread
from .._algorithms.segments.problem import Ids, Members
from .._algorithms.validation import Verdict, accepted
from .._model import dtypes
from .._model.aliases import DType
from .._model.functions import Function
from .._model.operators import Resolved
from .._model.plan import Plan
from .._model.views import View
from .._runtime.call import UNKNOWN, Call
from .._runtime.op import INDICES, INPUT, LENGTH, NUMBERS, OUTPUT, declare_op
from .._runtime.validation import Validation
from . import statistics
from .along_axes import restarting_scan
from .checks import riding_checks
from .ids import check_none_empty, ids_of, number_of_groups
from .logits import softmax_type
from .offsets import check_offsets, offsets_of

HELD = {"offsets": INDICES, "order": INDICES, "ids": INDICES, "size": LENGTH}
_NAMED = "the number of items"

# Making them


def _entries(groups: int) -> int:
    """Of their offsets."""
    return groups if groups is UNKNOWN else groups + 1


@declare_op(ids=INDICES, num_groups=LENGTH)
def sort_ids(call: Call, *, drop_negative: bool, check: bool) -> None:
    given = ids_of(call, ndim=1)
    groups = number_of_groups(call, given, "num_groups", check, drop_negative)
    found = Members(*(call.result(narrowest_type(given.size), (length,)) for length in (_entries(groups), given.size)))
    ids = call.result(narrowest_type(groups), given.shape)
    call.returns((*found, ids))
    call.then(members.sort_members, Ids(given, groups), found, riding_checks(call))
    call.then(members.flatten_ids, Ids(given, groups), ids)


def _judge_end(item: tuple) -> Verdict:
    _, end = item
    return accepted(max(np.int64(end), 0))


def last_of(call: Call, array: View, plus: int) -> int:
    """Its last entry, as a length."""
    last = array.sliced(0, array.size - 1, 1)
    return call.measure(Validation((last,), (), _judge_end, lambda found: found.largest + plus))


@declare_op(offsets=INDICES, size=LENGTH)
def copy_offsets(call: Call, *, check: bool) -> None:
    """Also returns an array with no bytes, whose length is the number of items."""
    given = offsets_of(call)
    size = call.sizes["size"] if call.has("size") else last_of(call, given, 0)
    if check:
        check_offsets(call, given, size, must_cover=True, named="size")
    offsets = call.result(narrowest_type(size), given.shape)
    call.returns((offsets, call.result("uint8", (size, 0))))
    call.then(copy, (given,), (offsets,))


# Using them


def held_members(call: Call) -> Members:
    offsets = call.array("offsets")
    return Members(offsets, call.array("order")) if call.has("order") else Members.in_order(offsets, call.sizes["size"])


def _then_with_ids(call: Call, step: Callable[[Plan, View], None]) -> None:
    """Ids that are not held are found from the offsets."""
    held, offsets = call.array("ids") if call.has("ids") else None, call.array("offsets")
    call.then(lambda plan: step(plan, held or members.ids_of_offsets(plan, offsets, call.sizes["size"])))


@declare_op(**HELD)
def attribute(call: Call, *, name: str) -> None:
    """As a new array of int64."""
    offsets, order = held_members(call)
    length = {"offsets": offsets.size, "counts": offsets.size - 1}.get(name, order.size)
    (target,) = call.targets(("int64",), (length,))
    if name == "counts":
        call.then(members.count_members, offsets, target)
    elif name == "ids":
        _then_with_ids(call, lambda plan, ids: copy(plan, (ids,), (target,)))
    else:
        call.then(copy, (offsets if name == "offsets" else order,), (target,))


@declare_op(**statistics.ARGUMENTS, **HELD)
def reduce(
    call: Call, *, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, transform: Function | None,
    any_order: bool, check: bool, is_full: bool, is_whole: bool,
) -> None:  # fmt: skip
    """Beside the results it returns None, unless it has learnt that no group is empty.

    `is_whole`, here and in `softmax`, is for the gradient.
    """
    found = held_members(call)
    items = statistics.items_of(call, found.order.shape, _NAMED)
    asked = statistics.Asked(op, dtype, skipna, ddof, transform, any_order)
    declared = statistics.declare(call, items, found, asked, check)
    learns = declared.needs_items and not is_full and call.library.can_wait
    if learns:
        check_none_empty(call, members.count_members, found.offsets, (found.offsets.size - 1,))
    call.returned = call.returned, call.slots("offsets")[0] if learns else None
    declared.add_steps(call, ids=call.array("ids") if call.has("ids") else None)


@declare_op(values=INPUT, initial=NUMBERS, captured=NUMBERS, out=OUTPUT, **HELD)
def scan(
    call: Call, *, op: Resolved, exclusive: bool, reverse: bool, dtype: DType, skipna: bool, transform: Function | None
) -> None:
    found = held_members(call)
    source = statistics.items_of(call, found.order.shape, _NAMED).values
    problem = restarting_scan(call, source, op, exclusive, dtype, transform, skipna)
    if source[0].size:
        call.then(within.scan_members, problem, found, bool(reverse))


@declare_op(values=INPUT, **HELD)
def softmax(call: Call, *, log: bool, dtype: DType, is_whole: bool) -> None:
    found, given = held_members(call), call.array("values", "biuf")
    (scores,) = statistics.items_of(call, found.order.shape, _NAMED).values
    (target,) = call.targets((softmax_type(call, given, dtype),), scores.shape)
    _then_with_ids(call, lambda plan, ids: within.softmax(plan, scores, ids, found, bool(log), target))


@declare_op(per_group=INPUT, **HELD)
def gather(call: Call) -> None:
    table, groups = call.values("per_group"), call.array("offsets").size - 1
    if table[0].shape[:1] != (groups,):
        raise ValueError(f"per_group has shape {table[0].shape}; it must have a row for each of the {groups} groups")
    target = call.targets(
        call.types("per_group"), (call.sizes["size"], *table[0].shape[1:]), call.is_tuple("per_group")
    )
    _then_with_ids(call, lambda plan, ids: spread(plan, ids, table, target))


@declare_op(values=INPUT, q=INDICES, **HELD)
def quantiles(call: Call, *, skipna: bool, method: str) -> None:
    found, given, (fractions,) = held_members(call), call.array("values"), call.views("q")
    items = statistics.items_of(call, (call.sizes["size"],), _NAMED)
    (target,) = call.targets((dtypes.inexact(given.type),), (*fractions.shape, found.offsets.size - 1, *items.features))
    wanted = statistics.quantiles_of(fractions, given.type, skipna, target)._replace(method=method)
    if target.size:
        call.then(quantile.find_quantiles, items, found, wanted)
