"""Gradients of rolling sums and means: a rolling sum the other way."""

from functools import partial

from .._model.aliases import Array
from .._ops import windows as ops
from .._runtime.dispatch import dispatch
from .._runtime.op import Op
from .rules import Asked, Gradient, Gradients, Lack, Saved, gradient_of, lack_of, stepwise

_BOUNDING = ("window", "on", "span", "offsets", "order", "ids", "size")  # the arguments that say where windows lie


def _pull_rolling(rolling: Op, name: str, saved: Saved, grad: Array) -> Gradients:
    xp, options = saved.xp, saved.options
    bounds = {one: xp.fixed(getattr(saved, one)) for one in _BOUNDING if one in rolling.roles}

    def roll(items: Array, op: str, skipna: bool, backwards: bool) -> Array:
        changed = options._replace(op=op, skipna=skipna, dtype=None, backwards=backwards)
        return dispatch(rolling, {name: items, "min_count": 1, **bounds}, tuple(changed), None, None)

    grad = xp.working(grad)
    items = xp.detach(getattr(saved, name) if options.skipna else grad)  # where none is skipped, any will do
    count = roll(items, "count", options.skipna, options.backwards)
    if options.op == "mean":
        grad = grad / xp.like(xp.clip(count, 1, None), grad.real)
    found = roll(xp.only(count >= saved.min_count, grad), "add", False, not options.backwards)
    return {name: xp.only(items == items, found) if options.skipna else found}


def _of_rolling(rolling: Op, name: str, asked: Asked) -> Gradient | Lack:
    if asked.options.op == "count":
        return stepwise(name, "on")
    if asked.options.op not in ("add", "mean"):
        return lack_of(asked.options.op, ("add", "mean"))
    keeps = (name, "on") if asked.options.skipna else ("on",)
    return Gradient((name,), partial(_pull_rolling, rolling, name), keeps, ignores=("on",))


gradient_of(ops.rolling)(partial(_of_rolling, ops.rolling, "x"))
gradient_of(ops.rolling_in_groups)(partial(_of_rolling, ops.rolling_in_groups, "values"))
