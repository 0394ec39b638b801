"""Scanning short rows, many to a block. `../short_rows.py` says how they are divided."""

from collections.abc import Callable

from ..._device.lazy import (
    advanced,
    compile_fold,
    cuda,
    i32,
    load,
    make_flush,
    make_scan_stretch,
    make_shared_over,
    shuffle_up,
)
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..short_rows import ShortConfig, ShortRows, cut_short_rows, make_join_team, make_load_short_rows


def scan(plan: Plan, problem: Problem, config: ShortConfig) -> None:
    tiles, rows = cut_short_rows(problem, config)
    target = problem.flat(problem.target)
    initial = problem.per_row(problem.initial)
    plan.launch(make_scan_short_rows, config, tiles, config.tile.threads, rows, target, initial)


def make_scan_short_rows(config: ShortConfig, compiler: Compiler) -> Callable:
    tile, is_alone = config.tile, config.piece.short
    load_short_rows = make_load_short_rows(config)
    join_team = make_join_team(config, compiler)
    scan_stretch = make_scan_stretch(config.piece, compiler)
    blank = compile_fold(tile.fold, compiler).blank
    shared_over = make_shared_over(tile.results, tile.capacity)
    flush = make_flush(tile)
    threads = tile.threads

    @cuda.jit(launch_bounds=tile.bounds)
    def scan_short_rows(rows: ShortRows, target: Operand, initial: Operand) -> None:
        values, first_row, count, piece = load_short_rows(rows)
        results = shared_over(values)
        length = i32(rows.length)
        team_bits = i32(rows.team_bits)

        # A round for as long as the warp's first team has a row.
        local = i32(cuda.threadIdx.x >> team_bits)
        team_in_warp = i32((cuda.threadIdx.x & 31) >> team_bits)
        while i32(local - team_in_warp) < count:
            has_items = (local < count) & (piece.first < length)
            start = i32(local * length)
            row = advanced(values, start)
            before = blank()
            has_before = not is_alone and piece.lane > 0
            if not is_alone and team_bits:
                before = shuffle_up(join_team(row, piece, has_items, team_bits), 1)
            if has_items:
                seed = load(initial, first_row + local)
                scan_stretch(row, advanced(results, start), piece.first, piece.stop, before, has_before, seed)
            local = i32(local + (threads >> team_bits))
        flush(target, first_row * length, i32(count * length), results)

    return scan_short_rows
