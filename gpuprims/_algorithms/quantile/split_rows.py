"""Narrowing very long rows by digits. Each is split over blocks that add their counts up in memory.

A digit takes two launches, one to count and one to settle. Nothing is written but counts.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import add_atomically, at_row, cuda, device, divide, load, load_one, make_shared, store_one
from ..._model.dtypes import SIZES
from ..._model.operands import Divisor, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, round_up
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..copy.items import clear
from ..long_segments import Listed, LongSegments, Sought, count_listed, count_tiles, list_long_segments, make_find_tile
from .digits import NOTHING, Digit, Narrowing, Tables, make_write_settled
from .passes import make_count_digits, make_settle_digits
from .problem import QuantileRows, Row, Source, count_columns, make_row_in, make_row_of

_LONGEST_CHUNK = 1 << 30  # a block counts in 32 bits


class SplitConfig(NamedTuple):
    source: Source
    narrowing: Narrowing


class Split(NamedTuple):
    span: int  # of a chunk
    across: Divisor  # the rows, or with segments the columns; neighbouring blocks take neighbouring ones
    found: Any  # the `LongSegments`, or zero for whole rows
    tables: Tables  # with a row for each that is split


def shortest(source: Source, rows: QuantileRows) -> int:
    counters = Narrowing.of(source.key, rows.batch.number, is_long=True).counters
    repaying = tuning.quantile.ROW_TO_SCRATCH * counters * SIZES["int64"] // SIZES[source.key]
    return max(repaying, (1 << tuning.quantile.TILE_BITS) + 1)


def find(plan: Plan, batches: list[QuantileRows], source: Source, offsets: View | None) -> None:
    first, threads = batches[0], tuning.topk.THREADS
    narrowing = Narrowing.of(source.key, first.batch.number, is_long=True)
    across = count_columns(first) if offsets else first.rows
    chunks = ceil_div(plan.chip.multiprocessors * tuning.quantile.CHUNKS, across)
    span = round_up(smaller(ceil_div(first.length, chunks), _LONGEST_CHUNK), threads * tuning.topk.BATCH)
    found: LongSegments | int = 0
    rows, chunks = across, ceil_div(first.length, span)
    if offsets:
        span = larger(span, tuning.quantile.SHORTEST_CHUNK)
        sought = Sought(first.length, shortest(source, first), first.length, span)
        found, most = list_long_segments(plan, offsets, sought), smaller(sought.most, offsets.size + 1)
        rows, chunks = across * most, first.length // span + most

    widths = narrowing.targets, narrowing.targets + 1, narrowing.counters
    ranks, wanted, counts = (plan.temporary(("int64",), (rows, width))[0] for width in widths)
    clear(plan, counts)
    split = Split(
        span, divisor(across), found, Tables(*(operand((view,), [1], [0]) for view in (ranks, wanted, counts)))
    )
    config, shifts = SplitConfig(source, narrowing), [*range(narrowing.first_shift, 0, -narrowing.bits), 0]
    for batch in batches:
        for digit in map(Digit, shifts, [NOTHING, *shifts]):
            plan.launch(make_count_chunk, config, across * chunks, threads, batch, split, digit)
            plan.launch(make_settle_row, config, rows, threads, batch, split, digit)


def _make_locators(source: Source) -> tuple[Callable, Callable]:
    """`split_row(rows, split, number)`, which is empty if there is none; and `locate_chunk(split, block)`.

    That gives the number of a block's row, and of its chunk in the row.
    """
    row_of, row_in = make_row_of(source, device), make_row_in(device)
    listed, all_tiles, find_tile = device(count_listed), device(count_tiles), make_find_tile(device)

    @device
    def locate_chunk(split: Split, block: int) -> tuple[int, int]:
        chunk, row = divide(block, split.across)
        return row, chunk

    @device
    def locate_in_segment(split: Split, block: int) -> tuple[int, int]:
        chunk, column = divide(block, split.across)
        if chunk >= all_tiles(split.found):
            return listed(split.found) * split.across.size, 0
        place = find_tile(split.found, chunk)
        return place * split.across.size + column, chunk - load_one(split.found.first_tiles, place)

    @device
    def split_segment(rows: QuantileRows, split: Split, number: int) -> Row:
        place, column = divide(number, split.across)
        is_listed = place < listed(split.found)
        return row_in(rows, Listed(*load(split.found.listed, place)) if is_listed else Listed(0, 0, 0, 0), column)

    if source.is_cut:
        return split_segment, locate_in_segment
    return device(lambda rows, _, number: row_of(rows, number)), locate_chunk


def _tables_of(split: Split, number: int) -> Tables:
    ranks, wanted, counts = split.tables
    return Tables(at_row(ranks, number), at_row(wanted, number), at_row(counts, number))


def make_count_chunk(config: SplitConfig, compiler: Compiler) -> Callable:
    narrowing, threads = config.narrowing, tuning.topk.THREADS
    digits, count_digits = narrowing.digits, make_count_digits(narrowing, threads)
    (split_row, locate_chunk), tables_of = _make_locators(config.source), device(_tables_of)
    shared = make_shared(("int32",), narrowing.counters)

    @cuda.jit(launch_bounds=(threads, 1))
    def count_chunk(rows: QuantileRows, split: Split, digit: Digit) -> None:
        number, chunk = locate_chunk(split, cuda.blockIdx.x)
        row, tables, counts = split_row(rows, split, number), tables_of(split, number), shared()
        if not row.length:
            return
        targets, stop = 2 * row.batch.number, min((chunk + 1) * split.span, row.length)
        count_digits(Tables(tables.ranks, tables.wanted, counts), targets, digit, row.keys, chunk * split.span, stop)
        for counter in range(cuda.threadIdx.x, targets * digits, threads):
            if load_one(counts, counter):
                add_atomically(tables.counts, counter, load(counts, counter))

    return count_chunk


def make_settle_row(config: SplitConfig, compiler: Compiler) -> Callable:
    narrowing, threads = config.narrowing, tuning.topk.THREADS
    rounds = narrowing.counters // threads
    (split_row, _), tables_of = _make_locators(config.source), device(_tables_of)
    settle_digits, write_settled = make_settle_digits(narrowing, threads), make_write_settled(narrowing, device)

    @cuda.jit(launch_bounds=(threads, 1))
    def settle_row(rows: QuantileRows, split: Split, digit: Digit) -> None:
        """It leaves the counts at zero, for the next pass."""
        row, tables = split_row(rows, split, cuda.blockIdx.x), tables_of(split, cuda.blockIdx.x)
        if not row.length:
            return
        settle_digits(tables, row, digit)
        for k in range(rounds):
            store_one(tables.counts, k * threads + cuda.threadIdx.x, 0)
        if digit.shift == 0 and cuda.threadIdx.x < row.batch.number:
            write_settled(tables, row, cuda.threadIdx.x)

    return settle_row
