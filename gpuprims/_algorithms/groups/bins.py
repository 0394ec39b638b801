"""Reducing into a few thousand bins by a commutative operator, without atomics, and so in a fixed order.

Each block folds a chunk into a table of its own, its warps taking turns, and a reduction of columns joins the tables.
Float sums are float64 there, which is what keeps a long running total as good as a tree of float32. With few bins a
table has a copy of each for every lane. With more, lanes share copies, and those that meet in a bin combine among
themselves first.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    address_of,
    ballot,
    compile_fold,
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
    sync_warp,
)
from ..._model import dtypes
from ..._model.axes import Axes
from ..._model.folds import Fold
from ..._model.functions import Function
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.sizes import larger, smaller
from ..._model.views import View, Views, constants
from ..reduce.choose import reduce
from .problem import Bins, Grouping, make_bin_of

_NAMES = ("add", "mean", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor")
_EMPTY = 1e-300  # no sum of float32 values comes to this; starting from zero would lose -0.0


class Folds(NamedTuple):
    in_table: Fold  # a bin starts from its identity, which is only ever the earlier value
    in_warp: Fold  # the same, for states that are known not to be that identity
    joining: Fold
    initial: Views


class BinConfig(NamedTuple):
    fold: Fold
    in_warp: Fold
    read: str  # the type to which values are cast first
    is_plain: bool
    table: int  # bins, copies included
    warps: int
    batch: int  # items that a thread loads at once
    blocks: int  # that registers must leave room for on a multiprocessor


class Binned(NamedTuple):
    size: int
    chunk: int
    results: int
    copy_bits: int  # a table has 2^copy_bits copies of each result's bin
    bins: Bins


def suits(grouping: Grouping) -> bool:
    kinds = {dtypes.kind(name) for name in (grouping.source[0].type, grouping.fold.types[0])}
    is_simple = grouping.name in _NAMES and len(grouping.source) == 1 and "c" not in kinds
    is_simple &= grouping.name != "mean" or dtypes.kind(grouping.fold.types[0]) == "f"
    return (
        is_simple
        and grouping.target[0].size <= tuning.groups.BIN_TABLE
        and grouping.features <= tuning.groups.MOST_BINNED_FEATURES
    )


def _add_unless_empty(a: float, b: float) -> float:
    return b if a == _EMPTY else a if b == _EMPTY else a + b


def _folds(grouping: Grouping) -> Folds:
    """Each bin starts from an identity. A float sum has none that also tells an empty group's 0.0 from a -0.0."""
    fold, initial = grouping.fold, grouping.initial
    if grouping.name not in ("add", "mean") or dtypes.kind(fold.types[0]) != "f":
        return Folds(fold.unfinished(), fold.unfinished(), fold, initial)
    if fold.types == ("float32",):
        adding = Fold(("float64",), Function.of(lambda a, b: b if a == _EMPTY else a + b), identity=(_EMPTY,))
        finish = Function.of(lambda state, _: (0.0 if state[0] == _EMPTY else state[0],))
        joining = Fold(("float64",), Function.of(_add_unless_empty), seeded=fold.seeded, finish=finish)
        return Folds(adding, fold_of("add", ("float64",)), joining, initial)

    # Any float64 could be a sum of float64 values, so these are counted, as those of a mean are.
    counted = fold_of("add", ("float64", "int32"))
    counted = replace(counted, transform=Function.of(lambda value: (value, 1)), read=fold.types[:1], identity=(-0.0, 0))
    finish = fold.finish or Function.of(lambda state, _: (state[0] if state[1] else 0.0,))
    joining = replace(fold_of("add", ("float64", "int64")), seeded=fold.seeded, finish=finish)
    return Folds(counted, counted, joining, (initial[0], View.number(1)))


def reduce_groups(plan: Plan, grouping: Grouping) -> None:
    (in_table, in_warp, joining, initial), scatter, (target,) = _folds(grouping), grouping.scatter(), grouping.target
    size, bin_bits = scatter.size, (target.size - 1).bit_length()
    table = int(min(max(32 << bin_bits, tuning.groups.BIN_TABLE // 8), tuning.groups.BIN_TABLE))
    warps = max(tuning.groups.BIN_WARPS * table // tuning.groups.BIN_TABLE, 2)
    copy_bits, batch = smaller(table.bit_length() - 1 - bin_bits, 5), 32 * warps * tuning.groups.BIN_BATCH
    chunk = larger(size * table // (tuning.groups.BIN_CHUNKS * tuning.groups.BIN_TABLE), table) // batch * batch + batch
    chunks, bin_bytes = -(-size // chunk), dtypes.size_of(in_table.types)

    partials = plan.temporary(in_table.types, (chunks, *target.shape))
    blocks = tuning.groups.BIN_BLOCKS * 8 // max(bin_bytes, 8) if plan.chip.loading.bulk else 1
    config = BinConfig(
        in_table, in_warp, grouping.fold.types[0], grouping.is_plain, table, warps, tuning.groups.BIN_BATCH, blocks
    )
    start = constants(in_table.types, in_table.identity or ())
    binned = Binned(size, chunk, target.size, copy_bits, scatter.bins)
    arguments = scatter.ids, scatter.values, operand(start), operand(partials), binned
    plan.launch(make_fold_chunk, config, chunks, 32 * warps, *arguments, shared=(table + 32) * bin_bytes)

    target, axes = target.with_axes([0]), Axes((), (0,), tuple(range(1, 1 + len(target.shape))))
    initial = tuple(view.broadcast(target.shape, "initial") for view in initial)
    reduce(plan, Problem(joining, axes, partials, (target,), initial))


def _make_merge(table: int, combine: Callable) -> Callable:
    same_lanes = make_same_lanes(table.bit_length())

    @device
    def merge(place: int, state: State) -> tuple[int, State]:
        """The first of the lanes with one place gets their total, by a tree. The others get a spare bin."""
        lane, peers = cuda.threadIdx.x & 31, same_lanes(place)
        rank, later = count_bits(peers & (1 << lane) - 1), peers & -2 << lane
        place = i32(table + lane if rank else place)
        while ballot(1 if later else 0):
            other = shuffle(state, lowest_bit(later | 1 << 31))
            state = combine(state, other) if later else state
            later, rank = later & ballot(~rank & 1), rank >> 1
        return place, state

    return merge


def make_fold_chunk(config: BinConfig, compiler: Compiler) -> Callable:
    fold, in_warp, read, is_plain, table, warps, batch, blocks = config
    threads, mark_words, (_, lift, combine, *_) = 32 * warps, table // 32 + 1, compile_fold(fold, compiler)
    shared_bins, shared_marks = make_large_shared(fold.types, table + 32), make_shared(("int32",), warps * mark_words)
    merge, bin_of = _make_merge(table, compile_fold(in_warp, compiler).combine), make_bin_of(is_plain, device)
    repeat, as_read = make_repeat(batch), make_convert((read,))

    @device
    def load_batch(ids: Operand, values: Operand, at: int, stop: int) -> tuple:
        items = repeat((load(ids, min(at, stop - 1)), load(values, min(at, stop - 1))))
        if at + threads * (batch - 1) < stop:
            for k in range(batch):
                items = shifted(items, (load(ids, at + threads * k), load(values, at + threads * k)))
        else:
            for k in range(batch):
                inside = min(at + threads * k, stop - 1)
                items = shifted(items, (load(ids, inside), load(values, inside)))
        return items

    @device
    def merge_clashes(held: tuple, marks: int) -> tuple:
        """Each lane flips its bin's mark, and back. One that finds it set has met another."""
        clashes = 0
        for k in range(batch):
            place, _ = held[k]
            word, bit = marks + 4 * (place >> 5), place & 31
            clashes |= (flip_bits(word, 1 << bit) >> bit & 1) << k
            sync_warp()
            flip_bits(word, 1 << bit)
            sync_warp()
        for k in range(batch):
            place, state = held[0]
            held = shifted(held, merge(place, state) if ballot(clashes >> k & 1) else held[0])
        return held

    @cuda.jit(launch_bounds=(threads, blocks))
    def fold_chunk(ids: Operand, values: Operand, identity: Operand, partials: Operand, binned: Binned) -> None:
        size, chunk, copy_bits = binned.size, binned.chunk, i32(binned.copy_bits)
        thread, bins, marks, last_copy = cuda.threadIdx.x, shared_bins(), shared_marks(), i32((1 << copy_bits) - 1)
        lane, warp = i32(thread & 31), i32(thread >> 5)
        begin, stop = cuda.blockIdx.x * chunk, min((cuda.blockIdx.x + 1) * chunk, size)
        coming, at = load_batch(ids, values, begin + thread, stop), thread

        # Empty the table. It ends with a spare bin for each lane, for items that count for nothing.
        while at < table + 32:
            store(bins, at, load(identity, 0))
            if at < warps * mark_words:
                store(marks, at, (0,))
            at = i32(at + threads)
        cuda.syncthreads()

        while begin < stop:
            # Find each item's bin.
            held, left = repeat((i32(0), load(identity, 0))), i32(stop - begin - thread)
            for k in range(batch):
                group, value = coming[k]
                which = i32(bin_of(group, begin + thread + threads * k, binned.bins))
                place = which << copy_bits | lane & last_copy if (which >= 0) & (threads * k < left) else table + lane
                held = shifted(held, (i32(place), lift(as_read(value), 0)))
            begin += threads * batch
            coming = load_batch(ids, values, begin + thread, stop)  # on its way while this batch is combined
            if copy_bits < 5:
                held = merge_clashes(held, address_of(marks) + 4 * mark_words * warp)

            # Warps combine their items in turn, which fixes the order.
            turn = 0
            while turn < opaque(warps):
                if turn == warp:
                    for k in range(batch):
                        own, state = held[k]
                        store(bins, own, combine(load(bins, own), state))
                        sync_warp()
                cuda.syncthreads()
                turn += 1

        # Combine each bin's copies.
        number = thread
        while number < binned.results:
            total, copy = load(identity, 0), 0
            while copy <= last_copy:  # each lane starts at another copy, and so in another bank
                part = load(bins, number << copy_bits | lane + copy & last_copy)
                total, copy = total if part == load(identity, 0) else combine(total, part), copy + 1
            store(partials, cuda.blockIdx.x * binned.results + number, total)
            number = i32(number + threads)

    return fold_chunk
