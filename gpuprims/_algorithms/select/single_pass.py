"""Selection in a single pass: a tile packs what it keeps, and the look-back says where that goes.

As in the keyed sum, blocks take tile after tile, and one that keeps little parks it and writes it a tile later.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import (
    address_of,
    checked_predicate,
    compile_fold,
    count_bits,
    cuda,
    device,
    i32,
    load,
    lowest_bit,
    make_await_fetches,
    make_block_scan,
    make_claim,
    make_fetch,
    make_look_back,
    make_pack,
    make_retyped,
    make_share,
    make_shared,
    move,
    opaque,
    store,
)
from ..._model.axes import Axes
from ..._model.functions import Function
from ..._model.operands import Operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import TileConfig, TileStatus
from ..tiling import counter_type, persistent_blocks, tile_config
from .problem import Selected, Selection


class SelectConfig(NamedTuple):
    tile: TileConfig
    keep: Function
    tests_itself: bool  # then one tile serves as both the tested items and the source
    gives_positions: bool  # then there is no source, and a tile packs the kept items' places in it


def select(plan: Plan, selection: Selection) -> None:
    tested, source = selection.tested, selection.source
    tests_itself, counting = source == tested.as_bits(), fold_of("add", (counter_type(tested.size),))
    source = source._replace(type="uint16") if source.counting else source
    staged = Problem(counting, Axes((), ()), () if tests_itself else (source,), (), (), keys=(tested,))
    config = replace(tile_config(plan, "select", staged), results=(source.type,))
    blocks, status = persistent_blocks(plan, config, "select", -(-tested.size // config.capacity), counting.state)
    specialised = SelectConfig(config, selection.keep, tests_itself, source.counting)
    plan.launch(make_select, specialised, blocks, config.threads, selection.arguments(), status)


def make_select(specialised: SelectConfig, compiler: Compiler) -> Callable:
    config, _, tests_itself, gives_positions = specialised
    threads, items, capacity = config.threads, config.items, config.capacity
    window, room, shared_places = config.window, config.parking, make_shared(config.results, capacity)
    keep, counting = checked_predicate(compiler, specialised.keep, config.key), compile_fold(config.fold, compiler)
    claim, await_fetches = make_claim(config), make_await_fetches(config)
    fetch_tested, fetch_source = make_fetch(config), make_fetch(config)
    block_scan, as_count = make_block_scan(counting.combine, counting.state, threads), counting.convert
    publish, look_back, _ = make_look_back(config, counting.combine, counting.state)
    share_of, pack = make_share(items), make_pack(items, config.results)
    shared, as_bits = make_shared(config.results, room), make_retyped(*config.results)

    @device
    def choose(count: int, tested: Operand, first: int) -> int:
        """A bit for each of a thread's items that is kept."""
        chosen = 0
        for k in range(count):
            chosen |= 1 << k if keep(load(tested, first + k)[0]) else 0
        return chosen

    @device
    def collect(packed: Operand, rank: int, values: Operand, first: int, chosen: int) -> None:
        """Puts a thread's chosen items, or their places, into other shared memory from `rank` on."""
        while chosen:
            if gives_positions:
                store(packed, rank, (first + lowest_bit(chosen),))
            else:
                move(packed, rank, values, first + lowest_bit(chosen))
            chosen, rank = chosen & chosen - 1, i32(rank + 1)

    @device
    def write_kept(status: TileStatus, window: int, number: int, kept: int, packed: Operand, arrays: Selected) -> int:
        """Returns how many were kept up to the end of this tile."""
        (earlier,), at = look_back(status, number, window), cuda.threadIdx.x
        fitting = i32(max(min(kept, arrays.room - earlier), 0))  # all, unless the mask has changed since it was counted
        while at < fitting:
            if gives_positions:
                store(arrays.target, earlier + at, (number * capacity + load(packed, at)[0],))
            else:
                move(arrays.target, earlier + at, packed, at)
            at = i32(at + threads)
        return earlier + kept

    @cuda.jit(launch_bounds=config.bounds)
    def select_items(arrays: Selected, status: TileStatus) -> None:
        thread, last_tile, corner = cuda.threadIdx.x, i32(status.tiles - 1), shared()
        turn, parked_tile, parked = i32(0), i32(0), i32(0)
        while True:
            # Load a tile.
            number, arrival = claim(status, turn)
            begin, turn = min(number * capacity, arrays.size), i32(turn + 1)
            size = i32(min(capacity, arrays.size - begin))
            tested = fetch_tested(arrays.tested, begin, size, arrival, 0)
            if gives_positions:
                values = shared_places()
            else:
                values = as_bits(tested) if tests_itself else fetch_source(arrays.source, begin, size, arrival, 0)
            await_fetches(arrival)

            # Count what it keeps, and publish that. By now the tiles before the parked one have published too.
            share = share_of(thread, begin, size)
            first = share.first
            chosen = choose(items, tested, first) if share.size == items else choose(opaque(share.size), tested, first)
            (rank,), (kept,) = block_scan(as_count((count_bits(chosen),)), threads)
            rank = i32(rank if thread else 0)
            publish(status, number, (kept,))
            if parked:
                write_kept(status, i32(1), parked_tile, parked, corner, arrays)
            if number > last_tile:
                return

            # Park a few items, or pack many and write them at once.
            if kept <= room and number < last_tile:
                cuda.syncthreads()
                collect(corner, rank, values, first, chosen)
                parked_tile, parked = i32(number), i32(kept)
                continue
            if gives_positions:
                collect(values, rank, values, first, chosen)
                cuda.syncthreads()  # as in `pack`: the look-back's shared memory may still be in use
            else:
                pack(values, first, chosen, rank)
            so_far, parked = write_kept(status, i32(window), i32(number), i32(kept), values, arrays), i32(0)
            if number == last_tile:
                if (thread == 0) & (address_of(arrays.total) != 0):
                    store(arrays.total, 0, (so_far, so_far))
                return

    return select_items
