"""Reductions and scans across a warp, for your own `@cuda.jit` kernels. Every thread of the warp must make the call."""

from collections.abc import Callable
from typing import Any

from ._device.block import block_size, thread_in_block
from ._device.ptx import device, i32, shuffle, shuffle_up
from ._device.warp import make_warp_scan
from ._model.aliases import DType, OperatorLike
from ._ops.user_values import make_initial, values_for

__all__ = ["make_reduce", "make_scan"]


def make_scan(op: OperatorLike, dtype: DType, exclusive: bool = False) -> Callable:
    """A device function `f(value) -> (prefix, total)`, in lane order. `dtype` may be a tuple of types."""
    values, exclusive = values_for(op, dtype), bool(exclusive)
    wrap = values.wrap
    unwrap = values.unwrap
    initial = make_initial(values, exclusive)
    warp_scan = make_warp_scan(values.combine, thread_in_block)

    @device
    def scan(value: Any) -> tuple[Any, Any]:
        lanes = i32(min(block_size() - (thread_in_block() & ~31), 32))  # a block's last warp may be short
        prefix = warp_scan(wrap(value), lanes)
        total = shuffle(prefix, lanes - 1)
        if exclusive:
            earlier = shuffle_up(prefix, 1)
            prefix = earlier if thread_in_block() & 31 else initial()
        return unwrap(prefix), unwrap(total)

    return scan


def make_reduce(op: OperatorLike, dtype: DType) -> Callable:
    """A device function `f(value) -> total`, the same in every lane."""
    scan = make_scan(op, dtype)
    return device(lambda value: scan(value)[1])
