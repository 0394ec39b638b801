"""Sorting each segment, by a merge sort.

Segments are cut into pieces of 1,024 items, counted from their starts. A block takes the pieces that begin in its
stretch of 1,024 items, and sorts them together in shared memory, by piece and then by key. So its work is the same for
any mix of lengths. If they are all very short, each item just counts those of its piece that precede it.

Then each launch merges the runs of longer segments in pairs, and skips the stretches that have none so long. These
rounds go back and forth between two arrays, and each segment starts in the one from which it will end in the target.

Items before the first offset, and after the last, count as segments. Offsets may be garbage, and are clamped.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    Merging,
    Run,
    address_of,
    at_row,
    cuda,
    device,
    divide,
    i32,
    load,
    make_bisect,
    make_blank,
    make_convert,
    make_merge_some,
    make_repeat,
    make_shared,
    move,
    set_bits,
    shifted,
    store,
)
from ..._model.dtypes import SIZES, Types
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.sizes import smaller
from ..._model.views import View
from ..copy.items import clear
from ..sort.problem import Order, SortedRows, Sorting, make_rank
from ..tasks import Task, run_tasks

_PLACE_BITS, _HALF = 13, 0xFFFFFFFF


class Ragged(NamedTuple):
    rows: SortedRows  # every row has the same segments
    spare: Operand  # like the target
    offsets: Operand
    entries: int
    order: Operand  # where each item lies in the source


class Owner(NamedTuple):
    """The segment that has some item."""

    after: int  # entries of the offsets
    start: int
    stop: int


class Owners(NamedTuple):
    found: Operand  # that of each stretch's first item, and of the last item of all
    stretches: Divisor
    longest: Operand  # the bits of those segments' lengths less one, joined


def sort_segments(plan: Plan, sorting: Sorting, offsets: View, order: View) -> None:
    if not sorting.source[0].size:
        return
    bits, length, rows = tuning.segment_sort.PIECE_BITS, sorting.length, sorting.row_count
    spare = sorting.spare(plan, passes=1 if plan.gpu and length <= 1 << bits else 2)
    arrays = operand(spare, sorting.along, sorting.rows), operand((offsets,)), offsets.size, operand((order,))
    ragged = Ragged(sorting.arguments(), *arrays)
    if not plan.gpu:
        tasks, items = rows * (offsets.size + 1), 16 * (1 + length // offsets.size)
        return plan.launch(make_sort_segment, sorting.key, tasks, items, ragged)

    stretches, types = -(-length >> bits), tuple(view.type for view in sorting.target)
    found, (longest,) = plan.temporary(("int64",) * 3, (stretches + 1,)), plan.temporary(("int64",), ())
    owners = Owners(operand(found), divisor(stretches), operand((longest,)))
    clear(plan, longest)
    run_tasks(plan, Task(make_find_owners), stretches + 1, 32, ragged.offsets, offsets.size, length, owners)
    plan.launch(make_sort_pieces, sorting.key, rows * stretches, 2 * _threads_for_a_piece(), ragged, owners)
    blocks = smaller(rows * stretches, plan.chip.multiprocessors * tuning.segment_sort.MERGING_BLOCKS)
    for run_bits in range(bits, (length - 1).bit_length()):
        plan.launch(make_merge_runs, (sorting.key, types), blocks, _threads_for_a_piece(), ragged, owners, run_bits)


def _threads_for_a_piece() -> int:
    return 1 << tuning.segment_sort.PIECE_BITS - tuning.segment_sort.MERGED_BITS


def _make_bounds_after(jit: Jit) -> Callable:
    widened = make_convert(("int64",))

    @jit
    def bounds_after(offsets: Operand, entries: int, after: int, length: int) -> tuple[int, int]:
        """Of the segment that comes after so many entries."""
        start = min(max(widened(load(offsets, after - 1))[0], 0), length) if after else 0
        return start, min(max(widened(load(offsets, after))[0], start), length) if after < entries else length

    return bounds_after


def _make_entries_up_to(jit: Jit) -> Callable:
    widened = make_convert(("int64",))
    return make_bisect(jit(lambda offsets, entry, item: widened(load(offsets, entry))[0] <= item), jit)


def _make_starts_in_spare(jit: Jit) -> Callable:
    @jit
    def starts_in_spare(length: int, run_bits: int) -> bool:
        """Whether a segment whose runs have this size has an odd number of rounds left."""
        is_odd = False
        while length > 1 << run_bits:
            is_odd, run_bits = not is_odd, run_bits + 1
        return is_odd

    return starts_in_spare


def make_find_owners(_: None, compiler: Compiler) -> Callable:
    jit, bits = compiler.jit, tuning.segment_sort.PIECE_BITS
    entries_up_to, bounds_after = _make_entries_up_to(jit), _make_bounds_after(jit)

    @jit
    def find_owner(stretch: int, offsets: Operand, entries: int, length: int, owners: Owners) -> None:
        item = min(stretch << bits, length - 1)
        after = entries_up_to(0, entries, offsets, item)
        start, stop = bounds_after(offsets, entries, after, length)
        store(owners.found, stretch, (after, min(start, item), max(stop, item + 1)))
        if stop - start > 1 << bits > item - start:
            set_bits(address_of(owners.longest), stop - start - 1)

    return find_owner


class Entries(NamedTuple):
    """What a block sorts: a piece's start, a rank and a place, packed into words. No two are equal."""

    types: Types
    entry_of: Callable
    precedes: Callable
    start_bit: int  # in the first word


def _make_entries(key: str) -> Entries:
    if SIZES[key] < 8:
        entry_of = device(lambda start, rank, place: ((start << 32 | rank) << _PLACE_BITS | place,))
        return Entries(("int64",), entry_of, device(lambda a, b, _: a[0] < b[0]), 32 + _PLACE_BITS)
    entry_of = device(
        lambda start, rank, place: (start << 32 | rank >> 32 & _HALF, (rank & _HALF) << _PLACE_BITS | place)
    )
    precedes = device(lambda a, b, _: (a[0] < b[0]) | ((a[0] == b[0]) & (a[1] < b[1])))
    return Entries(("int64", "int64"), entry_of, precedes, 32)


def _make_sort_entries(types: Types, precedes: Callable, items: int) -> Callable:
    merge_some, blank = make_merge_some(Merging(precedes, "int32"), items, device), make_blank(types)

    @device
    def sort_entries(entries: Operand, held: tuple, size: int) -> None:
        """Each thread puts its own in order, by counting. Then runs are merged in pairs."""
        thread, own, sharers = cuda.threadIdx.x, i32(cuda.threadIdx.x * items), i32(1)
        if own < size:
            for k in range(items):
                place = own
                for other in range(items):
                    place = i32(place + 1) if precedes(held[other], held[k], 0) else place
                store(entries, place, held[k])
        cuda.syncthreads()
        while sharers * items < size:
            start, run = i32((thread & -2 * sharers) * items), i32(sharers * items)
            middle, stop = i32(min(start + run, size)), i32(min(start + 2 * run, size))
            has_work = (own < size) & (middle < stop)
            if has_work:
                merged = merge_some(
                    Run(entries, start, middle), Run(entries, middle, stop), i32(own - start), 0, blank()
                )
            cuda.syncthreads()
            if has_work:
                for k in range(items):
                    store(entries, own + k, merged[k][0])
            cuda.syncthreads()
            sharers = i32(2 * sharers)

    return sort_entries


def make_sort_pieces(key: str, compiler: Compiler) -> Callable:
    bits, threads, rank = tuning.segment_sort.PIECE_BITS, 2 * _threads_for_a_piece(), device(make_rank(key))
    piece, items = 1 << bits, (1 << tuning.segment_sort.MERGED_BITS) + 1  # an odd number avoids bank conflicts
    (types, entry_of, precedes, start_bit), widened = _make_entries(key), make_convert(("int64",))
    shared, blank, repeat = make_shared(types, threads * items), make_blank(types), make_repeat(items)
    entries_up_to, bounds_after = _make_entries_up_to(device), _make_bounds_after(device)
    longest_counted = tuning.segment_sort.LONGEST_COUNTED
    starts_in_spare, sort_entries = _make_starts_in_spare(device), _make_sort_entries(types, precedes, items)

    @device
    def first_piece_from(item: int, owner: Owner) -> int:
        return min(item + (owner.start - item & piece - 1), owner.stop)

    @device
    def stop_after(ragged: Ragged, after: int, begin: int, size: int) -> int:
        return i32(
            max(min(widened(load(ragged.offsets, after))[0] - begin, size), 0) if after < ragged.entries else size
        )

    @device
    def load_entries(ragged: Ragged, row: int, begin: int, size: int, here: Owner, beyond: Owner) -> tuple:
        """This thread's. Past the end they are the highest."""
        rows, own, held, ranks = ragged.rows, i32(cuda.threadIdx.x * items), repeat(blank()), repeat(0)
        for k in range(items):
            (origin,) = load(ragged.order, begin + min(own + k, size - 1))
            ranks = shifted(ranks, rank(load(at_row(rows.keys, row), origin)[0], rows.order))
        after = entries_up_to(here.after, beyond.after, ragged.offsets, begin + own)
        low, high = bounds_after(ragged.offsets, ragged.entries, after, rows.length)
        start, stop = i32(min(max(low - begin, 0), own)), i32(max(min(high - begin, size), 0))
        for k in range(items):
            at = i32(own + k)
            if (at >= stop) & (at < size):  # a new segment, which ends at the next entry unless it follows empty ones
                after, start = min(after + 1, ragged.entries), at
                stop = stop_after(ragged, after, begin, size)
                if at >= stop:
                    after = entries_up_to(after, beyond.after, ragged.offsets, begin + at)
                    stop = stop_after(ragged, after, begin, size)
            held = shifted(held, entry_of(start if at < size else i32(4 * piece), ranks[k], at))
        return held

    @device
    def counted_place(entries: Operand, at: int, size: int) -> int:
        own = load(entries, at)
        start = place = other = i32(own[0] >> start_bit)
        while other < size and i32(load(entries, other)[0] >> start_bit) == start:
            place, other = i32(place + 1) if precedes(load(entries, other), own, 0) else place, i32(other + 1)
        return place

    @cuda.jit(launch_bounds=(threads, tuning.segment_sort.SORTING_BLOCKS if SIZES[key] < 8 else 1))
    def sort_pieces(ragged: Ragged, owners: Owners) -> None:
        (row, stretch), rows, entries = divide(cuda.blockIdx.x, owners.stretches), ragged.rows, shared()
        here, beyond = Owner(*load(owners.found, stretch)), Owner(*load(owners.found, stretch + 1))
        begin = first_piece_from(stretch << bits, here)
        size = i32(first_piece_from(min(stretch + 1 << bits, rows.length), beyond) - begin)
        has_items = cuda.threadIdx.x * items < size
        held, has_long = load_entries(ragged, row, begin, size, here, beyond) if has_items else repeat(blank()), False
        for k in range(items):
            at = i32(cuda.threadIdx.x * items + k)
            has_long |= (at < size) & (at - i32(held[k][0] >> start_bit) >= longest_counted)
            store(entries, at, held[k])
        is_merged = cuda.syncthreads_or(i32(1 if has_long else 0)) != 0
        if is_merged:
            sort_entries(entries, held, size)

        # Only the segments at the stretch's two ends can be long.
        is_first_odd = starts_in_spare(here.stop - here.start, bits)
        is_last_odd, at = starts_in_spare(beyond.stop - beyond.start, bits), cuda.threadIdx.x
        while at < size:
            (origin,) = load(ragged.order, begin + (load(entries, at)[-1] & (1 << _PLACE_BITS) - 1))
            place = begin + (at if is_merged else counted_place(entries, at, size))
            if is_first_odd if place < here.stop else is_last_odd & (place >= beyond.start):
                move(at_row(ragged.spare, row), place, at_row(rows.source, row), origin)
            else:
                move(at_row(rows.target, row), place, at_row(rows.source, row), origin)
            at = i32(at + threads)

    return sort_pieces


def make_merge_runs(config: tuple[str, Types], compiler: Compiler) -> Callable:
    (key, types), bits, threads, item_bits = (
        config,
        tuning.segment_sort.PIECE_BITS,
        _threads_for_a_piece(),
        tuning.segment_sort.MERGED_BITS,
    )
    items, starts_in_spare, blank = 1 << item_bits, _make_starts_in_spare(device), make_blank(types)
    merge_some = make_merge_some(Merging(_make_goes_first(key, device)), items, device)
    shared = make_shared(types, threads * (items + 1))

    @device
    def merge_stretch(
        source: Operand, target: Operand, low: int, high: int, owner: Owner, run: int, order: Order
    ) -> None:
        """Writes the groups of a segment's results, counted from its start, that begin from `low` up to `high`."""
        staged, thread, low = shared(), cuda.threadIdx.x, low + (owner.start - low & items - 1)
        own, size = low + thread * items, i32(min(high + (owner.start - high & items - 1), owner.stop) - low)
        if own < high:
            start = own - (own - owner.start & 2 * run - 1)
            middle, stop = min(start + run, owner.stop), min(start + 2 * run, owner.stop)
            merged = merge_some(Run(source, start, middle), Run(source, middle, stop), own - start, order, blank())
            for k in range(items):
                store(staged, thread * (items + 1) + k, merged[k][0])

        # Through shared memory, so that neighbouring threads write neighbouring items.
        cuda.syncthreads()
        while thread < size:
            move(target, low + thread, staged, thread + (thread >> item_bits))
            thread = i32(thread + threads)
        cuda.syncthreads()

    @cuda.jit(launch_bounds=(threads, 1))
    def merge_runs(ragged: Ragged, owners: Owners, run_bits: int) -> None:
        rows, run, number = ragged.rows, 1 << run_bits, cuda.blockIdx.x + 0
        while number < rows.rows * owners.stretches.size and load(owners.longest, 0)[0] >= run:
            row, stretch = divide(number, owners.stretches)
            spare, target, low, side = at_row(ragged.spare, row), at_row(rows.target, row), stretch << bits, stretch
            while side < stretch + 2:
                owner = Owner(*load(owners.found, side))
                low, high = max(low, owner.start), min(owner.stop, stretch + 1 << bits)
                if (owner.stop - owner.start > run) & (low < high):
                    is_odd = starts_in_spare(owner.stop - owner.start, run_bits)
                    merge_stretch(
                        spare if is_odd else target, target if is_odd else spare, low, high, owner, run, rows.order
                    )
                low, side = high, side + 1
            number += cuda.gridDim.x

    return merge_runs


def _make_goes_first(key: str, jit: Jit) -> Callable:
    rank, is_wide = jit(make_rank(key)), SIZES[key] == 8
    sign, signed = -(1 << 63) if is_wide else 1 << 31, make_convert(("int64" if is_wide else "int32",))
    return jit(lambda a, b, order: signed((rank(a[0], order) ^ sign,))[0] <= signed((rank(b[0], order) ^ sign,))[0])


def make_sort_segment(key: str, compiler: Compiler) -> Callable:
    jit, goes_first = compiler.jit, _make_goes_first(key, compiler.jit)
    bounds_after, starts_in_spare = _make_bounds_after(jit), _make_starts_in_spare(jit)

    @jit
    def merge_pair(source: Operand, target: Operand, first: int, middle: int, stop: int, order: tuple) -> None:
        left, right = first, middle
        for at in range(first, stop):
            takes_right = left == middle or (
                right < stop and not goes_first(load(source, left), load(source, right), order)
            )
            move(target, at, source, right if takes_right else left)
            left, right = left + (not takes_right), right + takes_right

    @jit
    def sort_segment(task: int, ragged: Ragged) -> None:
        """On the CPU, a task sorts a whole segment."""
        (row, after), rows = divmod(task, ragged.entries + 1), ragged.rows
        start, stop = bounds_after(ragged.offsets, ragged.entries, after, rows.length)
        source, target = at_row(rows.target, row), at_row(ragged.spare, row)
        if starts_in_spare(stop - start, 0):
            source, target = target, source
        for at in range(start, stop):
            move(source, at, at_row(rows.source, row), load(ragged.order, at)[0])
        run = 1
        while run < stop - start:
            for first in range(start, stop, 2 * run):
                merge_pair(source, target, first, min(first + run, stop), min(first + 2 * run, stop), rows.order)
            source, target, run = target, source, 2 * run

    return sort_segment
