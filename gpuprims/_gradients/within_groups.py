"""Gradients of what gives each item of a run, a segment or a group a result: scans and gathers."""

from collections.abc import Callable
from typing import Any

from .. import _ops, keyed, reductions, segments
from .._model.aliases import Array
from .._runtime.op import Op
from .membership import Membership
from .rules import Gradient, Gradients, Saved, gradient_of, lack_of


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


def _pull_gathered(saved: Saved, grad: Array) -> Gradients:
    return {"per_group": Membership.of_held(saved).reduce(grad)}


gradient_of(_ops.held_groups.gather)(lambda _: Gradient(("per_group",), _pull_gathered))
