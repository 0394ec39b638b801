"""How an id finds its place in the flat result, for the ways that add values where they belong without sorting."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._device.lazy import divide, make_cast
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.rebuild import Jit
from ..._model.views import View, Views
from ..segments.problem import Ids


class Bins(NamedTuple):
    groups: int
    batch: Divisor  # values in a batch
    width: Divisor  # features

    @classmethod
    def plain(cls, groups: int) -> "Bins":
        return cls(groups, divisor(1), divisor(1))


class Scatter(NamedTuple):
    """A kernel's argument: flat values, each with its id, to add into a flat result."""

    ids: Operand
    values: Operand
    target: Operand
    size: int
    bins: Bins
    extra: Any = 0  # for a step that turns each place and value into others

    @classmethod
    def of(cls, ids: Ids, values: Views, target: View) -> "Scatter":
        """Of values of shape (batches..., length, features...)."""
        shape, axis = values[0].shape, len(ids.view.shape) - 1
        each = ids.view.with_axes(range(axis + 1, len(shape))).broadcast(shape, "ids")
        bins = Bins(ids.groups, divisor(math.prod(shape[axis:])), divisor(math.prod(shape[axis + 1 :])))
        return cls(operand((each,)), operand(values), operand((target,)), each.size, bins)


def is_flat(ids: Ids, target: View) -> bool:
    """Whether there is only one batch and one feature, so that an id is its own place."""
    return target.size == ids.groups


def make_bin_of(flat: bool, jit: Jit) -> Callable:
    as_integer = make_cast("int64")

    @jit
    def bin_of(item: tuple, at: int, bins: Bins) -> int:
        """The place in the flat result for the value at flat place `at`, or -1 if its id is out of range."""
        group = as_integer(item[0])
        if (group < 0) | (group >= bins.groups):
            return -1
        if flat:
            return group
        batch, _ = divide(at, bins.batch)
        _, feature = divide(at, bins.width)
        return (batch * bins.groups + group) * bins.width.size + feature

    return bin_of
