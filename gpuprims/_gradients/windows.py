"""Gradients of rolling sums and means: a rolling sum the other way."""

from .._model.aliases import Array
from .._ops import windows as ops
from .._runtime.dispatch import dispatch
from .rules import Asked, Gradient, Gradients, Lack, Saved, gradient_of, lack_of, stepwise


def _roll(saved: Saved, x: Array, op: str, skipna: bool, backwards: bool) -> Array:
    """Over the same windows."""
    arguments = {"x": x, "window": saved.window, "on": saved.xp.fixed(saved.on), "span": saved.span, "min_count": 1}
    options = saved.options._replace(op=op, skipna=skipna, dtype=None, backwards=backwards)
    return dispatch(ops.rolling, arguments, tuple(options), None, None)


def _pull_rolling(saved: Saved, grad: Array) -> Gradients:
    xp, options = saved.xp, saved.options
    grad = xp.working(grad)
    if options.op == "mean" or saved.min_count > 1:
        items = xp.detach(saved.x if options.skipna else grad)
        count = _roll(saved, items, "count", options.skipna, options.backwards)
        grad = grad / xp.like(xp.clip(count, 1, None), grad.real) if options.op == "mean" else grad
        grad = xp.only(count >= saved.min_count, grad)
    found = _roll(saved, grad, "add", False, not options.backwards)
    return {"x": xp.only(saved.x == saved.x, found) if options.skipna else found}


@gradient_of(ops.rolling)
def _of_rolling(asked: Asked) -> Gradient | Lack:
    if asked.options.op == "count":
        return stepwise("x", "on")
    if asked.options.op not in ("add", "mean"):
        return lack_of(asked.options.op, ("add", "mean"))
    return Gradient(("x",), _pull_rolling, ("x", "on") if asked.options.skipna else ("on",), ignores=("on",))
