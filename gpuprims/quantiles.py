"""Medians and quantiles, which are selected: no sorted copy is made."""

from collections.abc import Sequence

from ._model.aliases import Array, Axes, Device, Stream
from ._ops import quantiles as ops
from ._ops.options import plain_axis
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["median", "quantile"]


@public
def median(
    x: Array, axis: Axes = None, *, skipna: bool = False, keepdims: bool = False, out: Array = None,
    device: Device = None, stream: Stream = None,
) -> Array:  # fmt: skip
    """The middle value along `axis`, or the mean of the middle two. It is NaN if one is, unless `skipna` is set.

    >>> median([[3, 1, 4, 1], [5, 9, 2, 6]], axis=1)
    array([2. , 5.5])
    """
    options = plain_axis(axis, several=True), "median", skipna, keepdims
    return dispatch(ops.quantile, {"x": x, "out": out}, options, device, stream)


@public
def quantile(
    x: Array, q: float | Sequence[float], axis: Axes = None, *, method: str = "linear", skipna: bool = False,
    keepdims: bool = False, out: Array = None, device: Device = None, stream: Stream = None,
) -> Array:  # fmt: skip
    """The value a fraction `q` of the way through the sorted values along `axis`. A sequence `q` adds a first axis.

    Between two values, `method` is NumPy's "linear", "lower", "higher", "nearest" or "midpoint".

    >>> quantile([4.0, float("nan"), 0.0, 2.0], [0.25, 1], skipna=True)
    array([1., 4.])
    """
    ops.check_method(method)
    fractions, options = ops.fractions_of(q), (plain_axis(axis, several=True), method, skipna, keepdims)
    if isinstance(fractions, tuple):
        return dispatch(ops.quantiles, {"x": x, "out": out}, (fractions, *options), device, stream)
    return dispatch(ops.quantile, {"x": x, "q": fractions, "out": out}, options, device, stream)
