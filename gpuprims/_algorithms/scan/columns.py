"""Scanning down columns: reduce each chunk, scan those totals, and scan each chunk on from the one before.

`../columns.py` says how narrow and wide arrays are divided.
"""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig
from ..columns import make_fold_columns, narrow_config, narrow_height, wide_chunk, wide_config
from ..levels import Chunks, cut_level
from ..reduce.columns import reduce_narrow
from ..sweeps import sweep_down, sweep_up


def scan(plan: Plan, problem: Problem) -> None:
    if config := narrow_config(plan, problem, tuple(view.type for view in problem.target)):
        _scan_narrow(plan, problem, config)
    else:
        _scan_wide(plan, problem)


def _scan_wide(plan: Plan, problem: Problem) -> None:
    fills_gpu = problem.rows >= tuning.ENOUGH_COLUMNS
    level = cut_level(plan, problem, tuning.LONGEST_COLUMN if fills_gpu else wide_chunk(problem))
    if level.partials:
        sweep_up(plan, level.totals_only(), wide_config(problem).unfinished())
        scan(plan, level.scan_above())
    sweep_down(plan, level, wide_config(problem))


def _scan_narrow(plan: Plan, problem: Problem, config: TileConfig) -> None:
    level = cut_level(plan, problem, narrow_height(config, problem))
    if level.partials:
        upward = replace(config, fold=problem.fold.unfinished(), results=(), exclusive=False)
        reduce_narrow(plan, level.totals_only(), upward)
        scan(plan, level.scan_above())
    arrays = problem.flat(problem.source), problem.flat(problem.target), problem.per_row(problem.initial)
    tiles = problem.outer * level.chunks.per_row.size
    plan.launch(make_scan_narrow, config, tiles, config.threads, level.chunks, *arrays)


def make_scan_narrow(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import load
    from ..._device.ptx import cuda, make_shared_over
    from ..._device.staging import make_flush
    from ..._device.tile import Tile, make_scan_share

    fold = compile_fold(config.fold, compiler)
    combine, blank = fold.combine, fold.blank
    fold_columns, scan_share = make_fold_columns(config, compiler), make_scan_share(config)
    shared_over, flush = make_shared_over(config.results, config.capacity), make_flush(config)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_narrow(chunks: Chunks, source: Operand, target: Operand, initial: Operand) -> None:
        tile, share, place, states = fold_columns(source, chunks)
        results, width = shared_over(tile.values), chunks.inner.size
        if share.size:
            # What lies above this thread's items: in the tile, and then in earlier chunks.
            before = load(states, cuda.threadIdx.x - width) if place.band else blank()
            if place.chunk:
                above = load(chunks.partials, place.partial - width)
                before = combine(above, before) if place.band else above
            tile = Tile(tile.number, tile.begin, tile.size, tile.values, heads=0 if share.position else 1)
            scan_share(tile, share, results, before, initial, place.row)
        flush(target, tile.begin, tile.size, results)

    return scan_narrow
