"""Reducing runs of equal keys in a single pass.

Each head writes its own key and the value of the run that it ends. The look-back says how many runs earlier tiles
began, and what the run that was still open holds.
"""

from collections.abc import Callable
from typing import Any

from ..._core.operands import operand
from ..._core.plan import Plan
from ..._core.problems import Problem, RunTargets
from .. import tuning
from ..tiling import TileConfig, board_for, flat_arguments, tile_config

Columns = Any


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    config = tile_config(plan, "reduce by key", problem, problem.fold.state, segmented=True)
    tiles = -(-problem.rows * problem.length // config.capacity)
    board = board_for(plan, config, tiles, ("int64", *problem.fold.state))
    arguments = flat_arguments("reduce by key", problem, config.capacity)
    outputs = operand(problem.target), *targets.operands(), problem.rows if targets.offsets else 0
    plan.launch(make_reduce_runs, config, tiles, config.threads, *arguments, board, *outputs)


def _make_write_runs(config: TileConfig, steps: Any) -> Callable:
    from ..._jit.memory import load, make_convert, move, store
    from ..hardware import count_bits, cuda, device, lowest_bit, shuffle

    items, combine, finish, sparse = config.items, steps.combine, steps.finish, tuning.SPARSE_RUNS
    reciprocal, narrow = -(-(1 << 16) // items), make_convert(("int32", "int32"))

    @device
    def write_head(place: int, rank: int, earlier: tuple, keys: Columns, states: Columns, targets: tuple) -> None:
        """For the tile's head number `rank`, at item `place`."""
        run = earlier[0] + rank
        move(targets[0], run, keys, place)
        if rank:
            store(targets[1], run - 1, finish(load(states, place - 1), 0))
        elif run:
            ended = combine(earlier[1:], load(states, place - 1)) if place else earlier[1:]
            store(targets[1], run - 1, finish(ended, 0))

    @device
    def write_runs(
        count: int, heads: int, rank: int, earlier: tuple, keys: Columns, states: Columns, targets: tuple
    ) -> None:
        thread = cuda.threadIdx.x
        if shuffle((rank + count_bits(heads),), 31)[0] - shuffle((rank,), 0)[0] <= sparse:
            while heads:
                write_head(thread * items + lowest_bit(heads), rank, earlier, keys, states, targets)
                heads, rank = heads & (heads - 1), rank + 1
            return
        # With many runs, neighbouring lanes take neighbouring items instead, so that their stores coalesce.
        place, stop = thread & 31, count - (thread & ~31) * items
        while place & ~31 < min(stop, 32 * items):
            owner = place * reciprocal >> 16
            bit = place - owner * items
            its_heads, its_rank = shuffle(narrow((heads, rank)), owner)
            if its_heads >> bit & 1:
                its_rank += count_bits(its_heads & ((1 << bit) - 1))
                write_head((thread & ~31) * items + place, its_rank, earlier, keys, states, targets)
            place += 32

    return write_runs


def make_reduce_runs(config: TileConfig) -> Callable:
    from ..._jit.memory import divide, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, count_bits, cuda, device
    from ..lookback import make_look_back

    steps = make_steps(config.fold, COMPILER)
    types, combine, warp_scan, tag, _ = tiles.make_algebra(config, steps, "int64")
    open_tile, close_runs = tiles.make_open_tile(config), tiles.make_close_runs(config, steps)
    publish, look_back, _ = make_look_back(config, combine, warp_scan, types)
    share, write_runs, finish = tiles.make_share(config.items), _make_write_runs(config, steps), steps.finish

    @device
    def write_offsets(offsets: Columns, at: int, mine: int, heads: int, run: int, row_length: tuple) -> None:
        """For each row that starts among this thread's items, the number of its first run."""
        row, place = divide(at, row_length)
        row, k = (row + 1, row_length[0] - place) if place else (row, 0)
        while k < mine:
            store(offsets, row, (run + count_bits(heads & ((1 << k) - 1)),))
            row, k = row + 1, k + row_length[0]

    @cuda.jit(launch_bounds=config.threads)
    def reduce_by_key(
        source: Columns, keys: Columns, extent: tuple, row_length: tuple, board: tuple,
        run_values: Columns, run_keys: Columns, run_count: Columns, offsets: Columns, rows: int,
    ) -> None:  # fmt: skip
        number, begin, count, values, tile_keys, heads = open_tile(source, keys, extent, row_length, board)
        states, rank, in_tile = close_runs(values, begin, count, heads)
        total, is_last = tag(in_tile[0], in_tile[1:]), number == cuda.gridDim.x - 1
        publish(board, number, total)
        if total[0] == 0 and not is_last:
            return

        earlier = look_back(board, number)  # blank, with a count of zero, for the first tile
        first, mine, _ = share(cuda.threadIdx.x, count)
        write_runs(count, heads, rank if mine else total[0], earlier, tile_keys, states, (run_keys, run_values))
        if rows:
            write_offsets(offsets, begin + first, mine, heads, earlier[0] + rank, row_length)

        # No head ends the last run.
        if is_last and cuda.threadIdx.x == 0:
            total = combine(earlier, total) if number else total
            store(run_values, total[0] - 1, finish(total[1:], 0))
            store(run_count, 0, total[:1])
            if rows:
                store(offsets, rows, total[:1])

    return reduce_by_key
