"""Reducing runs of equal keys in a single pass.

Each head writes its own key and the value of the run that it ends. The look-back says how many runs earlier tiles
began, and what the run that was still open holds.

A block that waits for that leaves its shared memory idle. So blocks take tile after tile, and one with few runs parks
them in a corner and writes them a tile later, when there is seldom anything left to wait for.
"""

from collections.abc import Callable

from ..._core.dtypes import SIZES
from ..._core.operands import Columns, operand
from ..._core.plan import Plan
from ..._core.problems import Problem, RunTargets
from ..tiling import TileConfig, counter_type, flat_arguments, lasting_blocks, tile_config


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    config = tile_config(plan, "reduce by key", problem, problem.fold.state, heads="keys")
    size = problem.rows * problem.length
    tiles = -(-size // config.capacity)
    counter = counter_type(size)
    blocks, board = lasting_blocks(plan, config, "reduce by key", tiles, (counter, *problem.fold.state))
    arguments = flat_arguments("reduce by key", problem, config.capacity)
    outputs = operand(problem.target), *targets.operands(), problem.rows if targets.offsets else 0
    plan.launch(make_reduce_runs, (config, counter), blocks, config.threads, *arguments, board, *outputs)


def make_reduce_runs(specialisation: tuple[TileConfig, str]) -> Callable:
    from ..._jit.memory import divide, load, move, store
    from ..._jit.steps import make_steps
    from .. import tiles
    from ..hardware import COMPILER, count_bits, cuda, device, lowest_bit, make_retyped, make_shared, small
    from ..lookback import make_look_back

    config, counter = specialisation
    steps = make_steps(config.fold, COMPILER)
    types, combine_tagged, warp_scan, tag, _ = tiles.make_algebra(config, steps, counter)
    open_tile, close_runs = tiles.make_open_tile(config), tiles.make_close_runs(config, steps)
    publish, look_back, _ = make_look_back(config, combine_tagged, warp_scan, types)
    key_bits, room = f"uint{8 * SIZES[config.key]}", config.parking
    pack_keys, as_bits = tiles.make_pack(config.items, (key_bits,)), make_retyped(key_bits)
    pack_states = tiles.make_pack(config.items, config.results)
    shared_keys, shared_states = make_shared((config.key,), room), make_shared(config.results, room)
    threads, items, capacity, window = config.threads, config.items, config.capacity, config.window
    combine, finish = steps.combine, steps.finish

    @device
    def write_runs(board: tuple, window: int, tile: tuple, packed: tuple, outputs: tuple, sizes: tuple) -> tuple:
        """Looks back, and writes a tile's packed keys and states. Returns what came before the tile.

        `tile` is its number, how many runs start in it, this thread's heads, and how many come before those.
        """
        (number, runs, heads, rank), (run_values, run_keys, offsets), (size, rows, row_length) = tile, outputs, sizes
        earlier = look_back(board, number, window)  # blank, so with a count of zero, for the first tile
        head, (keys, states) = cuda.threadIdx.x, packed
        while head < runs:
            move(run_keys, earlier[0] + head, keys, head)
            if head:
                store(run_values, earlier[0] + head - 1, finish(load(states, head), row_length[0]))
            elif number:
                ended = earlier[1:] if heads & 1 else combine(earlier[1:], load(states, 0))
                store(run_values, earlier[0] - 1, finish(ended, row_length[0]))
            head = small(head + threads)

        if rows:  # each row that starts among this thread's items gets the number of its first run
            first = number * capacity + cuda.threadIdx.x * items
            row, place = divide(first, row_length)
            row, k = (row + 1, row_length[0] - place) if place else (row, 0)
            while (k < items) & (first + k < size):
                store(offsets, row, (earlier[0] + rank + count_bits(heads & ((1 << k) - 1)),))
                row, k = row + 1, k + row_length[0]
        return earlier

    @cuda.jit(launch_bounds=config.bounds)
    def reduce_by_key(
        source: Columns, keys: Columns, extent: tuple, row_length: tuple, board: tuple,
        run_values: Columns, run_keys: Columns, run_count: Columns, offsets: Columns, rows: int,
    ) -> None:  # fmt: skip
        thread, first, last_tile = cuda.threadIdx.x, cuda.threadIdx.x * items, small(board[2] - 1)
        outputs, sizes = (run_values, run_keys, offsets), (extent[0], rows, row_length)
        parked_keys, parked_states = shared_keys(), shared_states()
        turn, no_tile = small(0), (small(0), small(0), small(0), small(0))
        parked = no_tile
        while True:
            number, begin, count, values, tile_keys, heads = open_tile(source, keys, extent, row_length, board, turn)
            states, rank, in_tile = close_runs(values, begin, count, heads)
            total, runs, turn = tag(in_tile[0], in_tile[1:]), small(in_tile[0]), small(turn + 1)
            publish(board, number, total)
            if parked[1]:
                write_runs(board, small(1), parked, (parked_keys, parked_states), outputs, sizes)
            if number > last_tile:
                return
            cuda.syncthreads()

            # Bring the runs together, so that their stores coalesce.
            tile = small(number), runs, small(heads), small(rank)
            parks = (runs <= room) & (number < last_tile)
            parked = tile if parks else no_tile
            if parks:
                while heads:
                    at, heads = small(first + lowest_bit(heads)), heads & heads - 1
                    move(parked_keys, rank, tile_keys, at)
                    move(parked_states, rank, states, at - 1 if at else 0)
                    rank = small(rank + 1)
                continue
            at_edge = heads & 1 if thread == 0 else 0  # a head with no item before it in this tile
            pack_keys(as_bits(tile_keys), first, heads, rank)
            pack_states(states, first - 1, heads ^ at_edge, rank + at_edge)
            earlier = write_runs(board, small(window), tile, (tile_keys, states), outputs, sizes)
            if number == last_tile:
                if thread == 0:  # no head ends the last run
                    total = combine_tagged(earlier, total) if number else total
                    store(run_values, total[0] - 1, finish(total[1:], row_length[0]))
                    store(run_count, 0, total[:1])
                    if rows:
                        store(offsets, rows, total[:1])
                return

    return reduce_by_key
