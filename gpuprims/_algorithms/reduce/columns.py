"""Reducing down columns in one launch. `../columns.py` says how narrow and wide arrays are divided."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    compile_fold,
    cuda,
    device,
    load,
    make_claim,
    make_fold_share,
    make_fold_stretch,
    store,
)
from ..._model.dtypes import word_count
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import StretchConfig, TileConfig, TileStatus
from .. import columns
from ..columns import Place, Strips
from ..levels import RowResults, cut_level, row_results
from ..sweeps import sweep_up


def reduce(plan: Plan, problem: Problem) -> None:
    if chunk := columns.chunk_for_one_thread(problem):
        level = cut_level(plan, problem, chunk)
        sweep_up(plan, level, columns.stretch_config(problem))
        if level.partials:
            reduce(plan, level.reduction_above())
    elif problem.inner < tuning.columns.STRIP_WIDTH:
        config = columns.narrow_config(plan, "reduce columns", problem)
        tiles, strips = columns.cut_strips(problem, config)
        arrays = problem.flat(problem.source), row_results(problem)
        columns.launch_tiles(plan, make_reduce_narrow, config, tiles, strips, *arrays)
    else:
        group = tuning.columns.GROUP if problem.fold.at_once else StretchConfig.of(problem, tuning.columns.GROUP).group
        is_capped = problem.fold.folds_at_once and plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES
        config = columns.wide_config(problem, group, blocks=tuning.tiles.AT_ONCE_BLOCKS if is_capped else 1)
        tiles, strips = columns.cut_strips(problem, config, _deepest_band(problem))
        arrays = problem.by_row(problem.source), row_results(problem)
        columns.launch_tiles(plan, make_reduce_wide, config, tiles, strips, *arrays)


def _deepest_band(problem: Problem) -> int:
    """Deep bands spare joining them, but leave few threads: that matters more, the more there is to combine."""
    is_large = (
        problem.length * problem.inner >= tuning.columns.DEEP_BAND_ITEMS * min(word_count(problem.fold.state), 4) ** 2
    )
    return tuning.columns.DEEP_BAND if is_large else tuning.columns.SHALLOW_BAND


def _make_conclude_column(config: TileConfig, compiler: Compiler, is_narrow: bool) -> Callable:
    join_bands = columns.make_join_bands(config, compiler, scanning=False, is_narrow=is_narrow)
    conclude = compile_fold(config.fold, compiler).conclude

    @device
    def conclude_column(own: State, place: Place, strips: Strips, status: TileStatus, results: RowResults) -> None:
        """The thread with a column's last item writes its result."""
        total = join_bands(own, place, strips, status)
        if (place.size > 0) & (place.first + place.size == strips.length):
            store(results.target, place.row, conclude(total, load(results.initial, place.row), results.counted))

    return conclude_column


def make_reduce_narrow(config: TileConfig, compiler: Compiler) -> Callable:
    load_narrow = columns.make_load_narrow(config)
    fold_share = make_fold_share(config)
    conclude_column = _make_conclude_column(config, compiler, is_narrow=True)

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_narrow(strips: Strips, status: TileStatus, source: Operand, results: RowResults) -> None:
        place, tile, share = load_narrow(source, strips, status, 0)
        conclude_column(fold_share(tile, share, tile.values), place, strips, status, results)

    return reduce_narrow


def make_reduce_wide(config: TileConfig, compiler: Compiler) -> Callable:
    claim, place_of = make_claim(config), columns.make_place_of()
    conclude_column = _make_conclude_column(config, compiler, is_narrow=False)
    fold_stretch = make_fold_stretch(StretchConfig(config.fold, False, config.items), compiler)
    blank = compile_fold(config.fold, compiler).blank

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_wide(strips: Strips, status: TileStatus, source: Operand, results: RowResults) -> None:
        ticket, _ = claim(status, 0)
        place = place_of(ticket, strips)
        own = fold_stretch(at_row(source, place.row), place.first, place.first + place.size) if place.size else blank()
        conclude_column(own, place, strips, status, results)

    return reduce_wide
