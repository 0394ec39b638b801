"""Finding values among sorted ones: their places, and their bins."""

import numbers
from typing import Any

import numpy as np

from ._model import dtypes
from ._model.aliases import Array, Device, Stream
from ._ops import edges as even
from ._ops import searching as ops
from ._ops import times
from ._runtime.dispatch import dispatch, element_type
from ._runtime.public import public
from ._runtime.transfers import read_number

__all__ = ["histogram", "searchsorted"]


@public
def searchsorted(a: Array, v: Array, side: str = "left", *, device: Device = None, stream: Stream = None) -> Array:
    """The int64 place in the sorted `a` at which each value of `v` belongs: before equal ones, or on their "right".

    `a` is 1-D, or has the leading axes of `v`, with a row for each of its rows. NaN comes last.

    >>> searchsorted([1, 3, 3, 7], [3, 8, 0.5], side="right")
    array([3, 4, 0])
    """
    if times.has_times(a) or times.has_times(v):
        a, v = map(times.to_numbers, times.in_one_unit(a=a, v=v))
    return dispatch(ops.searchsorted, {"a": a, "v": v}, (side,), device, stream)


@public
def histogram(
    x: Array, bins: int | Array = 10, range: Any = None, weights: Array = None, *, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> tuple[Array, Array]:  # fmt: skip
    """`(counts, edges)` of the flattened `x`, in just the bins that `np.histogram` has.

    `bins` is a number of even bins over `range` (by default from the least value to the greatest, which waits for the
    GPU), or their edges, which `check=False` trusts not to fall. With `weights`, each bin has the sum of its values'.

    >>> histogram([0.0, 1.0, 1.5, 2.0], 2)
    (array([1, 3]), array([0., 1., 2.]))
    """
    arguments, is_int = {"x": x, "weights": weights}, type(bins) is int
    if not is_int and isinstance(bins, str | bool | float | np.floating):
        raise TypeError(f"bins is {bins!r}; it must be an integer, or an array of edges")
    if not (is_int or isinstance(bins, numbers.Integral)):
        return dispatch(ops.histogram, arguments | {"bins": bins}, ("", check), device, stream)
    if dtypes.kind(name := element_type(x, "x")) == "c":
        raise TypeError(f"x has type {name}; it must hold bool, integers or real floats")
    first, last = _range_of(x, device, stream) if range is None else even.checked_range(range)
    edge_type, described = even.even_bins(int(bins), first, last, name)
    arguments |= described
    if range is not None:
        arguments |= even.limits(first, last, name)
    return dispatch(ops.histogram, arguments, (edge_type, False), device, stream)


def _range_of(x: Array, device: Device, stream: Stream) -> tuple:
    found = dispatch(ops.ends, {"x": x}, (), device, stream)
    first, last = (read_number(end, stream, "pass range") for end in found) if found else (0, 1)
    if not np.isfinite([first, last]).all():
        raise ValueError(f"x runs from {first} to {last}, which is not a finite range; pass range")
    return first, last
