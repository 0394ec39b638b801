"""Reducing short rows, many to a block. `../short_rows.py` says how they are divided."""

from collections.abc import Callable

from ..._device.lazy import advanced, compile_fold, cuda, i32, load, store
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..levels import RowResults, row_results
from ..short_rows import ShortConfig, ShortRows, cut_short_rows, make_join_team, make_load_short_rows


def reduce(plan: Plan, problem: Problem, config: ShortConfig) -> None:
    tiles, rows = cut_short_rows(problem, config)
    plan.launch(make_reduce_short_rows, config, tiles, config.tile.threads, rows, row_results(problem))


def make_reduce_short_rows(config: ShortConfig, compiler: Compiler) -> Callable:
    load_short_rows = make_load_short_rows(config)
    join_team = make_join_team(config, compiler)
    conclude = compile_fold(config.tile.fold, compiler).conclude
    threads = config.tile.threads

    @cuda.jit(launch_bounds=config.tile.bounds)
    def reduce_short_rows(rows: ShortRows, results: RowResults) -> None:
        values, first_row, count, piece = load_short_rows(rows)
        length, team_bits = i32(rows.length), i32(rows.team_bits)

        # A round for as long as the warp's first team has a row.
        local = i32(cuda.threadIdx.x >> team_bits)
        team_in_warp = i32((cuda.threadIdx.x & 31) >> team_bits)
        while i32(local - team_in_warp) < count:
            has_items = (local < count) & (piece.first < length)
            total = join_team(advanced(values, i32(local * length)), piece, has_items, team_bits)
            if has_items & (piece.stop == length):
                row = first_row + local
                store(results.target, row, conclude(total, load(results.initial, row), results.counted))
            local = i32(local + (threads >> team_bits))

    return reduce_short_rows
