"""The single-pass scan of long rows.

A block totals its tile and publishes that, looks back for the total of its row's earlier tiles, and scans its items on
from there. So the array is read once and written once.
"""

from collections.abc import Callable

from ..._device.lazy import (
    Share,
    Tile,
    at_row,
    compile_fold,
    cuda,
    device,
    make_await_fetches,
    make_block_scan,
    make_fetch,
    make_flush,
    make_fold_share,
    make_look_back,
    make_scan_share,
    make_share,
    make_shared_over,
)
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from ..long_rows import Chunk, LongRows, cut_rows, make_claim_chunk
from ..tiling import tile_status


def scan(plan: Plan, problem: Problem) -> None:
    config, tiles, rows = cut_rows(plan, "scan", problem, problem.written)
    status = tile_status(plan, config, tiles, problem.fold.state, trees=problem.rows)
    target = problem.by_row(problem.target)
    initial = problem.per_row(problem.initial)
    plan.launch(make_scan, config, problem.rows * tiles, config.threads, rows, status, target, initial)


def make_scan(config: TileConfig, compiler: Compiler) -> Callable:
    load_chunk = make_load_chunk(config)
    scan_tile = make_scan_tile(config, compiler)
    flush = make_flush(config)

    @cuda.jit(launch_bounds=config.bounds)
    def single_pass_scan(rows: LongRows, status: TileStatus, target: Operand, initial: Operand) -> None:
        chunk, tile, share = load_chunk(rows, status)
        results = scan_tile(tile, share, chunk.status, initial, chunk.row)
        flush(at_row(target, chunk.row), tile.begin, tile.size, results)

    return single_pass_scan


def make_load_chunk(config: TileConfig) -> Callable:
    claim_chunk = make_claim_chunk(config)
    share_of = make_share(config.items)
    fetch = make_fetch(config)
    await_fetches = make_await_fetches(config)

    @device
    def load_chunk(rows: LongRows, status: TileStatus) -> tuple[Chunk, Tile, Share]:
        chunk, arrival = claim_chunk(rows, status)
        ahead = rows.prefetch if chunk.begin + rows.prefetch + chunk.size <= rows.length else 0
        values = fetch(at_row(rows.values, chunk.row), chunk.begin, chunk.size, arrival, ahead)
        share = share_of(cuda.threadIdx.x, chunk.begin, chunk.size)
        await_fetches(arrival)
        return chunk, Tile(chunk.number, chunk.begin, chunk.size, values, 0 if share.position else 1), share

    return load_chunk


def make_scan_tile(config: TileConfig, compiler: Compiler) -> Callable:
    # With heads, the states that pass between threads and tiles start with whether they hold one.
    segmented, window = config.segmented, config.window
    passed = compile_fold(config.fold.segmented("bool") if segmented else config.fold, compiler)
    combine, convert = passed.combine, passed.convert
    fold_share = make_fold_share(config)
    scan_share = make_scan_share(config)
    block_scan = make_block_scan(combine, passed.state, config.threads)
    publish, look_back, look_back_to_head = make_look_back(config, combine, passed.state)
    shared_over = make_shared_over(config.results, config.capacity)

    @device
    def scan_tile(tile: Tile, share: Share, status: TileStatus, initial: Operand, row: int) -> Operand:
        """Returns the results, in shared memory. Keyed and segmented scans use it too."""
        # What comes before each thread in this tile. Nothing carries over an empty tile, so it counts as a head.
        own = fold_share(tile, share, tile.values)
        tagged = convert((tile.heads if tile.size else 1,) + own) if segmented else own
        before, total = block_scan(tagged, share.owners)

        # And in earlier tiles.
        if status.address:
            publish(status, tile.number, total)
            if tile.number:
                if segmented:
                    earlier = look_back_to_head(status, tile.number, total[0])
                else:
                    earlier = look_back(status, tile.number, window)
                before = combine(earlier, before) if (cuda.threadIdx.x > 0) & (share.size > 0) else earlier

        # Each thread scans its items on from there.
        results = shared_over(tile.values)
        if share.size:
            scan_share(tile, share, results, before[1:] if segmented else before, initial, row)
        return results

    return scan_tile
