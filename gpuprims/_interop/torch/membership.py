"""Who belongs to which group, as gradients need it, and the ops that only they use."""

from typing import Any, NamedTuple

from torch import Tensor
from torch.nn.functional import pad

from ... import groups
from ..._ops.rows import dot_rows, share_rows, take_rows
from ..._runtime.dispatch import dispatch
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


def padded(table: Tensor) -> Tensor:
    """With a last row of zeros, which is what a reduction reads for an index out of range."""
    return pad(table, (0, 0) * (table.ndim - 1) + (0, 1))


def take(table: Tensor, ids: Tensor) -> Tensor:
    """`table[ids]` for 1-D ids, with zeros where one is out of range."""
    return dispatch(take_rows, {"per_group": table, "ids": ids}, (), None, None)


def dots(left: Tensor, left_ids: Tensor, right: Tensor, right_ids: Tensor) -> Tensor:
    """`(left[left_ids] * right[right_ids]).sum(-1)` for tables of shape (rows, heads, depth), with no gathered rows."""
    return dispatch(dot_rows, {"left": left, "right": right, "ids": left_ids, "index": right_ids}, (), None, None)
