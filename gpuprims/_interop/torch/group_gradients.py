"""Gradients of runs, segments and groups. With an index, none of them makes an array with a row for each item."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from ... import _ops, keyed, scans
from ..._ops.rows import dot_rows, share_rows, take_rows
from ..._runtime.dispatch import dispatch
from ..._runtime.op import Op
from .arithmetic import as_tensor, working
from .autograd import Gradient, Gradients, Saved, gradient_of
from .item_gradients import EXTREMES, LINEAR, NAMES, Statistic
from .membership import Membership, dots, padded, take

_PARTS = 16  # into which features are cut, where a gradient needs the items themselves
_WITHOUT_GRADIENT = ("count", "argmin", "argmax")


class Items(NamedTuple):
    """Item e is `weights[e] * values[sources.ids[e]]`."""

    values: Tensor  # (rows, heads, depth)
    weights: Tensor | None  # (items, heads)
    sources: Membership | None  # which items read each row


def _held(saved: Saved) -> Membership:
    return Membership.of_sorted(saved.offsets, saved.order, saved.ids, saved.size)


def _conjugate(tensor: Tensor | None) -> Tensor | None:
    return None if tensor is None else tensor.conj()


# Reductions: the items' gradients, taken on to the values and the weights


def _pull_rows(statistic: Statistic, items: Items, grad: Tensor, wanted: set[str]) -> Gradients:
    """With a row for each item."""
    values, weights, _ = items
    if weights is None:
        return {"values": statistic.pull(values, grad)}
    numbers = statistic.numbers(values)
    weighed = numbers * weights[..., None]
    found = statistic.pull(torch.where(values.isnan(), torch.nan, weighed) if statistic.skipna else weighed, grad)
    return {"values": found * weights.conj()[..., None]} | (
        {"weights": (found * numbers.conj()).sum(-1)} if "weights" in wanted else {}
    )


def _pull_gathered_sum(statistic: Statistic, items: Items, grad: Tensor, wanted: set[str]) -> Gradients:
    (values, weights, sources), ids, found = items, statistic.members.ids, {}
    assert sources
    grad = statistic.for_each_member(grad, values, sources.ids)
    if "values" in wanted:
        pulled = sources.reduce(grad, index=ids, weights=_conjugate(weights))
        found["values"] = torch.where(values.isnan(), 0, pulled) if statistic.skipna else pulled
    if "weights" in wanted:
        found["weights"] = dots(grad, ids, statistic.numbers(values).conj(), sources.ids)
    return found


def _pull_gathered_extreme(statistic: Statistic, items: Items, grad: Tensor, wanted: set[str]) -> Gradients:
    """Each result came from one value and one weight."""
    (values, weights, sources), (_, heads, depth) = items, grad.shape
    assert sources
    winners = statistic.winners(
        values.detach(), index=sources.ids, weights=None if weights is None else weights.detach()
    )
    features = torch.arange(heads * depth, device=grad.device).reshape(heads, depth)
    rows = take(sources.ids, winners.flatten()).reshape(grad.shape).long()
    of_values = Membership(torch.where(winners < 0, -1, rows * (heads * depth) + features).flatten(), values.numel())
    if weights is None:
        return {"values": of_values.reduce(grad.flatten())}
    of_weights = Membership((winners * heads + features // depth).flatten(), weights.numel())
    return {
        "values": of_values.reduce(grad.flatten() * of_weights.gather(weights.flatten()).conj()),
        "weights": of_weights.reduce(grad.flatten() * of_values.gather(values.flatten()).conj()),
    }


def _pull_in_parts(statistic: Statistic, items: Items, grad: Tensor, wanted: set[str]) -> Gradients:
    """A few features at a time."""
    (values, weights, sources), (_, heads, depth) = items, grad.shape
    assert sources
    axis, length = (1, heads) if heads > depth else (2, depth)
    count, of_values = min(_PARTS, length), []
    of_weights: list[Tensor] = []
    for part in range(count):
        first, size = length * part // count, length * (part + 1) // count - length * part // count
        own_weights = weights.narrow(1, first, size) if weights is not None and axis == 1 else weights
        rows = Items(sources.gather(values.narrow(axis, first, size)), own_weights, None)
        found = _pull_rows(statistic, rows, grad.narrow(axis, first, size), wanted)
        of_values.append(sources.reduce(found["values"]))
        if "weights" in found:
            of_weights = [*of_weights, found["weights"]] if axis == 1 else [sum(of_weights, found["weights"])]
    return {"values": torch.cat(of_values, axis)} | ({"weights": torch.cat(of_weights, 1)} if of_weights else {})


def _sources(saved: Saved, rows: int) -> Membership | None:
    if saved.index is None:
        return None
    if saved.index_offsets is None or saved.index_offsets.shape[0] - 1 != rows:
        return Membership(saved.index.flatten(), rows)
    return Membership.of_sorted(saved.index_offsets, saved.index_order, saved.index, saved.index.shape[0])


def _pull_reduction(saved: Saved, grad: Tensor, members: Membership, group_axes: int = 1) -> Gradients:
    name = saved.op[saved.member] if isinstance(saved.op, tuple) else saved.op
    size, features = members.ids.shape[0], grad.shape[group_axes:]
    if not (size and grad.numel()):
        return {name: grad.new_zeros(saved.shapes[name]) for name in saved.wanted}
    rows = size if saved.index is None else saved.shapes["values"][0]
    statistic = Statistic(name, members, saved.initial, bool(saved.skipna), saved.ddof or 0)
    if name in LINEAR and group_axes == 1 and not saved.skipna and "weights" not in saved.shapes:
        # A plain sum or mean reads no values, so any shape will do. On small tensors, reshaping them shows.
        items = Items(grad, None, _sources(saved, rows))
        return (_pull_gathered_sum if items.sources else _pull_rows)(statistic, items, grad, saved.wanted)

    # Whatever the axes, features are heads, each with a weight of its own, by the depth that shares it.
    heads = math.prod(saved.shapes["weights"][group_axes:]) if "weights" in saved.shapes else 1
    shape = heads, math.prod(features) // heads
    widen = (lambda tensor: tensor) if name in LINEAR + EXTREMES else working
    values = (
        as_tensor(0 if saved.values is None else saved.values, grad)
        if not isinstance(saved.values, Tensor)
        else saved.values
    )
    values = widen(values.reshape(rows, *shape) if values.ndim else values.expand(rows, *shape))
    weights = None if saved.weights is None else widen(saved.weights.reshape(size, heads))

    items = Items(values, weights, _sources(saved, rows))
    gathering = _pull_gathered_sum if name in LINEAR else _pull_gathered_extreme if name in EXTREMES else _pull_in_parts
    found = (gathering if items.sources else _pull_rows)(
        statistic, items, widen(grad.reshape(members.size, *shape)), saved.wanted
    )
    return {
        name: one.reshape(saved.shapes[name]) if saved.shapes[name] else one.sum()
        for name, one in found.items()
        if name in saved.wanted
    }


def _pull_segments(saved: Saved, grad: Tensor) -> Gradients:
    size = saved.shapes["values" if saved.index is None else "index"][0]
    offsets = saved.offsets if saved.offsets.numel() else saved.offsets.new_zeros(1)
    return _pull_reduction(saved, grad, Membership.of_sorted(offsets, None, None, size))


def _pull_groups(saved: Saved, grad: Tensor) -> Gradients:
    ids, axes, size = saved.ids, saved.ids.ndim, grad.shape[saved.ids.ndim - 1]
    batches = math.prod(ids.shape[:-1])
    if axes > 1:
        firsts = torch.arange(batches, device=ids.device).reshape(*ids.shape[:-1], 1) * size
        ids = torch.where((ids >= 0) & (ids.long() < size), ids + firsts, -1)
    return _pull_reduction(saved, grad, Membership(ids.flatten(), batches * size), axes)


def _pull_runs(saved: Saved, grad: Tensor) -> Gradients:
    ones = torch.ones((), dtype=torch.int64, device=grad.device).expand(saved.keys.shape)
    ids = scans.cumsum(keyed.scan_by_key(saved.keys, ones) == 1) - 1
    return _pull_reduction(saved, grad, Membership(ids, grad.shape[0]))


def _register_reduction(op: Op, pull: Callable[[Saved, Tensor], Gradients], place: int | None = None) -> None:
    @gradient_of(op)
    def choose(options: Saved) -> Gradient | None:
        names = options.op if isinstance(options.op, tuple) else (options.op,)
        if not all(name in NAMES + _WITHOUT_GRADIENT for name in names):
            return None
        is_linear = not (options.skipna or "weights" in options.wanted) and all(
            name in LINEAR + _WITHOUT_GRADIENT for name in names
        )
        return Gradient(
            ("values", "weights"), pull, ("weights", "keys") + ("values", "initial") * (not is_linear), place
        )


_register_reduction(_ops.segments.segment_reduce, _pull_segments)
_register_reduction(_ops.groups.group_reduce, _pull_groups)
_register_reduction(_ops.held_groups.reduce, lambda saved, grad: _pull_reduction(saved, grad, _held(saved)), place=0)
_register_reduction(_ops.runs.reduce_by_key, _pull_runs, place=1)


@gradient_of(dot_rows)
def _of_dots(_: Saved) -> Gradient:
    def pull(saved: Saved, grad: Tensor) -> Gradients:
        left, right = Membership(saved.ids, saved.left.shape[0]), Membership(saved.index, saved.right.shape[0])
        return {
            "left": left.reduce(padded(saved.right.conj()), index=right.ids, weights=grad),
            "right": right.reduce(padded(saved.left.conj()), index=left.ids, weights=grad),
        }

    return Gradient(("left", "right"), pull, ("left", "right"))


@gradient_of(share_rows)
def _of_shares(_: Saved) -> Gradient:
    def pull(saved: Saved, grad: Tensor) -> Gradients:
        arguments = {
            "per_group": grad[: saved.shapes["per_group"][0]],
            "offsets": saved.offsets,
            "counts": saved.counts,
        }
        return {"per_group": dispatch(share_rows, arguments, (False,), None, None)}

    return Gradient(("per_group",), pull)


# A result for each item


def _register_scan(op: Op, *arrays: str) -> None:
    def pull(saved: Saved, grad: Tensor) -> Gradients:
        """The same scan, the other way."""
        arguments = {"values": grad} | {name: getattr(saved, name) for name in arrays}
        options = ("add", saved.exclusive, not saved.reverse, None, False)[: len(op.Options._fields)]
        found = {"values": dispatch(op, arguments, options, None, None)}
        if "initial" in saved.wanted:
            found["initial"] = (grad if saved.order is None else _held(saved).reduce(grad)).sum()
        return found

    gradient = Gradient(("values", "initial"), pull, ("keys",), ignores=("keys",))
    gradient_of(op)(lambda options: gradient if options.op == "add" else None)


_register_scan(_ops.runs.scan_by_key, "keys")
_register_scan(_ops.segments.segment_scan, "offsets")
_register_scan(_ops.held_groups.scan, "offsets", "order", "ids", "size")


def _pull_softmax(saved: Saved, grad: Tensor) -> Gradients:
    members, result, grad = _held(saved), working(saved.result), working(grad)
    if not saved.log:
        return {"values": result * (grad - members.gather(members.reduce(grad * result)))}
    is_member = (members.ids >= 0).reshape(grad.shape[0], *[1] * (grad.ndim - 1))
    return {"values": torch.where(is_member, grad, 0) - result.exp() * members.gather(members.reduce(grad))}


def _pull_taken(saved: Saved, grad: Tensor) -> Gradients:
    return {"per_group": Membership(saved.ids, saved.shapes["per_group"][0]).reduce(grad)}


gradient_of(_ops.held_groups.softmax)(lambda _: Gradient(("values",), _pull_softmax, ("result",)))
gradient_of(_ops.held_groups.gather)(
    lambda _: Gradient(("per_group",), lambda saved, grad: {"per_group": _held(saved).reduce(grad)})
)
gradient_of(take_rows)(lambda _: Gradient(("per_group",), _pull_taken))
