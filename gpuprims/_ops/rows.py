"""Ops on the rows of a table, which have no public function: gradients are built from them."""

from .._algorithms.groups.dots import pair_dots
from .._algorithms.groups.spread import share_out, spread
from .._model import dtypes
from .._model.views import View
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, declare_op


@declare_op(per_group=INPUT, ids=INDICES)
def take_rows(call: Call) -> None:
    table, ids = call.array("per_group"), call.array("ids")
    call.then(spread, ids, (table,), call.targets((table.type,), (ids.size, *table.shape[1:])))


@declare_op(per_group=INPUT, offsets=INDICES, counts=INDICES)
def share_rows(call: Call, *, is_padded: bool) -> None:
    table = call.array("per_group")
    if call.has("offsets"):
        bounds = call.array("offsets").sliced(0, 0, table.shape[0]), call.array("offsets").sliced(0, 1, table.shape[0])
    else:
        bounds = View.number(0, table.shape[:1]), call.array("counts")
    rows = table.shape[0] + 1 if is_padded else table.shape[0]  # a symbolic size cannot add a bool
    call.then(share_out, table, bounds, *call.targets((table.type,), (rows, *table.shape[1:])))


@declare_op(left=INPUT, right=INPUT, ids=INDICES, index=INDICES)
def dot_rows(call: Call) -> None:
    left, right = (call.array("left"), call.array("ids")), (call.array("right"), call.array("index"))
    name = dtypes.promoted(left[0].type, right[0].type)
    call.then(pair_dots, left, right, *call.targets((name,), (left[1].size, left[0].shape[1])))
