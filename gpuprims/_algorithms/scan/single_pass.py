"""The single-pass scan: of a whole array, of each row, or of each run of equal keys.

A block totals its tile and publishes that, looks back for the total of all earlier tiles, and scans its items on from
there. So the array is read once and written once.
"""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import INDEPENDENT, FlatInput, TileConfig, TileStatus
from ..tiling import flat_input, prefetch_distance, tile_config, tile_status


def scan(plan: Plan, problem: Problem) -> None:
    heads = "keys" if problem.keys else "rows" if problem.rows > 1 else ""
    kind = {"keys": "scan by key", "rows": "scan rows", "": "scan"}[heads]
    config = tile_config(plan, kind, problem, tuple(view.type for view in problem.target), heads)

    # Tiles that hold whole rows need nothing from each other, which is worth leaving a little of each empty.
    whole_rows = config.capacity // problem.length * problem.length if problem.length <= config.capacity else 0
    if 4 * whole_rows >= tuning.FULL_ENOUGH * config.capacity:
        source = flat_input(problem, whole_rows)
        tiles, status = -(-source.size // source.span), INDEPENDENT
    else:
        source = flat_input(problem, config.capacity, prefetch_distance(kind, problem.source + problem.keys))
        tiles = -(-source.size // source.span)
        status = tile_status(plan, config, tiles, ("bool",) * config.segmented + problem.fold.state)
    target, initial = problem.flat(problem.target), problem.per_row(problem.initial)
    plan.launch(make_scan, config, tiles, config.threads, source, status, target, initial)


def make_scan(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import divide
    from ..._device.ptx import cuda
    from ..._device.tile import make_load_tile, make_share

    load_tile, scan_tile = make_load_tile(config, make_share(config.items)), make_scan_tile(config, compiler)
    has_rows = config.heads == "rows"

    @cuda.jit(launch_bounds=config.bounds)
    def single_pass_scan(source: FlatInput, status: TileStatus, target: Operand, initial: Operand) -> None:
        tile, share, _ = load_tile(source, status, 0)
        row = divide(share.position, source.row_length)[0] if has_rows else 0
        scan_tile(tile, share, status, target, initial, row)

    return single_pass_scan


def make_scan_tile(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.block import make_block_scan
    from ..._device.folds import compile_fold
    from ..._device.lookback import make_look_back
    from ..._device.ptx import cuda, device, make_shared_over
    from ..._device.staging import make_flush
    from ..._device.tile import Share, Tile, make_fold_share, make_scan_share

    # With heads, the states that pass between threads and tiles start with whether they hold one.
    segmented, window = config.segmented, config.window
    passed = compile_fold(config.fold.segmented("bool") if segmented else config.fold, compiler)
    combine, convert = passed.combine, passed.convert
    fold_share, scan_share, flush = make_fold_share(config), make_scan_share(config), make_flush(config)
    block_scan = make_block_scan(combine, passed.state, config.threads)
    publish, look_back, look_back_to_head = make_look_back(config, combine, passed.state)
    shared_over = make_shared_over(config.results, config.capacity)

    @device
    def scan_tile(tile: Tile, share: Share, status: TileStatus, target: Operand, initial: Operand, row: int) -> None:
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

        # Scan in shared memory, and write the tile out.
        results = shared_over(tile.values)
        if share.size:
            scan_share(tile, share, results, before[1:] if segmented else before, initial, row)
        flush(target, tile.begin, tile.size, results)

    return scan_tile
