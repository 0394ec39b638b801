"""A reduction of segments or groups, as the algorithms are given it."""

import math
from typing import NamedTuple

from ..._model.folds import Fold, Statistics
from ..._model.views import Shape, View, Views


class Members(NamedTuple):
    """Segment s has the items `order[offsets[s]:offsets[s + 1]]`."""

    offsets: View
    order: View

    @classmethod
    def in_order(cls, offsets: View, size: int) -> "Members":
        return cls(offsets, View.positions("int64", (size,)))


class Items(NamedTuple):
    """Item e is `weights[e] * values[indices[e]]`."""

    values: Views
    indices: View
    weights: View  # broadcast to the items and their features
    features: Shape
    sharing: int  # neighbouring features that have one weight

    @classmethod
    def plain(cls, values: Views, features: Shape) -> "Items":
        shape = values[0].shape[: len(values[0].shape) - len(features)]
        ones = View.number(1, values[0].shape)
        return cls(values, View.positions("int64", shape), ones, features, math.prod(features))


class Outputs(NamedTuple):
    target: Views
    initial: Views  # of each fold's state
    fill: Views = ()  # the results for no items; or none, to have those of `initial`


class LoneFold(NamedTuple):
    """One fold of the values as they are, in a form that needs no count of them. More algorithms can do that."""

    name: str  # of the operator, unless it is a user's
    fold: Fold
    initial: Views


class Reduction(NamedTuple):
    statistics: Statistics
    items: Items
    outputs: Outputs
    lone: LoneFold | None = None  # the same again, if it is so simple
