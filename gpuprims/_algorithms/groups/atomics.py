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
    load_one,
    make_load_group,
    make_repeat,
    make_shared,
    shifted,
    store_one,
    swap_shared,
)
from ..._model.dtypes import SIZES, kind, size_of
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..riders import Rider, RiderConfigs, make_check_chunk, make_ride, riders_of_chunks
from ..tasks import Task
from ..validation import Checks
from .places import Scatter, make_bin_of

_MOST_COPIES = 32  # of a bin: one for each lane


class ScatterConfig(NamedTuple):
    flat: bool
    private: str  # the type of a block's own bins, if it has any
    room: int  # for so many of them
    hot_copies: int = 0  # of each, if it has only the commonest
    split: Task | None = None  # makes `split(place, value, scatter.extra) -> (place, value)`, which keeps -1
    batch: int = 0  # items that a thread loads at once
    is_wide: bool = False  # whether they lie side by side
    blocks: int = 1  # that registers must leave room for on a multiprocessor
    riders: RiderConfigs = ()


class Sharing(NamedTuple):
    """How the work is shared out, and what a block keeps of its own."""

    chunk: int  # items for each block
    bins: int = 0
    copies: int = 0  # of each bin


def add_into_bins(
    plan: Plan, scatter: Scatter, flat: bool, private: str, bins: int, split: Task | None = None, checks: Checks = ()
) -> None:
    room = tuning.groups.SCATTER_BYTES // SIZES[private]
    if bins <= room:
        copies = smaller(1 << ((room // bins).bit_length() - 1), _MOST_COPIES)
        _launch(plan, scatter, ScatterConfig(flat, private, room, split=split), checks, bins, copies)
    elif kind(private) == "f":
        _launch(plan, scatter, ScatterConfig(flat, "", 0, split=split), checks)
    else:
        add_many_integers(plan, scatter, flat, private, split, checks)


def add_many_integers(
    plan: Plan, scatter: Scatter, flat: bool, private: str, split: Task | None, checks: Checks = ()
) -> None:
    """Shared memory adds 64 bits by a loop of attempts, so hot bins of that size have a copy for each lane."""
    room = tuning.groups.SCATTER_BYTES // SIZES[private]
    copies = _MOST_COPIES if SIZES[private] == 8 else 1
    _launch(plan, scatter, ScatterConfig(flat, private, room, copies, split), checks)


def _launch(
    plan: Plan, scatter: Scatter, config: ScatterConfig, checks: Checks, bins: int = 0, copies: int = 0
) -> None:
    threads, accesses = tuning.groups.SCATTER_THREADS, scatter.ids.accesses + scatter.values.accesses
    item_bytes = size_of(access.type for access in accesses if not access.is_scalar)
    is_wide = config.flat and bool(copies) and item_bytes <= tuning.groups.WIDEST_SCATTERED_SIDE_BY_SIDE
    blocks = tuning.groups.WORD_SCATTER_BLOCKS if is_wide and item_bytes == 4 and plan.chip.loading.bulk else 1
    batch = tuning.groups.SCATTER_BATCH * (2 if item_bytes <= 2 else 1)
    config = config._replace(batch=batch, is_wide=is_wide, blocks=blocks)

    # A block with bins of its own takes several batches, to be worth clearing and adding them.
    batches = ceil_div(scatter.size, threads * batch * plan.chip.multiprocessors * tuning.groups.SCATTER_BLOCKS)
    chunk = threads * batch * (smaller(batches, tuning.groups.SCATTER_BATCHES) if config.private else 1)
    chunks = ceil_div(scatter.size, chunk)
    riders = riders_of_chunks(plan, checks, threads, chunks, scatter.size)
    arguments = riders.argument, scatter, Sharing(chunk, bins, copies)
    plan.launch(make_scatter_add, config._replace(riders=riders.configs), riders.blocks + chunks, threads, *arguments)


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
    load_batch = load_group if config.is_wide else load_apart
    step, lead = (1, batch) if config.is_wide else (threads, 1)

    @device
    def add_chunk(bins: Any, scatter: Scatter, first: int, chunk: int) -> bool:
        """Calls `add(bins, place, value)` for each item. A dropped one's place is -1, and it says if there were any."""
        signs = 0
        at, stop = first + cuda.threadIdx.x * lead, min(first + chunk, scatter.size)
        while at + (batch - 1) * step < stop:
            ids, values = load_batch(scatter.ids, at, batch), load_batch(scatter.values, at, batch)
            for k in range(batch):
                place, value = locate((ids[0], values[0]), at + k * step, scatter)
                add(bins, place, value)
                signs |= place
                ids, values = shifted(ids, ids[0]), shifted(values, values[0])  # `[k]` would stop the unrolling
            at += batch * threads
        while at < stop:
            place, value = locate((load(scatter.ids, at), load(scatter.values, at)), at, scatter)
            add(bins, place, value)
            signs |= place
            at += step
        return signs < 0

    return add_chunk


def make_scatter_add(config: ScatterConfig, compiler: Compiler) -> Callable:
    threads, bin_of = tuning.groups.SCATTER_THREADS, make_bin_of(config.flat, device)
    split = device(lambda place, value, _: (place, value))
    if config.split:
        split = config.split.make(config.split.config, compiler)

    @device
    def locate(item: tuple, at: int, scatter: Scatter) -> tuple[int, tuple]:
        """Where an id and its value go, or -1, and what to add there."""
        return split(bin_of(item[0], at, scatter.bins), item[1], scatter.extra)

    make = _make_with_hot_bins if config.hot_copies else _make_with_own_bins if config.private else _make_with_no_bins
    add_block = make(config, locate)
    ride, check_chunk = make_ride(config.riders, threads, compiler), make_check_chunk(config.riders, threads, compiler)

    @cuda.jit(launch_bounds=(threads, config.blocks))
    def scatter_add(riders: Rider, scatter: Scatter, sharing: Sharing) -> None:
        block = ride(riders)
        if block >= 0:
            first = block * sharing.chunk
            has_strays = add_block(scatter, first, sharing)
            check_chunk(riders, has_strays, first, min(first + sharing.chunk, scatter.size))

    return scatter_add


def _make_with_no_bins(config: ScatterConfig, locate: Callable) -> Callable:
    @device
    def add(target: Operand, place: int, value: tuple) -> None:
        if place >= 0:
            add_atomically(target, place, value)

    add_chunk = _make_add_chunk(config, locate, add)
    return device(lambda scatter, first, sharing: add_chunk(scatter.target, scatter, first, sharing.chunk))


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

    @device
    def add_through_own_bins(scatter: Scatter, first: int, sharing: Sharing) -> bool:
        thread, own = cuda.threadIdx.x, advanced(shared(), _MOST_COPIES)
        bins, copies = i32(sharing.bins), i32(sharing.copies)

        # Clear this block's bins, and fill them. Lanes use different copies, and so meet less often.
        at = i32(thread - _MOST_COPIES)
        while at < bins * copies:
            store_one(own, at, 0)
            at = i32(at + threads)
        cuda.syncthreads()
        has_strays = add_chunk(Copies(own, copies, thread & (copies - 1)), scatter, first, sharing.chunk)
        cuda.syncthreads()

        # Add each bin's copies into the result. Each thread starts at another copy, and so in another bank.
        at = thread
        while at < bins:
            total, copy = load_one(own, at * copies + (thread & (copies - 1))), 1
            while copy < copies:
                total += load_one(own, at * copies + ((thread + copy) & (copies - 1)))
                copy += 1
            if total != 0:
                add_atomically(scatter.target, at, (total,))
            at = i32(at + threads)
        return has_strays

    return add_through_own_bins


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
        slot = place & (slots - 1)
        if load_one(hot.owners, slot) == place:
            add_atomically(hot.totals, slot * copies + (cuda.threadIdx.x & (copies - 1)), value)
        else:
            add_atomically(hot.target, place, value)

    add_chunk = _make_add_chunk(config, locate, add)

    @device
    def add_hot_bins_apart(scatter: Scatter, first: int, sharing: Sharing) -> bool:
        thread, hot = cuda.threadIdx.x, HotBins(shared_owners(), shared_totals(), scatter.target)
        for at in range(thread, slots * copies, threads):
            store_one(hot.totals, at, 0)
            if at < slots:
                store_one(hot.owners, at, -1)
        cuda.syncthreads()

        # Each thread's first item claims a slot for its bin. A common bin has many claims, so it is likely to get one.
        item = min(first + thread, scatter.size - 1)
        place, _ = locate((load(scatter.ids, item), load(scatter.values, item)), item, scatter)
        swap_shared(address_of(hot.owners) + 8 * (place & (slots - 1)), place)
        cuda.syncthreads()
        has_strays = add_chunk(hot, scatter, first, sharing.chunk)
        cuda.syncthreads()

        # Add the hot bins into the result.
        for at in range(thread, slots * copies, threads):
            total = load_one(hot.totals, at)
            if total:
                add_atomically(scatter.target, load_one(hot.owners, at // copies), (total,))
        return has_strays

    return add_hot_bins_apart
