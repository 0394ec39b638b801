"""A reduction of segments or groups: the one request that every way is given."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

from ..._model import summaries
from ..._model.axes import Axes
from ..._model.folds import Fold, Statistics
from ..._model.problem import Problem
from ..._model.views import Shape, View, Views, constants
from ..validation import Checks

NOT_PLAIN = ("var", "std", "count", "first", "last", "average")  # these statistics need a count, or the weights
ANY_ORDER = {"add": "add in any order", "mean": "mean in any order"}  # names that the plain ways leave alone


class Members(NamedTuple):
    """Segment s has the items `order[offsets[s]:offsets[s + 1]]`."""

    offsets: View
    order: View

    @classmethod
    def in_order(cls, offsets: View, size: int) -> "Members":
        return cls(offsets, View.positions("int64", (size,)))


class Ids(NamedTuple):
    """Each item's group. One outside `0..groups - 1` belongs to none."""

    view: View  # of shape (batches..., length)
    groups: int  # in each batch

    @property
    def shape(self) -> Shape:
        """Of an array with an entry for each group."""
        return *self.view.shape[:-1], self.groups

    @property
    def all_groups(self) -> int:
        return math.prod(self.shape)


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
    target: Views  # of shape (batches..., groups, features...)
    initial: Views  # of each fold's state
    fill: Views = ()  # the results for no items; or none, to have those of `initial`


@dataclass(frozen=True)
class Reduction:
    statistics: Statistics
    items: Items
    grouping: Members | Ids
    outputs: Outputs
    names: tuple[str, ...] = ("",)  # of each fold's operator or statistic, unless it is a user's
    checks: Checks = ()  # that the first launch is to carry
    may_vary: bool = False  # whether the bits may change from run to run
    wanted: View | None = None  # how many segments need a result, if only an earlier kernel knows that

    @property
    def members(self) -> Members:
        assert isinstance(self.grouping, Members)
        return self.grouping

    @property
    def ids(self) -> Ids:
        assert isinstance(self.grouping, Ids)
        return self.grouping

    @property
    def features(self) -> int:
        return math.prod(self.items.features)

    @property
    def results(self) -> int:
        return self.outputs.target[0].size

    @property
    def is_plain(self) -> bool:
        """Whether it is one fold of the values as they are, which needs no count of them. More ways can do that."""
        statistics = self.statistics
        is_one_fold = len(statistics.folds) == 1 and self.names[0] not in (*NOT_PLAIN, *ANY_ORDER.values())
        is_altered = statistics.transform or statistics.product or statistics.skips_nan
        return is_one_fold and self.items.indices.counting and not is_altered

    @property
    def fold(self) -> Fold:
        """Of a plain reduction. A mean then counts its values for itself."""
        (fold,) = self.statistics.folds
        if self.names == ("mean",):
            return summaries.mean_fold(self.items.values[0].type, fold.results[0], counting=True)
        return fold

    @property
    def initial(self) -> Views:
        """Of that fold."""
        return constants(self.fold.types, (0, 0)) if self.names == ("mean",) else self.outputs.initial

    def as_one_row(self) -> Problem:
        """A plain reduction of single values, as the tiles and stretches of other reductions read theirs."""
        values = tuple(view.transposed([0]) for view in self.items.values)
        return Problem(self.fold, Axes((), (0,)), values, self.outputs.target, self.initial)

    def sorted_into(self, members: Members) -> "Reduction":
        """What remains of it once its ids have been checked and sorted."""
        return replace(self, grouping=members, checks=())
