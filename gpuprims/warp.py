"""Reductions and scans across a warp, for your own `@cuda.jit` kernels. Every thread of the warp must make the call."""

from collections.abc import Callable
from typing import Any

from ._cuda.collectives import block_size, make_warp_scan, thread_in_block
from ._cuda.hardware import device, shuffle, shuffle_up, small
from ._cuda.user_values import make_opening, values_for

__all__ = ["make_reduce", "make_scan"]


def make_scan(op: Any, dtype: Any, exclusive: bool = False) -> Callable:
    """A device function `f(value) -> (prefix, total)`, in lane order. `dtype` may be a tuple of types."""
    values, exclusive = values_for(op, dtype), bool(exclusive)
    wrap, unwrap, opening = values.wrap, values.unwrap, make_opening(values, exclusive)
    warp_scan = make_warp_scan(values.combine, thread_in_block)

    @device
    def scan(value: Any) -> tuple[Any, Any]:
        lanes = small(min(block_size() - (thread_in_block() & ~31), 32))  # a block's last warp may be short
        prefix = warp_scan(wrap(value), lanes)
        total = shuffle(prefix, lanes - 1)
        if exclusive:
            earlier = shuffle_up(prefix, 1)
            prefix = earlier if thread_in_block() & 31 else opening()
        return unwrap(prefix), unwrap(total)

    return scan


def make_reduce(op: Any, dtype: Any) -> Callable:
    """A device function `f(value) -> total`, the same in every lane."""
    scan = make_scan(op, dtype)
    return device(lambda value: scan(value)[1])
