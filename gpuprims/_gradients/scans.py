"""Gradients of scans along an axis."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .. import keyed, reductions, scans
from .._model.aliases import Array
from .._ops import scans as ops
from .._ops.options import one_axis
from .arrays import Arrays, narrow
from .rules import Asked, Gradient, Gradients, Lack, Saved, gradient_of, lack_of


def _axis(saved: Saved, grad: Array) -> int:
    return 0 if saved.options.axis is None else one_axis(saved.options.axis, grad.ndim)


def _pull_cumsum(saved: Saved, grad: Array) -> Gradients:
    """The same scan, the other way."""
    options, axis, found = saved.options, _axis(saved, grad), {}
    any_order = getattr(options, "any_order", False)
    if saved.wanted["initial"]:
        found["initial"] = reductions.sum(grad, axis, any_order=any_order)
    if saved.wanted["x"]:
        if options.include_initial:
            grad = narrow(grad, axis, None, -1) if options.reverse else narrow(grad, axis, 1, None)
        backwards = scans.cumsum(
            grad, axis, exclusive=options.exclusive, reverse=not options.reverse, any_order=any_order
        )
        found["x"] = backwards if backwards.ndim == len(saved.shapes["x"]) else backwards.reshape(saved.shapes["x"])
    return found


# These differentiate a plain scan: inclusive, forwards, and along the last axis.


def _pull_cumprod(xp: Arrays, x: Array, grad: Array, _: str) -> Array:
    """The product before an item, times what the results owe to a factor there. Nothing is divided."""
    owed = scans.linear_recurrence(xp.roll(x, -1, -1).conj(), grad, reverse=True)
    return scans.cumprod(x, -1, exclusive=True).conj() * owed


def _pull_logcumsumexp(xp: Arrays, x: Array, grad: Array, _: str) -> Array:
    """Exponentials are measured from the running maximum, and a total shrinks by `rescale` wherever that rises."""
    largest = xp.finite(scans.cummax(xp.detach(x), -1))
    rescale = xp.exp(xp.concatenate([largest[..., :1], largest[..., :-1]], -1) - largest)
    terms = xp.exp(x - largest)
    totals = scans.linear_recurrence(rescale, terms)
    return terms * scans.linear_recurrence(xp.roll(rescale, -1, -1), grad / xp.positive(totals), reverse=True)


def _pull_running_extreme(xp: Arrays, x: Array, grad: Array, op: str) -> Array:
    """A run of equal results is owed to its first item."""
    running = scans.scan(xp.detach(x), op, axis=-1)
    is_first = keyed.scan_by_key(running, xp.ones(x.shape, x)) == 1
    return xp.where(is_first, keyed.scan_by_key(running, grad, reverse=True), 0)


class _Operator(NamedTuple):
    identity: float
    pull: Callable[[Arrays, Array, Array, str], Array]


_OPERATORS = {
    "mul": _Operator(1, _pull_cumprod),
    "min": _Operator(math.inf, _pull_running_extreme),
    "max": _Operator(-math.inf, _pull_running_extreme),
    "logaddexp": _Operator(-math.inf, _pull_logcumsumexp),
}


def _pull_as_plain(saved: Saved, grad: Array) -> Gradients:
    """Makes it a plain scan, with whatever it starts from as one more item."""
    xp, options, axis = saved.xp, saved.options, _axis(saved, grad)
    operator = _OPERATORS[options.op]
    x = saved.x.flatten() if options.axis is None or not saved.x.ndim else saved.x
    x, grad = xp.moveaxis(xp.working(x, grad), axis, -1), xp.moveaxis(xp.working(grad, x), axis, -1)
    if options.reverse:
        x, grad = xp.flip(x, (-1,)), xp.flip(grad, (-1,))

    one_each = (*x.shape[:-1], 1)
    has_start = saved.initial is not None or options.exclusive or options.include_initial
    omits_last = options.exclusive and x.shape[-1] > 0
    if has_start:
        start = xp.like(operator.identity if saved.initial is None else saved.initial, x)
        x = xp.concatenate([xp.broadcast_to(start[..., None], one_each), x[..., :-1] if omits_last else x], -1)
        if not (omits_last or options.include_initial):  # the start is not among the results
            grad = xp.concatenate([xp.zeros(one_each, grad), grad], -1)

    found = operator.pull(xp, x, grad, options.op)
    own = found[..., 1:] if has_start else found
    own = xp.concatenate([own, xp.zeros(one_each, own)], -1) if omits_last else own
    own = xp.moveaxis(xp.flip(own, (-1,)) if options.reverse else own, -1, axis).reshape(saved.shapes["x"])
    return {"x": own, "initial": found[..., 0]} if has_start else {"x": own}


_OF_CUMSUM = Gradient(("x", "initial"), _pull_cumsum)
gradient_of(ops.monotone_cumsum)(lambda _: _OF_CUMSUM)


@gradient_of(ops.scan)
def _of_scan(asked: Asked) -> Gradient | Lack:
    if asked.options.op in _OPERATORS:
        return Gradient(("x", "initial"), _pull_as_plain, ("x", "initial"))
    return _OF_CUMSUM if asked.options.op == "add" else lack_of(asked.options.op, ("add", *_OPERATORS))
