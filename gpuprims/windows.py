"""Rolling windows."""

from typing import Any

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import windows as ops
from ._ops.options import plain_axis, real_number
from ._ops.window_arguments import window_arguments
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["rolling"]


@public
def rolling(
    x: Arrays, window: Any, op: OperatorLike = "mean", *, axis: int = -1, on: Array = None, center: bool = False,
    min_count: int = 1, skipna: bool = False, ddof: float = 0, fill_value: Initial = None, dtype: DType = None,
    out: Arrays = None, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """For each place along `axis`, `op` of the `window` items that end there, or with `center` lie around it.

    `op` is an operator, "mean", "var", "std" or "count". A window in which fewer than `min_count` items count gives
    `fill_value`, or NaN. With `on`, times that do not decrease, `window` is a span of time, open at its start.

    >>> rolling([1.0, 2.0, 6.0, 4.0], 2)
    array([1. , 1.5, 4. , 5. ])
    >>> rolling([1, 2, 6, 4], 10, "sum", on=[0, 5, 10, 30])
    array([1, 3, 8, 4])
    """
    if axis is None:
        raise TypeError("axis is None; it must be an integer")
    arguments = {"x": x, "fill_value": fill_value, "out": out, **window_arguments(window, on, center, min_count)}
    options = resolve(op, ops.STATISTICS), plain_axis(axis), center, skipna, real_number("ddof", ddof), dtype, False
    return dispatch(ops.rolling, arguments, options, device, stream)
