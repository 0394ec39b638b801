"""Merging two sorted runs, a few results to each thread, which finds its place on the merge path by a binary search."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._model.operands import Operand
from .._model.rebuild import Jit
from .memory import load, make_cast, make_repeat, shifted


class Run(NamedTuple):
    items: Operand
    start: int
    stop: int


class Merging(NamedTuple):
    """How runs are merged."""

    goes_first: Callable  # (an item of the first run, one of the second, context) -> bool
    index_type: str = "int64"  # that places in the runs fit


class Merged(NamedTuple):
    """One result of a merge."""

    item: tuple
    is_first: bool  # whether it is the first run's
    place: int  # there


def make_taken_from_first(merging: Merging, jit: Jit) -> Callable:
    goes_first = merging.goes_first
    as_index = make_cast(merging.index_type)

    @jit
    def taken_from_first(first: Run, second: Run, results: int, context: Any) -> int:
        """Where the first run stands after so many results. It stays within both, even if they are not sorted."""
        low = as_index(first.start + max(results - (second.stop - second.start), 0))
        high = as_index(min(first.start + results, first.stop))
        diagonal = as_index(first.start + second.start + results - 1)  # the sum of any two places that it compares
        while low < high:
            middle = as_index(as_index(low + high) >> 1)
            if goes_first(load(first.items, middle), load(second.items, as_index(diagonal - middle)), context):
                low = as_index(middle + 1)
            else:
                high = middle
        return low

    return taken_from_first


def make_merge_some(merging: Merging, count: int, jit: Jit) -> Callable:
    goes_first = merging.goes_first
    as_index = make_cast(merging.index_type)
    taken_from_first = make_taken_from_first(merging, jit)
    repeat = make_repeat(count)

    @jit
    def merge_some(first: Run, second: Run, results: int, context: Any, blank: tuple) -> tuple[Merged, ...]:
        """The next few after so many results. Those past the end of both runs mean nothing."""
        left = taken_from_first(first, second, results, context)
        right = as_index(first.start + second.start + results - left)
        one = load(first.items, left) if left < first.stop else blank
        other = load(second.items, right) if right < second.stop else blank
        merged = repeat(Merged(one, True, left))
        for _ in range(count):
            is_first = (right >= second.stop) | ((left < first.stop) & goes_first(one, other, context))
            merged = shifted(merged, Merged(one if is_first else other, is_first, left if is_first else right))
            left = as_index(left + 1 if is_first else left)
            right = as_index(right if is_first else right + 1)
            if is_first & (left < first.stop):
                one = load(first.items, left)
            if (not is_first) & (right < second.stop):
                other = load(second.items, right)
        return merged

    return merge_some
