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
    make_share,
    make_shared,
    move,
    store,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.tiles import FlatInput, TileConfig, TileStatus
from ..tiling import counter_type, flat_input, persistent_blocks, tile_config
from .problem import RunOutputs, RunTargets


class KeyedConfig(NamedTuple):
    tile: TileConfig
    counter: str  # the type in which runs are counted


class TileRuns(NamedTuple):
    """What a thread keeps of a tile until the tile's runs are written."""

    number: int
    runs: int  # that start in the tile
    heads: int  # a bit for each of this thread's items that starts one
    rank: int  # how many start before this thread's


def reduce_runs(plan: Plan, problem: Problem, targets: RunTargets) -> None:
    config = tile_config(plan, "reduce by key", problem, problem.fold.state, heads="keys")
    source = flat_input(problem, config.capacity)
    tiles, counter = -(-source.size // config.capacity), counter_type(source.size)
    if counter == "int64":  # which takes more registers
        config = replace(config, blocks=max(config.blocks - 1, 1))
    blocks, status = persistent_blocks(plan, config, "reduce by key", tiles, (counter, *problem.fold.state))
    arguments = source, status, targets.outputs(problem)
    plan.launch(make_keyed_sum, KeyedConfig(config, counter), blocks, config.threads, *arguments)


def make_keyed_sum(keyed: KeyedConfig, compiler: Compiler) -> Callable:
    config, finish = keyed.tile, compile_fold(keyed.tile.fold, compiler).finish
    counted = compile_fold(config.fold.segmented(keyed.counter), compiler)
    combine_counted, as_counted = counted.combine, counted.convert
    load_tile, close_runs = make_load_tile(config, make_share(config.items)), make_close_runs(config)
    publish, look_back, _ = make_look_back(config, combine_counted, counted.state)
    write_runs = _make_write_runs(config, look_back, compiler)
    key_bits, room, window = f"uint{8 * SIZES[config.key]}", config.parking, config.window
    pack_keys, pack_states = make_pack(config.items, (key_bits,)), make_pack(config.items, config.results)
    shared_keys, shared_states = make_shared((config.key,), room), make_shared(config.results, room)
    as_bits = make_retyped(key_bits)

    @cuda.jit(launch_bounds=config.bounds)
    def keyed_sum(source: FlatInput, status: TileStatus, outputs: RunOutputs) -> None:
        parked_keys, parked_states, last_tile = shared_keys(), shared_states(), i32(status.tiles - 1)
        parked = nothing = TileRuns(i32(0), i32(0), i32(0), i32(0))
        turn = i32(0)
        while True:
            # Sum the runs within a tile, and publish its count of heads and its open run.
            tile, share, keys = load_tile(source, status, turn)
            states, rank, in_tile = close_runs(tile, share)
            total, turn = as_counted(in_tile), i32(turn + 1)
            publish(status, tile.number, total)

            # By now the tiles before the parked one have published too.
            if parked.runs:
                write_runs(source, status, i32(1), parked, parked_keys, parked_states, outputs)
            if tile.number > last_tile:
                return
            cuda.syncthreads()

            # Bring the runs together, so that their stores coalesce: in the corner if they are few...
            found, heads = TileRuns(i32(tile.number), i32(in_tile[0]), i32(tile.heads), i32(rank)), tile.heads
            parks = (found.runs <= room) & (tile.number < last_tile)
            parked = found if parks else nothing
            if parks:
                while heads:
                    at, heads = i32(share.first + lowest_bit(heads)), heads & heads - 1
                    move(parked_keys, rank, keys, at)
                    move(parked_states, rank, states, at - 1 if at else 0)
                    rank = i32(rank + 1)
                continue

            # ...and else at the start of the tile, to be written at once.
            at_edge = heads & 1 if cuda.threadIdx.x == 0 else 0  # a head with no item before it in this tile
            pack_keys(as_bits(keys), share.first, heads, rank)
            pack_states(states, share.first - 1, heads ^ at_edge, rank + at_edge)
            earlier = write_runs(source, status, i32(window), found, keys, states, outputs)

            # No head ends the very last run.
            if tile.number == last_tile:
                if cuda.threadIdx.x == 0:
                    total = combine_counted(earlier, total) if tile.number else total
                    store(outputs.values, total[0] - 1, finish(total[1:], source.row_length.size))
                    store(outputs.total, 0, (total[0], total[0]))
                    if outputs.rows:
                        store(outputs.offsets, outputs.rows, total[:1])
                return

    return keyed_sum


def _make_write_runs(config: TileConfig, look_back: Callable, compiler: Compiler) -> Callable:
    fold = compile_fold(config.fold, compiler)
    combine, finish, threads, items, capacity = fold.combine, fold.finish, config.threads, config.items, config.capacity

    @device
    def write_runs(
        source: FlatInput, status: TileStatus, window: int, tile: TileRuns, keys: Operand, states: Operand,
        outputs: RunOutputs,
    ) -> State:  # fmt: skip
        """Looks back, and writes a tile's packed keys and states. Returns what came before the tile."""
        earlier = look_back(status, tile.number, window)  # blank, so with a count of zero, for the first tile
        earlier_runs, open_run, length = earlier[0], earlier[1:], source.row_length.size
        head = cuda.threadIdx.x
        while head < tile.runs:
            move(outputs.keys, earlier_runs + head, keys, head)
            if head:
                store(outputs.values, earlier_runs + head - 1, finish(load(states, head), length))
            elif tile.number:  # the tile's first head ends a run that began in an earlier one
                ended = open_run if tile.heads & 1 else combine(open_run, load(states, 0))
                store(outputs.values, earlier_runs - 1, finish(ended, length))
            head = i32(head + threads)

        # Each row that starts among this thread's items gets the number of its first run.
        if outputs.rows:
            first = tile.number * capacity + cuda.threadIdx.x * items
            row, place = divide(first, source.row_length)
            row, k = (row + 1, length - place) if place else (row, 0)
            while (k < items) & (first + k < source.size):
                store(outputs.offsets, row, (earlier_runs + tile.rank + count_bits(tile.heads & ((1 << k) - 1)),))
                row, k = row + 1, k + length
        return earlier

    return write_runs
