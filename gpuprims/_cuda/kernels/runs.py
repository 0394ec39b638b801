"""Reducing runs of equal keys in a single pass.

Each head writes its own key and the value of the run that it ends. The look-back says how many runs earlier tiles
began, and what the run that was still open holds.
"""

from collections.abc import Callable
from typing import Any

from ..._core.dtypes import SIZES
from ..._core.operands import operand
from ..._core.plan import Plan
from ..._core.problems import Problem, RunTargets
from .. import tuning
from ..tiling import TileConfig, board_for, flat_arguments, tile_config

Columns = Any


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    config = tile_config(plan, "reduce by key", problem, problem.fold.state, heads="keys")
    size = problem.rows * problem.length
    tiles = -(-size // config.capacity)
    counter = "int32" if size <= tuning.MOST_ITEMS_FOR_32_BIT_COUNTS else "int64"
    board = board_for(plan, config, tiles, (counter, *problem.fold.state))
    arguments = flat_arguments("reduce by key", problem, config.capacity)
    outputs = operand(problem.target), *targets.operands(), problem.rows if targets.offsets else 0
    plan.launch(make_reduce_runs, (config, counter), tiles, config.threads, *arguments, board, *outputs)


def make_reduce_runs(specialisation: tuple[TileConfig, str]) -> Callable:
    from ..._jit.memory import divide, load, move, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, count_bits, cuda, make_retyped, small
    from ..lookback import make_look_back

    config, counter = specialisation
    steps = make_steps(config.fold, COMPILER)
    types, combine_tagged, warp_scan, tag, _ = tiles.make_algebra(config, steps, counter)
    open_tile, close_runs = tiles.make_open_tile(config), tiles.make_close_runs(config, steps)
    publish, look_back, _ = make_look_back(config, combine_tagged, warp_scan, types)
    key_bits = f"uint{8 * SIZES[config.key]}"
    pack_keys, as_bits = tiles.make_pack(config.items, (key_bits,)), make_retyped(key_bits)
    pack_states = tiles.make_pack(config.items, config.results)
    threads, items, combine, finish = config.threads, config.items, steps.combine, steps.finish

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_by_key(
        source: Columns, keys: Columns, extent: tuple, row_length: tuple, board: tuple,
        run_values: Columns, run_keys: Columns, run_count: Columns, offsets: Columns, rows: int,
    ) -> None:  # fmt: skip
        thread, first = cuda.threadIdx.x, cuda.threadIdx.x * items
        number, begin, count, values, tile_keys, heads = open_tile(source, keys, extent, row_length, board)
        states, rank, in_tile = close_runs(values, begin, count, heads)
        total, is_last = tag(in_tile[0], in_tile[1:]), number == cuda.gridDim.x - 1
        publish(board, number, total)
        if in_tile[0] == 0 and not is_last:
            return

        # While earlier tiles finish, bring the runs together, so that their stores coalesce.
        at_edge = heads & 1 if thread == 0 else 0  # a head with no item before it in this tile
        pack_keys(as_bits(tile_keys), first, heads, rank)
        pack_states(states, first - 1, heads ^ at_edge, rank + at_edge)
        earlier = look_back(board, number)  # blank, so with a count of zero, for the first tile

        head = thread
        while head < in_tile[0]:
            move(run_keys, earlier[0] + head, tile_keys, head)
            if head:
                store(run_values, earlier[0] + head - 1, finish(load(states, head), row_length[0]))
            elif number:
                ended = earlier[1:] if at_edge else combine(earlier[1:], load(states, 0))
                store(run_values, earlier[0] - 1, finish(ended, row_length[0]))
            head = small(head + threads)

        if rows:  # each row that starts among this thread's items gets the number of its first run
            row, place = divide(begin + first, row_length)
            row, k = (row + 1, row_length[0] - place) if place else (row, 0)
            while (k < items) & (first + k < count):
                store(offsets, row, (earlier[0] + rank + count_bits(heads & ((1 << k) - 1)),))
                row, k = row + 1, k + row_length[0]

        if is_last and thread == 0:  # no head ends the last run
            total = combine_tagged(earlier, total) if number else total
            store(run_values, total[0] - 1, finish(total[1:], row_length[0]))
            store(run_count, 0, total[:1])
            if rows:
                store(offsets, rows, total[:1])

    return reduce_by_key
