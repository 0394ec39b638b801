"""Keeping and repeating rows."""

from collections.abc import Callable

import numpy as np

from ._model.aliases import Array, Arrays, Device, Stream
from ._model.functions import Function
from ._ops import selection as ops
from ._ops.options import size_argument
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["flatnonzero", "repeat", "select"]


@public
def select(
    x: Array, keep: Array | Callable, *, trim: bool = True, device: Device = None, stream: Stream = None
) -> Arrays:
    """The rows of `x` where the mask `keep` is true, or the values of a 1-D `x` for which the function `keep` is.

    `trim=False` gives `(full-length array, count)`, and does not wait for the GPU.

    >>> select([3, -1, 4], lambda v: v > 0)
    array([3, 4])
    """
    if callable(keep):
        return dispatch(ops.select, {"x": x}, (Function.of(keep, "keep"), trim), device, stream)
    return dispatch(ops.select, {"x": x, "keep": keep}, (None, trim), device, stream)


@public
def flatnonzero(x: Array, *, trim: bool = True, device: Device = None, stream: Stream = None) -> Arrays:
    """The int64 positions, in the flattened array, of the values that are not zero. See `select` for `trim`.

    >>> flatnonzero([[0, 7], [1, 0]])
    array([1, 2])
    """
    return dispatch(ops.flatnonzero, {"x": x}, (trim,), device, stream)


@public
def repeat(
    x: Array,
    counts: Array,
    *,
    size: int | None = None,
    check: bool = True,
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """Each row of `x` as many times as `counts` says, which undoes `run_length_encode`.

    `size` is the counts' total. With it and `check=False`, the call does not wait for the GPU.

    >>> repeat([5, 8, 9], [3, 0, 1])
    array([5, 5, 5, 9])
    """
    times = int(counts) if isinstance(counts, int | np.integer) and 0 <= counts < 2**63 else None
    arguments = {"x": x, "counts": counts, "times": times, "size": size_argument("size", size)}
    return dispatch(ops.repeat, arguments, (check,), device, stream)
