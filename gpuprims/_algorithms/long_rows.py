"""What reductions and scans of long rows share: cutting each row into tiles of its own.

Tiles start at the row's start and their size follows from its length, so a row's bits do not depend on its neighbours.
Tickets go to every row's first tile, then every row's second: in a batch, what a tile waits for is long since done.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .. import _tuning as tuning
from .._device.lazy import Arrival, device, divide, i32, make_claim
from .._model.dtypes import Types
from .._model.operands import Divisor, Operand, divisor
from .._model.plan import Plan
from .._model.problem import Problem
from .._model.rounding import ceil_div, round_up
from .._model.tiles import TileConfig, TileStatus
from .tiling import prefetch_distance, tile_config


class LongRows(NamedTuple):
    values: Operand
    number: Divisor
    length: int
    span: int  # items from one tile's start to the next's
    prefetch: int  # how many items ahead in its row a block asks for in L2


class Chunk(NamedTuple):
    """One tile's part of a row."""

    row: int
    number: int
    begin: int
    size: int
    status: TileStatus  # of the row's own tree


def cut_rows(plan: Plan, kind: str, problem: Problem, results: Types = ()) -> tuple[TileConfig, int, LongRows]:
    """Also returns how many tiles a row has."""
    config = tile_config(plan, kind, problem, results)
    rows, length = problem.rows, problem.length
    if rows > 1 or problem.fold.folds_at_once:  # whose bits depend on its threads, but must not on the rows
        config = _without_idle_warps(config, length)
    # Equal tiles, in whole warps, so that no row ends in a nearly empty block.
    tiles = ceil_div(length, config.capacity)
    span = round_up(ceil_div(length, tiles), 32 * config.items)
    distance = prefetch_distance(kind, problem.source) if rows <= tuning.rows.MOST_PREFETCHED else 0
    tiles_ahead = (distance // config.capacity + rows // 2) // rows
    return config, tiles, LongRows(problem.by_row(problem.source), divisor(rows), length, span, tiles_ahead * span)


def _without_idle_warps(config: TileConfig, length: int) -> TileConfig:
    """Smaller blocks leave room for more rows at once. The warps that remain do just what they did."""
    threads = config.threads
    while threads > tuning.rows.FEWEST_THREADS and length <= threads // 2 * config.items:
        threads //= 2
    if threads == config.threads:
        return config
    return replace(config, threads=threads, blocks=config.blocks * (config.threads // threads) * 3 // 4, window=1)


def make_claim_chunk(config: TileConfig) -> Callable:
    claim = make_claim(config)

    @device
    def claim_chunk(rows: LongRows, status: TileStatus) -> tuple[Chunk, Arrival]:
        ticket, arrival = claim(status, 0)
        number, row = divide(ticket, rows.number)
        begin = number * rows.span
        tree = status.address + row * status.tree_bytes
        own = TileStatus(tree, status.epoch, status.tiles, status.last_ticket, status.tree_bytes)
        return Chunk(row, i32(number), begin, i32(min(rows.span, rows.length - begin)), own), arrival

    return claim_chunk
