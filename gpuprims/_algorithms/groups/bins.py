"""Reducing into a few thousand bins by commutative operators, without atomics, and so in a fixed order.

Each block folds a chunk into a table of its own, its warps taking turns, and a second launch joins the tables.
Float sums are float64 there, which is what keeps a long running total as good as a tree of float32. With few bins a
table has a copy of each for every lane. With more, lanes share copies, and those that meet in a bin combine among
themselves first.

The bins of one plain operator start from its identity. All others count their values, and start from none.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    address_of,
    ballot,
    compile_statistics,
    count_bits,
    cuda,
    device,
    flip_bits,
    i32,
    load,
    lowest_bit,
    make_convert,
    make_large_shared,
    make_repeat,
    make_same_lanes,
    make_shared,
    opaque,
    shifted,
    shuffle,
    store,
    store_one,
    sync_warp,
)
from ..._model import dtypes
from ..._model.axes import Axes
from ..._model.dtypes import Types
from ..._model.folds import Fold, Statistics
from ..._model.functions import Function
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.views import View, Views, constants
from ..reduce.choose import reduce
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride, riders_of_chunks
from ..segments import pieces
from ..segments.problem import ANY_ORDER, Items, Members, Reduction
from .places import Bins, Scatter, is_flat, make_bin_of

_SUMS = ("add", "mean", "average", "var", "std")
_NAMES = (*_SUMS, ANY_ORDER, "count", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor")
_EMPTY = 1e-300  # no sum of float32 values comes to this; starting from zero would lose -0.0
_LANE_BITS = 5


class Folds(NamedTuple):
    in_table: Statistics
    in_warp: Statistics  # the same, for states that are known not to be `start`
    start: tuple  # an empty bin's state, which is only ever the earlier of two
    read: Types  # to which values are cast first


class BinConfig(NamedTuple):
    in_table: Statistics
    in_warp: Statistics
    read: Types
    flat: bool
    table: int  # bins, copies included. After them comes a spare one for each lane, for items that count for nothing
    warps: int
    batch: int  # items that a thread loads at once
    blocks: int  # that registers must leave room for on a multiprocessor
    riders: RiderConfigs


class Binned(NamedTuple):
    ids: Operand
    values: Operand
    weights: Operand
    size: int
    bins: Bins
    chunk: int
    copy_bits: int  # a table has 2^copy_bits copies of each result's bin
    start: Operand


class Partials(NamedTuple):
    states: Operand  # for each chunk and result
    results: int
    chunks: int
    offsets: Operand  # two, which make the chunks one segment


def suits(reduction: Reduction) -> bool:
    items, counted = reduction.items, counted_statistics(reduction)
    is_tuple = any(len(fold.results) > 1 for fold in counted.folds)
    if is_tuple or not items.indices.counting or not all(map(_is_served, reduction.names, counted.folds)):
        return False
    is_real = all(dtypes.kind(view.type) != "c" for view in (*items.values, items.weights))
    table = tuning.groups.BIN_TABLE if reduction.is_plain else _largest_table(counted)
    fits = table >= 32 and reduction.results <= table and reduction.features <= tuning.groups.MOST_BINNED_FEATURES
    return is_real and fits and reduction.ids.view.size > 0


def _is_served(name: str, fold: Fold) -> bool:
    kind = dtypes.kind(fold.types[0])
    return name in _NAMES and (kind == "f" if name == "mean" else kind != "c")


def _largest_table(statistics: Statistics) -> int:
    fitting = tuning.groups.BIN_TABLE_BYTES // dtypes.size_of(statistics.state)
    return min((1 << fitting.bit_length()) >> 1, tuning.groups.BIN_TABLE)


def counted_statistics(reduction: Reduction) -> Statistics:
    """The statistics as tables hold them."""

    def widened(name: str, fold: Fold) -> Fold:
        types = tuple("float64" if one == "float32" and name in _SUMS else one for one in fold.types)
        return replace(fold, types=types)

    folds = tuple(map(widened, reduction.names, reduction.statistics.folds))
    return replace(reduction.statistics, folds=folds, counter="int32")


def run(plan: Plan, reduction: Reduction) -> None:
    counted = counted_statistics(reduction)
    read = tuple(dtypes.working(view.type) for view in reduction.items.values)
    folds = Folds(counted, counted, (0,) * len(counted.state), read)
    join_tables(plan, reduction, *_fold_chunks(plan, reduction, folds))


def join_tables(plan: Plan, reduction: Reduction, partials: Views, offsets: View) -> None:
    """They are the rows of one segment, so pieces join and finish them."""
    chunks, *results = partials[0].shape
    joining = replace(counted_statistics(reduction), counter="int64", lifted=True)
    outputs = reduction.outputs._replace(target=tuple(view.with_axes([0]) for view in reduction.outputs.target))
    pieces.run(
        plan, Reduction(joining, Items.plain(partials, tuple(results)), Members.in_order(offsets, chunks), outputs)
    )


def run_plain(plan: Plan, reduction: Reduction) -> None:
    """The tables are joined as the columns of any array are."""
    folds, joining, initial = _plain_folds(reduction)
    partials, _ = _fold_chunks(plan, reduction, folds)

    target = reduction.outputs.target[0].with_axes([0])
    axes = Axes((), (0,), tuple(range(1, len(target.shape))))
    initial = tuple(view.broadcast(target.shape, "initial") for view in initial)
    reduce(plan, Problem(joining, axes, partials, (target,), initial))


def _add_unless_empty(a: float, b: float) -> float:
    return b if a == _EMPTY else a if b == _EMPTY else a + b


def _plain_folds(reduction: Reduction) -> tuple[Folds, Fold, Views]:
    """With the fold that joins the tables, and its initial value."""
    fold, initial = reduction.fold, reduction.initial

    def starting_from(start: tuple, in_table: Fold, in_warp: Fold) -> Folds:
        return Folds(Statistics((in_table,)), Statistics((in_warp,)), start, fold.types[:1])

    if reduction.names[0] not in _SUMS or dtypes.kind(fold.types[0]) != "f":
        return starting_from(fold.identity or (), fold.unfinished(), fold.unfinished()), fold, initial

    # A float sum has no identity that also tells an empty group's 0.0 from a -0.0.
    if fold.types == ("float32",):
        adding = Fold(("float64",), Function.of(lambda a, b: b if a == _EMPTY else a + b))
        finish = Function.of(lambda state, _: (0.0 if state[0] == _EMPTY else state[0],))
        joining = Fold(("float64",), Function.of(_add_unless_empty), seeded=fold.seeded, finish=finish)
        return starting_from((_EMPTY,), adding, fold_of("add", ("float64",))), joining, initial

    # Any float64 could be a sum of float64 values, so these are counted, as those of a mean are.
    counted = fold_of("add", ("float64", "int32"))
    counted = replace(counted, lift=Function.of(lambda value: (value, 1)), read=fold.types[:1])
    finish = fold.finish or Function.of(lambda state, _: (state[0] if state[1] else 0.0,))
    joining = replace(fold_of("add", ("float64", "int64")), seeded=fold.seeded, finish=finish)
    return starting_from((-0.0, 0), counted, counted), joining, (initial[0], View.number(1))


def _fold_chunks(plan: Plan, reduction: Reduction, folds: Folds) -> tuple[Views, View]:
    """Returns each chunk's table, and the offsets of one segment of them all."""
    target, state, largest = reduction.outputs.target[0], folds.in_table.state, tuning.groups.BIN_TABLE
    scatter, weights = Scatter.of(reduction.ids, reduction.items.values, target), operand((reduction.items.weights,))

    # The table has a copy of each bin for every lane, or as many as fit. Smaller ones get fewer warps, and more chunks.
    bin_bits, bin_bytes = (target.size - 1).bit_length(), dtypes.size_of(state)
    fitting = _largest_table(folds.in_table)
    table = int(smaller(larger(32 << bin_bits, largest // 8), fitting))
    copy_bits = smaller(table.bit_length() - 1 - bin_bits, _LANE_BITS)
    warps = max(tuning.groups.BIN_WARPS * table // largest, 2)
    batch = tuning.groups.BIN_BATCH if bin_bytes <= 16 else tuning.groups.WIDE_BIN_BATCH

    # A chunk is whole steps of its block. It is as large as its table, unless that would leave most of a GPU idle.
    step = 32 * warps * batch
    least = smaller(larger(scatter.size // tuning.groups.FEW_BIN_CHUNKS, target.size // 2), table)
    chunk = larger(scatter.size * table // (tuning.groups.BIN_CHUNKS * fitting), least) // step * step + step
    chunks = ceil_div(scatter.size, chunk)

    riders = riders_of_chunks(plan, reduction.checks, 32 * warps, chunks, scatter.size)
    flat = is_flat(reduction.ids, target)
    blocks = max(tuning.groups.BIN_BLOCKS * 8 // max(bin_bytes, 8), 1) if plan.chip.loading.bulk else 1
    config = BinConfig(folds.in_table, folds.in_warp, folds.read, flat, table, warps, batch, blocks, riders.configs)
    states, (offsets,) = plan.temporary(state, (chunks, *target.shape)), plan.temporary(("int64",), (2,))
    start = operand(constants(state, folds.start))
    binned = Binned(scatter.ids, scatter.values, weights, scatter.size, scatter.bins, chunk, copy_bits, start)
    arguments = riders.argument, binned, Partials(operand(states), target.size, chunks, operand((offsets,)))
    plan.launch(
        make_fold_chunk, config, riders.blocks + chunks, 32 * warps, *arguments, shared=(table + 32) * bin_bytes
    )
    return states, offsets


def _make_load_batch(config: BinConfig) -> Callable:
    threads, batch, repeat = 32 * config.warps, config.batch, make_repeat(config.batch)
    load_item = device(lambda binned, at: (load(binned.ids, at), load(binned.values, at), load(binned.weights, at)))

    @device
    def load_batch(binned: Binned, at: int, stop: int) -> tuple:
        """Ids, values and weights, a block apart. Those past the end repeat the last."""
        items = repeat(load_item(binned, min(at, stop - 1)))
        if at + threads * (batch - 1) < stop:
            for k in range(batch):
                items = shifted(items, load_item(binned, at + threads * k))
        else:
            for k in range(batch):
                items = shifted(items, load_item(binned, min(at + threads * k, stop - 1)))
        return items

    return load_batch


def _make_find_bins(config: BinConfig, compiler: Compiler) -> Callable:
    threads, batch, table = 32 * config.warps, config.batch, config.table
    lift, bin_of = compile_statistics(config.in_table, compiler).lift, make_bin_of(config.flat, device)
    repeat, as_read = make_repeat(batch), make_convert(config.read)

    @device
    def find_bins(items: tuple, at: int, stop: int, binned: Binned) -> tuple[tuple, bool]:
        """Each item's place in the table with its state, and whether any id is out of range."""
        lane, copy_bits, left = i32(cuda.threadIdx.x & 31), i32(binned.copy_bits), i32(stop - at)
        copy = lane & i32((1 << copy_bits) - 1)
        held, signs = repeat((i32(0), load(binned.start, 0))), i32(0)
        for k in range(batch):
            group, value, weight = items[k]
            result = i32(bin_of(group, at + threads * k, binned.bins))
            place = (result << copy_bits) | copy if (result >= 0) & (threads * k < left) else table + lane
            held = shifted(held, (i32(place), lift(as_read(value), weight, 0)))
            signs |= result
        return held, signs < 0

    return find_bins


def _make_merge_clashes(config: BinConfig, compiler: Compiler) -> Callable:
    table, batch = config.table, config.batch
    combine, same_lanes = compile_statistics(config.in_warp, compiler).combine, make_same_lanes(table.bit_length())

    @device
    def merge(place: int, state: State) -> tuple[int, State]:
        """The first of the lanes with one place gets their total, by a tree. The others get a spare bin."""
        lane, peers = cuda.threadIdx.x & 31, same_lanes(place)
        rank, later = count_bits(peers & ((1 << lane) - 1)), peers & (-2 << lane)
        place = i32(table + lane if rank else place)
        while ballot(1 if later else 0):
            other = shuffle(state, lowest_bit(later | (1 << 31)))
            state = combine(state, other) if later else state
            later &= ballot(~rank & 1)
            rank >>= 1
        return place, state

    @device
    def merge_clashes(held: tuple, marks: int) -> tuple:
        """Each lane flips its bin's mark, and back. One that finds it set has met another."""
        clashes = 0
        for k in range(batch):
            place, _ = held[k]
            word, bit = marks + 4 * (place >> 5), place & 31
            clashes |= ((flip_bits(word, 1 << bit) >> bit) & 1) << k
            sync_warp()
            flip_bits(word, 1 << bit)
            sync_warp()
        for k in range(batch):
            place, state = held[0]
            held = shifted(held, merge(place, state) if ballot((clashes >> k) & 1) else held[0])
        return held

    return merge_clashes


def _make_table_steps(config: BinConfig, compiler: Compiler) -> tuple[Callable, Callable]:
    warps, batch, combine = config.warps, config.batch, compile_statistics(config.in_table, compiler).combine

    @device
    def add_in_turns(bins: Operand, held: tuple) -> None:
        """Warps combine their items in turn, which fixes the order."""
        turn, warp = 0, i32(cuda.threadIdx.x >> 5)
        while turn < opaque(warps):
            if turn == warp:
                for k in range(batch):
                    place, state = held[k]
                    store(bins, place, combine(load(bins, place), state))
                    sync_warp()
            cuda.syncthreads()
            turn += 1

    @device
    def write_table(bins: Operand, binned: Binned, partials: Partials, block: int) -> None:
        """Combines each bin's copies. Each lane starts at another, and so in another bank."""
        result, lane, start = cuda.threadIdx.x, i32(cuda.threadIdx.x & 31), load(binned.start, 0)
        copy_bits = i32(binned.copy_bits)
        last_copy = i32((1 << copy_bits) - 1)
        while result < partials.results:
            total, copy = start, 0
            while copy <= last_copy:
                part = load(bins, (result << copy_bits) | ((lane + copy) & last_copy))
                total = total if part == start else combine(total, part)
                copy += 1
            store(partials.states, block * partials.results + result, total)
            result = i32(result + 32 * warps)

    return add_in_turns, write_table


def make_fold_chunk(config: BinConfig, compiler: Compiler) -> Callable:
    table, warps, batch = config.table, config.warps, config.batch
    threads, mark_words = 32 * warps, table // 32 + 1
    shared_bins = make_large_shared(config.in_table.state, table + 32)
    shared_marks = make_shared(("int32",), warps * mark_words)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)
    load_batch = _make_load_batch(config)
    find_bins, merge_clashes = _make_find_bins(config, compiler), _make_merge_clashes(config, compiler)
    add_in_turns, write_table = _make_table_steps(config, compiler)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def fold_chunk(riders: Rider, binned: Binned, partials: Partials) -> None:
        block, thread = ride(riders), cuda.threadIdx.x
        if block < 0:
            return
        begin, stop = block * binned.chunk, min((block + 1) * binned.chunk, binned.size)
        coming = load_batch(binned, begin + thread, stop)

        # Empty the table.
        bins, marks, at = shared_bins(), shared_marks(), thread
        while at < table + 32:
            store(bins, at, load(binned.start, 0))
            if at < warps * mark_words:
                store_one(marks, at, 0)
            at = i32(at + threads)
        cuda.syncthreads()

        # Each batch is on its way while the one before is combined.
        has_strays = False
        while begin < stop:
            held, found_strays = find_bins(coming, begin + thread, stop, binned)
            has_strays |= found_strays
            begin += threads * batch
            coming = load_batch(binned, begin + thread, stop)
            if i32(binned.copy_bits) < _LANE_BITS:
                held = merge_clashes(held, address_of(marks) + 4 * mark_words * i32(thread >> 5))
            add_in_turns(bins, held)

        check_chunk(riders, has_strays, block * binned.chunk, stop)
        write_table(bins, binned, partials, block)
        if (block == 0) & (thread < 2):
            store_one(partials.offsets, thread, thread * partials.chunks)

    return fold_chunk
