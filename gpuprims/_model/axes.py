"""Arranging any number of axes as (outer, length, inner), to suit how the arrays lie in memory."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from .. import _tuning as tuning
from .views import View, Views


class Axes(NamedTuple):
    """Axes by role. Each place in `outer` and `inner` is a row, whose items lie along `along`."""

    outer: tuple[int, ...]
    along: tuple[int, ...]
    inner: tuple[int, ...] = ()  # those whose neighbours in memory are closer than the row's own items


def memory_order(views: Views) -> list[int]:
    """The axes from slowest to fastest in the view that spans most memory."""
    lead = _lead(views)
    moving = [axis for axis, size in enumerate(lead.shape) if size > 1 and lead.strides[axis]]
    ordered = iter(sorted(moving, key=lambda axis: -abs(lead.strides[axis])))
    return [next(ordered) if axis in moving else axis for axis in range(len(lead.shape))]


def arrange(views: Views, along: Sequence[int], commutes: bool = False) -> Axes:
    """Order the axes so that neighbouring threads touch neighbouring memory."""
    lead, order = _lead(views), memory_order(views)
    kept = [axis for axis in order if axis not in along]
    along = [axis for axis in order if axis in along] if commutes else sorted(along)
    spread = [place for place, axis in enumerate(order) if axis in along and lead.shape[axis] > 1]
    reaching = [place for place in spread if _span(lead, order[place]) >= tuning.columns.SECTOR_BYTES] or spread
    inner = [axis for axis in kept if order.index(axis) > reaching[-1]] if spread else []
    return Axes(tuple(axis for axis in kept if axis not in inner), tuple(along), tuple(inner))


def _span(view: View, axis: int) -> int:
    return view.shape[axis] * abs(view.strides[axis])


def _lead(views: Views) -> View:
    def elements(view: View) -> int:
        return math.prod(size for size, stride in zip(view.shape, view.strides, strict=True) if stride)

    return max(views, key=elements) if len(views) > 1 else views[0]
