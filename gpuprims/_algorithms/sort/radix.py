"""Sorting long rows by a one-sweep radix sort.

One launch counts every digit of every key. Then each pass reads and writes the items once: a tile ranks its keys by
one digit, learns from earlier tiles how many of each digit they had, and writes each digit's items as one stretch.
Counts are exact, so unlike sums of floats they can take the quickest way back, along a chain, with a thread for each
digit.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._model.dtypes import Types, size_of
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.tiles import TICKET_BYTES
from ..copy.items import clear
from ..scan.totals import running_total
from .problem import Order, SortedRows, Sorting, make_carried, make_rank

# A status word is a count, whether it includes all earlier tiles, and the pass's number, which spares clearing it.
_COMPLETE, _PASS_SHIFT = 1 << 56, 57


class Chain(NamedTuple):
    """How the tiles of a pass tell each other their counts."""

    status: Operand  # a word for each tile and digit
    stamp: int  # the pass's number, in its place in a word
    tiles: Divisor  # in a row
    tickets: Any  # the counter's address


class CountConfig(NamedTuple):
    key: str
    digit_bits: int
    width: int
    passes: int


class PassConfig(NamedTuple):
    key: str
    types: Types  # of the keys and what follows them
    threads: int  # at least one for each digit
    digit_bits: int
    width: int  # of those, the bits in use
    items: int  # for each thread
    blocks: int  # that registers must leave room for on a multiprocessor


def _pass_config(plan: Plan, sorting: Sorting) -> PassConfig:
    bits, types = tuning.DIGIT_BITS, tuple(view.type for view in sorting.target)
    width = max(-(-sorting.bits // -(-sorting.bits // bits)), min(tuning.NARROWEST_DIGIT, bits))
    is_roomy = plan.chip.shared_bytes >= tuning.ROOMY_SHARED_BYTES
    shape = tuning.WIDE_SORT_SHAPE if is_roomy and size_of(types) > 4 else tuning.SORT_SHAPE
    items = min(shape.max_bytes // (shape.threads * size_of(types)), shape.max_items)
    return PassConfig(sorting.key, types, shape.threads, bits, width, items, shape.blocks if is_roomy else 1)


def sort(plan: Plan, sorting: Sorting) -> None:
    config = _pass_config(plan, sorting)
    bits, width, capacity = config.digit_bits, config.width, config.threads * config.items
    passes, rows = list(sorting.passes(plan, width)), sorting.row_count
    tiles = -(-sorting.length // capacity)
    (counts,), (status,) = (plan.temporary(("int64",), (rows, each, 1 << bits)) for each in (len(passes), tiles))
    for view in (counts, status):
        clear(plan, view)

    chunks = -(-sorting.length // tuning.COUNTING_CHUNK)
    counting = CountConfig(sorting.key, bits, width, len(passes))
    arguments = sorting.arguments().keys, operand((counts,)), sorting.length, divisor(chunks), sorting.order
    plan.launch(make_count_digits, counting, rows * chunks, 1 << bits, *arguments)
    running_total(plan, (counts,), counts, exclusive=True)

    for number, (shift, step) in enumerate(passes):
        starts, (tickets, _) = operand((counts.sliced(1, number, 1),), [2], [0]), plan.status(TICKET_BYTES)
        chain = Chain(operand((status,)), number + 1 << _PASS_SHIFT, divisor(tiles), tickets)
        grid, tile_bytes = (rows * tiles, config.threads), capacity * size_of(config.types)
        plan.launch(make_pass, config, *grid, step.arguments(), shift, starts, chain, shared=tile_bytes)


def make_count_digits(config: CountConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, divide, load, make_repeat, shifted, store
    from ..._device.ptx import add_atomically, cuda, device, make_shared

    key, bits, width, passes = config
    mask = (1 << width) - 1
    digits, span = 1 << bits, tuning.COUNTING_CHUNK
    rank = device(make_rank(key))
    shared = make_shared(("int32",), passes << bits)
    repeat = make_repeat(8)

    @cuda.jit(launch_bounds=(digits, 1))
    def count_digits(keys: Operand, counts: Operand, length: int, chunks: Divisor, order: Order) -> None:
        thread, tally, (row, chunk) = cuda.threadIdx.x, shared(), divide(cuda.blockIdx.x, chunks)
        for place in range(passes):
            store(tally, place * digits + thread, (0,))
        cuda.syncthreads()

        keys, at, stop = at_row(keys, row), chunk * span + thread, min((chunk + 1) * span, length)
        while at < stop:
            held = repeat(load(keys, at))
            for k in range(8):
                held = shifted(held, load(keys, min(at + k * digits, stop - 1)))
            for k in range(8):
                if at + k * digits < stop:
                    for place in range(passes):
                        add_atomically(tally, place * digits + (rank(held[k][0], order) >> place * width & mask), (1,))
            at += 8 * digits
        cuda.syncthreads()

        for place in range(passes):
            add_atomically(counts, (row * passes + place) * digits + thread, load(tally, place * digits + thread))

    return count_digits


def _make_count_earlier(digits: int) -> Callable:
    from ..._device.ptx import device, load_relaxed, pause, store_relaxed

    nanoseconds = tuning.PAUSE_NANOSECONDS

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
    from ..._device import ptx
    from ..._device.block import make_block_scan
    from ..._device.memory import address_of, at_row, divide, load, make_repeat, move, shifted, store
    from ..._device.ptx import advanced, count_bits, cuda, device, i32, make_shared

    digits, threads, items, warps = 1 << config.digit_bits, config.threads, config.items, config.threads // 32
    capacity, rank, repeat = threads * items, device(make_rank(config.key)), make_repeat(items)
    shared_tile, shared_ticket = ptx.make_large_shared(config.types, capacity), make_shared(("int32",), 1)
    shared_counters, shared_bases = make_shared(("uint16",), warps * digits), make_shared(("int64",), digits)
    mask, carried = (1 << config.width) - 1, make_carried(config.key, device)
    add = device(lambda a, b: (i32(a[0] + b[0]),))
    block_scan = make_block_scan(add, ("int32",), threads)
    same_lanes, count_earlier = ptx.make_same_lanes(config.width), _make_count_earlier(digits)
    place_of = device(lambda counters, ranked: i32(load(counters, ranked & 0xFFFF)[0] + (ranked >> 16)))

    @device
    def write(target: Operand, tile: Operand, bases: Operand, at: int, shift: int, order: Order) -> None:
        move(target, load(bases, rank(load(tile, at)[0], order) >> shift & mask)[0] + at, tile, at)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def radix_pass(rows: SortedRows, shift: int, starts: Operand, chain: Chain) -> None:
        thread, length, order, stamp = cuda.threadIdx.x, rows.length, rows.order, chain.stamp
        tile, ticket, counters, bases = shared_tile(), shared_ticket(), shared_counters(), shared_bases()

        # Take a tile by ticket, so that every earlier one has a running block.
        if thread == 0:
            store(ticket, 0, (ptx.take_ticket(chain.tickets, cuda.gridDim.x - 1),))
        for k in range(digits // 32):
            store(counters, k * threads + thread, (0,))
        cuda.syncthreads()
        (number,) = load(ticket, 0)
        row, place = divide(number, chain.tiles)
        keys, source, target = at_row(rows.keys, row), at_row(rows.source, row), at_row(rows.target, row)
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
            ptx.sync_warp()
            if i32(peers >> 1 >> lane) == 0:  # the last of them
                store(own_counters, held[0], (before + lower + 1,))
            ptx.sync_warp()
            held = shifted(held, i32(ptx.opaque(held[0] | before + lower << 16)))
        cuda.syncthreads()

        # Now a thread stands for a digit: it publishes the tile's count, and finds where each warp's items go.
        total, has_digit = i32(0), (threads == digits) | (thread < digits)
        slot = address_of(chain.status) + 8 * (number * digits + thread)
        if has_digit:
            for warp in range(warps):
                total = i32(total + load(counters, warp * digits + thread)[0])
            ptx.store_relaxed(slot, stamp | total | (0 if place else _COMPLETE))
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
        if has_digit:
            earlier = count_earlier(slot, stamp, total) if place else 0
            store(bases, thread, (load(at_row(starts, row), thread)[0] + earlier - start,))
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
