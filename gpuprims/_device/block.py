"""Scans across a block. No identity is assumed: only the first so many threads hold a value."""

from collections.abc import Callable

from .._model.dtypes import Types
from .._model.rounding import ceil_div
from .folds import State
from .memory import load, make_blank, make_convert, store
from .ptx import cuda, device, i32, make_shared, shuffle_up
from .warp import make_warp_scan, thread_in_line


@device
def thread_in_block() -> int:
    """A thread's number, in a block of any shape."""
    return i32((cuda.threadIdx.z * cuda.blockDim.y + cuda.threadIdx.y) * cuda.blockDim.x + cuda.threadIdx.x)


@device
def block_size() -> int:
    return i32(cuda.blockDim.x * cuda.blockDim.y * cuda.blockDim.z)


def make_block_scan(combine: Callable, types: Types, threads: int, rank: Callable = thread_in_line) -> Callable:
    warps = ceil_div(threads, 32)
    warp_scan = make_warp_scan(combine, rank)
    shared = make_shared(types, warps)

    @device
    def block_scan(state: State, active: int) -> tuple[State, State]:
        """The state before this thread (none for thread 0), and the total of the first `active` threads.

        Another barrier must come before it is called again.
        """
        thread, warp_totals = rank(), shared()
        lane, warp = i32(thread & 31), i32(thread >> 5)

        # Each warp scans its own lanes, and shares its total.
        state = warp_scan(state, i32(32 if active == 32 * warps else active - 32 * warp))
        if (thread < active) & ((lane == 31) | (thread == i32(active - 1))):
            store(warp_totals, warp, state)
        before = shuffle_up(state, 1)
        cuda.syncthreads()

        # Every thread adds up those totals for itself, which spares a second barrier.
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


def make_block_sum(name: str, threads: int) -> Callable:
    as_count = make_convert((name,))
    block_scan = make_block_scan(device(lambda a, b: as_count((a[0] + b[0],))), (name,), threads)
    zero = make_blank((name,))

    @device
    def block_sum(count: int, active: int) -> tuple[int, int]:
        """The scan of integers of this type, which do have an identity: what is before thread 0 is zero."""
        before, total = block_scan(as_count((count,)), active)
        return (before if cuda.threadIdx.x else zero())[0], total[0]

    return block_sum


def make_scan_many_bands(combine: Callable, types: Types, threads: int) -> Callable:
    shared = make_shared(types, threads)

    @device
    def scan_bands(state: State, has_state: bool, band: int, bands: int, width: int) -> tuple[State, State]:
        """Down bands of `width` threads: the state above this thread (none in band 0), and that with its own."""
        thread = cuda.threadIdx.x
        states = shared()
        reach = i32(1)
        store(states, thread, state)
        cuda.syncthreads()
        while reach < bands:
            if has_state & (band >= reach):
                state = combine(load(states, i32(thread - reach * width)), state)
            cuda.syncthreads()
            store(states, thread, state)
            cuda.syncthreads()
            reach = i32(2 * reach)
        return load(states, i32(thread - width)) if band else state, state

    return scan_bands


def make_scan_few_bands(combine: Callable, types: Types, threads: int) -> Callable:
    shared = make_shared(types, threads)

    @device
    def scan_bands(state: State, has_state: bool, band: int, _: int, width: int) -> tuple[State, State]:
        """The same with one barrier: each thread adds up the bands above it, from the top down."""
        thread, states = cuda.threadIdx.x, shared()
        store(states, thread, state)
        cuda.syncthreads()
        if not has_state & (band > 0):
            return state, state
        at = i32(thread - band * width)
        above = load(states, at)
        at = i32(at + width)
        while at < thread:
            above = combine(above, load(states, at))
            at = i32(at + width)
        return above, combine(above, state)

    return scan_bands
