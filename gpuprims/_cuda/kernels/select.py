"""Selection in a single pass: a tile packs what it keeps, and the look-back says where that goes.

As in `runs.py`, blocks take tile after tile, and one that keeps little parks it and writes it a tile later.
"""

from collections.abc import Callable
from dataclasses import replace

from ..._core.axes import Axes
from ..._core.folds import Fold
from ..._core.functions import Function
from ..._core.operands import Columns, operand
from ..._core.plan import Plan
from ..._core.problems import Problem, Selection
from ..tiling import TileConfig, counter_type, lasting_blocks, tile_config


def select(plan: Plan, selection: Selection) -> None:
    tested, source, target, total, keep = selection
    size, is_own = tested.size, source == tested.as_bits()  # then one tile serves as both
    counter = counter_type(size)
    problem = Problem(Fold((counter,), ()), Axes((), ()), () if is_own else (source,), (), (), keys=(tested,))
    config = replace(tile_config(plan, "select", problem), results=(source.type,))
    tiles = -(-size // config.capacity)
    arrays = (operand((view,)) for view in (tested, source, target, total))
    blocks, board = lasting_blocks(plan, config, "select", tiles, (counter,))
    plan.launch(make_select, (config, keep, is_own), blocks, config.threads, *arrays, size, board)


def make_select(specialisation: tuple[TileConfig, Function, bool]) -> Callable:
    from ..._jit.checks import checked_predicate
    from ..._jit.memory import load, make_convert, move, store
    from .. import staging, tiles
    from ..collectives import make_block_scan, make_warp_scan
    from ..hardware import COMPILER, count_bits, cuda, device, lowest_bit, make_retyped, make_shared, small
    from ..lookback import make_look_back

    config, predicate, is_own = specialisation
    keep, counter = checked_predicate(COMPILER, predicate, config.key), make_convert(config.fold.types)
    (claim, fetch_tested, await_fetches), fetch_source = staging.make_staging(config), staging.make_fetch(config)
    add = device(lambda a, b: counter((a[0] + b[0],)))
    warp_scan, threads, capacity = make_warp_scan(add), config.threads, config.capacity
    block_scan = make_block_scan(add, warp_scan, config.fold.types, threads)
    publish, look_back, _ = make_look_back(config, add, warp_scan, config.fold.types)
    share = tiles.make_share(config.items)
    pack = tiles.make_pack(config.items, config.results)
    as_bits = make_retyped(*config.results)

    @device
    def choose(count: int, tested: Columns, first: int) -> int:
        chosen = 0
        for k in range(count):
            chosen |= 1 << k if keep(load(tested, first + k)[0]) else 0
        return chosen

    choose_items = tiles.unrolled(choose, config.items)
    window, room = config.window, config.parking
    shared = make_shared(config.results, room)

    @device
    def write_kept(board: tuple, window: int, number: int, kept: int, packed: Columns, target: Columns) -> int:
        """Returns how many were kept up to the end of this tile."""
        (earlier,), at = look_back(board, number, window), cuda.threadIdx.x
        while at < kept:
            move(target, earlier + at, packed, at)
            at = small(at + threads)
        return earlier + kept

    @cuda.jit(launch_bounds=config.bounds)
    def select_items(
        tested: Columns, source: Columns, target: Columns, total: Columns, size: int, board: tuple
    ) -> None:
        thread, last_tile, corner = cuda.threadIdx.x, small(board[2] - 1), shared()
        turn, parked_tile, parked = small(0), small(0), small(0)
        while True:
            number, arrival = claim(board, turn)
            begin, turn = min(number * capacity, size), small(turn + 1)
            count = small(min(capacity, size - begin))
            flags = fetch_tested(tested, begin, count, arrival, 0)
            values = as_bits(flags) if is_own else fetch_source(source, begin, count, arrival, 0)
            await_fetches(arrival)

            first, mine, _ = share(thread, count)
            chosen = choose_items(mine, (flags, first))
            (rank,), (kept,) = block_scan(counter((count_bits(chosen),)), threads)
            rank = small(rank if thread else 0)
            publish(board, number, (kept,))
            if parked:
                write_kept(board, small(1), parked_tile, parked, corner, target)
            if number > last_tile:
                return

            if kept <= room and number < last_tile:
                cuda.syncthreads()
                while chosen:
                    move(corner, rank, values, first + lowest_bit(chosen))
                    chosen, rank = chosen & chosen - 1, small(rank + 1)
                parked_tile, parked = small(number), small(kept)
                continue
            pack(values, first, chosen, rank)
            so_far, parked = write_kept(board, small(window), small(number), small(kept), values, target), small(0)
            if number == last_tile:
                if thread == 0:
                    store(total, 0, (so_far,))
                return

    return select_items
