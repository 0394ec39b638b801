"""Adding into bins with atomics: exact for integers, and in no fixed order for floats.

When the bins fit in shared memory, each block fills copies of its own and adds them in once.
"""

from collections.abc import Callable

from ..._core.dtypes import SIZES
from ..._core.operands import Columns
from ..._core.plan import Plan
from ..._core.problems import Scatter
from ..._tasks.groups import make_bin_of
from .. import tuning

_BATCH = 8  # items that a thread loads at once


def scatter_add(plan: Plan, scatter: Scatter) -> None:
    size, bins, threads = scatter.ids.size, scatter.target.size, tuning.SCATTER_THREADS
    private = "int32" if scatter.counting else scatter.target.type
    room = tuning.SCATTER_BYTES // SIZES[private]
    copies = min(1 << (room // bins).bit_length() - 1, 32) if bins <= room else 0
    # Enough items for each block to be worth clearing and adding its bins.
    chunk = threads * _BATCH * (tuning.SCATTER_BATCHES if copies else 1)
    config = scatter.is_plain, private if copies else "", room, threads
    plan.launch(make_scatter_add, config, -(-size // chunk), threads, *scatter.arguments(), (chunk, bins, copies))


def make_scatter_add(config: tuple[bool, str, int, int]) -> Callable:
    from ..._jit.memory import load, make_repeat, shifted, store
    from ..hardware import add_atomically, cuda, device, make_shared, small

    is_plain, private, room, threads = config
    bin_of, repeat, is_private = make_bin_of(is_plain, device), make_repeat(_BATCH), bool(private)
    shared = make_shared((private,), room)

    @device
    def add_chunk(
        bins: Columns, copies: int, copy: int, ids: Columns, values: Columns, layout: tuple, chunk: int
    ) -> None:
        at, stop = cuda.blockIdx.x * chunk + cuda.threadIdx.x, min((cuda.blockIdx.x + 1) * chunk, layout[0][0])
        while at + (_BATCH - 1) * threads < stop:
            held = repeat((load(ids, at), load(values, at)))
            for k in range(_BATCH):
                held = shifted(held, (load(ids, at + k * threads), load(values, at + k * threads)))
            for k in range(_BATCH):
                place = bin_of(held[k][0], at + k * threads, layout)
                if place >= 0:
                    add_atomically(bins, place * copies + copy, held[k][1])
            at += _BATCH * threads
        while at < stop:
            place = bin_of(load(ids, at), at, layout)
            if place >= 0:
                add_atomically(bins, place * copies + copy, load(values, at))
            at += threads

    @cuda.jit(launch_bounds=(threads, 1))
    def scatter(
        ids: Columns, values: Columns, target: Columns, sizes: tuple, batch: tuple, width: tuple, shares: tuple
    ) -> None:
        thread, chunk, bins, copies = cuda.threadIdx.x, shares[0], small(shares[1]), small(shares[2])
        if not is_private:
            add_chunk(target, 1, 0, ids, values, (sizes, batch, width), chunk)
            return
        own, at = shared(), thread
        while at < bins * copies:
            store(own, at, (0,))
            at = small(at + threads)
        cuda.syncthreads()
        add_chunk(own, copies, thread & copies - 1, ids, values, (sizes, batch, width), chunk)
        cuda.syncthreads()

        at = thread
        while at < bins:
            total, copy = load(own, at * copies + (thread & copies - 1))[0], 1
            while copy < copies:  # each thread starts at another copy, and so in another bank
                total, copy = total + load(own, at * copies + (thread + copy & copies - 1))[0], copy + 1
            if total != 0:
                add_atomically(target, at, (total,))
            at = small(at + threads)

    return scatter
