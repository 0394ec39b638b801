"""The segment sort's later launches: each merges the sorted runs of long segments in pairs, along the merge path."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    Merging,
    Run,
    cuda,
    device,
    i32,
    load,
    load_one,
    make_blank,
    make_merge_some,
    make_shared,
    move,
    store,
)
from ..._model.dtypes import Types
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from ..sort.problem import Order, Sorting
from .problem import Owner, Owners, Ragged, make_goes_first, make_starts_in_spare, threads_for_a_piece


class RoundConfig(NamedTuple):
    key: str
    types: Types  # of the keys and what follows them


def merge_pieces(plan: Plan, sorting: Sorting, ragged: Ragged, owners: Owners) -> None:
    """The host does not know the longest segment, so it launches enough rounds for any that is merged."""
    config = RoundConfig(sorting.key, tuple(view.type for view in sorting.target))
    resident = plan.chip.multiprocessors * tuning.segment_sort.MERGING_BLOCKS
    blocks = smaller(owners.stretches, resident)
    for run_bits in range(tuning.segment_sort.PIECE_BITS, (ragged.longest_merged - 1).bit_length()):
        plan.launch(make_merge_runs, config, blocks, threads_for_a_piece(), ragged, owners, run_bits)


def make_merge_runs(config: RoundConfig, compiler: Compiler) -> Callable:
    bits = tuning.segment_sort.PIECE_BITS
    starts_in_spare = make_starts_in_spare(device)
    merge_stretch = _make_merge_stretch(config)

    @cuda.jit(launch_bounds=(threads_for_a_piece(), 1))
    def merge_runs(ragged: Ragged, owners: Owners, run_bits: int) -> None:
        rows = ragged.rows
        run = 1 << run_bits
        stretch = cuda.blockIdx.x + 0  # adding makes it an int64
        while stretch < owners.stretches and load_one(owners.longest, 0) >= run:
            # Only the segments at the stretch's two ends can be longer than a run.
            low = stretch << bits
            end = stretch
            while end < stretch + 2:
                owner = Owner(*load(owners.found, end))
                low = max(low, owner.start)
                high = min(owner.stop, (stretch + 1) << bits)
                if (run < owner.stop - owner.start <= ragged.longest_merged) & (low < high):
                    in_spare = starts_in_spare(owner.stop - owner.start, run_bits)
                    read = ragged.spare if in_spare else rows.target
                    written = rows.target if in_spare else ragged.spare
                    merge_stretch(read, written, low, high, owner, run, rows.order)
                low = high
                end += 1
            stretch += cuda.gridDim.x

    return merge_runs


def _make_merge_stretch(config: RoundConfig) -> Callable:
    threads = threads_for_a_piece()
    item_bits = tuning.segment_sort.MERGED_BITS
    items = 1 << item_bits
    blank = make_blank(config.types)
    merge_some = make_merge_some(Merging(make_goes_first(config.key, device)), items, device)
    shared = make_shared(config.types, threads * (items + 1))  # a gap after each thread's avoids bank conflicts

    @device
    def group_from(item: int, owner: Owner) -> int:
        """The first start of a group from this item on. A group is a thread's results, counted from the segment's."""
        return item + ((owner.start - item) & (items - 1))

    @device
    def merge_stretch(
        source: Operand, target: Operand, low: int, high: int, owner: Owner, run: int, order: Order
    ) -> None:
        """Writes the segment's groups that begin from `low` up to `high`."""
        staged, thread = shared(), cuda.threadIdx.x
        begin = group_from(low, owner)
        own = begin + thread * items
        size = i32(min(group_from(high, owner), owner.stop) - begin)

        # Find the pair of runs that this thread's group lies in, and merge its part.
        if own < high:
            start = own - ((own - owner.start) & (2 * run - 1))
            middle = min(start + run, owner.stop)
            stop = min(start + 2 * run, owner.stop)
            merged = merge_some(Run(source, start, middle), Run(source, middle, stop), own - start, order, blank())
            for k in range(items):
                store(staged, thread * (items + 1) + k, merged[k].item)

        # Through shared memory, so that neighbouring threads write neighbouring items.
        cuda.syncthreads()
        at = thread
        while at < size:
            move(target, begin + at, staged, at + (at >> item_bits))
            at = i32(at + threads)
        cuda.syncthreads()

    return merge_stretch
