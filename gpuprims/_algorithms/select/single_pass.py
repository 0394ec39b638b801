"""Selection in a single pass: a tile packs what it keeps, and the look-back says where that goes.

As in the keyed sum, blocks take tile after tile, and one that keeps little parks it and writes it a tile later.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import (
    Share,
    address_of,
    checked_predicate,
    compile_fold,
    count_bits,
    cuda,
    device,
    i32,
    load_one,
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
    store_one,
)
from ..._model.axes import Axes
from ..._model.functions import Function
from ..._model.operands import Operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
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
    tests_itself = source == tested.as_bits()
    counting = fold_of("add", (counter_type(tested.size),))
    source = source._replace(type="uint16") if source.counting else source
    staged = Problem(counting, Axes((), ()), () if tests_itself else (source,), (), (), keys=(tested,))
    config = replace(tile_config(plan, "select", staged), results=(source.type,))
    blocks, status = persistent_blocks(plan, config, "select", ceil_div(tested.size, config.capacity), counting.state)
    specialised = SelectConfig(config, selection.keep, tests_itself, source.counting)
    plan.launch(make_select, specialised, blocks, config.threads, selection.arguments(), status)


def make_select(specialised: SelectConfig, compiler: Compiler) -> Callable:
    config = specialised.tile
    tests_itself, gives_positions = specialised.tests_itself, specialised.gives_positions
    threads, capacity = config.threads, config.capacity
    room, window = config.parking, config.window

    counting = compile_fold(config.fold, compiler)
    as_count = counting.convert
    block_scan = make_block_scan(counting.combine, counting.state, threads)
    publish, look_back, _ = make_look_back(config, counting.combine, counting.state)

    shared_places = make_shared(config.results, capacity)
    shared_corner = make_shared(config.results, room)
    as_bits = make_retyped(*config.results)
    claim = make_claim(config)
    fetch_tested = make_fetch(config)
    fetch_source = make_fetch(config)
    await_fetches = make_await_fetches(config)
    share_of = make_share(config.items)
    choose = _make_choose(specialised, compiler)
    collect = _make_collect(gives_positions)
    pack = make_pack(config.items, config.results)
    write_kept = _make_write_kept(specialised, look_back)

    @cuda.jit(launch_bounds=config.bounds)
    def select_items(arrays: Selected, status: TileStatus) -> None:
        thread = cuda.threadIdx.x
        last_tile = i32(status.tiles - 1)
        corner = shared_corner()
        turn = parked_tile = parked = i32(0)
        while True:
            # 1. Load a tile.
            number, arrival = claim(status, turn)
            begin = min(number * capacity, arrays.size)
            turn = i32(turn + 1)
            size = i32(min(capacity, arrays.size - begin))
            tested = fetch_tested(arrays.tested, begin, size, arrival, 0)
            if gives_positions:
                values = shared_places()
            else:
                values = as_bits(tested) if tests_itself else fetch_source(arrays.source, begin, size, arrival, 0)
            await_fetches(arrival)

            # 2. Count what it keeps, and publish that.
            share = share_of(thread, begin, size)
            chosen = choose(tested, share)
            (rank,), (kept,) = block_scan(as_count((count_bits(chosen),)), threads)
            rank = i32(rank if thread else 0)
            publish(status, number, (kept,))

            # 3. Write what the last turn parked. By now the tiles before that one have published too.
            if parked:
                write_kept(status, i32(1), parked_tile, parked, corner, arrays)
            if number > last_tile:
                return

            # 4. Park a few items, or pack many and write them at once.
            if kept <= room and number < last_tile:
                cuda.syncthreads()
                collect(corner, rank, values, share.first, chosen)
                parked_tile, parked = i32(number), i32(kept)
                continue
            if gives_positions:
                collect(values, rank, values, share.first, chosen)
                cuda.syncthreads()  # as in `pack`: the look-back's shared memory may still be in use
            else:
                pack(values, share.first, chosen, rank)
            so_far = write_kept(status, i32(window), i32(number), i32(kept), values, arrays)
            parked = i32(0)
            if number == last_tile:
                if (thread == 0) & (address_of(arrays.total) != 0):
                    store_one(arrays.total, 0, so_far)
                return

    return select_items


def _make_choose(config: SelectConfig, compiler: Compiler) -> Callable:
    items = config.tile.items
    keep = checked_predicate(compiler, config.keep, config.tile.key)

    @device
    def choose_among(count: int, tested: Operand, first: int) -> int:
        chosen = 0
        for k in range(count):
            chosen |= 1 << k if keep(load_one(tested, first + k)) else 0
        return chosen

    @device
    def choose(tested: Operand, share: Share) -> int:
        """A bit for each of this thread's items that is kept."""
        if share.size == items:
            return choose_among(items, tested, share.first)
        return choose_among(opaque(share.size), tested, share.first)

    return choose


def _make_collect(gives_positions: bool) -> Callable:
    @device
    def collect(packed: Operand, rank: int, values: Operand, first: int, chosen: int) -> None:
        """Puts a thread's chosen items, or their places, into other shared memory from `rank` on."""
        while chosen:
            if gives_positions:
                store_one(packed, rank, first + lowest_bit(chosen))
            else:
                move(packed, rank, values, first + lowest_bit(chosen))
            chosen &= chosen - 1
            rank = i32(rank + 1)

    return collect


def _make_write_kept(config: SelectConfig, look_back: Callable) -> Callable:
    threads, capacity = config.tile.threads, config.tile.capacity
    gives_positions = config.gives_positions

    @device
    def write_kept(status: TileStatus, window: int, number: int, kept: int, packed: Operand, arrays: Selected) -> int:
        """Returns how many were kept up to the end of this tile."""
        (earlier,) = look_back(status, number, window)
        at = cuda.threadIdx.x
        fitting = i32(max(min(kept, arrays.room - earlier), 0))  # all, unless the mask has changed since it was counted
        while at < fitting:
            if gives_positions:
                store_one(arrays.target, earlier + at, number * capacity + load_one(packed, at))
            else:
                move(arrays.target, earlier + at, packed, at)
            at = i32(at + threads)
        return earlier + kept

    return write_kept
