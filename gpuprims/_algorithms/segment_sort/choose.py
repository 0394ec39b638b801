"""Which way segments are sorted. The result is the same by either."""

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..._model.views import View, Views
from ..search.sorted import search
from ..sort.choose import sort
from ..sort.problem import Sorting
from . import merge_sort


def sort_segments(plan: Plan, source: Views, offsets: View, target: Views, descending: bool) -> None:
    """Of 1-D arrays."""
    shortest = tuning.segment_sort.SHORTEST_FOR_RADIX
    if plan.gpu and offsets.size < (1 << 16) and offsets.size * shortest <= source[0].size:
        _sort_twice(plan, source, offsets, target, descending)
    else:
        positions = View.positions("int64", source[0].shape)
        merge_sort.sort_segments(plan, Sorting.of(source, target, 0, descending), offsets, positions)


def _sort_twice(plan: Plan, source: Views, offsets: View, target: Views, descending: bool) -> None:
    """All the items by key, and then stably by the number of their segment."""
    shape = source[0].shape
    narrow = "uint8" if offsets.size < (1 << 8) else "uint16"
    owners, moved_owners, *by_key = plan.temporary((narrow, narrow, *(view.type for view in target)), shape)
    search(plan, offsets, View.positions("int64", shape), owners, right=True)
    sort(plan, Sorting.of((*source, owners), (*by_key, moved_owners), 0, descending))
    sort(plan, Sorting.of((moved_owners, *by_key), (owners, *target), 0, False))
