"""Gradients of reductions along axes."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from .. import reductions, scans, summaries
from .._model.aliases import Array
from .._model.views import Shape
from .._ops import reductions as ops
from .._ops.options import several_axes
from .rules import Asked, Gradient, Gradients, Lack, Saved, gradient_of, lack_of
from .statistics import pull_logsumexp, pull_variance


class Along(NamedTuple):
    """The `Members` of a reduction along axes. Its results keep those axes, at length one."""

    shape: Shape
    axes: tuple[int, ...]

    @property
    def length(self) -> int:
        return math.prod(self.shape[axis] for axis in self.axes)

    def reduce(self, values: Array, op: str = "add") -> Array:
        return reductions.reduce(values, op, axis=self.axes, keepdims=True)

    def gather(self, table: Array) -> Array:
        return table

    def with_axes(self, reduced: Array) -> Array:
        """Of a result, with or without them."""
        if reduced.ndim in (0, len(self.shape)):  # it broadcasts as it is
            return reduced
        return reduced.reshape([1 if axis in self.axes else size for axis, size in enumerate(self.shape)])


_Pull = Callable[[Saved, Along, Array | None, Array], Array]  # (saved, along, the mask `where`, grad) -> that of x


def _gradient(pull: _Pull, *keeps: str) -> Gradient:
    def pull_x(saved: Saved, grad: Array) -> Gradients:
        xp, shape, mask = saved.xp, saved.shapes["x"], saved.where
        if not math.prod(shape):
            return {"x": xp.zeros(shape, grad)}
        if mask is not None:
            mask = xp.broadcast_to(mask if xp.is_array(mask) else xp.constant(mask, "bool", grad), shape)
        along = Along(shape, several_axes(saved.options.axis, len(shape)))
        return {"x": xp.broadcast_to(pull(saved, along, mask, along.with_axes(grad)), shape)}

    return Gradient(("x",), pull_x, keeps)


def _pull_sum(saved: Saved, _: Along, mask: Array | None, grad: Array) -> Array:
    return saved.xp.only(mask, grad)


def _pull_mean(saved: Saved, along: Along, mask: Array | None, grad: Array) -> Array:
    xp = saved.xp
    count = along.length if mask is None else xp.clip(along.reduce(mask), 1, None)
    return xp.only(mask, xp.working(grad) / count)


def _pull_variance(saved: Saved, along: Along, mask: Array | None, grad: Array) -> Array:
    xp, options = saved.xp, saved.options
    x, count = xp.working(saved.x, grad), along.length if mask is None else along.reduce(mask)
    return pull_variance(xp, along, x, mask, xp.working(grad), count, options.ddof, options.root)


def _pull_logsumexp(saved: Saved, along: Along, mask: Array | None, grad: Array) -> Array:
    xp, initial = saved.xp, saved.initial
    if xp.is_array(initial):
        kept = tuple(size for axis, size in enumerate(along.shape) if axis not in along.axes)
        initial = along.with_axes(xp.broadcast_to(initial, kept))
    return pull_logsumexp(xp, along, xp.working(saved.x, grad), mask, xp.working(grad), initial)


def _pull_product(saved: Saved, along: Along, mask: Array | None, grad: Array) -> Array:
    """The product of the items before each, times that of those after it. Nothing is divided, so zeros are no case."""
    xp, kept = saved.xp, len(along.shape) - len(along.axes)
    last = tuple(range(kept, len(along.shape)))
    moved = xp.moveaxis(xp.only(mask, xp.working(saved.x, grad), 1), along.axes, last)
    rows = moved.reshape((*moved.shape[:kept], along.length))

    start = xp.like(saved.initial, rows) if xp.is_array(saved.initial) else saved.initial
    before = scans.cumprod(rows, -1, exclusive=True, initial=start)
    others = before * scans.cumprod(rows, -1, exclusive=True, reverse=True)
    return xp.only(mask, grad * xp.moveaxis(others.reshape(moved.shape), last, along.axes).conj())


def _pull_extreme(op_of: Callable[[Saved], str], saved: Saved, along: Along, mask: Array | None, grad: Array) -> Array:
    """To the first item that attains it. None does if the initial value won."""
    xp, op = saved.xp, op_of(saved)
    x, lengths = xp.detach(saved.x), [size if axis in along.axes else 1 for axis, size in enumerate(along.shape)]
    places = xp.arange(along.length, x).reshape(lengths)
    if saved.initial is None:  # and so there is no mask
        find = summaries.argmax if op == "max" else summaries.argmin
        return xp.where(places == find(x, along.axes, keepdims=True), grad, 0)

    x = xp.working(x, grad)  # the result may have been rounded to a value that several items share
    best = reductions.reduce(x, op, axis=along.axes, initial=xp.fixed(saved.initial), where=mask, keepdims=True)
    attains = xp.only(mask, (x == best) | ((x != x) & (best != best)), False)
    return xp.where(attains & (places == summaries.argmax(attains, along.axes, keepdims=True)), grad, 0)


def _of_extreme(op_of: Callable[[Saved], str]) -> Gradient:
    return _gradient(partial(_pull_extreme, op_of), "x", "initial")


_BY_OPERATOR = {
    "add": _gradient(_pull_sum),
    "mul": _gradient(_pull_product, "x", "initial"),
    "min": _of_extreme(lambda _: "min"),
    "max": _of_extreme(lambda _: "max"),
    "logaddexp": _gradient(_pull_logsumexp, "x", "initial"),
}


@gradient_of(ops.reduce)
def _of_reduce(asked: Asked) -> Gradient | Lack:
    return _BY_OPERATOR.get(asked.options.op) or lack_of(asked.options.op, tuple(_BY_OPERATOR))


gradient_of(ops.minmax)(lambda _: _of_extreme(lambda saved: ("min", "max")[saved.member]))
gradient_of(ops.mean)(lambda _: _gradient(_pull_mean))
gradient_of(ops.variance)(lambda _: _gradient(_pull_variance, "x"))
