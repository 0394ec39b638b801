"""Sorting short rows, as many to a block as fit, by a bitonic network.

Rows are padded to a power of two. What is sorted is each key's rank joined to its place in the row, so no two are
equal and the sort is stable. A thread holds eight at a time, which takes it through three stages without a barrier.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .problem import SortedRows, Sorting, make_carried, make_rank

_PLACE_BITS = 15


class NetworkConfig(NamedTuple):
    key: str
    is_wide: bool  # whether a rank leaves no room for its place in the same 64 bits
    tile_bits: int


def longest_row() -> int:
    return 1 << tuning.BITONIC_BITS


def sort(plan: Plan, sorting: Sorting) -> None:
    row_bits = (sorting.length - 1).bit_length()
    blocks = -(-sorting.row_count >> tuning.BITONIC_BITS - row_bits)
    config = NetworkConfig(sorting.key, sorting.bits > 63 - _PLACE_BITS, tuning.BITONIC_BITS)
    plan.launch(make_sort_rows, config, blocks, longest_row() // 8, sorting.arguments(), row_bits)


def _make_exchange(is_after: Callable) -> Callable:
    from ..._device.memory import load, store
    from ..._device.ptx import cuda, device, i32

    @device
    def ordered(x: tuple, y: tuple, downward: int) -> tuple:
        return (y, x) if is_after(x, y) != (downward != 0) else (x, y)

    @device
    def exchange(entries: Operand, low_bit: int, stages: int, direction: int, runs_in_row: int, length: int) -> None:
        """Compares across bits `low_bit + stages - 1` down to `low_bit`. Places with the `direction` bit descend.

        The bits `runs_in_row` of a place say where its run starts. One that starts past `length` is all padding.
        """
        thread = cuda.threadIdx.x
        base, step = i32((thread >> low_bit << low_bit + 3) | (thread & ((1 << low_bit) - 1))), i32(1 << low_bit)
        if base & runs_in_row >= length:
            return
        at, gap = i32(base + (base >> 3)), i32(step + (step >> 3))  # one place in nine is padding, for the banks
        a, b, c, d = (
            load(entries, at),
            load(entries, at + gap),
            load(entries, at + 2 * gap),
            load(entries, at + 3 * gap),
        )
        at = i32(at + 4 * gap)
        e, f, g, h = (
            load(entries, at),
            load(entries, at + gap),
            load(entries, at + 2 * gap),
            load(entries, at + 3 * gap),
        )
        way = i32(base & direction)
        if stages > 2:
            (a, e), (b, f), (c, g), (d, h) = (
                ordered(a, e, way),
                ordered(b, f, way),
                ordered(c, g, way),
                ordered(d, h, way),
            )
        upper = i32(way | (4 * step & direction))
        if stages > 1:
            (a, c), (b, d) = ordered(a, c, way), ordered(b, d, way)
            (e, g), (f, h) = ordered(e, g, upper), ordered(f, h, upper)
        odd = i32(2 * step & direction)
        (a, b), (c, d) = ordered(a, b, way), ordered(c, d, i32(way | odd))
        (e, f), (g, h) = ordered(e, f, upper), ordered(g, h, i32(upper | odd))
        held = a, b, c, d, e, f, g, h
        for k in range(8):
            store(entries, at + (k - 4) * gap, held[k])

    return exchange


def make_sort_rows(config: NetworkConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, load, make_repeat, shifted, store
    from ..._device.ptx import cuda, device, i32, make_shared

    key, is_wide, tile_bits = config
    threads, rank, last_place = 1 << tile_bits - 3, device(make_rank(key)), (1 << _PLACE_BITS) - 1
    types: tuple[str, ...]
    padding: tuple[int, ...]
    if is_wide:
        sign = -(1 << 63)
        types, join = ("int64", "int16"), device(lambda rank, place: (rank ^ sign, place))
        is_after = device(lambda x, y: (x[0] > y[0]) | ((x[0] == y[0]) & (x[1] > y[1])))
        padding = ~sign, last_place
    else:
        types, join = ("int64",), device(lambda rank, place: (rank << _PLACE_BITS | place,))
        is_after, padding = device(lambda x, y: x[0] > y[0]), ((1 << 63) - 1,)
    shared, exchange, carried = make_shared(types, 9 * threads), _make_exchange(is_after), make_carried(key, device)

    repeat = make_repeat(8)

    @device
    def locate(k: int, row_bits: int) -> tuple[int, int, int]:
        """A thread's k-th item: where it is in shared memory, its row in the tile, and its place in the row."""
        at = i32(k * threads + cuda.threadIdx.x)
        return i32(at + (at >> 3)), i32(at >> row_bits), i32(at & (1 << row_bits) - 1)

    @cuda.jit(launch_bounds=(threads, 2))
    def sort_rows(arrays: SortedRows, padded_bits: int) -> None:
        keys, source, target, order = arrays.keys, arrays.source, arrays.target, arrays.order
        rows, length, row_bits = arrays.rows, i32(arrays.length), i32(padded_bits)
        entries, first_row = shared(), cuda.blockIdx.x << tile_bits - row_bits

        # Padding reads a real key too, which keeps the eight loads free of branches, and so in flight together.
        loaded = repeat(load(keys, 0))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            loaded = shifted(loaded, load(at_row(keys, min(first_row + row, rows - 1)), min(place, i32(length - 1))))
        for k in range(8):
            at, _, place = locate(k, row_bits)
            store(entries, at, join(rank(loaded[k][0], order), place) if place < length else padding)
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
            origin = min(i32(load(entries, at)[-1] & last_place), i32(length - 1))
            items = shifted(items, load(at_row(source, min(first_row + row, rows - 1)), origin))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            if (first_row + row < rows) & (place < length):
                store(at_row(target, first_row + row), place, carried(items[k], order))

    return sort_rows
