"""The single-pass scan: of a whole array, of each row, or of each run of equal keys."""

from collections.abc import Callable

from ..._core.operands import Columns
from ..._core.plan import Plan
from ..._core.problems import Problem
from ..tiling import NO_BOARD, TileConfig, board_for, flat_arguments, tile_config


def scan(plan: Plan, problem: Problem) -> None:
    kind = "scan by key" if problem.keys else "scan rows" if problem.rows > 1 else "scan"
    results = tuple(view.type for view in problem.target)
    config = tile_config(
        plan, kind, problem, results, heads="keys" if problem.keys else "rows" if problem.rows > 1 else ""
    )

    # Tiles that hold whole rows need nothing from each other, which is worth leaving a little of each empty.
    whole_rows = config.capacity // problem.length * problem.length
    independent = 4 * whole_rows >= 3 * config.capacity
    span = whole_rows if independent else config.capacity
    tiles = -(-problem.rows * problem.length // span)
    board = (
        NO_BOARD if independent else board_for(plan, config, tiles, ("bool",) * config.segmented + problem.fold.state)
    )

    arguments = flat_arguments("" if independent else kind, problem, span)
    targets = problem.flat(problem.target), problem.per_row(problem.opening)
    plan.launch(make_scan, config, tiles, config.threads, *arguments, board, *targets)


def make_scan_tile(config: TileConfig) -> Callable:
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, cuda, device, make_shared_over
    from ..lookback import make_look_back
    from ..staging import make_flush

    steps = make_steps(config.fold, COMPILER)
    types, combine, warp_scan, tag, untag = algebra = tiles.make_algebra(config, steps)
    share, flush = tiles.make_share(config.items), make_flush(config)
    fold_items, scan_items = tiles.make_fold_items(config, steps), tiles.make_scan_items(config, steps)
    block_scan, shared_over = tiles.make_tile_scan(config, algebra), make_shared_over(config.results, config.capacity)
    publish, look_back, look_back_to_head = make_look_back(config, combine, warp_scan, types)
    segmented, window = config.segmented, config.window

    @device
    def scan_tile(
        board: tuple, number: int, begin: int, count: int, values: Columns, heads: int,
        target: Columns, opening: Columns, row: int,
    ) -> None:  # fmt: skip
        thread = cuda.threadIdx.x
        first, mine, active = share(thread, count)

        # What comes before each thread: in this tile, then in earlier ones. Nothing carries over an empty tile.
        own = fold_items(mine, (values, values, first, 1, heads, 0))
        before, total = block_scan(tag(heads if count else 1, own), active)
        if board[0]:
            publish(board, number, total)
            if number:
                earlier = look_back_to_head(board, number, total[0]) if segmented else look_back(board, number, window)
                before = combine(earlier, before) if (thread > 0) & (mine > 0) else earlier

        results = shared_over(values)
        if mine:
            scan_items(mine, (values, results, first, 1, heads, untag(before), opening, row))
        flush(target, begin, count, results)

    return scan_tile


def make_scan(config: TileConfig) -> Callable:
    from ..._jit.memory import divide
    from ..hardware import cuda
    from ..tiles import make_open_tile

    open_tile = make_open_tile(config)
    scan_tile = make_scan_tile(config)
    items = config.items
    has_rows = config.heads == "rows"

    @cuda.jit(launch_bounds=config.bounds)
    def single_pass_scan(
        source: Columns, keys: Columns, extent: tuple, row_length: tuple, board: tuple,
        target: Columns, opening: Columns,
    ) -> None:  # fmt: skip
        number, begin, count, values, _, heads = open_tile(source, keys, extent, row_length, board, 0)
        row = divide(begin + cuda.threadIdx.x * items, row_length)[0] if has_rows else 0
        scan_tile(board, number, begin, count, values, heads, target, opening, row)

    return single_pass_scan
