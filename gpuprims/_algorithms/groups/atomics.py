"""Adding into bins with atomics: exact for integers, and in no fixed order for floats.

When the bins fit in shared memory, each block fills copies of its own and adds them in once. Integer sums into
more bins than that keep only the commonest there, since additions to one address in global memory wait for each other.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    address_of,
    advanced,
    cuda,
    device,
    i32,
    load,
    make_load_group,
    make_repeat,
    make_shared,
    shifted,
    store,
    swap_shared,
)
from ..._model.dtypes import SIZES, kind, size_of
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from ..tasks import Task
from .problem import Grouping, Scatter, make_bin_of

_MOST_COPIES = 32  # of a bin: one for each lane


class ScatterConfig(NamedTuple):
    is_plain: bool
    private: str  # the type of a block's own bins, if it has any
    room: int  # for so many of them
    hot_copies: int = 0  # of each, if it has only the commonest
    split: Task | None = None  # makes `split(place, value, scatter.extra) -> (place, value)`, which keeps -1
    batch: int = 0  # items that a thread loads at once
    is_wide: bool = False  # whether they lie side by side
    blocks: int = 1  # that registers must leave room for on a multiprocessor


def scatter_add(plan: Plan, grouping: Grouping) -> None:
    (target,) = grouping.target
    add_into_bins(
        plan, grouping.scatter(), grouping.is_plain, "int32" if grouping.name == "count" else target.type, target.size
    )


def add_into_bins(
    plan: Plan, scatter: Scatter, is_plain: bool, private: str, bins: int, split: Task | None = None
) -> None:
    room = tuning.groups.SCATTER_BYTES // SIZES[private]
    if bins <= room:
        copies = smaller(1 << (room // bins).bit_length() - 1, _MOST_COPIES)
        _launch(plan, scatter, ScatterConfig(is_plain, private, room, split=split), bins, copies)
    elif kind(private) == "f":
        _launch(plan, scatter, ScatterConfig(is_plain, "", 0, split=split))
    else:
        add_many_integers(plan, scatter, is_plain, private, split)


def add_many_integers(plan: Plan, scatter: Scatter, is_plain: bool, private: str, split: Task | None = None) -> None:
    """Shared memory adds 64 bits by a loop of attempts, so hot bins of that size have a copy for each lane."""
    room, copies = tuning.groups.SCATTER_BYTES // SIZES[private], 32 if SIZES[private] == 8 else 1
    _launch(plan, scatter, ScatterConfig(is_plain, private, room, copies, split))


def _launch(plan: Plan, scatter: Scatter, config: ScatterConfig, bins: int = 0, copies: int = 0) -> None:
    read = (access.type for access in scatter.ids.accesses + scatter.values.accesses if not access.is_scalar)
    item_bytes = size_of(read)
    is_wide = config.is_plain and bool(copies) and item_bytes <= tuning.groups.WIDEST_SCATTERED_SIDE_BY_SIDE
    blocks = tuning.groups.WORD_SCATTER_BLOCKS if is_wide and item_bytes == 4 and plan.chip.loading.bulk else 1
    config = config._replace(batch=tuning.groups.SCATTER_BATCH << (item_bytes <= 2), is_wide=is_wide, blocks=blocks)
    threads, batch = tuning.groups.SCATTER_THREADS, tuning.groups.SCATTER_THREADS * config.batch
    batches = -(-scatter.size // (batch * plan.chip.multiprocessors * tuning.groups.SCATTER_BLOCKS))
    chunk = batch * (smaller(batches, tuning.groups.SCATTER_BATCHES) if config.private else 1)
    plan.launch(make_scatter_add, config, -(-scatter.size // chunk), threads, scatter, chunk, bins, copies)


def _make_add_chunk(config: ScatterConfig, locate: Callable, add: Callable) -> Callable:
    threads, batch = tuning.groups.SCATTER_THREADS, config.batch
    repeat, load_group = make_repeat(batch), make_load_group(batch)

    @device
    def load_apart(source: Operand, at: int, _: int) -> tuple:
        items = repeat(load(source, at))
        for k in range(batch):
            items = shifted(items, load(source, at + k * threads))
        return items

    # A thread's items are neighbours, which makes its loads wide; or a block apart, which keeps a warp's adds together.
    load_batch, step, lead = (load_group, 1, batch) if config.is_wide else (load_apart, threads, 1)

    @device
    def add_chunk(bins: Any, scatter: Scatter, chunk: int) -> None:
        """Calls `add(bins, place, value)` for each of this block's items. The place of a dropped one is -1."""
        at = cuda.blockIdx.x * chunk + cuda.threadIdx.x * lead
        stop = min((cuda.blockIdx.x + 1) * chunk, scatter.size)
        while at + (batch - 1) * step < stop:
            ids, values = load_batch(scatter.ids, at, batch), load_batch(scatter.values, at, batch)
            for k in range(batch):
                place, value = locate((ids[0], values[0]), at + k * step, scatter)
                add(bins, place, value)
                ids, values = shifted(ids, ids[0]), shifted(values, values[0])  # `[k]` would stop the unrolling
            at += batch * threads
        while at < stop:
            place, value = locate((load(scatter.ids, at), load(scatter.values, at)), at, scatter)
            add(bins, place, value)
            at += step

    return add_chunk


def make_scatter_add(config: ScatterConfig, compiler: Compiler) -> Callable:
    bin_of = make_bin_of(config.is_plain, device)
    split = (
        config.split.make(config.split.config, compiler) if config.split else device(lambda at, value, _: (at, value))
    )

    @device
    def locate(item: tuple, at: int, scatter: Scatter) -> tuple[int, tuple]:
        """Where an id and its value go, or -1, and what to add there."""
        return split(bin_of(item[0], at, scatter.bins), item[1], scatter.extra)

    if config.private:
        return (_make_with_hot_bins if config.hot_copies else _make_with_own_bins)(config, locate)

    @device
    def add(target: Operand, place: int, value: tuple) -> None:
        if place >= 0:
            add_atomically(target, place, value)

    add_chunk = _make_add_chunk(config, locate, add)

    @cuda.jit(launch_bounds=(tuning.groups.SCATTER_THREADS, 1))
    def scatter_add(scatter: Scatter, chunk: int, _: int, __: int) -> None:
        add_chunk(scatter.target, scatter, chunk)

    return scatter_add


class Copies(NamedTuple):
    bins: Operand
    each: int  # how many there are of each bin
    own: int  # this thread's


def _make_with_own_bins(config: ScatterConfig, locate: Callable) -> Callable:
    threads, shared = tuning.groups.SCATTER_THREADS, make_shared((config.private,), _MOST_COPIES + config.room)
    is_native = config.private in ("int32", "uint32")  # others are added by a loop of attempts

    @device
    def add(copies: Copies, place: int, value: tuple) -> None:
        """A native add costs less than a branch, so it puts dropped items into the room before the first bin."""
        if is_native or place >= 0:
            add_atomically(copies.bins, place * copies.each + copies.own, value)

    add_chunk = _make_add_chunk(config, locate, add)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def scatter_add(scatter: Scatter, chunk: int, bin_count: int, copy_count: int) -> None:
        thread, bins, copies = cuda.threadIdx.x, i32(bin_count), i32(copy_count)

        # Clear this block's bins, and fill them. Lanes use different copies, and so meet less often.
        own, at = advanced(shared(), _MOST_COPIES), i32(thread - _MOST_COPIES)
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
    totals: Operand  # for each slot and copy
    target: Operand


def _make_with_hot_bins(config: ScatterConfig, locate: Callable) -> Callable:
    threads, copies = tuning.groups.SCATTER_THREADS, config.hot_copies
    slots = min(tuning.groups.HOT_BINS, max(config.room // copies, 1))
    shared_owners, shared_totals = make_shared(("int64",), slots), make_shared((config.private,), slots * copies)

    @device
    def add(hot: HotBins, place: int, value: tuple) -> None:
        if place < 0:
            return
        if load(hot.owners, place & slots - 1)[0] == place:
            add_atomically(hot.totals, (place & slots - 1) * copies + (cuda.threadIdx.x & copies - 1), value)
        else:
            add_atomically(hot.target, place, value)

    add_chunk = _make_add_chunk(config, locate, add)

    @cuda.jit(launch_bounds=(threads, 1))
    def add_hot_bins_apart(scatter: Scatter, chunk: int, _bins: int, _copies: int) -> None:
        thread, hot = cuda.threadIdx.x, HotBins(shared_owners(), shared_totals(), scatter.target)
        for at in range(thread, slots * copies, threads):
            store(hot.totals, at, (0,))
            if at < slots:
                store(hot.owners, at, (-1,))
        cuda.syncthreads()

        # Each thread's first item claims a slot for its bin. A common bin has many claims, so it is likely to get one.
        first = min(cuda.blockIdx.x * chunk + thread, scatter.size - 1)
        place, _ = locate((load(scatter.ids, first), load(scatter.values, first)), first, scatter)
        swap_shared(address_of(hot.owners) + 8 * (place & slots - 1), place)
        cuda.syncthreads()
        add_chunk(hot, scatter, chunk)
        cuda.syncthreads()

        for at in range(thread, slots * copies, threads):
            (total,) = load(hot.totals, at)
            if total:
                add_atomically(scatter.target, load(hot.owners, at // copies)[0], (total,))

    return add_hot_bins_apart
