"""Sorting short rows, as many to a block as fit, by a bitonic network.

Rows are padded to a power of two. What is sorted is each key's rank joined to its place in the row, so no two are
equal and the sort is stable. A thread holds eight at a time, which takes it through three stages without a barrier.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.dtypes import Types
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from .problem import SortedRows, Sorting, make_carried, make_rank

_PLACE_BITS = 13
_LAST_PLACE = (1 << _PLACE_BITS) - 1


class NetworkConfig(NamedTuple):
    key: str
    entry: str  # the type that holds a rank and its place together, or "" if none is wide enough
    tile_bits: int


def longest_row() -> int:
    return 1 << tuning.BITONIC_BITS


def sort(plan: Plan, sorting: Sorting) -> None:
    """Of a longer row it sorts each tile."""
    row_bits, tiles = (smaller(sorting.length, longest_row()) - 1).bit_length(), -(-sorting.length // longest_row())
    blocks = -(-sorting.row_count >> tuning.BITONIC_BITS - row_bits) * tiles
    bits, wide = sorting.bits + _PLACE_BITS, "float64" if plan.chip.has_fast_float64 else "int64"
    config = NetworkConfig(sorting.key, "int32" if bits < 32 else wide if bits < 52 else "", tuning.BITONIC_BITS)
    plan.launch(make_sort_rows, config, blocks, longest_row() // 8, sorting.arguments(), row_bits, divisor(tiles))


class Entries(NamedTuple):
    types: Types
    join: Callable  # (rank, place) -> an entry
    padding: tuple  # after every entry
    ordered: Callable  # (x, y, downward) -> the two in that order


def _make_entries(entry: str) -> Entries:
    from ..._device.memory import make_convert
    from ..._device.ptx import device

    if not entry:
        sign = -(1 << 63)

        @device
        def ordered_pairs(x: tuple, y: tuple, downward: int) -> tuple:
            return (y, x) if ((x[0] > y[0]) | ((x[0] == y[0]) & (x[1] > y[1]))) != (downward != 0) else (x, y)

        join = device(lambda rank, place: (rank ^ sign, place))
        return Entries(("int64", "int16"), join, (~sign, _LAST_PLACE), ordered_pairs)

    convert, is_float = make_convert((entry,)), entry == "float64"

    @device
    def ordered(x: tuple, y: tuple, downward: int) -> tuple:
        swaps = (x[0] > y[0]) != (downward != 0)
        first = y if swaps else x
        if is_float:  # whole numbers add exactly, and in units that would otherwise be idle
            return first, (x[0] + y[0] - first[0],)
        return first, x if swaps else y

    join = device(lambda rank, place: convert((rank << _PLACE_BITS | place,)))
    return Entries((entry,), join, ((1 << (31 if entry == "int32" else 52)) - 1,), ordered)


def _make_exchange(ordered: Callable) -> Callable:
    from ..._device.memory import load, make_repeat, shifted, store
    from ..._device.ptx import cuda, device, i32

    repeat = make_repeat(8)

    @device
    def exchange(entries: Operand, low_bit: int, stages: int, direction: int, runs_in_row: int, length: int) -> None:
        """Compares across bits `low_bit + stages - 1` down to `low_bit`. Places with the `direction` bit descend.

        The bits `runs_in_row` of a place say where its run starts. One that starts past `length` is all padding.
        """
        thread = cuda.threadIdx.x
        base, step = i32((thread >> low_bit << low_bit + 3) | (thread & ((1 << low_bit) - 1))), i32(1 << low_bit)
        if base & runs_in_row >= length:
            return
        at, gap = i32(base + (base >> 3)), i32(step + (step >> 3))  # one place in nine is left empty, for the banks
        held = repeat(load(entries, at))
        for k in range(8):
            held = shifted(held, load(entries, i32(at + k * gap)))
        (a, b, c, d, e, f, g, h), way = held, i32(base & direction)
        if stages > 2:
            (a, e), (b, f) = ordered(a, e, way), ordered(b, f, way)
            (c, g), (d, h) = ordered(c, g, way), ordered(d, h, way)
        upper = i32(way | (4 * step & direction))
        if stages > 1:
            (a, c), (b, d) = ordered(a, c, way), ordered(b, d, way)
            (e, g), (f, h) = ordered(e, g, upper), ordered(f, h, upper)
        odd = i32(2 * step & direction)
        (a, b), (c, d) = ordered(a, b, way), ordered(c, d, i32(way | odd))
        (e, f), (g, h) = ordered(e, f, upper), ordered(g, h, i32(upper | odd))
        held = a, b, c, d, e, f, g, h
        for k in range(8):
            store(entries, i32(at + k * gap), held[k])

    return exchange


def make_sort_rows(config: NetworkConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, divide, load, make_convert, make_repeat, shifted, store
    from ..._device.ptx import cuda, device, i32, make_shared

    key, entry, tile_bits = config
    threads, rank, carried = 1 << tile_bits - 3, device(make_rank(key)), make_carried(key, device)
    types, join, padding, ordered = _make_entries(entry)
    shared, exchange, repeat = make_shared(types, 9 * threads), _make_exchange(ordered), make_repeat(8)
    as_whole = make_convert(("int64",))

    @device
    def locate(k: int, row_bits: int) -> tuple[int, int, int]:
        """A thread's k-th item: where it is in shared memory, its row in the tile, and its place in the row."""
        at = i32(k * threads + cuda.threadIdx.x)
        return i32(at + (at >> 3)), i32(at >> row_bits), i32(at & (1 << row_bits) - 1)

    @cuda.jit(launch_bounds=(threads, 2))
    def sort_rows(arrays: SortedRows, padded_bits: int, tiles: Divisor) -> None:
        keys, source, target, order = arrays.keys, arrays.source, arrays.target, arrays.order
        rows, row_bits, (number, tile) = arrays.rows, i32(padded_bits), divide(cuda.blockIdx.x, tiles)
        entries, first_row, begin = shared(), number << tile_bits - row_bits, tile << tile_bits
        length = i32(min(arrays.length - begin, 1 << tile_bits))

        # Padding reads a real key too, which keeps the eight loads free of branches, and so in flight together.
        loaded = repeat(load(keys, 0))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            in_row = at_row(keys, min(first_row + row, rows - 1))
            loaded = shifted(loaded, load(in_row, begin + min(place, i32(length - 1))))
        for k in range(8):
            at, _, place = locate(k, row_bits)
            if place < length:
                store(entries, at, join(rank(loaded[k][0], order), place))
            else:
                store(entries, at, padding)
        cuda.syncthreads()

        # Level l merges sorted runs into ones of 2^l, three bits at a time from the top.
        level = i32(1)
        while level <= row_bits:
            direction = i32(1 << level if level < row_bits else 0)
            low_bit = i32(3 * ((level - 1) * 11 >> 5))  # * 11 >> 5 is // 3 for numbers under 32, without a division
            stages, runs_in_row = i32(level - low_bit), i32((1 << row_bits) - (1 << level))
            while low_bit >= 0:
                exchange(entries, low_bit, stages, direction, runs_in_row, length)
                cuda.syncthreads()
                low_bit, stages = i32(low_bit - 3), i32(3)
            level = i32(level + 1)

        # Each entry says from which place its item comes.
        items = repeat(load(source, 0))
        for k in range(8):
            at, row, _ = locate(k, row_bits)
            origin = begin + min(i32(as_whole(load(entries, at)[-1:])[0] & _LAST_PLACE), i32(length - 1))
            items = shifted(items, load(at_row(source, min(first_row + row, rows - 1)), origin))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            if (first_row + row < rows) & (place < length):
                store(at_row(target, first_row + row), begin + place, carried(items[k], order))

    return sort_rows
