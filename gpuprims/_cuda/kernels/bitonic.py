"""Sorting short rows, as many to a block as fit, by a bitonic network.

Rows are padded to a power of two. What is sorted is each key's rank joined to its place in the row, so no two are
equal and the sort is stable. A thread holds eight at a time, which takes it through three stages without a barrier.
"""

from collections.abc import Callable

from ..._core.operands import Columns
from ..._core.plan import Plan
from ..._core.sorting import Sorting, make_carried, make_rank
from .. import tuning

_PLACE_BITS = 15


def longest_row() -> int:
    return 1 << tuning.BITONIC_BITS


def sort(plan: Plan, sorting: Sorting) -> None:
    row_bits = (sorting.length - 1).bit_length()
    blocks = -(-sorting.row_count >> tuning.BITONIC_BITS - row_bits)
    config = sorting.key, sorting.bits > 63 - _PLACE_BITS, tuning.BITONIC_BITS
    arrays = sorting.by_row(sorting.source[:1]), sorting.by_row(sorting.source), sorting.by_row(sorting.target)
    sizes = sorting.row_count, sorting.length, row_bits
    plan.launch(make_sort_rows, config, blocks, longest_row() // 8, *arrays, sizes, sorting.order)


def _make_exchange(is_after: Callable) -> Callable:
    from ..._jit.memory import load, store
    from ..hardware import cuda, device, small

    @device
    def ordered(x: tuple, y: tuple, downward: int) -> tuple:
        return (y, x) if is_after(x, y) != (downward != 0) else (x, y)

    @device
    def exchange(entries: Columns, low_bit: int, stages: int, direction: int) -> None:
        """Compares across bits `low_bit + stages - 1` down to `low_bit`. Places with the `direction` bit descend."""
        thread = cuda.threadIdx.x
        base, step = small((thread >> low_bit << low_bit + 3) | (thread & ((1 << low_bit) - 1))), small(1 << low_bit)
        at, gap = small(base + (base >> 3)), small(step + (step >> 3))  # one place in nine is padding, for the banks
        a, b, c, d = (
            load(entries, at),
            load(entries, at + gap),
            load(entries, at + 2 * gap),
            load(entries, at + 3 * gap),
        )
        at = small(at + 4 * gap)
        e, f, g, h = (
            load(entries, at),
            load(entries, at + gap),
            load(entries, at + 2 * gap),
            load(entries, at + 3 * gap),
        )
        way = small(base & direction)
        if stages > 2:
            (a, e), (b, f), (c, g), (d, h) = (
                ordered(a, e, way),
                ordered(b, f, way),
                ordered(c, g, way),
                ordered(d, h, way),
            )
        upper = small(way | (4 * step & direction))
        if stages > 1:
            (a, c), (b, d) = ordered(a, c, way), ordered(b, d, way)
            (e, g), (f, h) = ordered(e, g, upper), ordered(f, h, upper)
        odd = small(2 * step & direction)
        (a, b), (c, d) = ordered(a, b, way), ordered(c, d, small(way | odd))
        (e, f), (g, h) = ordered(e, f, upper), ordered(g, h, small(upper | odd))
        held = a, b, c, d, e, f, g, h
        for k in range(8):
            store(entries, at + (k - 4) * gap, held[k])

    return exchange


def make_sort_rows(config: tuple[str, bool, int]) -> Callable:
    from ..._jit.memory import at_row, load, make_repeat, shifted, store
    from ..hardware import cuda, device, make_shared, small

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
        at = small(k * threads + cuda.threadIdx.x)
        return small(at + (at >> 3)), small(at >> row_bits), small(at & (1 << row_bits) - 1)

    @cuda.jit(launch_bounds=(threads, 2))
    def sort_rows(keys: Columns, source: Columns, target: Columns, sizes: tuple, order: tuple) -> None:
        rows, length, row_bits = sizes[0], small(sizes[1]), small(sizes[2])
        entries, first_row = shared(), cuda.blockIdx.x << tile_bits - row_bits

        # Padding reads a real key too, which keeps the eight loads free of branches, and so in flight together.
        loaded = repeat(load(keys, 0))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            loaded = shifted(loaded, load(at_row(keys, min(first_row + row, rows - 1)), min(place, small(length - 1))))
        for k in range(8):
            at, _, place = locate(k, row_bits)
            store(entries, at, join(rank(loaded[k][0], order), place) if place < length else padding)
        cuda.syncthreads()

        level = small(1)
        while level <= row_bits:
            direction, low_bit = small(1 << level if level < row_bits else 0), small(3 * ((level - 1) * 11 >> 5))
            stages = small(level - low_bit)
            while low_bit >= 0:
                exchange(entries, low_bit, stages, direction)
                cuda.syncthreads()
                low_bit, stages = small(low_bit - 3), small(3)
            level = small(level + 1)

        items = repeat(load(source, 0))
        for k in range(8):
            at, row, _ = locate(k, row_bits)
            origin = min(small(load(entries, at)[-1] & last_place), small(length - 1))
            items = shifted(items, load(at_row(source, min(first_row + row, rows - 1)), origin))
        for k in range(8):
            _, row, place = locate(k, row_bits)
            if (first_row + row < rows) & (place < length):
                store(at_row(target, first_row + row), place, carried(items[k], order))

    return sort_rows
