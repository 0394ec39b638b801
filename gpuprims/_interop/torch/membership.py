"""Who belongs to which group, as gradients need it, and the ops that only they use."""

from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import pad

from ... import groups
from ..._algorithms.groups.dots import pair_dots
from ..._algorithms.groups.spread import share_out, spread
from ..._call.call import Call
from ..._call.dispatch import dispatch
from ..._model import dtypes
from ..._model.views import View
from ...grouped import Groups, _Held


class Membership(NamedTuple):
    """It sorts only if it must. An id out of range belongs to no group."""

    ids: Tensor
    size: int  # how many groups there are
    prepared: Groups | None = None

    @classmethod
    def of_sorted(cls, offsets: Tensor, order: Tensor | None, ids: Tensor | None, items: int) -> "Membership":
        prepared = Groups._holding(_Held(offsets, order, ids, items, may_drop=True))
        return cls(prepared.ids if ids is None else ids, prepared.num_groups, prepared)

    def reduce(self, values: Tensor, op: str = "add", **keywords: Any) -> Tensor:
        if self.prepared:
            return self.prepared.reduce(values, op, check=False, **keywords)
        return groups.group_reduce(self.ids, values, op, num_groups=self.size, check=False, **keywords)

    def gather(self, table: Tensor) -> Tensor:
        return (
            self.prepared.gather(table)
            if self.prepared and self.prepared._held.ids is not None
            else take(table, self.ids)
        )

    @property
    def counts(self) -> Tensor:
        return self.prepared.counts if self.prepared else groups.bincount(self.ids, size=self.size, check=False)

    def shares(self, table: Tensor, is_padded: bool) -> Tensor:
        """Each group's row over its number of items. If padded, a row of zeros follows."""
        counting = {"offsets": self.prepared._held.offsets} if self.prepared else {"counts": self.counts}
        return dispatch(share_rows, {"per_group": table, **counting}, (is_padded,), None, None)


def share_rows(call: Call, is_padded: bool) -> None:
    table = call.array("per_group")
    if call.has("offsets"):
        bounds = call.array("offsets").sliced(0, 0, table.shape[0]), call.array("offsets").sliced(0, 1, table.shape[0])
    else:
        bounds = View.number(0, table.shape[:1]), call.array("counts")
    rows = table.shape[0] + 1 if is_padded else table.shape[0]  # a symbolic size cannot add a bool
    call.then(share_out, table, bounds, *call.targets((table.type,), (rows, *table.shape[1:])))


def padded(table: Tensor) -> Tensor:
    """With a last row of zeros, which is what a reduction reads for an index out of range."""
    return pad(table, (0, 0) * (table.ndim - 1) + (0, 1))


def take(table: Tensor, ids: Tensor) -> Tensor:
    """`table[ids]` for 1-D ids, with zeros where one is out of range."""
    return dispatch(take_rows, {"per_group": table, "ids": ids}, (), None, None)


def take_rows(call: Call) -> None:
    table, ids = call.array("per_group"), call.array("ids")
    call.then(spread, ids, (table,), call.targets((table.type,), (ids.size, *table.shape[1:])))


def dots(left: Tensor, left_ids: Tensor, right: Tensor, right_ids: Tensor) -> Tensor:
    """`(left[left_ids] * right[right_ids]).sum(-1)` for tables of shape (rows, heads, depth), with no gathered rows."""
    return dispatch(dot_rows, {"left": left, "right": right, "ids": left_ids, "index": right_ids}, (), None, None)


def dot_rows(call: Call) -> None:
    left, right = (call.array("left"), call.array("ids")), (call.array("right"), call.array("index"))
    name = dtypes.promoted(left[0].type, right[0].type)
    call.then(pair_dots, left, right, *call.targets((name,), (left[1].size, left[0].shape[1])))
