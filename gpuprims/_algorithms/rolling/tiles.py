"""Windows along a GPU's rows, in one launch that reads the array once.

A block stages a tile in shared memory, with the halo of items before it that its first window needs. Threads total a
chunk each, join those totals into their middles, and sweep. A chunk is odd here, which avoids bank conflicts.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    advanced,
    at_row,
    cuda,
    device,
    divide,
    i32,
    load,
    make_await_fetches,
    make_blank,
    make_claim,
    make_fetch,
    make_flush,
    make_repeat,
    make_shared,
    make_shared_over,
    store,
    store_group,
)
from ..._model.dtypes import size_of
from ..._model.operands import Divisor, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import INDEPENDENT, TileConfig, TileStatus
from ..._model.views import stored_types
from ..tiling import BLOCK_BYTES, prefetch_distance, staged_bytes
from .chunks import make_finish_chunk
from .problem import Rolling, RollingConfig, Windows, make_combine, make_fold_range

_BESIDE_A_TILE = 2 << 10  # bytes of shared memory, for small things and the system


class RollingTile(NamedTuple):
    rolling: RollingConfig
    tile: TileConfig


class Tiling(NamedTuple):
    tiles: Divisor  # in a row
    halo: int  # chunks
    prefetch: int  # how many items ahead a block asks for in L2


def config_for(plan: Plan, rolling: Rolling, window: int) -> RollingTile | None:
    """None unless tiles suit."""
    statistics, threads = rolling.statistics, tuning.rolling.THREADS
    if not plan.gpu or rolling.axes.inner or statistics.lifted or rolling.words > tuning.rolling.MOST_WORDS:
        return None
    results = stored_types(rolling.target)
    item_bytes, state_bytes = staged_bytes(rolling.source, results), 2 * size_of(statistics.state)
    room = (BLOCK_BYTES // threads - state_bytes) // item_bytes  # items for each thread
    chunk = min(tuning.rolling.odd_chunk_for(rolling.words), (room - 1) | 1)
    capacity = threads * chunk
    if not 1 < chunk <= window <= capacity // tuning.rolling.HALO_SHARE or 2 * rolling.length < capacity:
        return None
    fitting = plan.chip.shared_bytes // (capacity * item_bytes + threads * state_bytes + _BESIDE_A_TILE)
    blocks = min(tuning.rolling.blocks_for(rolling.words, chunk, has_columns=False), fitting)
    tile = TileConfig(statistics.folds[0], threads, chunk, results, plan.chip.loading, 0, blocks, 0)
    return RollingTile(rolling.config(plan, chunk)._replace(is_staged=True), tile)


def roll(plan: Plan, rolling: Rolling, config: RollingTile, window: int, lead: int) -> None:
    threads, chunk = config.tile.threads, config.tile.items
    halo = ceil_div(window, chunk)
    tiles = ceil_div(rolling.length, (threads - halo) * chunk)
    windows = rolling.windows(window, lead, wholes=window // chunk - 1)
    tiling = Tiling(divisor(tiles), halo, prefetch_distance("rolling", rolling.source))
    plan.launch(make_roll_tile, config, rolling.rows * tiles, threads, windows, tiling, INDEPENDENT)


def _make_join_chunks(config: RollingConfig, compiler: Compiler) -> Callable:
    threads, combine = tuning.rolling.THREADS, make_combine(config, compiler)
    shared = make_shared(config.statistics.state, 2 * threads)

    @device
    def join_chunks(run: State, wholes: int, total: State) -> State:
        """From each thread's `run`, the total of those of the `wholes` threads before this one.

        Each round doubles the run that ends with a thread's chunk. The total takes one for each bit of `wholes`.
        """
        thread, runs, half, reach = cuda.threadIdx.x, shared(), i32(0), i32(1)
        while reach <= wholes:
            store(runs, i32(half + thread), run)
            cuda.syncthreads()
            if ((wholes & reach) != 0) & (thread >= wholes):
                total = combine(load(runs, i32(half + thread - 1 - (wholes & (reach - 1)))), total)
            if thread >= reach:
                run = combine(load(runs, i32(half + thread - reach)), run)
            half, reach = i32(threads - half), i32(2 * reach)  # taking turns in two halves spares a barrier
        return total

    return join_chunks


def make_roll_tile(config: RollingTile, compiler: Compiler) -> Callable:
    rolling, tile = config
    threads, chunk = tile.threads, tile.items
    claim, fetch, await_fetches, flush = make_claim(tile), make_fetch(tile), make_await_fetches(tile), make_flush(tile)
    fold_range, join_chunks = make_fold_range(rolling, compiler), _make_join_chunks(rolling, compiler)
    finish_chunk, shared_over = make_finish_chunk(rolling, compiler), make_shared_over(tile.results, tile.capacity)
    repeat, blank = make_repeat(chunk), make_blank(rolling.results)

    @cuda.jit(launch_bounds=tile.bounds)
    def roll_tile(windows: Windows, tiling: Tiling, status: TileStatus) -> None:
        thread, halo, lead, length = cuda.threadIdx.x, i32(tiling.halo), i32(windows.lead), windows.length
        block, arrival = claim(status, 0)
        row, number = divide(block, tiling.tiles)

        # Stage the items that the tile's windows hold.
        first_result = number * i32((threads - halo) * chunk)
        origin = first_result + lead - halo * chunk
        begin = max(origin, 0)
        size = i32(min(origin + threads * chunk, length) - begin)
        ahead = tiling.prefetch if begin + tiling.prefetch + size <= length else 0
        items = fetch(at_row(windows.source, row), begin, size, arrival, ahead)
        await_fetches(arrival)

        # From here on the tile stands for the row. The halo's threads only total their chunks.
        first, count = i32(first_result - begin), i32(min((threads - halo) * chunk, length - first_result))
        own, staged, neutral = i32(first + (thread - halo) * chunk), shared_over(items), load(windows.ends.neutral, 0)
        in_tile = Windows(items, size, staged, size, i32(windows.window), lead, i32(windows.wholes), windows.ends)
        total = fold_range(items, size, i32(own + lead), i32(own + lead + chunk), neutral)
        wholes = join_chunks(total, in_tile.wholes, neutral)
        has_results = (first <= own) & (own < first + count)
        results = finish_chunk(in_tile, 0, own, wholes) if has_results else repeat(blank())

        # Each result takes its item's place, once no thread needs that.
        cuda.syncthreads()
        if has_results:
            store_group(staged, own, i32(size - own), results)
        flush(at_row(windows.target, row), first_result, count, advanced(staged, first))

    return roll_tile
