"""Scans across a warp. No identity is assumed: only the first so many lanes hold a value."""

import functools
from collections.abc import Callable

from .folds import State
from .ptx import cuda, device, i32, shuffle_up


@device
def thread_in_line() -> int:
    """A thread's number, in a block with one axis."""
    return cuda.threadIdx.x


@functools.lru_cache(maxsize=16)  # so that a kernel's block scan and look-back share one
def make_warp_scan(combine: Callable, rank: Callable) -> Callable:
    """`rank()` is a thread's number in its block."""

    @device
    def warp_scan(state: State, lanes: int) -> State:
        """The inclusive scan of the first `lanes` lanes. The whole warp calls it."""
        lane = i32(rank() & 31)
        for step in range(5):
            earlier = shuffle_up(state, 1 << step)
            if (lane >= (1 << step)) & (lane < lanes):
                state = combine(earlier, state)
        return state

    return warp_scan
