"""Gradients of the ops from which other gradients are built."""

from .._model.aliases import Array
from .._ops.rows import dot_rows, share_rows, take_rows
from .._runtime.dispatch import dispatch
from .membership import Membership
from .rules import Gradient, Gradients, Saved, gradient_of


def _pull_taken(saved: Saved, grad: Array) -> Gradients:
    return {"per_group": Membership.of_ids(saved.ids, saved.shapes["per_group"][0]).reduce(grad)}


def _pull_shares(saved: Saved, grad: Array) -> Gradients:
    arguments = {"per_group": grad[: saved.shapes["per_group"][0]], "offsets": saved.offsets, "counts": saved.counts}
    return {"per_group": dispatch(share_rows, arguments, (False,), None, None)}


def _pull_dots(saved: Saved, grad: Array) -> Gradients:
    """Each table's rows, weighed, go to the other's. An item that is out of range on one side is dropped on both."""
    xp, found = saved.xp, {}
    left = Membership.of_ids(saved.ids, saved.left.shape[0])
    right = Membership.of_ids(saved.index, saved.right.shape[0])
    for name, own, other, table in ("left", left, right, saved.right), ("right", right, left, saved.left):
        if saved.wanted[name]:
            paired = own._replace(ids=xp.only(other.mask(xp, 1), xp.cast(own.ids, "int64"), -1))
            found[name] = paired.reduce(table.conj(), index=other.ids, weights=grad)
    return found


gradient_of(take_rows)(lambda _: Gradient(("per_group",), _pull_taken))
gradient_of(share_rows)(lambda _: Gradient(("per_group",), _pull_shares))
gradient_of(dot_rows)(lambda _: Gradient(("left", "right"), _pull_dots, ("left", "right")))
