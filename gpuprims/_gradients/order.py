"""Gradients of what only moves values: selections, repeats and sorts."""

import math

from .. import _ops, reductions, scans, segments, sorting
from .._model.aliases import Array
from .membership import take
from .rules import POSITIONS, Asked, Gradient, Gradients, Saved, gradient_of, stepwise


def _pull_selected(saved: Saved, grad: Array) -> Gradients:
    xp, keep = saved.xp, saved.keep
    if keep is None:
        keep = reductions.reduce(xp.detach(saved.x)[None], "or", axis=0, dtype=bool, transform=saved.options.keep)
    return {"x": take(grad, xp.where(keep, scans.cumsum(keep, exclusive=True), -1))}


@gradient_of(_ops.selection.select)
def _of_select(asked: Asked) -> Gradient:
    return Gradient(("x",), _pull_selected, ("x",) if asked.options.keep else (), None if asked.options.trim else 0)


def _pull_repeated(saved: Saved, grad: Array) -> Gradients:
    xp = saved.xp
    counts = saved.counts if xp.is_array(saved.counts) else xp.constant(saved.counts, "int64", grad)
    offsets = scans.cumsum(xp.broadcast_to(counts, saved.shapes["x"][:1]), include_initial=True)
    return {"x": segments.segment_reduce(grad, offsets, check=False)}


def _put_back(saved: Saved, grad: Array, positions: Array, name: str) -> Gradients:
    """No place is named twice, so the order of writing does not matter."""
    shape, axis = saved.shapes[name], saved.options.axis
    if axis is None:
        return {name: saved.xp.placed((math.prod(shape),), positions, grad, 0).reshape(shape)}
    return {name: saved.xp.placed(shape, positions, grad, axis)}


def _order_of(saved: Saved, keys: Array) -> Array:
    return sorting.argsort(saved.xp.detach(keys), saved.options.axis, descending=saved.options.descending)


_BY_POSITIONS = Gradient(("x",), lambda saved, grad: _put_back(saved, grad, saved.positions, "x"), (POSITIONS,), 0)
_OF_SORT = Gradient(("x",), lambda saved, grad: _put_back(saved, grad, _order_of(saved, saved.x), "x"), ("x",))
_OF_PAIRS = Gradient(
    ("values",), lambda saved, grad: _put_back(saved, grad, _order_of(saved, saved.keys), "values"), ("keys",), 1
)

gradient_of(_ops.selection.repeat)(lambda _: Gradient(("x",), _pull_repeated))
gradient_of(_ops.sorting.sort)(lambda asked: _BY_POSITIONS if asked.options.return_indices else _OF_SORT)
gradient_of(_ops.sorting.sort_by_key)(lambda _: _OF_PAIRS)
gradient_of(_ops.sorting.topk)(lambda _: _BY_POSITIONS)
gradient_of(_ops.searching.histogram)(lambda _: stepwise("x", "bins"))
gradient_of(_ops.searching.ends)(lambda _: stepwise("x"))
gradient_of(_ops.keys.take_keys)(lambda _: stepwise("keys"))
