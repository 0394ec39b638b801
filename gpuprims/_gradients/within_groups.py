"""Gradients of what gives each item of a run, a segment or a group a result: scans, the softmax, and gathers."""

from collections.abc import Callable
from typing import Any

from .. import _ops, keyed, reductions, segments
from .._model import dtypes
from .._model.aliases import Array
from .._runtime.op import Op
from .membership import Membership
from .rules import RESULT, Asked, Gradient, Gradients, Saved, gradient_of, lack_of


def _register_scan(
    op: Op, scan: Callable[..., Array], keys: tuple[str, ...] = (), counted: Callable = lambda _, grad: grad
) -> None:
    """`scan(saved, values, **keywords)` sums within the same bounds. `counted` sums up to what `initial` is owed."""

    def pull(saved: Saved, grad: Array) -> Gradients:
        """The same scan, the other way."""
        found = {}
        if saved.wanted["values"]:
            found["values"] = scan(saved, grad, exclusive=saved.options.exclusive, reverse=not saved.options.reverse)
        if saved.wanted["initial"]:
            found["initial"] = reductions.sum(counted(saved, grad))
        return found

    gradient = Gradient(("values", "initial"), pull, keys, ignores=keys)
    gradient_of(op)(lambda asked: gradient if asked.options.op == "add" else lack_of(asked.options.op, ("add",)))


def _scan_runs(saved: Saved, values: Array, **keywords: Any) -> Array:
    return keyed.scan_by_key(saved.xp.detach(saved.keys), values, **keywords)


def _scan_segments(saved: Saved, values: Array, **keywords: Any) -> Array:
    return segments.segment_scan(values, saved.offsets, check=False, **keywords)


def _scan_groups(saved: Saved, values: Array, **keywords: Any) -> Array:
    return Membership.of_held(saved).groups.scan(values, **keywords)


def _of_members(saved: Saved, grad: Array) -> Array:
    return saved.xp.only(Membership.of_held(saved).mask(saved.xp, grad.ndim), grad)


_register_scan(_ops.runs.scan_by_key, _scan_runs, keys=("keys",))
_register_scan(_ops.segments.segment_scan, _scan_segments)
_register_scan(_ops.held_groups.scan, _scan_groups, counted=_of_members)


def _pull_softmax(saved: Saved, grad: Array, result: Array) -> Gradients:
    """A dropped item's share is zero, and so is what it gathers."""
    xp, members = saved.xp, Membership.of_held(saved, saved.options.is_whole)
    grad = xp.only(members.mask(xp, grad.ndim), grad)
    if saved.options.log:
        return {"values": grad - xp.exp(result) * members.gather(members.reduce(grad))}
    return {"values": result * (grad - members.gather(members.reduce(grad * result)))}


def _pull_rounded_softmax(saved: Saved, grad: Array) -> Gradients:
    """Its result has too few digits to subtract with, so it is worked out again."""
    grad = saved.xp.working(grad)
    groups = Membership.of_held(saved, saved.options.is_whole).groups
    return _pull_softmax(saved, grad, groups.softmax(saved.values, log=saved.options.log, dtype=saved.xp.type_of(grad)))


@gradient_of(_ops.held_groups.softmax)
def _of_softmax(asked: Asked) -> Gradient:
    if asked.options.dtype is not None or asked.types["values"] in dtypes.HALVES:
        return Gradient(("values",), _pull_rounded_softmax, ("values",))
    return Gradient(("values",), lambda saved, grad: _pull_softmax(saved, grad, saved.result), (RESULT,))


def _pull_gathered(saved: Saved, grad: Array) -> Gradients:
    return {"per_group": Membership.of_held(saved).reduce(grad)}


gradient_of(_ops.held_groups.gather)(lambda _: Gradient(("per_group",), _pull_gathered))
