"""Scanning down columns in a single pass, and the kernel for narrow arrays. `../columns.py` says how they are cut."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import cuda, make_flush, make_fold_share, make_scan_share, make_shared_over
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from .. import columns
from ..columns import Strips
from ..levels import cut_level
from ..sweeps import sweep_down, sweep_up
from ..tiling import prefetch_distance
from . import wide_columns


def scan(plan: Plan, problem: Problem) -> None:
    if chunk := columns.chunk_for_one_thread(problem):
        level = cut_level(plan, problem, chunk)
        config = columns.stretch_config(problem)
        if level.partials:
            sweep_up(plan, level.totals_only(), config.unfinished())
            scan(plan, level.scan_above())
        sweep_down(plan, level, config)
    else:
        (_scan_narrow if problem.inner < tuning.columns.STRIP_WIDTH else wide_columns.scan)(plan, problem)


def _scan_narrow(plan: Plan, problem: Problem) -> None:
    config = columns.narrow_config(plan, "scan columns", problem, problem.written)
    tiles, strips = columns.cut_strips(problem, config)
    ahead = prefetch_distance("scan columns", problem.source) // (16 * problem.outer) * 16
    arrays = problem.flat(problem.source), problem.flat(problem.target), problem.per_row(problem.initial)
    columns.launch_tiles(plan, make_scan_narrow, config, tiles, strips, ahead, *arrays)


def make_scan_narrow(config: TileConfig, compiler: Compiler) -> Callable:
    load_narrow = columns.make_load_narrow(config)
    join_bands = columns.make_join_bands(config, compiler, scanning=True, is_narrow=True)
    fold_share = make_fold_share(config)
    scan_share = make_scan_share(config)
    shared_over = make_shared_over(config.results, config.capacity)
    flush = make_flush(config)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_narrow(
        strips: Strips, status: TileStatus, ahead: int, source: Operand, target: Operand, initial: Operand
    ) -> None:
        place, tile, share = load_narrow(source, strips, status, ahead)
        before = join_bands(fold_share(tile, share, tile.values), place, strips, status)
        results = shared_over(tile.values)
        if share.size:
            scan_share(tile, share, results, before, initial, place.row)
        flush(target, tile.begin, tile.size, results)

    return scan_narrow
