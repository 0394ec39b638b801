"""Sorting short rows, as many to a block as fit, by the bitonic network in `network.py`."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    cuda,
    device,
    divide,
    i32,
    load,
    load_one,
    make_block_scan,
    make_cast,
    make_repeat,
    make_retyped,
    make_shared,
    make_shared_over,
    opaque,
    shifted,
    store,
    store_one,
)
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div, ceil_shift
from ..._model.sizes import smaller
from .network import ENTRY_TYPES, RANK_BITS, Network, bare_entry, make_sort_tile
from .problem import SortedRows, Sorting, make_carried, make_rank, make_unrank


class RowsConfig(NamedTuple):
    key: str
    network: Network
    nearby: str  # a narrower entry for tiles whose ranks lie close together, as int64 keys' mostly do; or ""
    may_be_bare: bool  # whether tiles whose ranks give their keys back sort only those
    blocks: int  # that registers must leave room for on a multiprocessor


def longest_row() -> int:
    return 1 << tuning.sort.BITONIC_BITS


def sort(plan: Plan, sorting: Sorting) -> None:
    """Of a longer row it sorts each tile."""
    row_bits = (smaller(sorting.length, longest_row()) - 1).bit_length()
    tiles = ceil_div(sorting.length, longest_row())
    blocks = ceil_shift(sorting.row_count, tuning.sort.BITONIC_BITS - row_bits) * tiles
    wide = "float64" if plan.chip.has_fast_float64 else "int64"
    entry = next(entry for entry in ("int32", wide, "pair") if sorting.bits <= RANK_BITS[entry])
    nearby = wide if entry == "pair" and dtypes.kind(sorting.key) in "iu" else ""
    resident = tuning.sort.BITONIC_BLOCKS - (entry == "pair" or plan.chip.shared_bytes < tuning.sort.ROOMY_SHARED_BYTES)
    network = Network(entry, tuning.sort.BITONIC_BITS, tuning.sort.BITONIC_HELD_BITS)
    may_be_bare = len(sorting.source) == 1 and sorting.key in ("float32", "int32", "uint32", "float64")
    config = RowsConfig(sorting.key, network, nearby, may_be_bare, resident)
    plan.launch(make_sort_rows, config, blocks, network.threads, sorting.arguments(), row_bits, divisor(tiles))


def _room(network: Network) -> int:
    return network.threads * (network.held + 1)


def _make_find_origins(config: RowsConfig) -> Callable:
    count, threads, room = config.network.held, config.network.threads, _room(config.network)
    sort_tile = make_sort_tile(config.network)
    if not config.nearby:
        return device(lambda entries, ranks, _, row_bits, length: sort_tile(entries, ranks, row_bits, length))

    sort_nearby = make_sort_tile(config.network._replace(entry=config.nearby))
    bits = RANK_BITS[config.nearby]
    shared_over = make_shared_over(("int64",), room)
    wrapped = make_cast("int64")
    any_in_block = make_block_scan(device(lambda a, b: (i32(a[0] | b[0]),)), ("int32",), threads)

    @device
    def find_origins(entries: Operand, ranks: tuple, some_rank: int, row_bits: int, length: int) -> tuple:
        # Ranks are unsigned, so the window around one of them must not wrap past either end.
        is_low = (some_rank >> bits) == 0
        is_high = (some_rank >> bits) == -1
        lowest = 0 if is_low else -(1 << bits) if is_high else some_rank - (1 << (bits - 1))
        near, beyond = ranks, 0
        for k in range(count):
            near = shifted(near, wrapped(ranks[k] - lowest))
            beyond |= near[-1] >> bits
        _, (is_far,) = any_in_block((i32(1 if beyond else 0),), threads)
        if is_far:
            return sort_tile(entries, ranks, row_bits, length)
        return sort_nearby(shared_over(entries), near, row_bits, length)

    return find_origins


def make_sort_rows(config: RowsConfig, compiler: Compiler) -> Callable:
    count, threads = config.network.held, config.network.threads
    tile_bits = config.network.tile_bits
    half = count // 2
    rank = device(make_rank(config.key))
    carried = make_carried(config.key, device)
    find_origins = _make_find_origins(config)
    repeat = make_repeat(count)
    repeat_half = make_repeat(half)
    shared = make_shared(ENTRY_TYPES[config.network.entry], _room(config.network))
    may_be_bare, is_float = config.may_be_bare, dtypes.kind(config.key) == "f"
    bare_key = config.key if may_be_bare else "int32"  # any will do for code that is compiled out
    bare = bare_entry(bare_key)
    sort_bare, as_bare = make_sort_tile(config.network._replace(entry=bare)), make_retyped(*ENTRY_TYPES[bare])
    unrank, signed = device(make_unrank(bare_key)), make_cast(*ENTRY_TYPES[bare])
    sign = -(1 << (8 * dtypes.SIZES[bare_key] - 1))

    @device
    def locate(thread: int, k: int, row_bits: int) -> tuple[int, int]:
        """A thread's k-th item: its row in the tile, and its place in the row."""
        at = i32(k * threads + thread)
        return i32(at >> row_bits), i32(at & ((1 << row_bits) - 1))

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def sort_rows(arrays: SortedRows, padded_bits: int, tiles: Divisor) -> None:
        number, tile = divide(cuda.blockIdx.x, tiles)
        row_bits = i32(padded_bits)
        first_row = number << (tile_bits - row_bits)
        begin = i32(tile << tile_bits)
        last_row = i32(min(arrays.rows - first_row, 1 << (tile_bits - row_bits)) - 1)
        last = i32(min(arrays.length - begin, 1 << tile_bits) - 1)

        # Padding reads a real key too, which keeps the loads free of branches, and so in flight together.
        ranks, entries, needs_places = repeat(0), shared(), False
        some_rank = rank(load_one(at_row(arrays.keys, first_row), begin), arrays.order)
        for k in range(count):
            row, place = locate(cuda.threadIdx.x, k, row_bits)
            key = load_one(at_row(arrays.keys, first_row + min(row, last_row)), i32(begin + min(place, last)))
            ranks = shifted(ranks, rank(key, arrays.order))
            if may_be_bare and is_float:
                needs_places |= unrank(signed(ranks[-1] ^ sign), arrays.order) != key

        if may_be_bare and not (is_float and cuda.syncthreads_or(1 if needs_places else 0)):
            ordered = sort_bare(as_bare(entries), ranks, row_bits, i32(last + 1))
            for k in range(count):
                row, place = locate(i32(opaque(cuda.threadIdx.x)), k, row_bits)
                if (row <= last_row) & (place <= last):
                    bits = unrank(ordered[k], arrays.order)
                    store_one(at_row(arrays.target, first_row + row), i32(begin + place), bits)
            return
        origins = find_origins(entries, ranks, some_rank, row_bits, i32(last + 1))

        # Move the items, half of a thread's at a time. Finding their rows again spares registers in the network.
        thread = i32(opaque(cuda.threadIdx.x))
        for first in range(0, count, half):
            items = repeat_half(load(arrays.source, 0))
            for k in range(half):
                row, _ = locate(thread, first + k, row_bits)
                source = at_row(arrays.source, first_row + min(row, last_row))
                items = shifted(items, load(source, i32(begin + min(origins[first + k], last))))
            for k in range(half):
                row, place = locate(thread, first + k, row_bits)
                if (row <= last_row) & (place <= last):
                    store(at_row(arrays.target, first_row + row), i32(begin + place), carried(items[k], arrays.order))

    return sort_rows
