"""Scanning each run of equal keys: the single-pass scan of rows laid end to end, with a head at each run and row."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import cuda, make_flush, make_load_tile
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import INDEPENDENT, FlatInput, TileConfig, TileStatus
from ..scan.single_pass import make_scan_tile
from ..tiling import flat_input, prefetch_distance, tile_config, tile_status


def scan_runs(plan: Plan, problem: Problem) -> None:
    config = tile_config(plan, "scan by key", problem, problem.written, heads="keys")

    # Tiles that hold whole rows need nothing from each other, which is worth leaving a little of each empty.
    whole_rows = config.capacity // problem.length * problem.length if problem.length <= config.capacity else 0
    if 4 * whole_rows >= tuning.tiles.FULL_ENOUGH * config.capacity:
        source = flat_input(problem, whole_rows)
        tiles = ceil_div(source.size, source.span)
        status = INDEPENDENT
    else:
        source = flat_input(problem, config.capacity, prefetch_distance("scan by key", problem.source + problem.keys))
        tiles = ceil_div(source.size, source.span)
        status = tile_status(plan, config, tiles, ("bool", *problem.fold.state))
    target = problem.flat(problem.target)
    initial = problem.per_row(problem.initial)
    plan.launch(make_scan_runs, config, tiles, config.threads, source, status, target, initial)


def make_scan_runs(config: TileConfig, compiler: Compiler) -> Callable:
    load_tile = make_load_tile(config)
    scan_tile = make_scan_tile(config, compiler)
    flush = make_flush(config)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_runs(source: FlatInput, status: TileStatus, target: Operand, initial: Operand) -> None:
        tile, share, _ = load_tile(source, status, 0)
        flush(target, tile.begin, tile.size, scan_tile(tile, share, status, initial, 0))

    return scan_runs
