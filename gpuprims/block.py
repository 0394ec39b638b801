"""Reductions, scans and copies across a block, for your own `@cuda.jit` kernels. Every thread must make the call.

Each ends with a barrier, so it can be called again at once.
"""

from collections.abc import Callable
from typing import Any

from ._device.block import block_size, make_block_scan, thread_in_block
from ._device.ptx import cuda, device
from ._device.user_copies import copy_share
from ._model.aliases import DType, OperatorLike
from ._ops.user_values import Values, make_initial, values_for

__all__ = ["copy_bytes", "make_reduce", "make_scan"]


def _make_scan(values: Values, threads: int) -> Callable:
    if isinstance(threads, bool) or not hasattr(threads, "__index__"):
        raise TypeError(f"threads is {threads!r}; it must be the block's size, as one integer")
    if not 1 <= (threads := int(threads)) <= 1024:
        raise ValueError(f"threads is {threads}; it must be from 1 to 1024")
    block_scan = make_block_scan(values.combine, values.types, threads, thread_in_block)

    @device
    def scan(state: tuple) -> tuple:
        result = block_scan(state, threads)
        cuda.syncthreads()
        return result

    return scan


def make_reduce(op: OperatorLike, dtype: DType, threads: int) -> Callable:
    """A device function `f(value) -> total`, the same in every thread of a block of `threads`, of any shape."""
    values = values_for(op, dtype)
    wrap = values.wrap
    unwrap = values.unwrap
    scan = _make_scan(values, threads)
    return device(lambda value: unwrap(scan(wrap(value))[1]))


def make_scan(op: OperatorLike, dtype: DType, threads: int, exclusive: bool = False) -> Callable:
    """A device function `f(value) -> (prefix, total)`. Threads count along x first, then y, then z."""
    values, exclusive = values_for(op, dtype), bool(exclusive)
    wrap, unwrap, combine = values.wrap, values.unwrap, values.combine
    block_scan = _make_scan(values, threads)
    initial = make_initial(values, exclusive)

    @device
    def scan(value: Any) -> tuple[Any, Any]:
        own = wrap(value)
        before, total = block_scan(own)
        if thread_in_block() == 0:
            return unwrap(initial() if exclusive else own), unwrap(total)
        return unwrap(before if exclusive else combine(before, own)), unwrap(total)

    return scan


@device
def copy_bytes(target: Any, target_start: int, source: Any, source_start: int, length: int) -> None:
    """Copy `length` bytes between 1-D uint8 arrays, at any alignment. The two ranges must not overlap."""
    copy_share(target, source, target_start, source_start, length, thread_in_block(), block_size())
    cuda.syncthreads()
