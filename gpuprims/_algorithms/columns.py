"""What reductions and scans down columns share: when a tile suits them, and how its threads divide it.

A few long columns, such as the four of an (n, 4) array, cannot fill a warp's loads. So a tile holds a chunk of every
column, as it lies in memory. Thread t works on column t % width, in the band of rows t // width. More columns than that
need no tile: each thread takes a chunk of one, and neighbouring threads read neighbouring memory.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .. import _tuning as tuning
from .._model.dtypes import Types, size_of
from .._model.operands import Operand
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.tiles import INDEPENDENT, StretchConfig, TileConfig
from .levels import Chunks
from .tiling import tile_config


class Place(NamedTuple):
    """Where a thread of a narrow tile works."""

    row: int  # the problem's row, which is its column in memory
    band: int
    chunk: int  # of that row
    partial: int  # the index of that chunk's partial result


def narrow_config(plan: Plan, problem: Problem, results: Types) -> TileConfig | None:
    """None if tiles do not suit the problem."""
    if problem.inner >= tuning.NARROW_COLUMNS or size_of(problem.fold.state) > tuning.WIDEST_NARROW_STATE:
        return None
    config = tile_config(plan, "narrow columns", problem, results)
    height = narrow_height(config, problem)
    mostly_empty = problem.outer > 1 and 4 * problem.length < height
    too_low = height < min(tuning.LOWEST_NARROW_TILE * problem.growth, problem.length)
    return None if mostly_empty or too_low else config


def narrow_height(config: TileConfig, problem: Problem) -> int:
    return config.threads // problem.inner * config.items


def wide_chunk(problem: Problem) -> int:
    is_small = problem.rows * problem.length < tuning.FEW_ITEMS
    return (tuning.SHORT_COLUMN_CHUNK if is_small else tuning.COLUMN_CHUNK) * problem.growth


def wide_config(problem: Problem) -> StretchConfig:
    """Short columns get a kernel with no loop, whose few registers leave room for many threads."""
    config = StretchConfig.of(problem)
    if problem.length <= config.group:
        return replace(config, group=min(config.group, 4 if problem.length <= 4 else 8), short=True)
    return StretchConfig.of(problem, tuning.COLUMN_GROUP)


def make_fold_columns(config: TileConfig, compiler: Compiler) -> Callable:
    from .._device.block import make_column_scan
    from .._device.folds import compile_fold
    from .._device.memory import divide
    from .._device.ptx import cuda, device
    from .._device.staging import make_await_fetches, make_claim, make_fetch
    from .._device.tile import Share, Tile, make_fold_share, make_share

    fold = compile_fold(config.fold, compiler)
    claim, fetch, await_fetches = make_claim(config), make_fetch(config), make_await_fetches(config)
    share_of, fold_share = make_share(config.items), make_fold_share(config)
    column_scan = make_column_scan(fold.combine, fold.state, config.threads)

    @device
    def fold_columns(source: Operand, chunks: Chunks) -> tuple[Tile, Share, Place, Operand]:
        """Loads this block's tile. Also returns, for each thread, the state of its column down to its own last item."""
        number, arrival = claim(INDEPENDENT, 0)
        outer, chunk = divide(number, chunks.per_row)
        top, width = chunk * chunks.size, chunks.inner.size
        height = chunks.size if top + chunks.size < chunks.length else chunks.length - top
        begin = (outer * chunks.length + top) * width
        tile = Tile(number, begin, height * width, fetch(source, begin, height * width, arrival, 0), 0)
        await_fetches(arrival)

        band, column = divide(cuda.threadIdx.x, chunks.inner)
        rows = share_of(band, top, height)
        share = Share(rows.first * width + column, rows.size, width, rows.position, rows.owners)
        states = column_scan(fold_share(tile, share, tile.values), width, share.owners * width)
        return tile, share, Place(outer * width + column, band, chunk, number * width + column), states

    return fold_columns
