"""Sorting long rows by a one-sweep radix sort.

One launch counts every digit of every key. Then each pass reads and writes the items once: a tile ranks its keys by
one digit, learns from earlier tiles how many of each digit they had, and writes each digit's items as one stretch.
Counts are exact, so unlike sums of floats they can take the quickest way back, along a chain, with a thread for each
digit.
"""

from collections.abc import Callable
from dataclasses import dataclass

from ..._core.dtypes import Types, size_of
from ..._core.operands import Columns, divisor, operand
from ..._core.plan import Plan
from ..._core.sorting import Sorting, make_carried, make_rank
from ..._tasks.copies import clear
from ..._tasks.offsets import running_total
from .. import tuning
from ..tiling import TICKET_BYTES

# A status word is a count, whether it includes all earlier tiles, and the pass's number, which spares clearing it.
_COMPLETE, _PASS_SHIFT = 1 << 56, 57


@dataclass(frozen=True)
class PassConfig:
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
    is_roomy = plan.backend.shared_bytes >= tuning.ROOMY_SHARED_BYTES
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
    sizes = sorting.length, tuning.COUNTING_CHUNK
    arguments = sorting.by_row(sorting.source[:1]), operand((counts,)), sizes, divisor(chunks), sorting.order
    plan.launch(make_count_digits, (sorting.key, bits, width, len(passes)), rows * chunks, 1 << bits, *arguments)
    running_total(plan, (counts,), counts, exclusive=True)

    for number, (shift, step) in enumerate(passes):
        starts = operand((counts.sliced(1, number, 1),), [2], [0])
        arrays = (
            step.by_row(step.source[:1]),
            step.by_row(step.source),
            step.by_row(step.target),
            starts,
            operand((status,)),
        )
        numbers = (sorting.length, shift, number + 1 << _PASS_SHIFT), divisor(tiles), sorting.order
        tickets, tile_bytes = plan.status_board(TICKET_BYTES)[0], capacity * size_of(config.types)
        plan.launch(make_pass, config, rows * tiles, config.threads, *arrays, *numbers, tickets, shared=tile_bytes)


def make_count_digits(config: tuple[str, int, int, int]) -> Callable:
    from ..._jit.memory import at_row, divide, load, make_repeat, shifted, store
    from ..hardware import add_atomically, cuda, device, make_shared

    key, bits, width, passes = config
    mask = (1 << width) - 1
    digits = 1 << bits
    rank = device(make_rank(key))
    shared = make_shared(("int32",), passes << bits)
    repeat = make_repeat(8)

    @cuda.jit(launch_bounds=(digits, 1))
    def count_digits(keys: Columns, counts: Columns, sizes: tuple, chunks: tuple, order: tuple) -> None:
        thread, tally, (row, chunk) = cuda.threadIdx.x, shared(), divide(cuda.blockIdx.x, chunks)
        for place in range(passes):
            store(tally, place * digits + thread, (0,))
        cuda.syncthreads()

        keys, at, stop = at_row(keys, row), chunk * sizes[1] + thread, min((chunk + 1) * sizes[1], sizes[0])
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
    from ..hardware import device, load_relaxed, pause, store_relaxed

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


def make_pass(config: PassConfig) -> Callable:
    from ..._jit.memory import address_of, at_row, divide, load, make_repeat, move, shifted, store
    from .. import hardware
    from ..collectives import make_block_scan, make_warp_scan
    from ..hardware import advanced, count_bits, cuda, device, make_shared, small

    digits, threads, items, warps = 1 << config.digit_bits, config.threads, config.items, config.threads // 32
    capacity, rank, repeat = threads * items, device(make_rank(config.key)), make_repeat(items)
    shared_tile, shared_ticket = hardware.make_large_shared(config.types, capacity), make_shared(("int32",), 1)
    shared_counters, shared_bases = make_shared(("uint16",), warps * digits), make_shared(("int64",), digits)
    mask, carried = (1 << config.width) - 1, make_carried(config.key, device)
    add = device(lambda a, b: (small(a[0] + b[0]),))
    block_scan = make_block_scan(add, make_warp_scan(add), ("int32",), threads)
    same_lanes, count_earlier = hardware.make_same_lanes(config.width), _make_count_earlier(digits)
    place_of = device(lambda counters, ranked: small(load(counters, ranked & 0xFFFF)[0] + (ranked >> 16)))

    @device
    def write(target: Columns, tile: Columns, bases: Columns, at: int, shift: int, order: tuple) -> None:
        move(target, load(bases, rank(load(tile, at)[0], order) >> shift & mask)[0] + at, tile, at)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def radix_pass(
        keys: Columns, source: Columns, target: Columns, starts: Columns, status: Columns,
        sizes: tuple, tiles: tuple, order: tuple, tickets: int,
    ) -> None:  # fmt: skip
        length, shift, stamp = sizes
        thread = cuda.threadIdx.x
        tile = shared_tile()
        ticket = shared_ticket()
        counters = shared_counters()
        bases = shared_bases()
        if thread == 0:
            store(ticket, 0, (hardware.take_ticket(tickets, cuda.gridDim.x - 1),))
        for k in range(digits // 32):
            store(counters, k * threads + thread, (0,))
        cuda.syncthreads()
        (number,) = load(ticket, 0)
        row, place = divide(number, tiles)
        keys, source, target = at_row(keys, row), at_row(source, row), at_row(target, row)
        begin, count = place * capacity, small(min(capacity, length - place * capacity))

        # Each warp takes consecutive items, 32 at a time. Past the end they count as the last digit, and so rank last.
        first, lane = small((thread >> 5) * 32 * items + (thread & 31)), thread & 31
        held = repeat(small(0))
        if count == capacity:
            for k in range(items):
                held = shifted(held, small(rank(load(keys, begin + first + 32 * k)[0], order) >> shift & mask))
        else:
            for k in range(items):
                at = small(first + 32 * k)
                digit = rank(load(keys, begin + min(at, small(count - 1)))[0], order) >> shift if at < count else -1
                held = shifted(held, small(digit & mask))

        # Each item's rank among its warp's items of the same digit goes above the digit, in one register.
        own_counters = advanced(counters, (thread >> 5) * digits)
        for _ in range(items):
            peers, (before,) = same_lanes(held[0]), load(own_counters, held[0])
            lower = count_bits(peers & (1 << lane) - 1)
            hardware.sync_warp()
            if small(peers >> 1 >> lane) == 0:  # the last of them
                store(own_counters, held[0], (before + lower + 1,))
            hardware.sync_warp()
            held = shifted(held, small(hardware.opaque(held[0] | before + lower << 16)))
        cuda.syncthreads()

        # Now a thread stands for a digit: it publishes the tile's count, and finds where each warp's items go.
        total, has_digit = small(0), (threads == digits) | (thread < digits)
        slot = address_of(status) + 8 * (number * digits + thread)
        if has_digit:
            for warp in range(warps):
                total = small(total + load(counters, warp * digits + thread)[0])
            hardware.store_relaxed(slot, stamp | total | (0 if place else _COMPLETE))
        (start,), _ = block_scan((total,), digits)
        start = running = start if thread else small(0)
        if has_digit:
            for warp in range(warps):
                (in_warp,) = load(counters, warp * digits + thread)
                store(counters, warp * digits + thread, (running,))
                running = small(running + in_warp)
        cuda.syncthreads()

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

        if count == capacity:
            for k in range(items):
                write(target, tile, bases, small(k * threads + thread), shift, order)
        else:
            at = thread
            while at < count:
                write(target, tile, bases, at, shift, order)
                at = small(at + threads)

    return radix_pass
