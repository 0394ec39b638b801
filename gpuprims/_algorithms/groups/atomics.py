"""Adding into bins with atomics: exact for integers, and in no fixed order for floats.

When the bins fit in shared memory, each block fills copies of its own and adds them in once. Counts of
more bins than that keep only the commonest there, since additions to one address in global memory wait for each other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from .problem import Grouping, Scatter, make_bin_of


class ScatterConfig(NamedTuple):
    is_plain: bool
    private: str  # the type of a block's own bins, if it has them all
    room: int  # for so many of them
    has_hot_bins: bool


def scatter_add(plan: Plan, grouping: Grouping, counting: bool) -> None:
    scatter, (target,), threads = grouping.scatter(), grouping.target, tuning.SCATTER_THREADS
    private = "int32" if counting else target.type
    room, batch = tuning.SCATTER_BYTES // SIZES[private], threads * tuning.SCATTER_BATCH
    fits = target.size <= room
    copies = smaller(1 << (room // target.size).bit_length() - 1, 32) if fits else 0
    batches = -(-scatter.size // (batch * plan.chip.multiprocessors * tuning.SCATTER_BLOCKS))
    chunk = batch * (smaller(batches, tuning.SCATTER_BATCHES) if fits or counting else 1)
    config = ScatterConfig(grouping.is_plain, private if fits else "", room, counting and not fits)
    plan.launch(make_scatter_add, config, -(-scatter.size // chunk), threads, scatter, chunk, target.size, copies)


def _make_add_chunk(bin_of: Callable, add: Callable) -> Callable:
    from ..._device.memory import load, make_repeat, shifted
    from ..._device.ptx import cuda, device

    threads, batch, repeat = tuning.SCATTER_THREADS, tuning.SCATTER_BATCH, make_repeat(tuning.SCATTER_BATCH)

    @device
    def add_chunk(bins: Any, scatter: Scatter, chunk: int) -> None:
        """Calls `add(bins, place, value)` for each of this block's items."""
        ids, values = scatter.ids, scatter.values
        at, stop = cuda.blockIdx.x * chunk + cuda.threadIdx.x, min((cuda.blockIdx.x + 1) * chunk, scatter.size)
        while at + (batch - 1) * threads < stop:
            held = repeat((load(ids, at), load(values, at)))
            for k in range(batch):
                held = shifted(held, (load(ids, at + k * threads), load(values, at + k * threads)))
            for k in range(batch):
                group, value = held[k]
                place = bin_of(group, at + k * threads, scatter.bins)
                if place >= 0:
                    add(bins, place, value)
            at += batch * threads
        while at < stop:
            place = bin_of(load(ids, at), at, scatter.bins)
            if place >= 0:
                add(bins, place, load(values, at))
            at += threads

    return add_chunk


def make_scatter_add(config: ScatterConfig, compiler: Compiler) -> Callable:
    from ..._device.ptx import add_atomically, cuda, device

    bin_of = make_bin_of(config.is_plain, device)
    if config.private or config.has_hot_bins:
        return _make_with_own_bins(config, bin_of) if config.private else _make_with_hot_bins(bin_of)
    add_chunk = _make_add_chunk(bin_of, add_atomically)

    @cuda.jit(launch_bounds=(tuning.SCATTER_THREADS, 1))
    def scatter_add(scatter: Scatter, chunk: int, _: int, __: int) -> None:
        add_chunk(scatter.target, scatter, chunk)

    return scatter_add


class Copies(NamedTuple):
    bins: Operand
    each: int  # how many there are of each bin
    own: int  # this thread's


def _make_with_own_bins(config: ScatterConfig, bin_of: Callable) -> Callable:
    from ..._device.memory import load, store
    from ..._device.ptx import add_atomically, cuda, device, i32, make_shared

    threads, shared = tuning.SCATTER_THREADS, make_shared((config.private,), config.room)
    add = device(lambda copies, place, value: add_atomically(copies.bins, place * copies.each + copies.own, value))
    add_chunk = _make_add_chunk(bin_of, add)

    @cuda.jit(launch_bounds=(threads, 1))
    def scatter_add(scatter: Scatter, chunk: int, bin_count: int, copy_count: int) -> None:
        thread, bins, copies = cuda.threadIdx.x, i32(bin_count), i32(copy_count)

        # Clear this block's bins, and fill them. Lanes use different copies, and so meet less often.
        own, at = shared(), thread
        while at < bins * copies:
            store(own, at, (0,))
            at = i32(at + threads)
        cuda.syncthreads()
        add_chunk(Copies(own, copies, thread & copies - 1), scatter, chunk)
        cuda.syncthreads()

        # Add each bin's copies into the result.
        at = thread
        while at < bins:
            total, copy = load(own, at * copies + (thread & copies - 1))[0], 1
            while copy < copies:  # each thread starts at another copy, and so in another bank
                total, copy = total + load(own, at * copies + (thread + copy & copies - 1))[0], copy + 1
            if total != 0:
                add_atomically(scatter.target, at, (total,))
            at = i32(at + threads)

    return scatter_add


class HotBins(NamedTuple):
    owners: Operand  # the bin that each slot stands for
    counts: Operand
    target: Operand


def _make_with_hot_bins(bin_of: Callable) -> Callable:
    from ..._device.memory import address_of, load, store
    from ..._device.ptx import add_atomically, cuda, device, make_shared, swap_shared

    threads, slots = tuning.SCATTER_THREADS, tuning.HOT_BINS
    shared_owners, shared_counts = make_shared(("int64",), slots), make_shared(("int32",), slots)

    @device
    def add(hot: HotBins, place: int, one: tuple) -> None:
        if load(hot.owners, place & slots - 1)[0] == place:
            add_atomically(hot.counts, place & slots - 1, (1,))
        else:
            add_atomically(hot.target, place, one)

    add_chunk = _make_add_chunk(bin_of, add)

    @cuda.jit(launch_bounds=(threads, 1))
    def count_hot_bins_apart(scatter: Scatter, chunk: int, _: int, __: int) -> None:
        thread, hot = cuda.threadIdx.x, HotBins(shared_owners(), shared_counts(), scatter.target)
        for k in range(slots // threads):
            store(hot.owners, k * threads + thread, (-1,))
            store(hot.counts, k * threads + thread, (0,))
        cuda.syncthreads()

        # Each thread's first item claims a slot for its bin. A common bin has many claims, so it is likely to get one.
        at = min(cuda.blockIdx.x * chunk + thread, scatter.size - 1)
        place = bin_of(load(scatter.ids, at), at, scatter.bins)
        swap_shared(address_of(hot.owners) + 8 * (place & slots - 1), place)
        cuda.syncthreads()
        add_chunk(hot, scatter, chunk)
        cuda.syncthreads()

        for k in range(slots // threads):
            (count,) = load(hot.counts, k * threads + thread)
            if count:
                add_atomically(scatter.target, load(hot.owners, k * threads + thread)[0], (count,))

    return count_hot_bins_apart
