"""From a small array of ids to each group's members, in one launch whose blocks never wait for each other.

A block has a range of ids and a part of the items. It reads all the ids, which are in the cache, and so can count for
itself how many items come before each of its own: those of lower ids, and those of the same id in earlier places. It
then puts only its own into the order. The work is much the same however the ids are spread.

Its table has a column for each id of the range. There is a row for the items before its part, one for each warp's
stretch of that part, and one for the items after it. A warp reads a batch of neighbouring ids at a time. The last is
padded with ids of no group, which come after all others, and so change no item's place.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    advanced,
    ballot,
    count_bits,
    cuda,
    device,
    divide,
    i32,
    load_index,
    load_one,
    make_block_scan,
    make_cast,
    make_repeat,
    make_same_lanes,
    make_shared,
    shifted,
    store_one,
    sync_warp,
)
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..riders import Rider, RiderConfigs, make_ride, riders_of
from ..segments.problem import Members
from ..validation import Checks


class CountingConfig(NamedTuple):
    threads: int
    range_bits: int  # a block has 2^range_bits ids, and at least as many threads
    batch_bits: int  # a warp loads 2^batch_bits ids at once, and a stretch is whole batches
    riders: RiderConfigs


class Counting(NamedTuple):
    ids: Operand
    size: int
    groups: int  # which also stands for every id that is out of range
    parts: Divisor
    stretch_bits: int  # a warp has 2^stretch_bits items
    offsets: Operand
    order: Operand


class Own(NamedTuple):
    """Where a block's range of ids and its part of the items begin."""

    first_id: int
    first_item: int


def _ranges(groups: int) -> int:
    return ceil_shift(groups + 1, tuning.groups.COUNTING_RANGE_BITS)


def suits(size: int, groups: int) -> bool:
    """Every block reads every id, so this is for few of both."""
    if not 0 < size <= tuning.groups.MOST_COUNTED_ITEMS:
        return False
    return groups <= smaller(tuning.groups.MOST_COUNTED_GROUPS, tuning.groups.MOST_ITEMS_TIMES_GROUPS // size)


def sort_members(plan: Plan, ids: View, members: Members, checks: Checks) -> None:
    threads, groups = tuning.groups.COUNTING_THREADS, members.offsets.size - 1
    warps, batch_bits = threads // 32, tuning.groups.COUNTING_BATCH_BITS
    most_parts = larger(tuning.groups.COUNTING_BLOCKS // _ranges(groups), 1)
    stretch_bits = larger((ceil_div(ids.size, most_parts * warps) - 1).bit_length(), batch_bits)
    parts = ceil_div(ids.size, warps << stretch_bits)

    riders = riders_of(plan, checks, threads)
    config = CountingConfig(threads, tuning.groups.COUNTING_RANGE_BITS, batch_bits, riders.configs)
    found = operand((members.offsets,)), operand((members.order,))
    counting = Counting(operand((ids,)), ids.size, groups, divisor(parts), stretch_bits, *found)
    plan.launch(make_counting_sort, config, riders.blocks + _ranges(groups) * parts, threads, riders.argument, counting)


def _make_load_columns(config: CountingConfig) -> Callable:
    batch = 1 << (config.batch_bits - 5)
    repeat, as_integer = make_repeat(batch), make_cast("int64")

    @device
    def load_columns(first: int, counting: Counting, own: Own) -> tuple[int, ...]:
        """Of this lane's items in the batch from `first` on. One is negative for an id below the block's range."""
        at, given = first + (cuda.threadIdx.x & 31), repeat(0)
        if first + 32 * batch <= counting.size:
            for k in range(batch):
                given = shifted(given, load_index(counting.ids, at + 32 * k))
        else:
            for k in range(batch):
                given = shifted(given, load_index(counting.ids, at + 32 * k) if at + 32 * k < counting.size else -1)
        groups = counting.groups & 0x7FFFFFFF  # known not to be negative, so that one unsigned comparison does
        for _ in range(batch):
            is_kept = (given[0] >= 0) & (given[0] < groups)
            given = shifted(given, as_integer(i32(i32(given[0] if is_kept else groups) - own.first_id)))
        return given

    return load_columns


def _make_count_ids(config: CountingConfig, load_columns: Callable) -> Callable:
    warps, columns, batch_bits = config.threads // 32, 1 << config.range_bits, config.batch_bits
    batch = 1 << (batch_bits - 5)

    @device
    def count_ids(table: Operand, counting: Counting, own: Own) -> int:
        """Fills the table, and returns how many lower ids this thread saw."""
        first, lower = (cuda.threadIdx.x >> 5) << batch_bits, i32(0)
        while first < counting.size:
            warp = (first - own.first_item) >> counting.stretch_bits
            row = advanced(table, min(max(warp + 1, 0), warps + 1) * columns)
            found = load_columns(first, counting, own)
            for k in range(batch):
                column = i32(found[k])
                lower = i32(lower - (column >> 31))
                if (column >= 0) & (column < columns):
                    add_atomically(row, column, (1,))
            first += warps << batch_bits
        return lower

    return count_ids


def _make_find_starts(config: CountingConfig) -> Callable:
    columns, rows = 1 << config.range_bits, config.threads // 32 + 2
    add = device(lambda a, b: (i32(a[0] + b[0]), i32(a[1] + b[1])))
    block_scan = make_block_scan(add, ("int32", "int32"), config.threads)

    @device
    def find_starts(table: Operand, lower: Operand, starts: Operand) -> None:
        """Scans down each column of the table, and then along their totals."""
        column, total = i32(cuda.threadIdx.x), i32(0)
        if column < columns:
            for row in range(rows):
                count = load_one(table, i32(row * columns + column))
                store_one(table, i32(row * columns + column), total)
                total = i32(total + count)
        some_lower = load_one(lower, column) if column < 32 else i32(0)
        (before, _), (_, all_lower) = block_scan((total, some_lower), columns)
        if column < columns:
            store_one(starts, column, all_lower + (before if column else 0))

    return find_starts


def _make_place_items(config: CountingConfig, load_columns: Callable) -> Callable:
    columns, batch = 1 << config.range_bits, 1 << (config.batch_bits - 5)
    same_lanes = make_same_lanes(config.range_bits + 1)

    @device
    def take_place(row: Operand, column: int, is_own: bool) -> int:
        """The next free one in this column. Lanes with the same column take theirs in order."""
        peers = same_lanes(column if is_own else columns)
        rank = count_bits(peers & ((1 << (cuda.threadIdx.x & 31)) - 1))
        taken = load_one(row, column) if is_own else i32(0)
        sync_warp()
        if is_own & (rank == 0):
            store_one(row, column, taken + count_bits(peers))
        sync_warp()
        return taken + rank

    @device
    def place_items(table: Operand, starts: Operand, counting: Counting, own: Own) -> None:
        """Each warp goes through its stretch in order, with its row of the table as the next free places."""
        lane, warp = cuda.threadIdx.x & 31, cuda.threadIdx.x >> 5
        row, first = advanced(table, (warp + 1) * columns), own.first_item + (warp << counting.stretch_bits)
        stop = min(first + (1 << counting.stretch_bits), counting.size)
        while first < stop:
            found = load_columns(first, counting, own)
            for k in range(batch):
                item, column = i32(first + 32 * k + lane), i32(found[k])
                is_own = (column >= 0) & (column < columns) & (item < counting.size)
                if ballot(1 if is_own else 0):
                    within = take_place(row, column, is_own)
                    place = i32(load_one(starts, column) + within) if is_own else counting.size
                    if place < counting.size:  # every own item's is, unless another stream is changing the ids
                        store_one(counting.order, place, item)
            first += 32 * batch

    return place_items


def make_counting_sort(config: CountingConfig, compiler: Compiler) -> Callable:
    threads, columns, warps = config.threads, 1 << config.range_bits, config.threads // 32
    cells = (warps + 2) * columns
    shared_table, shared_starts = make_shared(("int32",), cells), make_shared(("int32",), columns)
    shared_lower = make_shared(("int32",), 32)  # a count for each lane, so that a warp's atomics never meet
    ride, load_columns = make_ride(config.riders, threads, compiler), _make_load_columns(config)
    count_ids, place_items = _make_count_ids(config, load_columns), _make_place_items(config, load_columns)
    find_starts = _make_find_starts(config)

    @cuda.jit(launch_bounds=(threads, 1))
    def counting_sort(riders: Rider, counting: Counting) -> None:
        block, thread = ride(riders), cuda.threadIdx.x
        if block < 0:
            return
        id_range, part = divide(block, counting.parts)
        own = Own(id_range * columns, (part * warps) << counting.stretch_bits)
        table, starts, lower = shared_table(), shared_starts(), shared_lower()

        # Count.
        for cell in range(thread, cells, threads):
            store_one(table, cell, 0)
        if thread < 32:
            store_one(lower, thread, 0)
        cuda.syncthreads()
        add_atomically(lower, thread & 31, (count_ids(table, counting, own),))
        cuda.syncthreads()

        # The starts of the range's ids are their offsets, which the first part's block writes.
        find_starts(table, lower, starts)
        cuda.syncthreads()
        if (part == 0) & (thread < columns) & (own.first_id + thread <= counting.groups):
            store_one(counting.offsets, own.first_id + thread, load_one(starts, thread))

        place_items(table, starts, counting, own)

    return counting_sort
