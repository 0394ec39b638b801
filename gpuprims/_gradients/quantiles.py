"""Gradients of medians and quantiles: each goes to the first item that equals a neighbour which it lies between."""

import math

from .. import quantiles, reductions, summaries
from .._model.aliases import Array
from .._ops import quantiles as ops
from .._ops.options import several_axes
from .rules import Gradient, Gradients, Saved, gradient_of


def _pull_quantile(saved: Saved, grad: Array) -> Gradients:
    return _pull(saved, grad, (0.5 if saved.q is None else saved.q,))


def _pull_quantiles(saved: Saved, grad: Array) -> Gradients:
    return _pull(saved, grad, saved.options.q)


def _pull(saved: Saved, grad: Array, fractions: tuple[float, ...]) -> Gradients:
    xp, options, shape = saved.xp, saved.options, saved.shapes["x"]
    if not math.prod(shape) or not fractions:
        return {"x": xp.zeros(shape, grad)}
    x, axes = xp.detach(saved.x), several_axes(options.axis, len(shape))
    grads = xp.working(grad).reshape([len(fractions), *(1 if axis in axes else n for axis, n in enumerate(shape))])
    lengths = [size if axis in axes else 1 for axis, size in enumerate(shape)]
    places = xp.arange(math.prod(lengths), x).reshape(lengths)

    # The share of the higher neighbour. Where the two are one item, it gets both shares.
    shares: list = [0.5] * len(fractions)
    if options.method == "linear":
        last = xp.cast(reductions.sum(x == x, axes, keepdims=True) - 1, "float64")
        shares = [xp.like(fraction * last % 1, grads) for fraction in fractions]
    sides = [(options.method, [1] * len(fractions))]
    if options.method not in ops.PICKING:
        sides = [("lower", [1 - share for share in shares]), ("higher", shares)]

    total = xp.zeros(shape, grads)
    for method, weights in sides:
        neighbours = quantiles.quantile(x, fractions, axes, method=method, skipna=options.skipna, keepdims=True)
        for which, weight in enumerate(weights):
            attains = x == neighbours[which]  # none does if that is NaN
            is_first = attains & (places == summaries.argmax(attains, axes, keepdims=True))
            total = total + xp.where(is_first, grads[which] * weight, 0)
    return {"x": total}


gradient_of(ops.quantile)(lambda _: Gradient(("x",), _pull_quantile, ("x",)))
gradient_of(ops.quantiles)(lambda _: Gradient(("x",), _pull_quantiles, ("x",)))
