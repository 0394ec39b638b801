"""A reduction or a scan, as the algorithms are given it."""

import math
from dataclasses import dataclass

from .axes import Axes
from .dtypes import Types, size_of
from .folds import Fold
from .operands import Operand, operand
from .rounding import ceil_div
from .views import View, Views, stored_types


@dataclass(frozen=True)
class Problem:
    """A reduction or scan of rows. All views have the same axes; those with one value a row have length 1 along it."""

    fold: Fold
    axes: Axes
    source: Views
    target: Views
    initial: Views  # each row's initial value, or else the identity
    exclusive: bool = False
    keys: Views = ()  # where a key differs from the one before, a new run starts
    counted: int = 0  # the length of the original rows, once `source` holds partial results

    def _size(self, axes: tuple[int, ...]) -> int:
        return math.prod(self.source[0].shape[axis] for axis in axes)

    @property
    def outer(self) -> int:
        return self._size(self.axes.outer)

    @property
    def length(self) -> int:
        return self._size(self.axes.along)

    @property
    def inner(self) -> int:
        return self._size(self.axes.inner)

    @property
    def rows(self) -> int:
        return self.outer * self.inner

    @property
    def count(self) -> int:
        return self.counted or self.length

    @property
    def written(self) -> Types:
        return tuple(view.type for view in self.target)

    @property
    def growth(self) -> int:
        """How many times larger a state is than the values it comes from."""
        return ceil_div(size_of(self.fold.state), max(size_of(stored_types(self.source + self.keys)), 1))

    def flat(self, views: Views) -> Operand:
        """Items numbered through outer, length and inner."""
        return operand(views, self.axes.outer + self.axes.along + self.axes.inner)

    def by_row(self, views: Views) -> Operand:
        """Items numbered within their row."""
        return operand(views, self.axes.along, self.axes.outer + self.axes.inner)

    def per_row(self, views: Views) -> Operand:
        """One item for each row."""
        return operand(views, self.axes.outer + self.axes.inner)

    def partial_shape(self, chunks: int) -> tuple[tuple[int, ...], list[int]]:
        """The shape and axis order that lay out `chunks` partial results a row as (outer, chunks, inner)."""
        shape = [1 if axis in self.axes.along else size for axis, size in enumerate(self.source[0].shape)]
        shape[self.axes.along[0]] = chunks
        return tuple(shape), [*self.axes.outer, *self.axes.along, *self.axes.inner]

    def scan_of(self, partials: Views) -> "Problem":
        """The inclusive scan of `partials`, in place."""
        blank = tuple(View.scalar(name) for name in self.fold.state)
        return Problem(self.fold.over_states().unfinished(), self.axes, partials, partials, blank)
