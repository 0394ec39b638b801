"""Reducing long rows, a tile to a block.

Recursively, each block leaves a partial result for the next launch. In a single pass over one row, each publishes
its total instead, and the last looks back over all of them.
"""

from collections.abc import Callable

from ..._core.levels import Level, Method
from ..._core.operands import Columns, unused
from ..._core.plan import Plan
from ..._core.problems import Problem
from ..tiling import NO_BOARD, TileConfig, board_for, tile_config


def recursive_level(plan: Plan, problem: Problem) -> Method:
    config = tile_config(plan, "reduce", problem)

    def up(plan: Plan, level: Level) -> None:
        plan.launch(make_reduce, config, level.tasks, config.threads, *level.up_arguments(), NO_BOARD)

    # Chunks of equal size, in whole 128-byte lines, so that no row ends in a nearly empty block.
    even = -(-problem.length // -(-problem.length // config.capacity))
    return Method(min(-(-even // 128) * 128, config.capacity), up)


def single_pass(plan: Plan, problem: Problem) -> None:
    config = tile_config(plan, "reduce", problem)
    tiles = -(-problem.length // config.capacity)
    level = Level(problem, config.capacity, tiles, unused(problem.fold.state))
    board = board_for(plan, config, tiles, problem.fold.state)
    plan.launch(make_reduce, config, tiles, config.threads, *level.up_arguments(), board)


def make_reduce(config: TileConfig) -> Callable:
    from ..._jit.memory import at_row, divide, load, store
    from ..._jit.steps import make_steps
    from .. import staging, tiles
    from ..hardware import COMPILER, cuda, small
    from ..lookback import make_look_back

    steps = make_steps(config.fold, COMPILER)
    algebra, combine, conclude = tiles.make_algebra(config, steps), steps.combine, steps.conclude
    claim, fetch, await_fetches = staging.make_staging(config)
    share, fold_items = tiles.make_share(config.items), tiles.make_fold_items(config, steps)
    block_scan = tiles.make_tile_scan(config, algebra)
    publish, look_back, _ = make_look_back(config, combine, algebra.warp_scan, algebra.types)
    window = config.window

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_tiles(
        source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple, board: tuple,
    ) -> None:  # fmt: skip
        length, chunk, row_count = sizes
        number, arrival = claim(board, 0)
        row, place = divide(number, chunks)
        begin = place * chunk
        count = small(chunk if begin + chunk < length else length - begin)
        values = fetch(at_row(source, row), begin, count, arrival, 0)
        await_fetches(arrival)

        first, mine, active = share(cuda.threadIdx.x, count)
        _, total = block_scan(fold_items(mine, (values, values, first, 1, 0, begin + first)), active)

        if board[0]:
            publish(board, number, total)
            if number < chunks[0] - 1:
                return
            total = combine(look_back(board, number, window), total)
        if cuda.threadIdx.x == 0:
            if board[0] or chunks[0] == 1:
                store(target, row, conclude(total, load(opening, row), row_count))
            else:
                store(partials, number, total)

    return reduce_tiles
