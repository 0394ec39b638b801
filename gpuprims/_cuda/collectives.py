"""Scans across a warp and a block. No identity is assumed: only the first so many threads hold a value."""

from collections.abc import Callable

from .._core.dtypes import Types
from .._jit.memory import load, store
from .._jit.steps import State
from .hardware import cuda, device, make_shared, shuffle_up, small


@device
def thread_in_line() -> int:
    """A thread's number, in a block with one axis."""
    return cuda.threadIdx.x


@device
def thread_in_block() -> int:
    """A thread's number, in a block of any shape."""
    return small((cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x)


@device
def block_size() -> int:
    return small(cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z)


def make_warp_scan(combine: Callable, rank: Callable = thread_in_line) -> Callable:
    @device
    def warp_scan(state: State, lanes: int) -> State:
        """The inclusive scan of the first `lanes` lanes. The whole warp calls it."""
        lane = small(rank() & 31)
        for step in range(5):
            earlier = shuffle_up(state, 1 << step)
            if (lane >= 1 << step) & (lane < lanes):
                state = combine(earlier, state)
        return state

    return warp_scan


def make_block_scan(
    combine: Callable, warp_scan: Callable, types: Types, threads: int, rank: Callable = thread_in_line
) -> Callable:
    warps = -(-threads // 32)
    shared = make_shared(types, warps)

    @device
    def block_scan(state: State, active: int) -> tuple[State, State]:
        """The state before this thread (none for thread 0), and the total of the first `active` threads.

        Another barrier must come before it is called again.
        """
        thread, warp_totals = rank(), shared()
        lane, warp = small(thread & 31), small(thread >> 5)
        state = warp_scan(state, small(32 if active == 32 * warps else active - 32 * warp))
        if (thread < active) & ((lane == 31) | (thread == small(active - 1))):
            store(warp_totals, warp, state)
        before = shuffle_up(state, 1)
        cuda.syncthreads()

        total = earlier_warps = load(warp_totals, 0) if active else state
        for other in range(1, warps):
            if 32 * other < active:
                if other == warp:
                    earlier_warps = total
                total = combine(total, load(warp_totals, other))
        if (warp > 0) & (thread < active):
            before = combine(earlier_warps, before) if lane else earlier_warps
        return before, total

    return block_scan
