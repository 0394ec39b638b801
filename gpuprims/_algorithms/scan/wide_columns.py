"""Scanning down the columns of a wide array, in a single pass. `../columns.py` says how it is divided into tiles.

Where there are columns enough to fill the GPU, each is walked by one thread instead. That thread groups the items just
as the tiles would, so a batch's size can choose between the two without changing a bit.
"""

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
from ..tiling import prefetch_distance


def scan(plan: Plan, problem: Problem) -> None:
    item_bytes = max(4 * word_count(problem.fold.state), size_of(stored_types(problem.source)))
    items, resident = next(shape for most, shape in tuning.HELD_BANDS.items() if item_bytes <= most)
    config = replace(columns.wide_config(problem, items, resident), exclusive=problem.exclusive)
    tiles, strips = columns.cut_strips(problem, config)
    arrays = problem.by_row(problem.source), problem.by_row(problem.target), problem.per_row(problem.initial)
    if problem.rows >= tuning.FEWEST_WALKED and tiles <= columns.two_levels(config):
        sizes = problem.rows, strips.length, strips.bands.size
        plan.launch(
            make_walk,
            replace(config, blocks=tuning.WALKING_BLOCKS),
            -(-problem.rows // config.threads),
            config.threads,
            *sizes,
            *arrays,
        )
    else:
        ahead = prefetch_distance("scan wide columns", problem.source) // config.capacity
        columns.launch_tiles(plan, make_scan_wide, config, tiles, strips, ahead, tuning.PREFETCH_STEP, *arrays)


def _make_band(config: TileConfig, compiler: Compiler) -> tuple[Callable, Callable]:
    """A band's items stay in registers between its two functions.

    Each treats the usual, whole band apart: with a constant count, no item needs a test of its own.
    """
    from ..._device.folds import State, compile_fold
    from ..._device.memory import make_load_group
    from ..._device.ptx import device, i32, opaque
    from ..._device.thread import make_fold_stretch, make_scan_stretch

    band, depth = StretchConfig(config.fold, config.exclusive, config.items, short=True, held=True), config.items
    load_group, blank = make_load_group(depth), compile_fold(config.fold, compiler).blank
    fold_stretch, scan_stretch = make_fold_stretch(band, compiler), make_scan_stretch(band, compiler)

    @device
    def load_band(column: Operand, first: int, size: int) -> tuple[tuple, State]:
        """Its items, and their total."""
        if size == depth:
            items = load_group(column, first, depth)
            return items, fold_stretch(items, 0, depth)
        items = load_group(column, first, i32(opaque(size)))
        return items, fold_stretch(items, 0, i32(opaque(size))) if size else blank()

    @device
    def scan_band(items: tuple, column: Operand, first: int, size: int, before: State, initial: State) -> None:
        if size == depth:
            scan_stretch(items, column, first, first + depth, before, first > 0, initial)
        elif size:
            scan_stretch(items, column, first, first + i32(opaque(size)), before, first > 0, initial)

    return load_band, scan_band


def make_scan_wide(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import at_row, load
    from ..._device.ptx import cuda, i32, prefetch_item
    from ..._device.staging import make_claim

    claim, place_of, (load_band, scan_band) = make_claim(config), columns.make_place_of(), _make_band(config, compiler)
    join_bands = columns.make_join_bands(config, compiler, scanning=True, is_narrow=False)

    @cuda.jit(launch_bounds=config.bounds)
    def scan_wide(
        strips: Strips, status: TileStatus, ahead: int, step: int, source: Operand, target: Operand, initial: Operand
    ) -> None:
        ticket, _ = claim(status, 0)
        place = place_of(ticket, strips)
        row = max(place.row, 0)
        items, own = load_band(at_row(source, row), place.first, place.size)
        if ahead:
            later = place_of(ticket + ahead, strips)
            k = i32(later.column & step - 1)
            while k < later.size:
                prefetch_item(at_row(source, later.row), later.first + k)
                k = i32(k + step)
        before = join_bands(own, place, strips, status)
        scan_band(items, at_row(target, row), place.first, place.size, before, load(initial, row))

    return scan_wide


def make_walk(config: TileConfig, compiler: Compiler) -> Callable:
    from ..._device.folds import compile_fold
    from ..._device.memory import at_row, load
    from ..._device.ptx import cuda, i32

    fold, (load_band, scan_band) = compile_fold(config.fold, compiler), _make_band(config, compiler)
    combine, blank, depth, siblings = fold.combine, fold.blank, config.items, 1 << config.radix_bits

    @cuda.jit(launch_bounds=config.bounds)
    def walk(rows: int, length: int, bands: int, source: Operand, target: Operand, initial: Operand) -> None:
        row = cuda.blockIdx.x * cuda.blockDim.x + cuda.threadIdx.x
        if row >= rows:
            return
        source, target, seed = at_row(source, row), at_row(target, row), load(initial, row)

        # The totals so far: of this tile's bands, of this group's tiles, of whole groups, and of all earlier tiles.
        in_tile = in_group = of_groups = earlier = blank()
        first = band = tile = i32(0)
        while first < i32(length):
            size = i32(min(i32(length - first), depth))
            items, own = load_band(source, first, size)
            before = (combine(earlier, in_tile) if tile else in_tile) if band else earlier
            scan_band(items, target, first, size, before, seed)
            in_tile = combine(in_tile, own) if band else own
            first, band = i32(first + depth), i32(band + 1)
            if band == i32(bands):
                in_group = combine(in_group, in_tile) if tile & siblings - 1 else in_tile
                earlier = combine(of_groups, in_group) if tile >= siblings else in_group
                band, tile = i32(0), i32(tile + 1)
                of_groups = of_groups if tile & siblings - 1 else earlier

    return walk
