"""One pass of the radix sort.

A tile ranks its keys by one digit, learns from earlier tiles how many of each digit they had, and writes each digit's
items as one stretch. Counts are exact, so unlike sums of floats they can take the quickest way back, along a chain,
with a thread for each digit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    address_of,
    advanced,
    at_row,
    count_bits,
    cuda,
    device,
    divide,
    i32,
    load,
    load_one,
    load_relaxed,
    make_block_sum,
    make_large_shared,
    make_repeat,
    make_same_lanes,
    make_shared,
    move,
    opaque,
    pause,
    shifted,
    store,
    store_one,
    store_relaxed,
    sync_warp,
    take_ticket,
)
from ..._model.dtypes import Types
from ..._model.operands import Divisor, Operand
from ..._model.rebuild import Compiler
from ..long_segments import count_tiles
from .digits import Digits, Starts, TilePlace, Turn, make_find_turn
from .problem import Order, SortedRows, make_carried, make_rank

# A status word is a count, whether it includes all earlier tiles, and the pass's number, which spares clearing it.
_COMPLETE = 1 << 56
PASS_SHIFT = 57

# An item's digit is held in the low half of a register, and its rank among its warp's items of that digit in the high.
_RANK_SHIFT = 16
_DIGIT_MASK = (1 << _RANK_SHIFT) - 1


class Chain(NamedTuple):
    """How the tiles of a pass tell each other their counts."""

    status: Operand  # a word for each tile and digit
    stamp: int  # the pass's number, in its place in a word
    tiles: Any  # how many a row has, as a `Divisor`; or `RaggedTiles`
    tickets: Any  # the counter's address


class PassConfig(NamedTuple):
    digits: Digits
    types: Types  # of the keys and what follows them
    threads: int  # at least one for each digit
    items: int  # for each thread
    blocks: int  # that registers must leave room for on a multiprocessor
    is_ragged: bool  # whether the rows are long segments

    @property
    def capacity(self) -> int:
        return self.threads * self.items


class Step(NamedTuple):
    """This pass, once it is known which digits are skipped."""

    rows: SortedRows
    digit: int  # its number
    twist: int  # as in a `Turn`


def make_pass(config: PassConfig, compiler: Compiler) -> Callable:
    move_tile, all_tiles, is_ragged = _make_move_tile(config), device(count_tiles), config.is_ragged
    find_turn, skips = make_find_turn(config.digits), config.digits.skips

    @cuda.jit(launch_bounds=(config.threads, config.blocks))
    def radix_pass(planned: SortedRows, swapped: SortedRows, pass_number: int, starts: Starts, chain: Chain) -> None:
        move_tile(planned, swapped, pass_number, starts, chain, cuda.gridDim.x)

    @cuda.jit(launch_bounds=(config.threads, config.blocks))
    def ragged_pass(planned: SortedRows, swapped: SortedRows, pass_number: int, starts: Starts, chain: Chain) -> None:
        if skips:
            if find_turn(starts.summary, pass_number).digit < 0:  # before any ticket is taken
                return
        tiles = i32(all_tiles(chain.tiles.found))
        has_more = tiles > 0
        while has_more:
            has_more = move_tile(planned, swapped, pass_number, starts, chain, tiles)

    return ragged_pass if is_ragged else radix_pass


def _make_place_of(config: PassConfig) -> Callable:
    """`place_of(tiles, number, length)`"""
    if config.is_ragged:
        return device(lambda tiles, number, _: TilePlace(*load(tiles.places, number)))

    @device
    def place_of(tiles: Divisor, number: int, length: int) -> TilePlace:
        row, in_row = divide(number, tiles)
        return TilePlace(row, in_row, 0, length)

    return place_of


def _make_move_tile(config: PassConfig) -> Callable:
    threads, items, is_ragged = config.threads, config.items, config.is_ragged
    width, passes, skips = config.digits.width, config.digits.passes, config.digits.skips
    low_bit = config.digits.low_bit
    digits, capacity = 1 << config.digits.table_bits, config.capacity

    shared_turn = make_shared(("int32",) * len(Turn._fields), 1)
    shared_tile = make_large_shared(config.types, capacity)
    shared_ticket = make_shared(("int32",), 1)
    shared_counters = make_shared(("uint16",), threads // 32 * digits)  # for each warp and digit
    shared_bases = make_shared(("int64",), digits)  # from a digit's places in the tile to those in the row
    find_turn = make_find_turn(config.digits)
    step_of, place_of = _make_step_of(config.digits), _make_place_of(config)
    rank_in_warp = _make_rank_in_warp(config)
    count_in_tile = _make_count_in_tile(config)
    sort_tile = _make_sort_tile(config)
    count_earlier = _make_count_earlier(digits)
    start_of = device(_start_of)
    write_tile = _make_write_tile(config)

    @device
    def move_tile(
        planned: SortedRows, swapped: SortedRows, pass_number: int, starts: Starts, chain: Chain, tiles: int
    ) -> bool:
        """Says whether there was one to move."""
        thread = cuda.threadIdx.x
        turn = shared_turn()
        tile = shared_tile()
        ticket = shared_ticket()
        counters, bases = shared_counters(), shared_bases()

        # 1. Take a tile by ticket, so that every earlier one has a running block, and learn which digit is next.
        if thread == 0:
            last_ticket = tiles + cuda.gridDim.x - 1 if is_ragged else tiles - 1  # blocks that go on take one too many
            store_one(ticket, 0, take_ticket(chain.tickets, last_ticket))
        if skips:
            if thread == 32:
                store(turn, 0, find_turn(starts.summary, pass_number))
        for k in range(digits // 32):
            store_one(counters, k * threads + thread, 0)
        cuda.syncthreads()
        if skips:
            if Turn(*load(turn, 0)).digit < 0:
                return False
        number = load_one(ticket, 0)
        if is_ragged and number >= tiles:
            return False
        rows, which, _ = step_of(planned, swapped, pass_number, turn)
        shift = i32(low_bit + which * width)
        row, in_row, row_start, length = place_of(chain.tiles, number, planned.length)
        keys, source = at_row(rows.keys, row), at_row(rows.source, row)
        begin = row_start + in_row * capacity
        count = i32(min(capacity, length - in_row * capacity))

        # 2. Each warp takes consecutive items, 32 at a time, and ranks them among those of the same digit.
        first = i32((thread >> 5) * 32 * items + (thread & 31))
        own_counters = advanced(counters, (thread >> 5) * digits)
        ranked = rank_in_warp(keys, begin, first, count, shift, rows.order, own_counters)
        cuda.syncthreads()

        # 3. A thread for each digit publishes the tile's count, and finds where each warp's items go.
        has_digit = (threads == digits) | (thread < digits)
        slot = address_of(chain.status) + 8 * (number * digits + thread)
        start, total = count_in_tile(counters, has_digit, slot, chain.stamp, in_row)
        cuda.syncthreads()

        # 4. Sort the items into shared memory, and look back for where each digit's stretch goes.
        sort_tile(tile, source, begin, first, count, ranked, own_counters, rows.order)
        rows, which, twist = step_of(planned, swapped, pass_number, turn)  # again, which spares registers
        if is_ragged:
            row, in_row, row_start, length = place_of(chain.tiles, load_one(ticket, 0), planned.length)
        target = at_row(rows.target, row)
        shift = i32(low_bit + which * width)
        if has_digit:
            earlier = count_earlier(slot, chain.stamp, total) if in_row else 0
            earlier += start_of(starts.table, (row * passes + which) * digits, thread, twist, length)
            store_one(bases, thread, row_start + earlier - start)
        cuda.syncthreads()

        # 5. Write the stretches out.
        write_tile(target, tile, bases, count, shift, rows.order)
        return True

    return move_tile


def _make_step_of(digits: Digits) -> Callable:
    width = digits.width
    if not digits.skips:
        return device(lambda planned, swapped, number, turn: Step(planned, number, 0))

    @device
    def step_of(planned: SortedRows, swapped: SortedRows, _: int, shared_turn: Operand) -> Step:
        turn = Turn(*load(shared_turn, 0))
        arrays = swapped if turn.is_swapped else planned
        order = Order(planned.order.flip ^ (turn.twist << (turn.digit * width)), planned.order.limit)
        rows = SortedRows(arrays.keys, arrays.source, arrays.target, planned.rows, planned.length, order)
        return Step(rows, turn.digit, turn.twist)

    return step_of


def _make_rank_in_warp(config: PassConfig) -> Callable:
    items = config.items
    capacity = config.threads * items
    mask = (1 << config.digits.width) - 1
    rank = device(make_rank(config.digits.key))
    same_lanes = make_same_lanes(config.digits.width)
    repeat = make_repeat(items)

    @device
    def rank_in_warp(
        keys: Operand, begin: int, first: int, count: int, shift: int, order: Order, counters: Operand
    ) -> tuple:
        """The digit and rank of each of this thread's items. Leaves the warp's count of each digit in `counters`."""
        lane = cuda.threadIdx.x & 31
        held = repeat(i32(0))
        if count == capacity:
            for k in range(items):
                held = shifted(held, i32((rank(load_one(keys, begin + first + 32 * k), order) >> shift) & mask))
        else:  # past the end they count as the last digit, and so rank last
            for k in range(items):
                at = i32(first + 32 * k)
                digit = rank(load_one(keys, begin + min(at, i32(count - 1))), order) >> shift if at < count else -1
                held = shifted(held, i32(digit & mask))

        for _ in range(items):
            peers = same_lanes(held[0])
            before = load_one(counters, held[0])
            lower = count_bits(peers & ((1 << lane) - 1))
            sync_warp()
            if i32(peers >> 1 >> lane) == 0:  # the last of them
                store_one(counters, held[0], before + lower + 1)
            sync_warp()
            held = shifted(held, i32(opaque(held[0] | ((before + lower) << _RANK_SHIFT))))
        return held

    return rank_in_warp


def _make_count_in_tile(config: PassConfig) -> Callable:
    warps = config.threads // 32
    digits = 1 << config.digits.table_bits
    block_sum = make_block_sum("int32", config.threads)

    @device
    def count_in_tile(counters: Operand, has_digit: bool, slot: int, stamp: int, in_row: int) -> tuple[int, int]:
        """Where this thread's digit starts in the tile, and its count. Turns each warp's count into its start."""
        digit = cuda.threadIdx.x
        total = i32(0)
        if has_digit:
            for warp in range(warps):
                total = i32(total + load_one(counters, warp * digits + digit))
            store_relaxed(slot, stamp | total | (0 if in_row else _COMPLETE))
        start, _ = block_sum(total, digits)
        running = start
        if has_digit:
            for warp in range(warps):
                in_warp = load_one(counters, warp * digits + digit)
                store_one(counters, warp * digits + digit, running)
                running = i32(running + in_warp)
        return start, total

    return count_in_tile


def _make_sort_tile(config: PassConfig) -> Callable:
    items = config.items
    capacity = config.threads * items
    carried = make_carried(config.digits.key, device)
    repeat = make_repeat(items)
    place_of = device(lambda starts, ranked: i32(load_one(starts, ranked & _DIGIT_MASK) + (ranked >> _RANK_SHIFT)))

    @device
    def sort_tile(
        tile: Operand, source: Operand, begin: int, first: int, count: int, ranked: tuple, starts: Operand, order: Order
    ) -> None:
        if count == capacity:
            loaded = repeat(load(source, begin + first))  # all loads first, so that they are in flight together
            for k in range(items):
                loaded = shifted(loaded, load(source, begin + first + 32 * k))
            for k in range(items):
                store(tile, place_of(starts, ranked[k]), carried(loaded[k], order))
        else:
            for k in range(items):
                if first + 32 * k < count:
                    store(tile, place_of(starts, ranked[k]), carried(load(source, begin + first + 32 * k), order))

    return sort_tile


def _make_count_earlier(digits: int) -> Callable:
    nanoseconds = tuning.lookback.PAUSE_NANOSECONDS

    @device
    def count_earlier(slot: int, stamp: int, own: int) -> int:
        """Adds up earlier tiles' counts of this thread's digit, as far back as one that knows its total."""
        total = 0
        earlier = slot - 8 * digits
        while True:
            word = load_relaxed(earlier)
            if word < stamp:
                pause(nanoseconds)
                continue
            total += word & (_COMPLETE - 1)
            earlier -= 8 * digits
            if word & _COMPLETE:
                store_relaxed(slot, stamp | _COMPLETE | (total + own))
                return total

    return count_earlier


def _start_of(table: Operand, first: int, digit: int, twist: int, length: int) -> int:
    """A digit's first place in the row. With a twist, the upper half of the table comes before the lower."""
    start = load_one(table, first + (digit ^ twist))
    lower_half = load_one(table, first + twist)
    return start - lower_half + (length if digit & twist else 0)


def _make_write_tile(config: PassConfig) -> Callable:
    threads, items = config.threads, config.items
    mask = (1 << config.digits.width) - 1
    rank = device(make_rank(config.digits.key))

    @device
    def write_item(target: Operand, tile: Operand, bases: Operand, at: int, shift: int, order: Order) -> None:
        digit = (rank(load_one(tile, at), order) >> shift) & mask
        move(target, load_one(bases, digit) + at, tile, at)

    @device
    def write_tile(target: Operand, tile: Operand, bases: Operand, count: int, shift: int, order: Order) -> None:
        if count == threads * items:
            for k in range(items):
                write_item(target, tile, bases, i32(k * threads + cuda.threadIdx.x), shift, order)
        else:
            at = cuda.threadIdx.x
            while at < count:
                write_item(target, tile, bases, at, shift, order)
                at = i32(at + threads)

    return write_tile
