"""The segment sort's main launch: a block sorts the pieces that begin in its stretch, in shared memory.

It sorts entries rather than items. An entry packs the start of an item's piece, its key's rank and its place, so no two
are equal, pieces stay apart, and the sort is stable. The items move once, at the end.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    Merging,
    Run,
    cuda,
    device,
    i32,
    load,
    load_index,
    load_one,
    make_blank,
    make_merge_some,
    make_repeat,
    make_shared,
    move,
    shifted,
    store,
)
from ..._model.dtypes import SIZES, Types
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..long_segments import make_bounds_after, make_entries_up_to
from ..sort.problem import make_rank
from .problem import Owner, Owners, Ragged, make_starts_in_spare, threads_for_a_piece

_PLACE_BITS = 13
_PLACE_MASK = (1 << _PLACE_BITS) - 1
_LOW_HALF = 0xFFFFFFFF


class Packing(NamedTuple):
    """How an entry lies in its one or two words."""

    types: Types
    entry_of: Callable  # (start, rank, place) -> entry
    precedes: Callable  # (entry, entry, unused) -> bool
    start_bit: int  # in the first word


class Pieces(NamedTuple):
    """Those that one block sorts."""

    begin: int
    size: int
    first: Owner  # the segment at the start of the block's stretch
    last: Owner  # and at its end


def _threads() -> int:
    """The pieces that begin in a stretch can be almost twice as long as it."""
    return 2 * threads_for_a_piece()


def _items() -> int:
    """For each thread. An odd number avoids bank conflicts."""
    return (1 << tuning.segment_sort.MERGED_BITS) + 1


def sort_pieces(plan: Plan, key: str, ragged: Ragged, owners: Owners) -> None:
    plan.launch(make_sort_pieces, key, owners.stretches, _threads(), ragged, owners)


def make_sort_pieces(key: str, compiler: Compiler) -> Callable:
    threads, items = _threads(), _items()
    longest_counted = tuning.segment_sort.LONGEST_COUNTED
    packing = _packing_for(key)
    start_bit = packing.start_bit
    shared = make_shared(packing.types, threads * items)
    blank, repeat = make_blank(packing.types), make_repeat(items)
    find_pieces = _make_find_pieces()
    load_entries = _make_load_entries(key, packing)
    sort_entries = _make_sort_entries(packing)
    move_items = _make_move_items(packing)

    @cuda.jit(launch_bounds=(threads, tuning.segment_sort.SORTING_BLOCKS if SIZES[key] < 8 else 1))
    def sort_pieces(ragged: Ragged, owners: Owners) -> None:
        # 1. Make an entry for each item.
        pieces = find_pieces(owners, ragged)
        if not pieces.size:
            return
        has_items = cuda.threadIdx.x * items < pieces.size
        held = load_entries(ragged, pieces) if has_items else repeat(blank())

        # 2. Share them, and see whether any piece is too long for counting.
        entries = shared()
        has_long = False
        for k in range(items):
            at = i32(cuda.threadIdx.x * items + k)
            has_long |= (at < pieces.size) & (at - i32(held[k][0] >> start_bit) >= longest_counted)
            store(entries, at, held[k])
        is_sorted = cuda.syncthreads_or(i32(1 if has_long else 0)) != 0

        # 3. If so, sort the entries. Then move each item to its entry's place.
        if is_sorted:
            sort_entries(entries, held, pieces.size)
        move_items(ragged, pieces, entries, is_sorted)

    return sort_pieces


def _packing_for(key: str) -> Packing:
    if SIZES[key] < 8:
        entry_of = device(lambda start, rank, place: ((((start << 32) | rank) << _PLACE_BITS) | place,))
        return Packing(("int64",), entry_of, device(lambda a, b, _: a[0] < b[0]), 32 + _PLACE_BITS)

    @device
    def wide_entry_of(start: int, rank: int, place: int) -> tuple[int, int]:
        return (start << 32) | ((rank >> 32) & _LOW_HALF), ((rank & _LOW_HALF) << _PLACE_BITS) | place

    precedes = device(lambda a, b, _: (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1])))
    return Packing(("int64", "int64"), wide_entry_of, precedes, 32)


def _make_find_pieces() -> Callable:
    bits = tuning.segment_sort.PIECE_BITS

    @device
    def piece_from(item: int, owner: Owner) -> int:
        """The first start of a piece from this item on."""
        return min(item + ((owner.start - item) & ((1 << bits) - 1)), owner.stop)

    @device
    def find_pieces(owners: Owners, ragged: Ragged) -> Pieces:
        stretch = cuda.blockIdx.x + 0  # adding makes it an int64
        first = Owner(*load(owners.found, stretch))
        last = Owner(*load(owners.found, stretch + 1))
        begin = piece_from(stretch << bits, first)
        end = piece_from(min((stretch + 1) << bits, ragged.rows.length), last)

        # Segments that are too long to merge are left out.
        begin = first.stop if first.stop - first.start > ragged.longest_merged else begin
        end = last.start if last.stop - last.start > ragged.longest_merged else end
        return Pieces(begin, i32(max(end - begin, 0)), first, last)

    return find_pieces


def _make_load_entries(key: str, packing: Packing) -> Callable:
    items = _items()
    past_all = 4 << tuning.segment_sort.PIECE_BITS
    entry_of = packing.entry_of
    rank = device(make_rank(key))
    blank, repeat = make_blank(packing.types), make_repeat(items)
    entries_up_to = make_entries_up_to(device)
    bounds_after = make_bounds_after(device)

    @device
    def stop_after(ragged: Ragged, after: int, begin: int, size: int) -> int:
        """Where the segment after so many offsets ends, among the `size` items from `begin` on."""
        return i32(max(min(load_index(ragged.offsets, after) - begin, size), 0) if after < ragged.entries else size)

    @device
    def load_entries(ragged: Ragged, pieces: Pieces) -> tuple:
        """This thread's. Past the end they are the highest."""
        rows = ragged.rows
        begin, size = pieces.begin, pieces.size
        own = i32(cuda.threadIdx.x * items)

        # All the keys first, so that their loads are in flight together.
        ranks = repeat(0)
        for k in range(items):
            ranks = shifted(ranks, rank(load_one(rows.keys, begin + min(own + k, size - 1)), rows.order))

        # Search for the first item's segment, and walk on from there.
        after = entries_up_to(pieces.first.after, pieces.last.after, ragged.offsets, begin + own)
        low, high = bounds_after(ragged.offsets, ragged.entries, after, rows.length)
        start = i32(min(max(low - begin, 0), own))
        stop = i32(max(min(high - begin, size), 0))
        held = repeat(blank())
        for k in range(items):
            at = i32(own + k)
            if (at >= stop) & (at < size):  # a new segment, which ends at the next offset unless it follows empty ones
                after = min(after + 1, ragged.entries)
                start = at
                stop = stop_after(ragged, after, begin, size)
                if at >= stop:
                    after = entries_up_to(after, pieces.last.after, ragged.offsets, begin + at)
                    stop = stop_after(ragged, after, begin, size)
            held = shifted(held, entry_of(start if at < size else i32(past_all), ranks[k], at))
        return held

    return load_entries


def _make_sort_entries(packing: Packing) -> Callable:
    items = _items()
    precedes = packing.precedes
    blank = make_blank(packing.types)
    merge_some = make_merge_some(Merging(precedes, "int32"), items, device)

    @device
    def sort_entries(entries: Operand, held: tuple, size: int) -> None:
        thread = cuda.threadIdx.x
        own = i32(thread * items)

        # Each thread puts its own in order, by counting.
        if own < size:
            for k in range(items):
                place = own
                for other in range(items):
                    place = i32(place + 1) if precedes(held[other], held[k], 0) else place
                store(entries, place, held[k])
        cuda.syncthreads()

        # Then runs are merged in pairs.
        sharers = i32(1)  # threads to a run
        while sharers * items < size:
            start = i32((thread & (-2 * sharers)) * items)
            run = i32(sharers * items)
            middle = i32(min(start + run, size))
            stop = i32(min(start + 2 * run, size))
            has_work = (own < size) & (middle < stop)
            if has_work:
                left = Run(entries, start, middle)
                right = Run(entries, middle, stop)
                merged = merge_some(left, right, i32(own - start), 0, blank())
            cuda.syncthreads()
            if has_work:
                for k in range(items):
                    store(entries, own + k, merged[k].item)
            cuda.syncthreads()
            sharers = i32(2 * sharers)

    return sort_entries


def _make_move_items(packing: Packing) -> Callable:
    threads = _threads()
    bits = tuning.segment_sort.PIECE_BITS
    precedes, start_bit = packing.precedes, packing.start_bit
    starts_in_spare = make_starts_in_spare(device)

    @device
    def counted_place(entries: Operand, at: int, size: int) -> int:
        """Its piece's start, and one more for each entry of the piece that precedes it."""
        own = load(entries, at)
        start = place = other = i32(own[0] >> start_bit)
        while other < size and i32(load_one(entries, other) >> start_bit) == start:
            place = i32(place + 1) if precedes(load(entries, other), own, 0) else place
            other = i32(other + 1)
        return place

    @device
    def move_items(ragged: Ragged, pieces: Pieces, entries: Operand, is_sorted: bool) -> None:
        rows = ragged.rows
        begin, size, first, last = pieces

        # Only the segments at the stretch's two ends can be long, and so have rounds of merging before them.
        first_in_spare = starts_in_spare(first.stop - first.start, bits)
        last_in_spare = starts_in_spare(last.stop - last.start, bits)
        at = cuda.threadIdx.x
        while at < size:
            origin = begin + (load(entries, at)[-1] & _PLACE_MASK)
            place = begin + (at if is_sorted else counted_place(entries, at, size))
            to_spare = first_in_spare if place < first.stop else last_in_spare & (place >= last.start)
            if to_spare:
                move(ragged.spare, place, rows.source, origin)
            else:
                move(rows.target, place, rows.source, origin)
            at = i32(at + threads)

    return move_items
