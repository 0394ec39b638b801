"""What reductions and scans of short rows share: a tile holds as many whole rows as fit.

Each row is split between an aligned team of 1 to 32 lanes, in a way that follows from its length alone. A lane folds
its piece, and shuffles join the team. The teams take the tile's rows in rounds, with no barrier between them.
"""

from collections.abc import Callable
from typing import NamedTuple

from .. import _tuning as tuning
from .._device.lazy import (
    State,
    compile_fold,
    cuda,
    device,
    i32,
    make_await_fetches,
    make_claim,
    make_fetch,
    make_fold_stretch,
    shuffle_up,
)
from .._model.dtypes import SIZES, Types, word_count
from .._model.operands import Operand
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.rounding import ceil_div
from .._model.sizes import larger, smaller
from .._model.tiles import INDEPENDENT, StretchConfig, TileConfig
from .._model.views import stored_types
from .tiling import tile_config


class ShortConfig(NamedTuple):
    tile: TileConfig
    piece: StretchConfig


class ShortRows(NamedTuple):
    values: Operand
    number: int
    length: int
    per_tile: int
    team_bits: int  # a row has 2^team_bits lanes
    piece: int  # items for each of them


class Piece(NamedTuple):
    """One lane's part of each row that its team takes."""

    lane: int  # in the team
    first: int
    stop: int


class ShortTile(NamedTuple):
    values: Operand  # in shared memory
    first_row: int
    rows: int
    piece: Piece  # this lane's


def short_config(plan: Plan, kind: str, problem: Problem, results: Types = ()) -> ShortConfig | None:
    """None unless the rows are short."""
    tile = tile_config(plan, kind, problem, results)
    if problem.length > tile.capacity // tuning.rows.FEWEST_SHORT:
        return None
    widest = max(SIZES[name] for name in ("int16", *stored_types(problem.source), *results))
    group = min(tuning.tasks.group_of_bytes(widest, 16), StretchConfig.of(problem).group)
    return ShortConfig(tile, StretchConfig(problem.fold, problem.exclusive, group, short=problem.length <= group))


def cut_short_rows(problem: Problem, config: ShortConfig) -> tuple[int, ShortRows]:
    """Also returns the number of tiles."""
    length = problem.length
    group = config.piece.group
    is_light = word_count(problem.fold.state) <= 2
    wanted = tuning.rows.LIGHT_PIECE if is_light and not problem.fold.costly else tuning.rows.HEAVY_PIECE
    team_bits = 0 if config.piece.short else smaller(((length - 1) // wanted).bit_length(), 5)

    # A piece is an odd number of loads, so that lanes use different banks. Loads are wide if all rows stay aligned.
    per_load = larger(group - group * (length % group), 1)
    loads = ceil_div(length, per_load << team_bits)
    piece = (loads // 2 * 2 + 1) * per_load
    per_tile = config.tile.capacity // length
    rows = ShortRows(problem.flat(problem.source), problem.rows, length, per_tile, team_bits, piece)
    return ceil_div(problem.rows, per_tile), rows


def make_load_short_rows(config: ShortConfig) -> Callable:
    claim = make_claim(config.tile)
    fetch = make_fetch(config.tile)
    await_fetches = make_await_fetches(config.tile)

    @device
    def load_short_rows(rows: ShortRows) -> ShortTile:
        number, arrival = claim(INDEPENDENT, 0)
        first_row = number * rows.per_tile
        count = i32(min(rows.per_tile, rows.number - first_row))
        values = fetch(rows.values, first_row * rows.length, i32(count * rows.length), arrival, 0)
        lane = i32(cuda.threadIdx.x & ((1 << rows.team_bits) - 1))
        first = i32(lane * rows.piece)
        await_fetches(arrival)
        return ShortTile(values, first_row, count, Piece(lane, first, i32(min(first + rows.piece, rows.length))))

    return load_short_rows


def make_join_team(config: ShortConfig, compiler: Compiler) -> Callable:
    fold = compile_fold(config.tile.fold, compiler)
    fold_stretch = make_fold_stretch(config.piece, compiler)
    combine, blank = fold.combine, fold.blank
    is_alone = config.piece.short

    @device
    def join_team(row: Operand, piece: Piece, has_items: bool, team_bits: int) -> State:
        """The state of the row up to the end of this lane's piece. The whole warp calls it."""
        state = fold_stretch(row, piece.first, piece.stop) if has_items else blank()
        reach = i32(1)
        while not is_alone and reach < i32(1 << team_bits):
            earlier = shuffle_up(state, reach)
            if has_items & (piece.lane >= reach):
                state = combine(earlier, state)
            reach = i32(2 * reach)
        return state

    return join_team
