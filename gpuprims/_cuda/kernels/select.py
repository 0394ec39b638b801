"""Selection in a single pass: a tile packs what it keeps, and the look-back says where that goes."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ..._core import dtypes
from ..._core.folds import Fold
from ..._core.functions import Function
from ..._core.operands import operand
from ..._core.plan import Plan
from ..._core.problems import Axes, Problem, Selection
from .. import tuning
from ..tiling import TileConfig, board_for, tile_config

Columns = Any


def select(plan: Plan, selection: Selection) -> None:
    tested, source, target, total, keep = selection
    size, is_own = tested.size, source == tested.as_bits()  # then one tile serves as both
    counter = "int32" if size <= tuning.MOST_ITEMS_FOR_32_BIT_COUNTS else "int64"
    problem = Problem(Fold((counter,), ()), Axes((), ()), () if is_own else (source,), (), (), keys=(tested,))
    config = replace(tile_config(plan, "select", problem), results=(source.type,))
    tiles = -(-size // config.capacity)
    ahead = tuning.PREFETCH_BYTES.get("select", 0) // dtypes.SIZES[source.type] // 16 * 16
    arrays = (operand((view,)) for view in (tested, source, target, total))
    plan.launch(
        make_select,
        (config, keep, is_own),
        tiles,
        config.threads,
        *arrays,
        (size, ahead),
        board_for(plan, config, tiles, (counter,)),
    )


def make_select(specialisation: tuple[TileConfig, Function, bool]) -> Callable:
    from ..._jit.checks import checked_predicate
    from ..._jit.memory import load, make_convert, move, store
    from .. import staging, tiles
    from ..collectives import make_block_scan, make_warp_scan
    from ..hardware import COMPILER, count_bits, cuda, device, make_retyped, small
    from ..lookback import make_look_back

    config, predicate, is_own = specialisation
    keep, counter = checked_predicate(COMPILER, predicate, config.key), make_convert(config.fold.types)
    claim, await_fetches = staging.make_claim(config), staging.make_await_fetches(config)
    fetch_tested, fetch_source = staging.make_fetch(config), staging.make_fetch(config)
    add = device(lambda a, b: counter((a[0] + b[0],)))
    warp_scan, threads, capacity = make_warp_scan(add), config.threads, config.capacity
    block_scan = make_block_scan(add, warp_scan, config.fold.types, threads)
    publish, look_back, _ = make_look_back(config, add, warp_scan, config.fold.types)
    share, pack, as_bits = (
        tiles.make_share(config.items),
        tiles.make_pack(config.items, config.results),
        make_retyped(*config.results),
    )

    @device
    def choose(count: int, tested: Columns, first: int) -> int:
        chosen = 0
        for k in range(count):
            chosen |= 1 << k if keep(load(tested, first + k)[0]) else 0
        return chosen

    choose_items = tiles.unrolled(choose, config.items)

    @cuda.jit(launch_bounds=config.bounds)
    def select_items(
        tested: Columns, source: Columns, target: Columns, total: Columns, extent: tuple, board: tuple
    ) -> None:
        thread, (size, ahead) = cuda.threadIdx.x, extent
        number, arrival = claim(board)
        begin = number * capacity
        count = small(min(capacity, size - begin))
        ahead = ahead if begin + ahead + count <= size else 0
        flags = fetch_tested(tested, begin, count, arrival, ahead)
        values = as_bits(flags) if is_own else fetch_source(source, begin, count, arrival, ahead)
        await_fetches(arrival)

        first, mine, _ = share(thread, count)
        chosen = choose_items(mine, (flags, first))
        (rank,), kept = block_scan(counter((count_bits(chosen),)), threads)
        publish(board, number, kept)
        pack(values, first, chosen, rank if thread else 0)
        (earlier,) = look_back(board, number)

        at = thread
        while at < kept[0]:
            move(target, earlier + at, values, at)
            at = small(at + threads)
        if number == cuda.gridDim.x - 1 and thread == 0:
            store(total, 0, (earlier + kept[0],))

    return select_items
