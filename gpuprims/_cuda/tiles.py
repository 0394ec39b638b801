"""What the threads of a block do with a tile in shared memory.

Each thread owns `items` consecutive items. `heads` has a bit for each of those that starts a run or a row.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.dtypes import Types
from .._core.operands import Columns
from .._jit.memory import divide, load, make_blank, make_convert, make_repeat, shifted, store
from .._jit.steps import State, Steps, make_differ, make_segmented
from .collectives import make_block_scan, make_warp_scan
from .hardware import COMPILER, advanced, count_bits, cuda, device, lowest_bit, make_shared_over, opaque, small
from .staging import make_fetch, make_staging
from .tiling import TileConfig


def unrolled(function: Callable, items: int) -> Callable:
    """Gives the compiler a constant count for the usual, whole share, so that it unrolls that loop alone."""

    @device
    def call(count: int, arguments: tuple) -> Any:
        return function(items, *arguments) if count == items else function(opaque(count), *arguments)

    return call


def make_share(items: int) -> Callable:
    reciprocal = -(-(1 << 32) // items)

    @device
    def share(owner: int, count: int) -> tuple[int, int, int]:
        """Of `count` items: the owner's first, how many it has, and how many owners have any."""
        first, left = small(owner * items), small(count - owner * items)
        return (
            first,
            small(items if left > items else left if left > 0 else 0),
            small((count + items - 1) * reciprocal >> 32),
        )

    return share


def make_open_tile(config: TileConfig) -> Callable:
    (claim, fetch_values, await_fetches), fetch_keys = make_staging(config), make_fetch(config)
    share, differ = make_share(config.items), make_differ(device)
    keyed, segmented = config.keyed, config.segmented

    @device
    def key_heads(count: int, keys: Columns, first: int, previous: tuple) -> int:
        heads = 0
        for k in range(count):
            key = load(keys, first + k)
            heads, previous = heads | (1 << k if differ(previous, key) else 0), key
        return heads

    find_key_heads = unrolled(key_heads, config.items)

    @device
    def open_tile(source: Columns, keys: Columns, extent: tuple, row_length: tuple, board: tuple, turn: int) -> tuple:
        """Brings in this block's next tile of a flat array: (its number, first item, count, values, keys, heads).

        Past the end of the array the tile is empty.
        """
        size, span, ahead = extent
        number, arrival = claim(board, turn)
        begin = min(number * span, size)
        count = small(span if begin + span < size else size - begin)
        ahead = ahead if begin + ahead + count <= size else 0
        values = fetch_values(source, begin, count, arrival, ahead)
        tile_keys = fetch_keys(keys, begin, count, arrival, ahead) if keyed else keys
        key_before = load(keys, begin - 1 if begin else 0)

        first, mine, _ = share(cuda.threadIdx.x, count)
        heads = 1 if begin + first == 0 else 0
        if segmented:
            place = divide(begin + first, row_length)[1]
            to_next_row = row_length[0] - place if place else 0
            heads = (row_length[2] << to_next_row) & ((1 << mine) - 1) & 0x7FFFFFFF if to_next_row < mine else 0
        await_fetches(arrival)
        if keyed:
            if mine:
                heads |= find_key_heads(mine, (tile_keys, first, load(tile_keys, first - 1) if first else key_before))
        return number, begin, count, values, tile_keys, heads

    return open_tile


def make_fold_items(config: TileConfig, steps: Steps, keep: bool = False) -> Callable:
    """`fold_items(count, (values, kept, first, step, heads, position))` gives the state of a thread's last run.

    With `keep`, the running state at each item is left in `kept`.
    """
    lift, combine, blank = steps.lift, steps.combine, steps.blank

    @device
    def fold_items(count: int, values: Columns, kept: Columns, first: int, step: int, heads: int, at: int) -> State:
        state = blank()
        for k in range(count):
            item = lift(load(values, first + k * step), at + k)
            state = item if (k == 0) | (heads >> k & 1) else combine(state, item)
            if keep:
                store(kept, first + k * step, state)
        return state

    return unrolled(fold_items, config.items)


def make_scan_items(config: TileConfig, steps: Steps) -> Callable:
    """`scan_items(count, (values, results, first, step, heads, before, opening, row))` writes a thread's results."""
    lift, combine, finish, convert = steps.lift, steps.combine, steps.finish, steps.convert
    seeded = config.fold.seeded
    exclusive = config.exclusive
    rows_per_head = 0 if config.heads in ("keys", "marks") else 1

    @device
    def scan_items(
        count: int, values: Columns, results: Columns, first: int, step: int, heads: int,
        before: State, opening: Columns, row: int,
    ) -> None:  # fmt: skip
        # Items are summed among themselves and only then added to `before`, which may be far larger.
        has_before = True
        if seeded:
            if not heads & 1:
                before = combine(convert(load(opening, row)), before)
        running = previous = before
        for k in range(count):
            item = lift(load(values, first + k * step), 0)
            if heads >> k & 1:
                row += rows_per_head if k else 0
                before = previous = convert(load(opening, row))
                running, has_before = item, seeded
            else:
                running = combine(running, item) if k else item
            current = combine(before, running) if has_before else running
            store(results, first + k * step, finish(previous if exclusive else current, 0))
            previous = current

    return unrolled(scan_items, config.items)


class Algebra(NamedTuple):
    """States as they pass between threads and tiles: with a tag in front that counts heads, if there are any."""

    types: Types
    combine: Callable
    warp_scan: Callable
    tag: Callable  # (heads, state) -> tagged state
    untag: Callable


def make_algebra(config: TileConfig, steps: Steps, tag_type: str = "bool") -> Algebra:
    types = config.fold.state
    if not config.segmented:
        same = device(lambda heads, state: state), device(lambda state: state)
        return Algebra(types, steps.combine, make_warp_scan(steps.combine), *same)
    types = (tag_type, *types)
    combine, convert = make_segmented(steps.combine, types, COMPILER.jit), make_convert(types)
    tagging = device(lambda heads, state: convert((heads,) + state)), device(lambda tagged: tagged[1:])
    return Algebra(types, combine, make_warp_scan(combine), *tagging)


def make_tile_scan(config: TileConfig, algebra: Algebra) -> Callable:
    return make_block_scan(algebra.combine, algebra.warp_scan, algebra.types, config.threads)


def make_close_runs(config: TileConfig, steps: Steps) -> Callable:
    algebra = make_algebra(config, steps, "int32")
    share, fold_items = make_share(config.items), make_fold_items(config, steps, keep=True)
    block_scan, tag, combine = make_tile_scan(config, algebra), algebra.tag, steps.combine
    shared_over = make_shared_over(config.results, config.capacity)

    @device
    def close_runs(values: Columns, begin: int, count: int, heads: int) -> tuple[Columns, int, State]:
        """Leaves at the last item of each run the state of all its items in this tile, readable after a barrier.

        Returns those states, how many heads come before this thread's, and the tile's tagged total.
        """
        thread, states = cuda.threadIdx.x, shared_over(values)
        first, mine, active = share(thread, count)
        last_run = fold_items(mine, (values, states, first, 1, heads, begin + first))
        before, total = block_scan(tag(count_bits(heads), last_run), active)
        continued = lowest_bit(heads | 1 << mine)  # items of a run that an earlier thread began
        if (thread > 0) & (continued > 0):
            store(states, first + continued - 1, combine(before[1:], load(states, first + continued - 1)))
        return states, before[0] if thread else 0, total

    return close_runs


def make_pack(items: int, types: Types) -> Callable:
    repeat, blank = make_repeat(items), make_blank(types)

    @device
    def pack(tile: Columns, first: int, chosen: int, rank: int) -> None:
        """Moves this thread's chosen items, counted from `first`, to the tile's places from `rank` on."""
        source, target, held = advanced(tile, first), advanced(tile, rank), repeat(blank())
        if chosen:
            for k in range(items):
                held = shifted(held, load(source, k) if chosen >> k & 1 else blank())
        cuda.syncthreads()
        if chosen:
            for k in range(items):
                if chosen >> k & 1:
                    store(target, 0, held[k])
                    target = advanced(target, 1)

    return pack
