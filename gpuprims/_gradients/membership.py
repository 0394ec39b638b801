"""Who belongs to which group, as gradients need it, and the ops that only they use."""

from typing import Any, NamedTuple

from .. import groups
from .._model.aliases import Array
from .._ops.rows import dot_rows, share_rows, take_rows
from .._runtime.dispatch import dispatch
from ..grouped import Groups, _Held
from .arrays import Arrays
from .rules import Saved


class Membership(NamedTuple):
    """It sorts only if it must. An item whose id is out of range belongs to no group."""

    ids: Array  # None until `with_ids`, if the items are in order
    size: int  # how many groups there are
    items: int
    may_drop: bool = True
    offsets: Array = None  # if they have been sorted...
    order: Array = None  # ...and were not in order

    @classmethod
    def of_ids(cls, ids: Array, size: int, may_drop: bool = True) -> "Membership":
        return cls(ids, size, ids.shape[0], may_drop)

    @classmethod
    def of_held(cls, saved: Saved, is_whole: bool = False) -> "Membership":
        """Of a `Groups`. If it is whole, every item is known to have a group."""
        return cls(saved.ids, saved.offsets.shape[0] - 1, saved.size, not is_whole, saved.offsets, saved.order)

    @property
    def groups(self) -> Groups:
        if self.offsets is None:
            return Groups(self.ids, self.size, drop_negative=True, check=False)
        return Groups._holding(_Held(self.offsets, self.order, self.ids, self.items, is_whole=not self.may_drop))

    def sorted(self) -> "Membership":
        """For many reductions, each of which might else sort again."""
        held = self.groups._held
        return self._replace(ids=held.ids, offsets=held.offsets, order=held.order)

    def with_ids(self) -> "Membership":
        return self if self.ids is not None else self._replace(ids=self.groups.ids)

    def mask(self, xp: Arrays, ndim: int) -> Array | None:
        """Which items belong to a group, for arrays of so many axes. None if all do."""
        if not self.may_drop:
            return None
        if self.offsets is None:
            ids = xp.cast(self.ids, "int64")
            is_member = (ids >= 0) & (ids < self.size)
        else:  # sorting has made every other id -1
            is_member = self.with_ids().ids >= 0
        return is_member if ndim == 1 else is_member.reshape((self.items, *[1] * (ndim - 1)))

    def reduce(self, values: Array, op: str = "add", **keywords: Any) -> Array:
        if self.offsets is None:
            return groups.group_reduce(self.ids, values, op, num_groups=self.size, check=False, **keywords)
        return self.groups.reduce(values, op, check=False, **keywords)

    def gather(self, table: Array) -> Array:
        """Each item's row, or zeros if it has no group."""
        return take(table, self.ids) if self.offsets is None else self.groups.gather(table)

    @property
    def counts(self) -> Array:
        return groups.bincount(self.ids, size=self.size, check=False) if self.offsets is None else self.groups.counts

    def shares(self, table: Array, is_padded: bool) -> Array:
        """Each group's row over its number of items. See `padded`."""
        if self.offsets is None:
            return dispatch(share_rows, {"per_group": table, "counts": self.counts}, (is_padded,), None, None)
        return dispatch(share_rows, {"per_group": table, "offsets": self.offsets}, (is_padded,), None, None)


def padded(table: Array) -> Array:
    """With a last row of zeros, which is what a reduction reads for an index out of range."""
    return dispatch(share_rows, {"per_group": table, "counts": 1}, (True,), None, None)


def take(table: Array, ids: Array) -> Array:
    """`table[ids]` for 1-D ids, with zeros where one is out of range."""
    return dispatch(take_rows, {"per_group": table, "ids": ids}, (), None, None)


def dots(left: Array, left_ids: Array, right: Array, right_ids: Array) -> Array:
    """`(left[left_ids] * right[right_ids]).sum(-1)` for tables of shape (rows, heads, depth), with no gathered rows.

    It is zero where either id is out of range.
    """
    return dispatch(dot_rows, {"left": left, "right": right, "ids": left_ids, "index": right_ids}, (), None, None)
