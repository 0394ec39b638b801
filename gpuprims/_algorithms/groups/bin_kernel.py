"""A block that folds a chunk of items into a table in shared memory, its warps taking turns. `bins.py` plans it.

With few bins a table has a copy of each for every lane. With more, lanes share copies, and those that meet in a bin
combine among themselves first.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._device.lazy import (
    State,
    address_of,
    ballot,
    compile_statistics,
    count_bits,
    cuda,
    device,
    flip_bits,
    i32,
    load,
    load_one,
    lowest_bit,
    make_convert,
    make_find_owner,
    make_large_shared,
    make_repeat,
    make_same_lanes,
    make_shared,
    opaque,
    shifted,
    shuffle,
    store,
    store_one,
    sync_warp,
)
from ..._model import dtypes
from ..._model.dtypes import Types
from ..._model.folds import Statistics
from ..._model.operands import Operand
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride
from .places import Bins, make_bin_of

LANE_BITS = 5
_FEW_SHARERS_BITS = 3  # of a copy's number, from which at most four lanes share one


class BinConfig(NamedTuple):
    in_table: Statistics
    in_warp: Statistics
    read: Types
    flat: bool
    table: int  # bins, copies included. After them comes a spare one for each lane, for items that count for nothing
    warps: int
    batch: int  # items that a thread loads at once
    blocks: int  # that registers must leave room for on a multiprocessor
    riders: RiderConfigs = ()
    is_partitioned: bool = False

    @property
    def threads(self) -> int:
        return 32 * self.warps

    @property
    def table_bytes(self) -> int:
        return (self.table + 32) * dtypes.size_of(self.in_table.state)


class Partitions(NamedTuple):
    """Of items that are in the order of their ids' high bits. Each partition has a table's worth of ids."""

    offsets: Operand
    first_blocks: Operand
    number: int


class Binned(NamedTuple):
    ids: Operand
    values: Operand
    weights: Operand
    size: int
    bins: Bins
    chunk: int
    copy_bits: int  # a table has 2^copy_bits copies of each result's bin
    start: Operand
    partitions: Any = 0  # `Partitions`, if there are any


class Partials(NamedTuple):
    states: Operand  # for each chunk and result
    results: int
    chunks: int
    offsets: Operand  # two, which make the chunks one segment


def _make_load_batch(config: BinConfig) -> Callable:
    threads, batch, repeat = 32 * config.warps, config.batch, make_repeat(config.batch)
    load_item = device(lambda binned, at: (load(binned.ids, at), load(binned.values, at), load(binned.weights, at)))

    @device
    def load_batch(binned: Binned, at: int, stop: int) -> tuple:
        """Ids, values and weights, a block apart. Those past the end repeat the last."""
        items = repeat(load_item(binned, min(at, stop - 1)))
        if at + threads * (batch - 1) < stop:
            for k in range(batch):
                items = shifted(items, load_item(binned, at + threads * k))
        else:
            for k in range(batch):
                items = shifted(items, load_item(binned, min(at + threads * k, stop - 1)))
        return items

    return load_batch


def _make_find_bins(config: BinConfig, compiler: Compiler) -> Callable:
    threads, batch, table = 32 * config.warps, config.batch, config.table
    lift, bin_of = compile_statistics(config.in_table, compiler).lift, make_bin_of(config.flat, device)
    repeat, as_read, is_partitioned = make_repeat(batch), make_convert(config.read), config.is_partitioned

    @device
    def find_bins(items: tuple, at: int, stop: int, binned: Binned) -> tuple[tuple, bool]:
        """Each item's place in the table with its state, and whether any id is out of range."""
        lane, copy_bits, left = i32(cuda.threadIdx.x & 31), i32(binned.copy_bits), i32(stop - at)
        copy = lane & i32((1 << copy_bits) - 1)
        held, signs = repeat((i32(0), load(binned.start, 0))), i32(0)
        for k in range(batch):
            group, value, weight = items[k]
            result = i32(bin_of(group, at + threads * k, binned.bins))
            own = result & (table - 1) if is_partitioned else (result << copy_bits) | copy
            place = own if (result >= 0) & (threads * k < left) else table + lane
            held = shifted(held, (i32(place), lift(as_read(value), weight, 0)))
            signs |= result
        return held, signs < 0

    return find_bins


def _make_merge_clashes(config: BinConfig, compiler: Compiler) -> Callable:
    table, batch, has_copies = config.table, config.batch, not config.is_partitioned
    combine, same_lanes = compile_statistics(config.in_warp, compiler).combine, make_same_lanes(table.bit_length())

    @device
    def merge(place: int, state: State) -> tuple[int, State]:
        """The first of the lanes with one place gets their total, by a tree. The others get a spare bin."""
        lane, peers = cuda.threadIdx.x & 31, same_lanes(place)
        rank, later = count_bits(peers & ((1 << lane) - 1)), peers & (-2 << lane)
        place = i32(table + lane if rank else place)
        while ballot(1 if later else 0):
            other = shuffle(state, lowest_bit(later | (1 << 31)))
            state = combine(state, other) if later else state
            later &= ballot(~rank & 1)
            rank >>= 1
        return place, state

    @device
    def merge_partners(held: tuple, copy_bits: int) -> tuple:
        """Few lanes share each copy, so they ask each other."""
        lane, apart = i32(cuda.threadIdx.x & 31), i32(1 << copy_bits)
        while apart < 32:
            partner = i32(lane ^ apart)
            for _ in range(batch):
                place, state = held[0]
                meets = shuffle((place,), partner)[0] == place
                if ballot(1 if meets else 0):
                    other = shuffle(state, partner)
                    if meets:
                        place, state = (place, combine(state, other)) if lane < partner else (i32(table + lane), state)
                held = shifted(held, (place, state))
            apart = i32(apart + (1 << copy_bits))
        return held

    @device
    def merge_by_marks(held: tuple, marks: int) -> tuple:
        """Each lane flips its bin's mark, and back. One that finds it set has met another."""
        clashes = 0
        for k in range(batch):
            place, _ = held[k]
            word, bit = marks + 4 * (place >> 5), place & 31
            clashes |= ((flip_bits(word, 1 << bit) >> bit) & 1) << k
            sync_warp()
            flip_bits(word, 1 << bit)
            sync_warp()
        for k in range(batch):
            place, state = held[0]
            held = shifted(held, merge(place, state) if ballot((clashes >> k) & 1) else held[0])
        return held

    @device
    def merge_clashes(held: tuple, copy_bits: int, marks: int) -> tuple:
        if has_copies and copy_bits >= _FEW_SHARERS_BITS:
            return merge_partners(held, copy_bits)
        return merge_by_marks(held, marks)

    return merge_clashes


def _make_table_steps(config: BinConfig, compiler: Compiler) -> tuple[Callable, Callable]:
    warps, batch, combine = config.warps, config.batch, compile_statistics(config.in_table, compiler).combine

    @device
    def add_in_turns(bins: Operand, held: tuple) -> None:
        """Warps combine their items in turn, which fixes the order."""
        turn, warp = 0, i32(cuda.threadIdx.x >> 5)
        while turn < opaque(warps):
            if turn == warp:
                for k in range(batch):
                    place, state = held[k]
                    store(bins, place, combine(load(bins, place), state))
                    sync_warp()
            cuda.syncthreads()
            turn += 1

    @device
    def write_table(bins: Operand, binned: Binned, partials: Partials, block: int) -> None:
        """Combines each bin's copies. Each lane starts at another, and so in another bank."""
        result, lane, start = cuda.threadIdx.x, i32(cuda.threadIdx.x & 31), load(binned.start, 0)
        copy_bits = i32(binned.copy_bits)
        last_copy = i32((1 << copy_bits) - 1)
        while result < partials.results:
            total, copy = start, 0
            while copy <= last_copy:
                part = load(bins, (result << copy_bits) | ((lane + copy) & last_copy))
                total = total if part == start else combine(total, part)
                copy += 1
            store(partials.states, block * partials.results + result, total)
            result = i32(result + 32 * warps)

    return add_in_turns, write_table


def _make_find_chunk(config: BinConfig) -> Callable:
    if not config.is_partitioned:
        return device(lambda binned, block: (block * binned.chunk, min((block + 1) * binned.chunk, binned.size)))
    find_owner = make_find_owner(device)

    @device
    def find_chunk(binned: Binned, block: int) -> tuple[int, int]:
        """A partition's blocks share it evenly. An empty chunk stops after an item, since the last is always loaded."""
        offsets, first_blocks, partitions = binned.partitions
        own = find_owner(1, partitions, first_blocks, block) - 1
        first_block, begin, stop = load_one(first_blocks, own), load_one(offsets, own), load_one(offsets, own + 1)
        span = ceil_div(stop - begin, load_one(first_blocks, own + 1) - first_block)
        begin += (block - first_block) * span
        return (begin, min(begin + span, stop)) if begin < stop else (1, 1)

    return find_chunk


def make_fold_chunk(config: BinConfig, compiler: Compiler) -> Callable:
    table, warps, batch = config.table, config.warps, config.batch
    threads, mark_words = 32 * warps, table // 32 + 1
    is_one_segment = not config.is_partitioned
    shared_bins = make_large_shared(config.in_table.state, table + 32)
    shared_marks = make_shared(("int32",), warps * mark_words)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)
    load_batch, find_chunk = _make_load_batch(config), _make_find_chunk(config)
    find_bins, merge_clashes = _make_find_bins(config, compiler), _make_merge_clashes(config, compiler)
    add_in_turns, write_table = _make_table_steps(config, compiler)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def fold_chunk(riders: Rider, binned: Binned, partials: Partials) -> None:
        block, thread = ride(riders), cuda.threadIdx.x
        if block < 0:
            return
        begin, stop = find_chunk(binned, block)
        coming = load_batch(binned, begin + thread, stop)

        # Empty the table.
        bins, marks, at = shared_bins(), shared_marks(), thread
        while at < table + 32:
            store(bins, at, load(binned.start, 0))
            if at < warps * mark_words:
                store_one(marks, at, 0)
            at = i32(at + threads)
        cuda.syncthreads()

        # Each batch is on its way while the one before is combined.
        has_strays = False
        while begin < stop:
            held, found_strays = find_bins(coming, begin + thread, stop, binned)
            has_strays |= found_strays
            begin += threads * batch
            coming = load_batch(binned, begin + thread, stop)
            if i32(binned.copy_bits) < LANE_BITS:
                held = merge_clashes(held, i32(binned.copy_bits), address_of(marks) + 4 * mark_words * i32(thread >> 5))
            add_in_turns(bins, held)

        check_chunk(riders, has_strays, block * binned.chunk, stop)
        write_table(bins, binned, partials, block)
        if is_one_segment and (block == 0) & (thread < 2):
            store_one(partials.offsets, thread, thread * partials.chunks)

    return fold_chunk
