"""Scanning down the columns of a wide array, in a single pass. `../columns.py` says how it is divided into tiles."""

from collections.abc import Callable
from dataclasses import replace

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    compile_fold,
    cuda,
    i32,
    load,
    make_claim,
    make_fold_stretch,
    make_load_group,
    make_scan_stretch,
    opaque,
)
from ..._model.dtypes import size_of, word_count
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig, TileConfig, TileStatus
from ..._model.views import stored_types
from .. import columns
from ..columns import Strips


def scan(plan: Plan, problem: Problem) -> None:
    item_bytes = max(4 * word_count(problem.fold.state), size_of(stored_types(problem.source)))
    items, resident = next(shape for most, shape in tuning.columns.HELD_BANDS.items() if item_bytes <= most)
    config = replace(columns.wide_config(problem, items, resident), exclusive=problem.exclusive)
    tiles, strips = columns.cut_strips(problem, config)
    arrays = problem.by_row(problem.source), problem.by_row(problem.target), problem.per_row(problem.initial)
    columns.launch_tiles(plan, make_scan_wide, config, tiles, strips, *arrays)


def make_scan_wide(config: TileConfig, compiler: Compiler) -> Callable:
    band = StretchConfig(config.fold, config.exclusive, config.items, short=True, held=True)
    depth = config.items
    claim = make_claim(config)
    place_of = columns.make_place_of()
    load_band = make_load_group(depth)
    fold_band = make_fold_stretch(band, compiler)
    scan_band = make_scan_stretch(band, compiler)
    join_bands = columns.make_join_bands(config, compiler, scanning=True, is_narrow=False)
    blank = compile_fold(config.fold, compiler).blank

    @cuda.jit(launch_bounds=config.bounds)
    def scan_wide(strips: Strips, status: TileStatus, source: Operand, target: Operand, initial: Operand) -> None:
        ticket, _ = claim(status, 0)
        place = place_of(ticket, strips)
        row, first = max(place.row, 0), place.first

        # Load and total this thread's items. The usual, whole band has a constant count, and so no test for each item.
        source = at_row(source, row)
        if place.size == depth:
            items = load_band(source, first, depth)
            own = fold_band(items, 0, depth)
        else:
            items = load_band(source, first, i32(opaque(place.size)))
            own = fold_band(items, 0, i32(opaque(place.size))) if place.size else blank()

        # They stay in registers while it learns what lies above them.
        before = join_bands(own, place, strips, status)
        target, seed = at_row(target, row), load(initial, row)
        if place.size == depth:
            scan_band(items, target, first, first + depth, before, first > 0, seed)
        elif place.size:
            scan_band(items, target, first, first + i32(opaque(place.size)), before, first > 0, seed)

    return scan_wide
