"""Adding into bins with atomics: exact for integers, and in no fixed order for floats.

When the bins fit in shared memory, each block fills copies of its own and adds them in once.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .problem import Grouping, Scatter, make_bin_of


class ScatterConfig(NamedTuple):
    is_plain: bool
    private: str  # the type of a block's own bins, if it has any
    room: int  # for so many of them


def scatter_add(plan: Plan, grouping: Grouping, counting: bool) -> None:
    scatter, (target,), threads = grouping.scatter(), grouping.target, tuning.SCATTER_THREADS
    private = "int32" if counting else target.type
    room = tuning.SCATTER_BYTES // SIZES[private]
    copies = min(1 << (room // target.size).bit_length() - 1, 32) if target.size <= room else 0
    chunk = threads * tuning.SCATTER_BATCH * (tuning.SCATTER_BATCHES if copies else 1)
    config = ScatterConfig(grouping.is_plain, private if copies else "", room)
    plan.launch(make_scatter_add, config, -(-scatter.size // chunk), threads, scatter, chunk, target.size, copies)


def make_scatter_add(config: ScatterConfig, compiler: Compiler) -> Callable:
    from ..._device.memory import load, make_repeat, shifted, store
    from ..._device.ptx import add_atomically, cuda, device, i32, make_shared

    threads, batch, is_private = tuning.SCATTER_THREADS, tuning.SCATTER_BATCH, bool(config.private)
    bin_of, repeat = make_bin_of(config.is_plain, device), make_repeat(batch)
    shared = make_shared((config.private,), config.room)

    @device
    def add_chunk(bins: Operand, copies: int, copy: int, scatter: Scatter, chunk: int) -> None:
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
                    add_atomically(bins, place * copies + copy, value)
            at += batch * threads
        while at < stop:
            place = bin_of(load(ids, at), at, scatter.bins)
            if place >= 0:
                add_atomically(bins, place * copies + copy, load(values, at))
            at += threads

    @cuda.jit(launch_bounds=(threads, 1))
    def scatter_add(scatter: Scatter, chunk: int, bin_count: int, copy_count: int) -> None:
        thread, bins, copies = cuda.threadIdx.x, i32(bin_count), i32(copy_count)
        if not is_private:
            add_chunk(scatter.target, 1, 0, scatter, chunk)
            return

        # Clear this block's bins, and fill them. Lanes use different copies, and so meet less often.
        own, at = shared(), thread
        while at < bins * copies:
            store(own, at, (0,))
            at = i32(at + threads)
        cuda.syncthreads()
        add_chunk(own, copies, thread & copies - 1, scatter, chunk)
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
