"""Scanning down columns in a single pass. `../columns.py` says how narrow and wide arrays are divided."""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._model.dtypes import size_of, word_count
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig, TileConfig, TileStatus
from ..._model.views import stored_types
from .. import columns
from ..columns import Strips
from ..levels import cut_level
from ..sweeps import sweep_down, sweep_up
from ..tiling import prefetch_distance


def scan(plan: Plan, problem: Problem) -> None:
    if chunk := columns.chunk_for_one_thread(problem):
        level, config = cut_level(plan, problem, chunk), columns.stretch_config(problem)
        if level.partials:
            sweep_up(plan, level.totals_only(), config.unfinished())
            scan(plan, level.scan_above())
        sweep_down(plan, level, config)
    else:
        (_scan_narrow if problem.inner < tuning.STRIP_WIDTH else _scan_wide)(plan, problem)


def _scan_narrow(plan: Plan, problem: Problem) -> None:
    config = columns.narrow_config(plan, "scan columns", problem, problem.written)
    blocks, strips, status = columns.cut_strips(plan, problem, config)
    ahead = prefetch_distance("scan columns", problem.source) // (16 * problem.outer) * 16
    arrays = problem.flat(problem.source), problem.flat(problem.target), problem.per_row(problem.initial)
    plan.launch(make_scan_narrow, config, blocks, config.threads, strips, status, ahead, *arrays)


def _scan_wide(plan: Plan, problem: Problem) -> None:
    item_bytes = max(4 * word_count(problem.fold.state), size_of(stored_types(problem.source)))
    items, resident = next(shape for most, shape in tuning.HELD_BANDS.items() if item_bytes <= most)
    config = replace(columns.wide_config(problem, items, resident), exclusive=problem.exclusive)
    blocks, strips, status = columns.cut_strips(plan, problem, config)
    arrays = problem.by_row(problem.source), problem.by_row(problem.target), problem.per_row(problem.initial)
    plan.launch(make_scan_wide, config, blocks, config.threads, strips, status, *arrays)


def make_scan_narrow(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.ptx import cuda, make_shared_over
    from ..._device.staging import make_flush
    from ..._device.tile import make_fold_share, make_scan_share

    load_narrow, join_bands = columns.make_load_narrow(config), columns.make_join_bands(config, compiler, scanning=True)
    fold_share, scan_share = make_fold_share(config), make_scan_share(config)
    shared_over, flush = make_shared_over(config.results, config.capacity), make_flush(config)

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


def make_scan_wide(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import at_row, load, make_load_group
    from ..._device.ptx import cuda, i32, opaque
    from ..._device.thread import make_fold_stretch, make_scan_stretch

    band = StretchConfig(config.fold, config.exclusive, config.items, short=True, held=True)
    claim_place, join_bands = columns.make_claim_place(config), columns.make_join_bands(config, compiler, scanning=True)
    load_band, blank = make_load_group(config.items), compile_fold(config.fold, compiler).blank
    fold_band, scan_band = make_fold_stretch(band, compiler), make_scan_stretch(band, compiler)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_wide(strips: Strips, status: TileStatus, source: Operand, target: Operand, initial: Operand) -> None:
        # A thread's items stay in registers while it learns what lies above them.
        place, _ = claim_place(strips, status)
        row, first, stop = max(place.row, 0), place.first, place.first + place.size
        items = load_band(at_row(source, row), first, place.size)
        before = join_bands(fold_band(items, first, stop) if place.size else blank(), place, strips, status)
        if place.size:
            stop = first + i32(opaque(place.size))  # or each item's `k < size` would keep a register meanwhile
            scan_band(items, at_row(target, row), first, stop, before, first > 0, load(initial, row))

    return scan_wide
