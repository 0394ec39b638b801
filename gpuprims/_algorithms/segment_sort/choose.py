"""Which way segments are sorted. The result is the same by any.

Merging takes a round for each doubling of a segment's length, and radix sorts take the same time for any lengths. Even
lengths need the fewest rounds, so a long mean settles the choice. A short one does not: it may hide one long segment.
"""

import enum
from typing import Any

import numpy as np

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..._model.views import View, Views
from ..search.sorted import search
from ..sort.choose import sort
from ..sort.problem import Sorting
from ..validation import Finding, Verdict, accepted
from . import merge_sort


class Lengths(enum.IntEnum):
    """What the offsets have been found to hold."""

    ANY = 0
    MOSTLY_LONG = 1  # most items lie in long segments
    ONE = 2  # a segment has every item


def has_long_mean(size: int, entries: int) -> bool:
    return entries < (1 << 16) and entries * tuning.segment_sort.SHORTEST_FOR_RADIX <= size


def judge_length(item: tuple) -> Verdict:
    """A long segment's amount is its length."""
    _, given_start, given_stop, size, long = item
    start: Any = np.int64(given_start)
    stop: Any = np.int64(given_stop)
    length = min(max(stop, 0), size) - min(max(start, 0), size)
    return accepted(length if length >= long else 0)


def settle_lengths(found: Finding, size: int, _: int) -> int:
    return int(Lengths.ONE if found.largest == size else Lengths.MOSTLY_LONG if 2 * found.total > size else Lengths.ANY)


def goes_by_radix(plan: Plan, size: int, entries: int, lengths: int) -> bool:
    is_long = lengths == int(Lengths.MOSTLY_LONG) or has_long_mean(size, entries)
    return lengths == int(Lengths.ONE) or (bool(plan.gpu) and is_long)


def sort_segments(plan: Plan, source: Views, offsets: View, target: Views, descending: bool, lengths: int) -> None:
    """Of 1-D arrays."""
    sorting = Sorting.of(source, target, 0, descending)
    if lengths == int(Lengths.ONE):
        sort(plan, sorting)
    elif goes_by_radix(plan, source[0].size, offsets.size, lengths):
        _sort_twice(plan, source, offsets, target, descending)
    else:
        merge_sort.sort_segments(plan, sorting, offsets, View.positions("int64", source[0].shape))


def _sort_twice(plan: Plan, source: Views, offsets: View, target: Views, descending: bool) -> None:
    """All the items by key, and then stably by the number of their segment."""
    shape = source[0].shape
    narrow = next(name for name in ("uint8", "uint16", "int32", "int64") if offsets.size <= np.iinfo(name).max)
    owners, moved_owners, *by_key = plan.temporary((narrow, narrow, *(view.type for view in target)), shape)
    search(plan, offsets, View.positions("int64", shape), owners, right=True)
    sort(plan, Sorting.of((*source, owners), (*by_key, moved_owners), 0, descending))
    sort(plan, Sorting.of((moved_owners, *by_key), (owners, *target), 0, False))
