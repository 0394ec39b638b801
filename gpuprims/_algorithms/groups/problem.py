"""A reduction of groups, and how an id finds its place in the result."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._device.lazy import divide, make_convert
from ..._model.folds import Fold
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.rebuild import Jit
from ..._model.views import View, Views


class Grouping(NamedTuple):
    """Values of shape (batches..., length, features...) to combine into (batches..., groups, features...)."""

    ids: View  # of shape (batches..., length)
    groups: int
    fold: Fold
    source: Views
    target: Views
    initial: Views
    name: str  # of the operator, unless it is a user's

    @property
    def is_plain(self) -> bool:
        """Whether there is only one batch and one feature."""
        return self.target[0].size == self.groups

    @property
    def features(self) -> int:
        return math.prod(self.source[0].shape[len(self.ids.shape) :])

    def scatter(self) -> "Scatter":
        """Every value with its id."""
        shape, axis = self.source[0].shape, len(self.ids.shape) - 1
        ids = self.ids.with_axes(range(axis + 1, len(shape))).broadcast(shape, "ids")
        bins = Bins(self.groups, divisor(math.prod(shape[axis:])), divisor(math.prod(shape[axis + 1 :])))
        return Scatter(operand((ids,)), operand(self.source), operand(self.target), ids.size, bins)


class Bins(NamedTuple):
    groups: int
    batch: Divisor  # values in a batch
    width: Divisor  # features

    @classmethod
    def plain(cls, groups: int) -> "Bins":
        return cls(groups, divisor(1), divisor(1))


class Scatter(NamedTuple):
    """Flat values, each with its id, to add into a flat result."""

    ids: Operand
    values: Operand
    target: Operand
    size: int
    bins: Bins
    extra: Any = 0  # for a step that turns each place and value into others


def make_bin_of(is_plain: bool, jit: Jit) -> Callable:
    convert = make_convert(("int64",))

    @jit
    def bin_of(item: tuple, at: int, bins: Bins) -> int:
        """The place in the flat result for the value at flat place `at`, or -1 if its id is out of range."""
        (group,) = convert(item)
        if (group < 0) | (group >= bins.groups):
            return -1
        if is_plain:
            return group
        return (divide(at, bins.batch)[0] * bins.groups + group) * bins.width.size + divide(at, bins.width)[1]

    return bin_of
