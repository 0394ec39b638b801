"""Gradients of reductions of runs, segments and groups. Each finds its `Membership`, and `items.py` does the rest."""

import math
from collections.abc import Callable

from .. import _ops, keyed, scans
from .._model.aliases import Array
from .._runtime.op import Op
from .items import LINEAR, NAMES, Items, Statistic, pull_items, pull_sum
from .membership import Membership
from .rules import Asked, Gradient, Gradients, Lack, Saved, gradient_of, lack_of

_STEPWISE = ("count", "argmin", "argmax")


def _sources(saved: Saved, rows: int) -> Membership | None:
    """Which items read each row of the values. A `Groups` that was passed as the index has sorted them already."""
    index, offsets = saved.index, saved.index_offsets
    if index is None:
        return None
    if offsets is None or offsets.shape[0] - 1 != rows:
        return Membership.of_ids(index if index.ndim == 1 else index.flatten(), rows)
    return Membership(index, rows, index.shape[0], offsets=offsets, order=saved.index_order)


def _pull_reduction(saved: Saved, grad: Array, members: Membership, group_axes: int = 1) -> Gradients:
    """`group_axes` is how many of the result's axes come before its features."""
    xp, options, shapes, wanted = saved.xp, saved.options, saved.shapes, saved.wanted
    name = options.op[saved.member] if type(options.op) is tuple else options.op
    if name in _STEPWISE or not (members.items and math.prod(grad.shape)):
        return {argument: xp.zeros(shapes[argument], grad) for argument in ("values", "weights") if wanted[argument]}
    rows = members.items if saved.index is None else shapes["values"][0]
    sources = _sources(saved, rows)
    if name in LINEAR and group_axes == 1 and not options.skipna and saved.weights is None:
        # The usual case reads no values, so any shape will do. On small arrays, reshaping them shows.
        return {"values": pull_sum(Statistic(xp, name, members), sources, grad)}

    # Whatever the axes, features are heads, each with a weight of its own, by the depth that shares it.
    heads = math.prod(shapes["weights"][group_axes:])
    shape = heads, math.prod(grad.shape[group_axes:]) // heads
    values = None
    if _reads_values(name, options.skipna, wanted):
        values = saved.values if xp.is_array(saved.values) else xp.like(saved.values, grad)
        values = values.reshape((rows, *shape)) if values.ndim else xp.broadcast_to(values, (rows, *shape))
    weights = None if saved.weights is None else saved.weights.reshape((members.items, heads))

    initial = None if name in LINEAR else saved.initial
    statistic = Statistic(xp, name, members.with_ids(), initial, bool(options.skipna), options.ddof)
    items = Items(values, weights, sources, wanted["values"], wanted["weights"])
    found = pull_items(statistic, items, grad.reshape((members.size, *shape)))
    return {argument: one.reshape(shapes[argument] or -1) for argument, one in found.items()}


def _reads_values(name: str, skipna: bool, wanted: dict[str, bool]) -> bool:
    return skipna or wanted["weights"] or name not in LINEAR


def _pull_held(saved: Saved, grad: Array) -> Gradients:
    return _pull_reduction(saved, grad, Membership.of_held(saved, saved.options.is_whole))


def _pull_segments(saved: Saved, grad: Array) -> Gradients:
    """The offsets need not cover the items."""
    items = saved.shapes["values" if saved.index is None else "index"][0]
    return _pull_reduction(saved, grad, Membership(None, grad.shape[0], items, offsets=saved.offsets))


def _pull_groups(saved: Saved, grad: Array) -> Gradients:
    xp, ids, axes = saved.xp, saved.ids, saved.ids.ndim
    size, may_drop = grad.shape[axes - 1], saved.options.drop_negative or not saved.options.check
    if axes == 1:
        return _pull_reduction(saved, grad, Membership.of_ids(ids, size, may_drop))

    # Batches become one, with each one's groups numbered after those of the one before.
    batches, ids = math.prod(ids.shape[:-1]), xp.cast(ids, "int64")
    firsts = xp.arange(batches, ids).reshape((*ids.shape[:-1], 1)) * size
    ids = xp.only((ids >= 0) & (ids < size) if may_drop else None, ids + firsts, -1)
    return _pull_reduction(saved, grad, Membership.of_ids(ids.flatten(), batches * size, may_drop), axes)


def _register(op: Op, pull: Callable[[Saved, Array], Gradients], place: int | None = None) -> None:
    @gradient_of(op)
    def choose(asked: Asked) -> Gradient | Lack:
        names = asked.options.op if isinstance(asked.options.op, tuple) else (asked.options.op,)
        if lacking := [name for name in names if name not in NAMES + _STEPWISE]:
            return lack_of(lacking[0], NAMES)
        reads = any(_reads_values(name, asked.options.skipna, asked.wanted) for name in names if name in NAMES)
        keeps = ("weights", "values", "initial") if reads else ("weights",)
        return Gradient(("values", "weights"), pull, keeps, place)


_register(_ops.segments.segment_reduce, _pull_segments)
_register(_ops.groups.group_reduce, _pull_groups)
_register(_ops.held_groups.reduce, _pull_held, place=0)


def _pull_runs(saved: Saved, grad: Array) -> Gradients:
    xp, name, keys, shape = saved.xp, saved.options.op, saved.keys, saved.shapes["values"]
    if name in _STEPWISE or not math.prod(shape):
        return {"values": xp.zeros(shape, grad)}
    ids = scans.cumsum(keyed.scan_by_key(keys, xp.ones(keys.shape, grad)) == 1) - 1
    statistic = Statistic(xp, name, Membership.of_ids(ids, grad.shape[0], may_drop=False))
    if name in LINEAR:
        return {"values": pull_sum(statistic, None, grad).reshape(shape)}
    features = 1, math.prod(grad.shape[1:])
    items = Items(saved.values.reshape((ids.shape[0], *features)), None, None)
    return {"values": pull_items(statistic, items, grad.reshape((grad.shape[0], *features)))["values"].reshape(shape)}


@gradient_of(_ops.runs.reduce_by_key)
def _of_runs(asked: Asked) -> Gradient | Lack:
    name = asked.options.op
    if name not in NAMES + _STEPWISE:
        return lack_of(name, NAMES)
    return Gradient(("values",), _pull_runs, ("keys",) if name in LINEAR else ("keys", "values"), place=1)
