"""Sorting long rows by a one-sweep radix sort.

One launch counts every digit of every key (`digits.py`). Then each pass reads and writes the items once: a tile ranks
its keys by one digit, learns from earlier tiles how many of each digit they had, and writes each digit's items as one
stretch. Counts are exact, so unlike sums of floats they can take the quickest way back, along a chain, with a thread
for each digit.
"""

from collections.abc import Callable
from dataclasses import replace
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
    load_relaxed,
    make_block_scan,
    make_large_shared,
    make_repeat,
    make_same_lanes,
    make_shared,
    move,
    opaque,
    pause,
    shifted,
    store,
    store_relaxed,
    sync_warp,
    take_ticket,
)
from ..._model.dtypes import Types, size_of
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..copy.items import clear
from .digits import SUMMARY_WORDS, Digits, count_digits, make_find_turn
from .problem import Order, SortedRows, Sorting, make_carried, make_rank

# A status word is a count, whether it includes all earlier tiles, and the pass's number, which spares clearing it.
_COMPLETE, _PASS_SHIFT = 1 << 56, 57


class Chain(NamedTuple):
    """How the tiles of a pass tell each other their counts."""

    status: Operand  # a word for each tile and digit
    stamp: int  # the pass's number, in its place in a word
    tiles: Divisor  # in a row
    tickets: Any  # the counter's address


class Starts(NamedTuple):
    """What the counting found."""

    table: Operand  # for each row, pass and digit, how many keys have a lower digit
    summary: Operand


class PassConfig(NamedTuple):
    digits: Digits
    types: Types  # of the keys and what follows them
    threads: int  # at least one for each digit
    items: int  # for each thread
    blocks: int  # that registers must leave room for on a multiprocessor


def _pass_config(plan: Plan, sorting: Sorting, digits: Digits) -> PassConfig:
    types, is_roomy = (
        tuple(view.type for view in sorting.target),
        plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES,
    )
    shape = tuning.sort.WIDE_RADIX_SHAPE if is_roomy and size_of(types) > 4 else tuning.sort.RADIX_SHAPE
    items = min(shape.max_bytes // (shape.threads * size_of(types)), shape.max_items)
    return PassConfig(digits, types, shape.threads, items, shape.blocks if is_roomy else 1)


def sort(plan: Plan, sorting: Sorting) -> None:
    bits, key_bits, rows = tuning.sort.DIGIT_BITS, int(sorting.bits), sorting.row_count
    width = max(-(-key_bits // -(-key_bits // bits)), min(tuning.sort.NARROWEST_DIGIT, bits))
    passes = -(-key_bits // width)
    spare = sorting.spare(plan, passes)
    # A pass can write to either array only if the two are laid out alike.
    layouts = {replace(sorting, target=views).arguments().target.accesses for views in (spare, sorting.target)}
    digits = Digits(
        sorting.key, bits, width, passes, skips=sorting.key in tuning.sort.SKIPPING_KEYS and len(layouts) == 1
    )
    config = _pass_config(plan, sorting, digits)
    capacity = config.threads * config.items
    tiles = -(-sorting.length // capacity)

    # One launch clears the table of starts, the status words and the summary.
    sizes = rows * passes << bits, rows * tiles << bits, SUMMARY_WORDS
    (cleared,) = plan.temporary(("int64",), (sum(sizes),))
    table, status, summary = (cleared.sliced(0, sum(sizes[:k]), sizes[k]) for k in range(3))
    clear(plan, cleared)
    count_digits(plan, sorting, digits, table, summary)

    planned = sorting.passes(passes, spare, sorting.target)
    swapped = sorting.passes(passes, sorting.target, spare) if digits.skips else planned
    starts, tickets = Starts(operand((table,)), operand((summary,))), plan.tickets()
    for number, (step, other) in enumerate(zip(planned, swapped, strict=True)):
        chain = Chain(operand((status,)), number + 1 << _PASS_SHIFT, divisor(tiles), tickets)
        arguments = step.arguments(), other.arguments(), number, starts, chain
        plan.launch(
            make_pass, config, rows * tiles, config.threads, *arguments, shared=capacity * size_of(config.types)
        )


def _make_count_earlier(digits: int) -> Callable:
    nanoseconds = tuning.lookback.PAUSE_NANOSECONDS

    @device
    def count_earlier(slot: int, stamp: int, own: int) -> int:
        """Adds up earlier tiles' counts of this thread's digit, as far back as one that knows its total."""
        total, earlier = 0, slot - 8 * digits
        while True:
            word = load_relaxed(earlier)
            if word < stamp:
                pause(nanoseconds)
                continue
            total, earlier = total + (word & _COMPLETE - 1), earlier - 8 * digits
            if word & _COMPLETE:
                store_relaxed(slot, stamp | _COMPLETE | total + own)
                return total

    return count_earlier


def make_pass(config: PassConfig, compiler: Compiler) -> Callable:
    key, table_bits, width, passes, skips = config.digits
    digits, threads, items, warps = 1 << table_bits, config.threads, config.items, config.threads // 32
    capacity, rank, repeat = threads * items, device(make_rank(key)), make_repeat(items)
    shared_tile, shared_ticket = make_large_shared(config.types, capacity), make_shared(("int32",), 1)
    shared_turn, find_turn = make_shared(("int32",) * 3, 1), make_find_turn(config.digits)
    shared_counters, shared_bases = make_shared(("uint16",), warps * digits), make_shared(("int64",), digits)
    mask, carried = (1 << width) - 1, make_carried(key, device)
    add = device(lambda a, b: (i32(a[0] + b[0]),))
    block_scan = make_block_scan(add, ("int32",), threads)
    same_lanes, count_earlier = make_same_lanes(width), _make_count_earlier(digits)
    place_of = device(lambda counters, ranked: i32(load(counters, ranked & 0xFFFF)[0] + (ranked >> 16)))

    @device
    def write(target: Operand, tile: Operand, bases: Operand, at: int, shift: int, order: Order) -> None:
        move(target, load(bases, rank(load(tile, at)[0], order) >> shift & mask)[0] + at, tile, at)

    @device
    def this_pass(planned: SortedRows, swapped: SortedRows, number: int, turn: Operand) -> tuple[SortedRows, int, int]:
        """Its arrays and order, its digit's number, and its twist."""
        if not skips:
            return planned, number, 0
        which, is_swapped, twist = load(turn, 0)
        rows = swapped if is_swapped else planned
        order = Order(planned.order.flip ^ twist << which * width, planned.order.limit)
        return SortedRows(rows.keys, rows.source, rows.target, planned.rows, planned.length, order), which, twist

    @device
    def start_of(table: Operand, first: int, digit: int, twist: int, length: int) -> int:
        """With a twist, the upper half of the table comes before the lower."""
        (start,), (lower_half,) = load(table, first + (digit ^ twist)), load(table, first + twist)
        return start - lower_half + (length if digit & twist else 0)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def radix_pass(planned: SortedRows, swapped: SortedRows, pass_number: int, starts: Starts, chain: Chain) -> None:
        thread, length, stamp, turn = cuda.threadIdx.x, planned.length, chain.stamp, shared_turn()
        tile, ticket, counters, bases = shared_tile(), shared_ticket(), shared_counters(), shared_bases()

        # Take a tile by ticket, so that every earlier one has a running block.
        if thread == 0:
            store(ticket, 0, (take_ticket(chain.tickets, cuda.gridDim.x - 1),))
        if skips:
            if thread == 32:
                store(turn, 0, find_turn(starts.summary, pass_number))
        for k in range(digits // 32):
            store(counters, k * threads + thread, (0,))
        cuda.syncthreads()
        if skips:
            if load(turn, 0)[0] < 0:
                return
        rows, which, _ = this_pass(planned, swapped, pass_number, turn)
        (number,), shift, order = load(ticket, 0), i32(which * width), rows.order
        row, place = divide(number, chain.tiles)
        keys, source = at_row(rows.keys, row), at_row(rows.source, row)
        begin, count = place * capacity, i32(min(capacity, length - place * capacity))

        # Each warp takes consecutive items, 32 at a time. Past the end they count as the last digit, and so rank last.
        first, lane = i32((thread >> 5) * 32 * items + (thread & 31)), thread & 31
        held = repeat(i32(0))
        if count == capacity:
            for k in range(items):
                held = shifted(held, i32(rank(load(keys, begin + first + 32 * k)[0], order) >> shift & mask))
        else:
            for k in range(items):
                at = i32(first + 32 * k)
                digit = rank(load(keys, begin + min(at, i32(count - 1)))[0], order) >> shift if at < count else -1
                held = shifted(held, i32(digit & mask))

        # Each item's rank among its warp's items of the same digit goes above the digit, in one register.
        own_counters = advanced(counters, (thread >> 5) * digits)
        for _ in range(items):
            peers, (before,) = same_lanes(held[0]), load(own_counters, held[0])
            lower = count_bits(peers & (1 << lane) - 1)
            sync_warp()
            if i32(peers >> 1 >> lane) == 0:  # the last of them
                store(own_counters, held[0], (before + lower + 1,))
            sync_warp()
            held = shifted(held, i32(opaque(held[0] | before + lower << 16)))
        cuda.syncthreads()

        # Now a thread stands for a digit: it publishes the tile's count, and finds where each warp's items go.
        total, has_digit = i32(0), (threads == digits) | (thread < digits)
        slot = address_of(chain.status) + 8 * (number * digits + thread)
        if has_digit:
            for warp in range(warps):
                total = i32(total + load(counters, warp * digits + thread)[0])
            store_relaxed(slot, stamp | total | (0 if place else _COMPLETE))
        (start,), _ = block_scan((total,), digits)
        start = running = start if thread else i32(0)
        if has_digit:
            for warp in range(warps):
                (in_warp,) = load(counters, warp * digits + thread)
                store(counters, warp * digits + thread, (running,))
                running = i32(running + in_warp)
        cuda.syncthreads()

        # Sort the items into shared memory, and learn where each digit's stretch goes.
        if count == capacity:
            loaded = repeat(load(source, begin + first))  # all loads first, so that they are in flight together
            for k in range(items):
                loaded = shifted(loaded, load(source, begin + first + 32 * k))
            for k in range(items):
                store(tile, place_of(own_counters, held[k]), carried(loaded[k], order))
        else:
            for k in range(items):
                if first + 32 * k < count:
                    store(tile, place_of(own_counters, held[k]), carried(load(source, begin + first + 32 * k), order))
        rows, which, twist = this_pass(planned, swapped, pass_number, turn)  # again, which spares registers
        target, shift, order = at_row(rows.target, row), i32(which * width), rows.order
        if has_digit:
            earlier = count_earlier(slot, stamp, total) if place else 0
            earlier += start_of(starts.table, (row * passes + which) * digits, thread, twist, length)
            store(bases, thread, (earlier - start,))
        cuda.syncthreads()

        # Write the stretches out.
        if count == capacity:
            for k in range(items):
                write(target, tile, bases, i32(k * threads + thread), shift, order)
        else:
            at = thread
            while at < count:
                write(target, tile, bases, at, shift, order)
                at = i32(at + threads)

    return radix_pass
