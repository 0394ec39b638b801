"""A cumsum of floats that never falls, and that repeats itself exactly at a zero.

Neighbouring sums come from different groupings, so they can differ by a rounding error in either direction. The first
scan blanks the sums at zeros, and a second takes the running maximum, which no grouping rounds. A long row's tile does
both while it is in shared memory.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._device.lazy import Tile, at_row, cuda, make_flush
from ..._model import dtypes
from ..._model.functions import Function
from ..._model.operands import Operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from ..._model.views import View
from ..long_rows import LongRows, cut_rows
from ..short_rows import short_config
from ..tiling import tile_status
from . import choose
from .single_pass import make_load_chunk, make_scan_tile


class MonotoneConfig(NamedTuple):
    sums: TileConfig
    peaks: TileConfig


def _blanked_sums(problem: Problem) -> Problem:
    """Its state is a sum, and whether the last value in it was not zero."""
    fold = replace(
        problem.fold,
        types=(*problem.fold.types, "bool"),
        combine=Function.of(lambda a, b: (a[0] + b[0], b[1])),
        tupled=True,
        lift=Function.of(lambda value: (value, value != 0)),
        read=(dtypes.working(problem.source[0].type),),
        finish=Function.of(lambda state, _: (state[0] if state[1] else np.float32(-math.inf),)),
        for_nan=problem.fold.for_nan and (0, False),
        commutative=False,
    )
    return replace(problem, fold=fold, initial=(*problem.initial, View.number(1, problem.initial[0].shape)))


def scan(plan: Plan, problem: Problem, method: str) -> None:
    # Where there is no initial value, `problem.initial` holds zeros.
    sums = _blanked_sums(problem)
    largest = replace(fold_of("max", problem.fold.results), seeded=True)
    peaks = replace(problem, fold=largest, source=problem.target, exclusive=False)
    is_by_rows = plan.gpu and method == "auto" and problem.inner == 1
    if not is_by_rows or short_config(plan, "scan short rows", sums, sums.written):
        choose.scan(plan, sums, method)
        choose.scan(plan, peaks, method)
        return

    # Each row has two trees.
    config, tiles, rows = cut_rows(plan, "scan", sums, sums.written)
    status = tile_status(plan, config, tiles, sums.fold.state, trees=sums.rows, width=2)
    both = MonotoneConfig(config, replace(config, fold=largest, exclusive=False))
    arrays = sums.by_row(sums.target), sums.per_row(sums.initial), peaks.per_row(peaks.initial)
    plan.launch(make_monotone_scan, both, sums.rows * tiles, config.threads, rows, status, *arrays)


def make_monotone_scan(config: MonotoneConfig, compiler: Compiler) -> Callable:
    load_chunk = make_load_chunk(config.sums)
    flush = make_flush(config.sums)
    scan_sums, scan_peaks = (make_scan_tile(one, compiler) for one in config)

    @cuda.jit(launch_bounds=config.sums.bounds)
    def monotone_scan(rows: LongRows, status: TileStatus, target: Operand, initial: Operand, least: Operand) -> None:
        chunk, tile, share = load_chunk(rows, status)
        sums = scan_sums(tile, share, chunk.status, initial, chunk.row)

        # A thread rereads only its own items, so no barrier is needed.
        second_tree = chunk.status.address + (status.tree_bytes >> 1)
        status = TileStatus(second_tree, status.epoch, status.tiles, status.last_ticket, status.tree_bytes)
        peaks = scan_peaks(Tile(tile.number, tile.begin, tile.size, sums, tile.heads), share, status, least, chunk.row)
        flush(at_row(target, chunk.row), tile.begin, tile.size, peaks)

    return monotone_scan
