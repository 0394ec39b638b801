"""The ops behind `group_by`."""

from .._algorithms.copy.items import copy
from .._algorithms.groups.members import narrowest_type
from .._algorithms.keys import numbering
from .._algorithms.segments.problem import Members
from .._model import dtypes
from .._model.views import Views
from .._runtime.call import UNKNOWN, Call
from .._runtime.op import INDICES, INPUT, declare_op
from .held_groups import last_of


def _keys_of(call: Call) -> Views:
    views = call.views("keys")
    for slot, view in zip(call.slots("keys"), views, strict=True):
        name = call.arguments[slot].name
        if dtypes.kind(view.type) == "c":
            raise TypeError(f"{name} has type {view.type}; it must hold bool, integers or real floats")
        if len(view.shape) != 1 or view.shape != views[0].shape:
            raise ValueError(f"{name} has shape {view.shape}; keys must be 1-D, and of one length")
    return views


@declare_op(keys=INPUT)
def rank_keys(call: Call) -> None:
    given = _keys_of(call)
    order, ranks = call.targets((narrowest_type(given[0].size),) * 2, given[0].shape, tupled=True)
    call.then(numbering.rank_keys, given, order, ranks)


@declare_op(keys=INPUT, order=INDICES, ranks=INPUT)
def number_keys(call: Call) -> None:
    """The second half of `group_by`, which waits for the number of groups."""
    given, order, ranks = _keys_of(call), call.array("order"), call.array("ranks")
    groups = last_of(call, ranks, 1) if ranks.size else 0
    offsets, ids = (
        call.result(order.type, (groups if groups is UNKNOWN else groups + 1,)),
        call.result(narrowest_type(groups), order.shape),
    )
    distinct = tuple(call.result(view.type, (groups,)) for view in given)
    call.returns((offsets, ids, distinct if call.is_tuple("keys") else distinct[0]))
    call.then(numbering.finish_groups, given, ranks, Members(offsets, order), ids, distinct)


@declare_op(keys=INPUT)
def copy_keys(call: Call) -> None:
    given = _keys_of(call)
    target = call.targets(call.types("keys"), given[0].shape, call.is_tuple("keys"))
    call.then(copy, *(tuple(view.as_bits() for view in views) for views in (given, target)))
