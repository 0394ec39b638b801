"""Listing the long segments on the GPU, so that each length gets the method that suits it and the host need not wait.

The host knows only how many there could be, and makes room for those. The list's order changes from run to run, so it
serves work whose results do not depend on it. Items before the first offset, and after the last, count as segments.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._device.lazy import address_of, fetch_add_64, load_index, load_one, make_bisect, store
from .._model.operands import Operand, operand
from .._model.plan import Plan
from .._model.rebuild import Compiler, Jit
from .._model.rounding import ceil_div
from .._model.views import View
from .copy.items import clear
from .tasks import Task, run_tasks

_TILES_SHIFT = 32  # one word counts the segments and their tiles, so that both are numbered in the same order


class Sought(NamedTuple):
    """Which segments to list, among so many items, and how to cut them."""

    size: int
    shortest: int
    longest: int
    tile: int  # items

    @property
    def most(self) -> int:
        return self.size // self.shortest

    @property
    def most_tiles(self) -> int:
        return self.size // self.tile + self.most


class Listed(NamedTuple):
    segment: int  # -1 before the first offset
    start: int
    length: int
    first_tile: int


class LongSegments(NamedTuple):
    listed: Operand
    first_tiles: Operand  # that field of `listed`, alone
    tally: Operand


def list_long_segments(plan: Plan, offsets: View, sought: Sought) -> LongSegments:
    listed = plan.temporary(("int64",) * len(Listed._fields), (sought.most,))
    (tally,) = plan.temporary(("int64",), ())
    found = LongSegments(operand(listed), operand(listed[-1:]), operand((tally,)))
    clear(plan, tally)
    probes = ceil_div(sought.size, sought.shortest)
    run_tasks(plan, Task(make_probe), probes, 32, operand((offsets,)), offsets.size, sought, found)
    return found


def make_bounds_after(jit: Jit) -> Callable:
    @jit
    def bounds_after(offsets: Operand, entries: int, after: int, length: int) -> tuple[int, int]:
        """Of the segment that comes after so many entries. Offsets may be garbage, and are clamped."""
        start = min(max(load_index(offsets, after - 1), 0), length) if after else 0
        stop = min(max(load_index(offsets, after), start), length) if after < entries else length
        return start, stop

    return bounds_after


def make_entries_up_to(jit: Jit) -> Callable:
    """`entries_up_to(low, high, offsets, item)`: how many offsets are at most `item`, known to be in that range."""
    return make_bisect(jit(lambda offsets, entry, item: load_index(offsets, entry) <= item), jit)


def make_probe(_: None, compiler: Compiler) -> Callable:
    entries_up_to, bounds_after = make_entries_up_to(compiler.jit), make_bounds_after(compiler.jit)

    @compiler.jit
    def probe(number: int, offsets: Operand, entries: int, sought: Sought, found: LongSegments) -> None:
        """Probes lie so close that each long segment holds one. Its first lists it."""
        item = number * sought.shortest
        after = entries_up_to(0, entries, offsets, item)
        start, stop = bounds_after(offsets, entries, after, sought.size)
        if item - start >= sought.shortest or not sought.shortest <= stop - start <= sought.longest:
            return
        # Even in garbage, a search for a later item never ends earlier. So segments that pass this cannot overlap.
        if entries_up_to(0, entries, offsets, start) == after == entries_up_to(0, entries, offsets, stop - 1):
            earlier = fetch_add_64(address_of(found.tally), (ceil_div(stop - start, sought.tile) << _TILES_SHIFT) + 1)
            place = earlier & ((1 << _TILES_SHIFT) - 1)
            store(found.listed, place, (after - 1, start, stop - start, earlier >> _TILES_SHIFT))

    return probe


def count_listed(found: LongSegments) -> int:
    return load_one(found.tally, 0) & ((1 << _TILES_SHIFT) - 1)


def count_tiles(found: LongSegments) -> int:
    return load_one(found.tally, 0) >> _TILES_SHIFT


def make_find_tile(jit: Jit) -> Callable:
    """`find_tile(found, tile)` is the place in the list of the segment that has it."""
    listed, up_to = jit(count_listed), make_entries_up_to(jit)
    return jit(lambda found, tile: up_to(0, listed(found), found.first_tiles, tile) - 1)
