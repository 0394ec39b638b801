"""From the gradient of each group's statistic to those of its items' values and weights.

Values have the shape (rows, heads, depth), weights (items, heads) and results (groups, heads, depth). With an index, no
array has a whole row for each item.
"""

import math
from typing import Any, NamedTuple

from .. import scans
from .._model.aliases import Array
from .arrays import Arrays, narrow
from .membership import Membership, dots, padded, take
from .rules import Gradients
from .statistics import pull_logsumexp, pull_variance

LINEAR, EXTREMES = ("add", "mean"), ("min", "max")
NAMES = (*LINEAR, *EXTREMES, "mul", "average", "var", "std", "logaddexp")
_PARTS = 16  # into which features are cut, where a gradient needs the gathered items themselves


class Statistic(NamedTuple):
    xp: Arrays
    name: str
    members: Membership
    initial: Any = None
    skipna: bool = False
    ddof: float = 0


class Items(NamedTuple):
    """Item e is `weights[e] * values[sources.ids[e]]`."""

    values: Array  # None if the gradient does not read them
    weights: Array | None
    sources: Membership | None  # which items read each row
    wants_values: bool = True
    wants_weights: bool = False


def pull_items(statistic: Statistic, items: Items, grad: Array) -> Gradients:
    xp, name = statistic.xp, statistic.name
    if name == "average" and items.weights is None:
        return pull_items(statistic._replace(name="mean"), items, grad)
    if name in LINEAR and not (statistic.skipna and items.weights is not None):
        return _pull_linear(statistic, items, grad)
    if name in EXTREMES:
        return (_pull_gathered_extreme if items.sources else _pull_rows)(statistic, items, grad)
    items = items._replace(values=xp.working(items.values, grad))
    return (_pull_in_parts if items.sources else _pull_rows)(statistic, items, xp.working(grad))


# Sums and means


def pull_sum(statistic: Statistic, sources: Membership | None, grad: Array, weights: Array | None = None) -> Array:
    """The values' gradient, if nothing is skipped. Without weights, features may have any shape."""
    members, is_mean = statistic.members, statistic.name == "mean"
    if sources is None:
        shares = members.gather(members.shares(grad, False) if is_mean else grad)
        return shares if weights is None else shares * weights[..., None]
    if is_mean:
        grad = members.shares(grad, members.may_drop)
    elif members.may_drop:
        grad = padded(grad)
    return sources.reduce(grad, index=members.with_ids().ids, weights=weights)


def _pull_linear(statistic: Statistic, items: Items, grad: Array) -> Gradients:
    xp, members, found = statistic.xp, statistic.members, {}
    values, weights, sources = items.values, items.weights, items.sources
    if statistic.name == "mean":
        if statistic.skipna:
            count = members.reduce(xp.detach(values), "count", skipna=True, index=sources and sources.ids)
            grad = xp.working(grad) / xp.clip(count, 1, None)
        else:
            grad = members.shares(grad, False)
    summed = statistic._replace(name="add")
    if weights is None:
        of_values = pull_sum(summed, sources, grad)
        return {"values": xp.where(values == values, of_values, 0) if statistic.skipna else of_values}

    is_member = members.mask(xp, 2)
    if items.wants_values:
        found["values"] = pull_sum(summed, sources, grad, xp.only(is_member, weights).conj())
    if items.wants_weights and sources:
        found["weights"] = dots(grad, members.ids, values.conj(), sources.ids)
    elif items.wants_weights:
        found["weights"] = xp.only(is_member, (members.gather(grad) * values.conj()).sum(-1))
    return found


# Any statistic, with a row for each item


def _pull_rows(statistic: Statistic, items: Items, grad: Array) -> Gradients:
    xp, values = statistic.xp, items.values
    counted = _counted(statistic, items)
    if items.weights is None:
        return {"values": _pull_products(statistic, values, counted, grad)}

    values, weights = xp.only(counted, values), xp.only(counted, items.weights[..., None])
    if statistic.name == "average":
        of_products, values = _pull_average(statistic, values, xp.like(weights, values), counted, grad)
    else:
        of_products = _pull_products(statistic, values * weights, counted, grad)
    found = {"values": of_products * weights.conj()} if items.wants_values else {}
    return found | ({"weights": (of_products * values.conj()).sum(-1)} if items.wants_weights else {})


def _pull_average(
    statistic: Statistic, values: Array, weights: Array, counted: Array | None, grad: Array
) -> tuple[Array, Array]:
    """The products' gradient, and each value's gap from its average, which is what its weight acts on."""
    xp, members = statistic.xp, statistic.members
    total = members.reduce(weights)
    is_defined, total = total != 0, xp.where(total != 0, total, 1)  # where it is zero, no item changes the result
    gaps = values - members.gather(members.reduce(values * weights) / total)
    return xp.only(counted, members.gather(xp.only(is_defined, grad) / total.conj())), xp.only(counted, gaps)


def _counted(statistic: Statistic, items: Items) -> Array | None:
    """Which items the results depend on. None if they depend on all."""
    xp, members, weights = statistic.xp, statistic.members, items.weights
    if statistic.name in EXTREMES:  # items are numbered from 1 here, since a dropped one gathers 0
        numbers = xp.arange(members.items + 1, items.values)[1:, None, None]
        return members.gather(_winners(statistic, items) + 1) == numbers

    counted, may_vanish = members.mask(xp, 3), statistic.name == "logaddexp" and weights is not None
    if not (statistic.skipna or may_vanish):
        return counted
    products = xp.detach(items.values) if weights is None else xp.detach(items.values) * xp.detach(weights)[..., None]
    if statistic.skipna:
        counted = _both(counted, products == products)
    return _both(counted, products != -math.inf) if may_vanish else counted


def _both(mask: Array | None, other: Array) -> Array:
    return other if mask is None else mask & other


def _pull_products(statistic: Statistic, products: Array, counted: Array | None, grad: Array) -> Array:
    """The gradient of each weighed item. It is zero, whatever the item holds, unless that is counted."""
    xp, name, members = statistic.xp, statistic.name, statistic.members
    if name == "logaddexp":
        return pull_logsumexp(xp, members, products, counted, grad, statistic.initial)
    if name == "mul":
        others = _products_of_others(xp, members, xp.only(counted, products, 1))
        grad = grad if statistic.initial is None else grad * xp.like(statistic.initial, grad).conj()
        return xp.only(counted, members.gather(grad) * others.conj())
    if name in ("add", *EXTREMES):
        return xp.only(counted, members.gather(grad))

    count = members.reduce(counted) if statistic.skipna else members.counts[:, None, None]
    if name == "mean":
        return xp.only(counted, members.gather(grad / xp.clip(count, 1, None)))
    return pull_variance(xp, members, products, counted, grad, count, statistic.ddof, root=name == "std")


def _products_of_others(xp: Arrays, members: Membership, items: Array) -> Array:
    """The product of the group's items before each, times that of those after it. Nothing is divided."""
    groups, places = members.groups, xp.arange(members.items, items)
    order = groups.order
    ordered, ids = take(items, order), take(groups.ids, order)
    cuts = xp.concatenate([places[:1], groups.offsets, places[-1:] + 1], 0)  # items of no group lie at the ends

    def products_from(step: int, first: int) -> Array:
        is_first = (ids != xp.roll(ids, step, 0)) | (places == first)
        factors = xp.where(is_first[:, None, None], 1, xp.roll(ordered, step, 0))
        return scans.linear_recurrence(factors, 0, axis=0, initial=1, reverse=step < 0, offsets=cuts, check=False)

    others = products_from(1, 0) * products_from(-1, members.items - 1)
    return take(others, xp.placed(places.shape, order, places, 0))


# Minima and maxima


def _winners(statistic: Statistic, items: Items) -> Array:
    """The first item that attains each, or -1."""
    xp, name, members = statistic.xp, statistic.name, statistic.members
    values = xp.detach(items.values)
    keywords = {"index": items.sources and items.sources.ids, "weights": xp.fixed(items.weights)}
    winners = members.reduce(values, f"arg{name}", skipna=statistic.skipna, **keywords)
    if statistic.initial is None:
        return winners

    values = xp.working(values)  # in a half type, an item that lost might round to the initial value
    best = members.reduce(values, name, skipna=statistic.skipna, **keywords)
    result = members.reduce(values, name, skipna=statistic.skipna, initial=xp.fixed(statistic.initial), **keywords)
    return xp.where((best == result) | (best != best), winners, -1)


def _pull_gathered_extreme(statistic: Statistic, items: Items, grad: Array) -> Gradients:
    """Each result came from one value and one weight, so it is like an item, and they are like its groups."""
    xp, values, weights, (_, heads, depth) = statistic.xp, items.values, items.weights, grad.shape
    assert items.sources
    winners = _winners(statistic, items)
    features = xp.arange(heads * depth, grad).reshape((heads, depth))
    rows = xp.cast(take(items.sources.ids, winners.flatten()), "int64").reshape(grad.shape)
    places = xp.where(winners < 0, -1, rows * (heads * depth) + features)
    of_values, grad = Membership.of_ids(places.flatten(), math.prod(values.shape)), grad.flatten()
    if weights is None:
        return {"values": of_values.reduce(grad)}

    of_weights = Membership.of_ids((winners * heads + features // depth).flatten(), math.prod(weights.shape))
    found = {}
    if items.wants_values:
        found["values"] = of_values.reduce(grad * of_weights.gather(weights.flatten()).conj())
    if items.wants_weights:
        found["weights"] = of_weights.reduce(grad * of_values.gather(values.flatten()).conj())
    return found


# Any other statistic of gathered items


def _pull_in_parts(statistic: Statistic, items: Items, grad: Array) -> Gradients:
    """Gathers a few heads at a time, or else a little of the depth."""
    assert items.sources
    xp, sources, (_, heads, depth) = statistic.xp, items.sources.sorted(), grad.shape
    statistic = statistic._replace(members=statistic.members.sorted())
    axis, length = (1, heads) if heads > depth else (2, depth)
    count = min(_PARTS, length)
    of_values: list[Array] = []
    of_weights: list[Array] = []
    for part in range(count):
        bounds = axis, length * part // count, length * (part + 1) // count
        weights = narrow(items.weights, *bounds) if items.weights is not None and axis == 1 else items.weights
        rows = items._replace(values=sources.gather(narrow(items.values, *bounds)), weights=weights, sources=None)
        found = _pull_rows(statistic, rows, narrow(grad, *bounds))
        if items.wants_values:
            of_values.append(sources.reduce(found["values"]))
        if items.wants_weights:  # parts of the depth share their weights
            of_weights = [*of_weights, found["weights"]] if axis == 1 else [sum(of_weights, found["weights"])]
    joined = {"values": (of_values, axis), "weights": (of_weights, 1)}
    return {name: xp.concatenate(parts, along) for name, (parts, along) in joined.items() if parts}
