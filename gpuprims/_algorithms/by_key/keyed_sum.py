"""The keyed sum, or any other reduction of runs of equal keys, in a single pass.

An item whose key differs from the one before is a head. A scan that counts heads, and starts its sum again at each,
tells every head its run's number and the sum of the run that it ends. So each head writes its own key and the previous
run's value. Between tiles, the look-back carries the same pair: how many runs began, and what the open one holds.

A block that waits for the look-back leaves its shared memory idle. So blocks take tile after tile, and one with few
runs parks them in a corner and writes them a tile later, when there is seldom anything left to wait for.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import (
    CompiledFold,
    State,
    compile_fold,
    count_bits,
    cuda,
    device,
    divide,
    i32,
    load,
    lowest_bit,
    make_close_runs,
    make_load_tile,
    make_look_back,
    make_pack,
    make_retyped,
    make_shared,
    move,
    store,
    store_one,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.tiles import FlatInput, TileConfig, TileStatus
from ..tiling import counter_type, flat_input, persistent_blocks, tile_config
from .problem import RunOutputs, RunTargets


class KeyedConfig(NamedTuple):
    tile: TileConfig
    counter: str  # the type in which runs are counted


class TileRuns(NamedTuple):
    """What a thread keeps of a tile until the tile's runs are written."""

    number: int  # the tile's
    runs: int  # that start in the tile
    heads: int  # a bit for each of this thread's items that starts one
    rank: int  # how many start before this thread's


class RunBuffer(NamedTuple):
    """Shared memory. Once it is packed, place h has head h's key, and the state of the run that this head ends."""

    keys: Operand
    states: Operand


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    config = tile_config(plan, "reduce by key", problem, problem.fold.state, heads="keys")
    source = flat_input(problem, config.capacity)
    counter = counter_type(source.size)
    if counter == "int64":  # which takes more registers
        config = replace(config, blocks=max(config.blocks - 1, 1))
    tiles = ceil_div(source.size, config.capacity)
    blocks, status = persistent_blocks(plan, config, "reduce by key", tiles, (counter, *problem.fold.state))
    arguments = source, status, targets.outputs(problem)
    plan.launch(make_keyed_sum, KeyedConfig(config, counter), blocks, config.threads, *arguments)


def make_keyed_sum(keyed: KeyedConfig, compiler: Compiler) -> Callable:
    config = keyed.tile
    room, window = config.parking, config.window
    fold = compile_fold(config.fold, compiler)

    # A tally is what passes between tiles: a count of heads, and then the state of the run that is still open.
    tallies = compile_fold(config.fold.segmented(keyed.counter), compiler)
    as_tally = tallies.convert
    publish, look_back, _ = make_look_back(config, tallies.combine, tallies.state)

    corner_keys = make_shared((config.key,), room)
    corner_states = make_shared(config.results, room)
    load_tile = make_load_tile(config)
    close_runs = make_close_runs(config)
    pack_runs = _make_pack_runs(config)
    write_runs = _make_write_runs(config, fold, look_back)
    write_last_run = _make_write_last_run(fold, tallies)
    park_runs = device(_park_runs)

    @cuda.jit(launch_bounds=config.bounds)
    def keyed_sum(source: FlatInput, status: TileStatus, outputs: RunOutputs) -> None:
        corner = RunBuffer(corner_keys(), corner_states())
        last_tile = i32(status.tiles - 1)
        parked = nothing = TileRuns(i32(0), i32(0), i32(0), i32(0))
        turn = i32(0)
        while True:
            # 1. Take a tile, sum the runs within it, and publish its tally.
            tile, share, keys = load_tile(source, status, turn)
            closed = close_runs(tile, share)
            tally = as_tally(closed.total)
            turn = i32(turn + 1)
            publish(status, tile.number, tally)

            # 2. Write the runs that the last turn parked. By now the tiles before theirs have published too.
            if parked.runs:
                write_runs(source, status, i32(1), parked, corner, outputs)
            if tile.number > last_tile:
                return
            cuda.syncthreads()

            # 3. Bring this tile's runs together, so that their stores coalesce: in the corner if they are few...
            found = TileRuns(i32(tile.number), i32(closed.total[0]), i32(tile.heads), i32(closed.heads_before))
            staged = RunBuffer(keys, closed.states)
            parks = (found.runs <= room) & (tile.number < last_tile)
            parked = found if parks else nothing
            if parks:
                park_runs(staged, share.first, tile.heads, closed.heads_before, corner)
                continue

            # 4. ...and else at the start of the tile, to be written at once.
            pack_runs(staged, share.first, tile.heads, closed.heads_before)
            earlier = write_runs(source, status, i32(window), found, staged, outputs)
            if tile.number == last_tile:
                if cuda.threadIdx.x == 0:
                    write_last_run(source, tile.number, earlier, tally, outputs)
                return

    return keyed_sum


def _park_runs(staged: RunBuffer, first: int, heads: int, rank: int, corner: RunBuffer) -> None:
    """For each head among the items from `first` on, copies its key and the state just before it."""
    while heads:
        at = i32(first + lowest_bit(heads))
        heads &= heads - 1
        move(corner.keys, rank, staged.keys, at)
        move(corner.states, rank, staged.states, at - 1 if at else 0)
        rank = i32(rank + 1)


def _make_pack_runs(config: TileConfig) -> Callable:
    key_bits = f"uint{8 * SIZES[config.key]}"
    as_bits = make_retyped(key_bits)
    pack_keys = make_pack(config.items, (key_bits,))
    pack_states = make_pack(config.items, config.results)

    @device
    def pack_runs(staged: RunBuffer, first: int, heads: int, rank: int) -> None:
        """The same within the tile, where all threads must read before any writes."""
        at_edge = heads & 1 if cuda.threadIdx.x == 0 else 0  # a head with no item before it in this tile
        pack_keys(as_bits(staged.keys), first, heads, rank)
        pack_states(staged.states, first - 1, heads ^ at_edge, rank + at_edge)

    return pack_runs


def _make_write_runs(config: TileConfig, fold: CompiledFold, look_back: Callable) -> Callable:
    combine, finish = fold.combine, fold.finish
    threads = config.threads
    write_row_offsets = _make_write_row_offsets(config)

    @device
    def write_runs(
        source: FlatInput, status: TileStatus, window: int, tile: TileRuns, packed: RunBuffer, outputs: RunOutputs
    ) -> State:
        """Looks back, and writes each head's key and the value of the run that it ends. Returns the earlier tally."""
        earlier = look_back(status, tile.number, window)  # blank, so with a count of zero, for the first tile
        earlier_runs, open_run = earlier[0], earlier[1:]
        length = source.row_length.size
        head = cuda.threadIdx.x
        while head < tile.runs:
            move(outputs.keys, earlier_runs + head, packed.keys, head)
            if head:
                store(outputs.values, earlier_runs + head - 1, finish(load(packed.states, head), length))
            elif tile.number:  # the tile's first head ends a run that began in an earlier one
                ended = open_run if tile.heads & 1 else combine(open_run, load(packed.states, 0))
                store(outputs.values, earlier_runs - 1, finish(ended, length))
            head = i32(head + threads)
        if outputs.rows:
            write_row_offsets(source, tile, earlier_runs, outputs.offsets)
        return earlier

    return write_runs


def _make_write_row_offsets(config: TileConfig) -> Callable:
    items, capacity = config.items, config.capacity

    @device
    def write_row_offsets(source: FlatInput, tile: TileRuns, earlier_runs: int, offsets: Operand) -> None:
        """Each row that starts among this thread's items gets the number of its first run."""
        length = source.row_length.size
        first = tile.number * capacity + cuda.threadIdx.x * items
        row, place = divide(first, source.row_length)
        row, k = (row + 1, length - place) if place else (row, 0)
        while (k < items) & (first + k < source.size):
            store_one(offsets, row, earlier_runs + tile.rank + count_bits(tile.heads & ((1 << k) - 1)))
            row += 1
            k += length

    return write_row_offsets


def _make_write_last_run(fold: CompiledFold, tallies: CompiledFold) -> Callable:
    finish, add_tallies = fold.finish, tallies.combine

    @device
    def write_last_run(source: FlatInput, tile: int, earlier: State, own: State, outputs: RunOutputs) -> None:
        """No head ends it. Also writes how many runs there are."""
        tally = add_tallies(earlier, own) if tile else own
        runs, last_run = tally[0], tally[1:]
        store(outputs.values, runs - 1, finish(last_run, source.row_length.size))
        store_one(outputs.total, 0, runs)
        if outputs.rows:
            store_one(outputs.offsets, outputs.rows, runs)

    return write_last_run
