"""Quantiles of short rows. A small block puts a tile of them in order by the sort's network, and reads off any number.

A row takes a power of two of a tile's places, and a tile's rows all take as many. So a block first deals out a window
of segments by the places that they need. It leaves those that are longer than a tile to other kernels.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_shared,
    address_of,
    at_row,
    cuda,
    device,
    i32,
    load,
    load_one,
    make_bisect,
    make_cast,
    make_repeat,
    make_shared,
    opaque,
    shifted,
    store,
    store_one,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_shift
from ..._model.sizes import larger, smaller
from ..copy.items import copy
from ..sort.network import ENTRY_TYPES, Network, bare_entry, make_sort_tile
from .problem import (
    BATCH,
    Cuts,
    QuantileRows,
    Quantiles,
    Row,
    Source,
    make_is_nan,
    make_locate_quantile,
    make_rising_rank,
    make_span_of_row,
    make_write_quantile,
    rank_type,
)


class TileRow(NamedTuple):
    """What a block notes of each row in its tile."""

    first: int  # as `span_of_row` gives it
    length: int
    number: int


class Window(NamedTuple):
    """A block's segments. They lie in stripes across all, since neighbours are often long together."""

    size: int
    stripe_bits: int


class TileConfig(NamedTuple):
    key: str
    bits: int
    is_roomy: bool  # whether the GPU has much shared memory

    @property
    def network(self) -> Network:
        return Network(bare_entry(self.key), self.bits, tuning.sort.BITONIC_HELD_BITS)

    @property
    def launch_bounds(self) -> tuple[int, int]:
        blocks = tuning.quantile.TILE_BLOCKS if self.is_roomy else tuning.quantile.CRAMPED_TILE_BLOCKS
        blocks >>= self.bits - tuning.quantile.TILE_BITS
        return self.network.threads, max(blocks * 2 // 3 if SIZES[self.key] > 4 else blocks, 1)


def find(plan: Plan, quantiles: Quantiles, tile_bits: int) -> None:
    is_roomy = plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES
    rows, config = _as_one_batch(plan, quantiles), TileConfig(quantiles.values.type, tile_bits, is_roomy)
    threads, settings = config.network.threads, tuning.quantile
    if not isinstance(rows.cuts, Cuts):
        row_bits = (rows.length - 1).bit_length()
        tiles = ceil_shift(rows.rows, tile_bits - row_bits)
        return plan.launch(make_read_off_rows, config, tiles, threads, rows, row_bits)

    # Windows fill the GPU a few times over, but have about a tile of items at least.
    share = rows.rows // (4 * plan.chip.multiprocessors * settings.TILE_BLOCKS)
    in_a_tile = (rows.cuts.segments.size << tile_bits) // rows.length
    window_bits = smaller(larger(larger(share, in_a_tile), 1), settings.WINDOW).bit_length() - 1
    window = Window(1 << window_bits, smaller(window_bits, settings.STRIPE_BITS))
    plan.launch(make_read_off_segments, config, ceil_shift(rows.rows, window_bits), threads, rows, window)


def _as_one_batch(plan: Plan, quantiles: Quantiles) -> QuantileRows:
    """Fractions that are too many for a launch's arguments are put in memory."""
    rows, *others = quantiles.batches()
    if not others:
        return rows
    table = plan.temporary(("float64",) * BATCH, (1 + len(others),))
    for number in range(1 + len(others)):
        copy(plan, quantiles.batch_from(number * BATCH), tuple(view.sliced(0, number, 1) for view in table))
    return rows._replace(batch=rows.batch._replace(fractions=operand(table), number=len(quantiles.fractions)))


def _make_shared_rows(config: TileConfig, least_bits: int) -> Callable:
    return make_shared(("int64", "int16", "int64"), 1 << (config.bits - least_bits))


def make_read_off_rows(config: TileConfig, compiler: Compiler) -> Callable:
    threads, tile_bits = config.network.threads, config.bits
    shared_rows = _make_shared_rows(config, least_bits=tuning.quantile.LONGEST_HELD.bit_length())
    read_off_tile = _make_read_off_tile(config)

    @cuda.jit(launch_bounds=config.launch_bounds)
    def read_off_rows(rows: QuantileRows, row_bits: int) -> None:
        first, tile_rows = cuda.blockIdx.x << (tile_bits - row_bits), shared_rows()
        count = i32(min(1 << (tile_bits - row_bits), rows.rows - first))
        for k in range(cuda.threadIdx.x, count, threads):
            store(tile_rows, k, (first + k, rows.length, first + k))
        read_off_tile(rows, tile_rows, count, i32(row_bits), i32(rows.length))

    return read_off_rows


def _row_in_window(window: Window, k: int) -> int:
    stripe = (k >> window.stripe_bits) * cuda.gridDim.x + cuda.blockIdx.x
    return (stripe << window.stripe_bits) + (k & ((1 << window.stripe_bits) - 1))


def make_read_off_segments(config: TileConfig, compiler: Compiler) -> Callable:
    threads, tile_bits, least_bits = config.network.threads, config.bits, tuning.quantile.LEAST_ROW_BITS
    span_of_row, row_in_window = make_span_of_row(Source(config.key, True), device), device(_row_in_window)
    deal_out = _make_deal_out(span_of_row, row_in_window, config)
    shared_rows, read_off_tile = _make_shared_rows(config, least_bits), _make_read_off_tile(config)

    @cuda.jit(launch_bounds=config.launch_bounds)
    def read_off_segments(rows: QuantileRows, window: Window) -> None:
        tile_rows, (dealt, counts) = shared_rows(), deal_out(rows, window)
        done, row_bits = i32(0), i32(opaque(least_bits))  # or the network would be compiled for each
        while row_bits <= tile_bits:
            stop = i32(done + load_one(counts, row_bits))
            while done < stop:
                count = i32(min(stop - done, 1 << (tile_bits - row_bits)))
                cuda.syncthreads()
                for k in range(cuda.threadIdx.x, count, threads):
                    number = row_in_window(window, load_one(dealt, done + k))
                    start, length = span_of_row(rows, number)
                    store(tile_rows, k, (start if length else 0, min(length, 1 << row_bits), number))
                read_off_tile(rows, tile_rows, count, row_bits, i32(1 << row_bits))
                done = i32(done + count)
            row_bits = i32(row_bits + 1)

    return read_off_segments


def _make_deal_out(span_of_row: Callable, row_in_window: Callable, config: TileConfig) -> Callable:
    threads, least_bits, too_many = config.network.threads, tuning.quantile.LEAST_ROW_BITS, config.bits + 1
    shared_counts, shared_dealt = make_shared(("int32",), too_many + 1), make_shared(("int16",), tuning.quantile.WINDOW)
    shared_turns = make_shared(("int8", "int16"), tuning.quantile.WINDOW)

    @device
    def bits_for(rows: QuantileRows, number: int) -> int:
        """A row takes 2^bits places. One that is too long for a tile, or past the last, needs too many."""
        if number >= rows.rows:
            return too_many
        (_, length), bits = span_of_row(rows, number), least_bits
        while bits < too_many and length > (1 << bits):
            bits += 1
        return bits

    @device
    def deal_out(rows: QuantileRows, window: Window) -> tuple[Operand, Operand]:
        """A counting sort. Returns the window's rows in the order of the bits they need, and how many need each."""
        counts, dealt, turns = shared_counts(), shared_dealt(), shared_turns()
        for bits in range(cuda.threadIdx.x, too_many + 1, threads):
            store_one(counts, bits, 0)
        cuda.syncthreads()
        for k in range(cuda.threadIdx.x, window.size, threads):
            needed = bits_for(rows, row_in_window(window, k))
            store(turns, k, (needed, add_shared(address_of(counts) + 4 * needed, 1)))
        cuda.syncthreads()
        for k in range(cuda.threadIdx.x, window.size, threads):
            own_bits, place = load(turns, k)
            for fewer in range(least_bits, own_bits):
                place += load_one(counts, fewer)
            store_one(dealt, place, k)
        return dealt, counts

    return deal_out


def _make_read_off_tile(config: TileConfig) -> Callable:
    key, network = config.key, config.network
    threads, held, held_bits, tile_bits = network.threads, network.held, network.held_bits, network.tile_bits
    (entry_type,), as_rank = ENTRY_TYPES[network.entry], make_cast(rank_type(key))
    sign = -(1 << (8 * SIZES[entry_type] - 1))
    shared, sort_tile = make_shared((entry_type,), threads * (held + 1)), make_sort_tile(network)
    rank, is_nan, repeat = make_rising_rank(key, device), make_is_nan(key, device), make_repeat(held)
    locate, write_quantile = make_locate_quantile(device), make_write_quantile(key, device)

    @device
    def rank_at(entries: Operand, at: int) -> int:
        """The network leaves a gap after each thread's entries. Here and below, adding 0 makes an int64."""
        return as_rank(load_one(entries, i32(at + (at >> held_bits))) ^ sign) + 0

    first_nan = make_bisect(device(lambda entries, at, _: not is_nan(rank_at(entries, at))), device)

    @device
    def read_off_tile(rows: QuantileRows, tile_rows: Operand, count: int, bits: int, longest: int) -> None:
        # 1. Load the ranks. Padding reads a real key too, which keeps the loads free of branches, and ranks last.
        cuda.syncthreads()
        ranks, entries = repeat(0), shared()
        for k in range(held):
            at = i32(k * threads + cuda.threadIdx.x)
            own, place = TileRow(*load(tile_rows, min(i32(at >> bits), i32(count - 1)))), i32(at & ((1 << bits) - 1))
            loaded = rank(load_one(at_row(rows.keys, own.first), place if place < own.length else 0))
            ranks = shifted(ranks, loaded if place < own.length else as_rank(-1) + 0)

        # 2. Sort, and give a thread to each quantile of each row.
        sort_tile(entries, ranks, bits, longest)
        task, slot_bits = i32(cuda.threadIdx.x), i32(tile_bits - bits)
        while task < (rows.batch.number << slot_bits):
            which, slot = i32(task >> slot_bits), i32(task & ((1 << slot_bits) - 1))
            if slot < count:
                _, length, number = load(tile_rows, slot)
                begin, numbers = i32(slot << bits), length + 0
                if length and is_nan(rank_at(entries, begin + length - 1)):
                    numbers = first_nan(begin + 0, begin + length, entries, 0) - begin
                below, above, part = locate(rows.batch, which, numbers)
                row = Row(rows.keys, length, rows.batch, at_row(rows.target, number))
                low, high = rank_at(entries, begin + below), rank_at(entries, begin + above)
                write_quantile(row, which, numbers, low, high, part)
            task = i32(task + threads)

    return read_off_tile
