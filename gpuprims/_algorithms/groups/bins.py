"""Summing floats into a few thousand groups without atomics, and so in a fixed order.

Each block adds a chunk into a table of its own, its warps taking turns, and a reduction of columns joins the tables.
The bins are float64, which is what keeps a long running total as good as a tree of float32. With few groups a table has
a copy of each bin for every lane. With more, lanes share copies, and those that meet in a bin add up among themselves
first.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.axes import Axes
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.sizes import larger, smaller
from ..reduce.choose import reduce
from .problem import Grouping

_EMPTY = 1e-300  # no sum of float32 values comes to this; starting from zero would lose -0.0


class BinConfig(NamedTuple):
    table: int  # bins, copies included
    warps: int
    batch: int  # items that a thread loads at once
    blocks: int  # that registers must leave room for on a multiprocessor


class Binned(NamedTuple):
    size: int
    chunk: int
    groups: int
    copy_bits: int  # a table has 2^copy_bits copies of each bin


def suits(grouping: Grouping) -> bool:
    is_sum = grouping.fold.unfinished() == fold_of("add", ("float32",)).unfinished()
    return is_sum and len(grouping.source[0].shape) == 1 and grouping.groups <= tuning.BIN_TABLE


def sum_groups(plan: Plan, grouping: Grouping) -> None:
    ids, groups, fold, source, target, initial = grouping
    group_bits = (groups - 1).bit_length()
    table = int(min(max(32 << group_bits, tuning.BIN_TABLE // 8), tuning.BIN_TABLE))
    warps = max(tuning.BIN_WARPS * table // tuning.BIN_TABLE, 2)
    copy_bits, batch = smaller(table.bit_length() - 1 - group_bits, 5), 32 * warps * tuning.BIN_BATCH
    chunk = larger(ids.size * table // (tuning.BIN_CHUNKS * tuning.BIN_TABLE), table) // batch * batch + batch
    chunks = -(-ids.size // chunk)
    partials = plan.temporary(("float64", "bool"), (chunks, groups))
    arguments = operand((ids, *source)), operand(partials), Binned(ids.size, chunk, groups, copy_bits)
    config = BinConfig(table, warps, tuning.BIN_BATCH, tuning.BIN_BLOCKS if plan.chip.loading.bulk else 1)
    plan.launch(make_sum_chunk, config, chunks, 32 * warps, *arguments)

    joining = replace(fold_of("add", ("float64",)), masked=True, seeded=fold.seeded)
    target, initial = (tuple(view.broadcast((1, groups), "initial") for view in views) for views in (target, initial))
    reduce(plan, Problem(joining, Axes((), (0,), (1,)), partials, target, initial))


def _make_merge(table: int) -> Callable:
    from ..._device.ptx import ballot, count_bits, cuda, device, i32, lowest_bit, make_same_lanes, shuffle

    same_lanes = make_same_lanes(table.bit_length())

    @device
    def merge(place: int, value: float) -> tuple[int, float]:
        """The first of the lanes with one place gets their sum, by a tree. The others get a spare bin."""
        lane, peers = cuda.threadIdx.x & 31, same_lanes(place)
        rank, later = count_bits(peers & (1 << lane) - 1), peers & -2 << lane
        place = i32(table + lane if rank else place)
        while ballot(1 if later else 0):
            (other,) = shuffle((value,), lowest_bit(later | 1 << 31))
            value = value + other if later else value
            later, rank = later & ballot(~rank & 1), rank >> 1
        return place, value

    return merge


def make_sum_chunk(config: BinConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import address_of, load, make_convert, make_repeat, shifted, store
    from ..._device.ptx import ballot, cuda, device, flip_bits, i32, make_shared, opaque, sync_warp

    table, warps, batch, blocks = config
    threads, mark_words = 32 * warps, table // 32 + 1
    shared_bins, shared_marks = make_shared(("float64",), table + 32), make_shared(("int32",), warps * mark_words)
    merge, repeat = _make_merge(table), make_repeat(batch)
    as_read, widened = make_convert(("int64", "float32")), make_convert(("int32", "float64"))
    add = device(lambda total, value: value if total == _EMPTY else total + value)

    @device
    def load_batch(source: Operand, at: int, stop: int) -> tuple:
        items = repeat(load(source, min(at, stop - 1)))
        if at + threads * (batch - 1) < stop:
            for k in range(batch):
                items = shifted(items, load(source, at + threads * k))
        else:
            for k in range(batch):
                items = shifted(items, load(source, min(at + threads * k, stop - 1)))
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
            place, value = held[0]
            held = shifted(held, merge(place, value) if ballot(clashes >> k & 1) else held[0])
        return held

    @cuda.jit(launch_bounds=(threads, blocks))
    def sum_chunk(source: Operand, partials: Operand, binned: Binned) -> None:
        size, chunk, groups, copy_bits = binned.size, binned.chunk, binned.groups, i32(binned.copy_bits)
        thread, bins, marks, last_copy = cuda.threadIdx.x, shared_bins(), shared_marks(), i32((1 << copy_bits) - 1)
        lane, warp = i32(thread & 31), i32(thread >> 5)
        begin, stop = cuda.blockIdx.x * chunk, min((cuda.blockIdx.x + 1) * chunk, size)
        coming, at = load_batch(source, begin + thread, stop), thread

        # Empty the table. It ends with a spare bin for each lane, for items that count for nothing.
        while at < table + 32:
            store(bins, at, (_EMPTY,))
            if at < warps * mark_words:
                store(marks, at, (0,))
            at = i32(at + threads)
        cuda.syncthreads()

        while begin < stop:
            # Find each item's bin.
            held, left = repeat(widened((0, 0))), i32(stop - begin - thread)
            for k in range(batch):
                group, value = as_read(coming[k])
                counts = (group >= 0) & (group < groups) & (threads * k < left)
                held = shifted(
                    held, widened((group << copy_bits | lane & last_copy if counts else table + lane, value))
                )
            begin += threads * batch
            coming = load_batch(source, begin + thread, stop)  # on its way while this batch is added
            if copy_bits < 5:
                held = merge_clashes(held, address_of(marks) + 4 * mark_words * warp)

            # Warps add their items in turn, which fixes the order.
            turn = 0
            while turn < opaque(warps):
                if turn == warp:
                    for k in range(batch):
                        place, addend = held[k]
                        store(bins, place, (add(load(bins, place)[0], addend),))
                        sync_warp()
                cuda.syncthreads()
                turn += 1

        # Add up each bin's copies.
        group = thread
        while group < groups:
            total, copy = _EMPTY, 0
            while copy <= last_copy:  # each lane starts at another copy, and so in another bank
                (part,) = load(bins, group << copy_bits | lane + copy & last_copy)
                total, copy = total if part == _EMPTY else add(total, part), copy + 1
            store(partials, cuda.blockIdx.x * groups + group, (total, total != _EMPTY))
            group = i32(group + threads)

    return sum_chunk
