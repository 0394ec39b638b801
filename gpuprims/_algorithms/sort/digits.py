"""The radix sort's first launch, which counts every digit of every key, and what the passes make of its findings.

Most wide keys are small numbers. A digit that all keys share needs no pass, and nor do those that only repeat a
number's sign. The host does not wait to learn which: it launches a pass for every digit, pass j does the j-th that is
needed, and the rest end at once.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    address_of,
    at_row,
    cuda,
    device,
    divide,
    load,
    load_one,
    make_block_scan,
    make_block_sum,
    make_repeat,
    make_shared,
    opaque,
    set_bits,
    shifted,
    store,
    store_one,
)
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, round_up
from ..._model.sizes import larger, smaller
from ..long_segments import Listed, LongSegments, count_tiles, make_find_tile
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride, riders_of_chunks
from .problem import Order, Sorting, make_rank

# The summary's words: the bits in which ranks differ, and those in which signed keys differ from their own sign.
_DIFFERING, _BEYOND_SIGN = 0, 1
SUMMARY_WORDS = 2

_BATCH = 8  # loads that a thread has in flight


class Digits(NamedTuple):
    key: str
    table_bits: int  # a table has an entry for each thread
    width: int  # of a digit
    passes: int
    skips: bool  # whether passes that are not needed end at once
    low_bit: int  # of the first digit; zero if it skips


class CountConfig(NamedTuple):
    digits: Digits
    riders: RiderConfigs


class Counted(NamedTuple):
    length: int
    span: int  # keys for each block
    chunks: Divisor  # in a row
    order: Order


class Starts(NamedTuple):
    """What the counting finds. Both start at zero."""

    table: Operand  # for each row, pass and digit, how many keys have a lower digit
    summary: Operand


class TilePlace(NamedTuple):
    row: int
    in_row: int  # tiles before it
    start: int  # of its row, among all the segments' items
    length: int  # of its row


class RaggedTiles(NamedTuple):
    """Those of rows that are long segments."""

    found: LongSegments
    places: Operand  # a `TilePlace` for each


class CountSegments(NamedTuple):
    digits: Digits
    capacity: int  # of a tile


def count_digits(plan: Plan, sorting: Sorting, digits: Digits, starts: Starts) -> None:
    rows, length = sorting.row_count, sorting.length
    share = rows * length // (plan.chip.multiprocessors * tuning.sort.COUNTING_BLOCKS)
    span = smaller(larger(share, tuning.sort.COUNTING_CHUNK // 16), tuning.sort.COUNTING_CHUNK)
    chunks = ceil_div(length, span)
    counted = Counted(length, round_up(ceil_div(length, chunks), 32), divisor(chunks), sorting.order)
    threads = 1 << digits.table_bits
    riders = riders_of_chunks(plan, sorting.checks, threads, rows * chunks, length)
    config, blocks = CountConfig(digits, riders.configs), riders.blocks + rows * chunks
    plan.launch(make_count_digits, config, blocks, threads, riders.argument, sorting.arguments().keys, starts, counted)


def count_segments(
    plan: Plan, sorting: Sorting, config: CountSegments, starts: Starts, tiles: RaggedTiles, status: Operand
) -> None:
    """It also notes each tile's place, and clears its status words."""
    blocks, threads = plan.chip.multiprocessors * tuning.sort.COUNTING_BLOCKS, 1 << config.digits.table_bits
    arguments = sorting.arguments().keys, sorting.order, starts, tiles, status
    plan.launch(make_count_segments, config, blocks, threads, *arguments)


def make_count_digits(config: CountConfig, compiler: Compiler) -> Callable:
    threads, count_chunk = 1 << config.digits.table_bits, _make_count_chunk(config.digits)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)

    @cuda.jit(launch_bounds=(threads, 1))
    def count_all(riders: Rider, keys: Operand, starts: Starts, counted: Counted) -> None:
        block = ride(riders)
        if block < 0:
            return
        row, chunk = divide(block, counted.chunks)
        begin, stop = chunk * counted.span, min((chunk + 1) * counted.span, counted.length)
        check_chunk(riders, count_chunk(keys, counted.order, starts, row, begin, stop), begin, stop)

    return count_all


def make_count_segments(config: CountSegments, compiler: Compiler) -> Callable:
    threads, capacity = 1 << config.digits.table_bits, config.capacity
    count_chunk, all_tiles, find_tile = _make_count_chunk(config.digits), device(count_tiles), make_find_tile(device)

    @cuda.jit(launch_bounds=(threads, 1))
    def count_segments(keys: Operand, order: Order, starts: Starts, tiles: RaggedTiles, status: Operand) -> None:
        """A block has an equal share of the tiles, and counts those of one segment together."""
        share = ceil_div(all_tiles(tiles.found), cuda.gridDim.x)
        tile, last = cuda.blockIdx.x * share, min((cuda.blockIdx.x + 1) * share, all_tiles(tiles.found))
        row = find_tile(tiles.found, tile)
        while tile < last:
            _, start, length, first_tile = Listed(*load(tiles.found.listed, row))
            begin, stop = (tile - first_tile) * capacity, min((last - first_tile) * capacity, length)
            count_chunk(keys, order, starts, row, start + begin, start + stop)
            while (tile - first_tile) * capacity < stop:
                store_one(status, tile * threads + cuda.threadIdx.x, 0)
                if cuda.threadIdx.x == 0:
                    store(tiles.places, tile, (row, tile - first_tile, start, length))
                tile += 1
            row += 1

    return count_segments


def _make_count_chunk(digits: Digits) -> Callable:
    key, table_bits, width, passes, skips, low_bit = digits
    threads = 1 << table_bits
    mask = (1 << width) - 1
    is_signed = dtypes.kind(key) == "i"
    rank = device(make_rank(key))
    shared = make_shared(("int32",), passes << table_bits)
    repeat = make_repeat(_BATCH)
    block_sum = make_block_sum("int32", threads)
    join_bits = make_block_scan(device(lambda a, b: (a[0] | b[0], a[1] | b[1])), ("int64", "int64"), threads)

    @device
    def count_chunk(keys: Operand, order: Order, starts: Starts, row: int, begin: int, stop: int) -> bool:
        """Returns whether this thread saw an id that is out of range."""
        thread, tally = cuda.threadIdx.x, shared()
        for place in range(passes):
            store_one(tally, place * threads + thread, 0)
        cuda.syncthreads()

        # Count in shared memory, and note which bits vary.
        first_rank = rank(load_one(keys, 0), order)
        differing = 0
        beyond_sign = 0
        has_strays = False
        keys = at_row(keys, row)
        at = begin + thread
        while at < stop:
            held = repeat(load(keys, at))
            for k in range(_BATCH):
                held = shifted(held, load(keys, min(at + k * threads, stop - 1)))
            for k in range(_BATCH):
                if at + k * threads < stop:
                    (bits,) = held[k]
                    ranked = rank(bits, order)
                    differing |= ranked ^ first_rank
                    beyond_sign |= bits ^ (bits >> 63)
                    has_strays |= ranked == order.limit
                    for place in range(passes):
                        add_atomically(tally, place * threads + ((ranked >> (low_bit + place * width)) & mask), (1,))
            at += _BATCH * threads
        if skips:
            _, (differing, beyond_sign) = join_bits((differing, beyond_sign), threads)
            if thread == 0:
                set_bits(address_of(starts.summary) + 8 * _DIFFERING, differing)
                set_bits(address_of(starts.summary) + 8 * _BEYOND_SIGN, beyond_sign if is_signed else -1)

        # The blocks' running totals add up to the row's, so no launch is needed to scan the counts.
        place = 0
        while place < opaque(passes):
            cuda.syncthreads()
            lower, _ = block_sum(load_one(tally, place * threads + thread), threads)
            if lower > 0:
                add_atomically(starts.table, (row * passes + place) * threads + thread, (lower,))
            place += 1
        return has_strays

    return count_chunk


class Turn(NamedTuple):
    """What one pass is to do."""

    digit: int  # its number; negative if there is nothing left to do
    is_swapped: int  # whether an odd number of passes is left out, so that the two arrays change roles
    twist: int  # the digit's top bit, if that stands for the sign and so must be inverted


def make_find_turn(config: Digits) -> Callable:
    width, passes = config.width, config.passes
    mask = (1 << width) - 1

    @device
    def find_turn(summary: Operand, number: int) -> Turn:
        differing = load_one(summary, _DIFFERING)
        beyond_sign = load_one(summary, _BEYOND_SIGN)
        needed = 0  # passes so far
        found, twist = -1, 0
        has_sign = False  # whether the digit holds the sign, so that all higher ones only repeat it
        for digit in range(passes):
            if not has_sign:
                has_sign = digit < passes - 1 and (beyond_sign >> ((digit + 1) * width - 1)) == 0
                if (differing >> (digit * width)) & mask:
                    if needed == number:
                        found = digit
                        twist = 1 << (width - 1) if has_sign else 0
                    needed += 1
        # Keys that are all equal still have to be copied.
        return Turn(0 if needed == number == 0 else found, (passes - max(needed, 1)) & 1, twist)

    return find_turn
