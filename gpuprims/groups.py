"""Groups given by an id for each value, in any order."""

from collections.abc import Callable

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._ops import groups as ops
from ._ops import statistics
from ._ops.ids import too_many_groups
from ._ops.options import size_argument
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["bincount", "group_reduce"]


@public
def group_reduce(
    ids: Array, values: Arrays, op: OperatorLike | list[str] = "add", *, num_groups: int | None = None,
    index: Array = None, weights: Array = None, transform: Callable | None = None, initial: Initial = None,
    fill_value: Initial = None, skipna: bool = False, any_order: bool = False, ddof: float = 0, dtype: DType = None,
    out: Arrays = None, drop_negative: bool = False, deterministic: bool = True, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Combine the values that share an id. `op` and the keywords from `index` to `out` are those of `Groups.reduce`.

    Grouping runs along the last axis of `ids`. Axes before it are batches, and axes of `values` after it are features.
    `deterministic=False` allows float atomics, and gives up the same bits on every run and a tree's rounding error.

    >>> group_reduce([2, 0, 2], [1.0, 2.0, 4.0])
    array([2., 0., 5.])
    """
    arguments = {
        "values": values, "ids": ids, "index": index, "weights": weights, "initial": initial, "fill_value": fill_value,
        "out": out, "num_groups": size_argument("num_groups", num_groups),
    }  # fmt: skip
    asked = statistics.prepared(arguments, op, dtype, skipna, ddof, transform, any_order)
    options = *asked, drop_negative, deterministic, check
    try:
        results = dispatch(ops.group_reduce, arguments, options, device, stream)
    except MemoryError as error:
        raise too_many_groups(error) if num_groups is None else error from None
    return list(results) if isinstance(op, list) else results


@public
def bincount(
    ids: Array, weights: Array = None, minlength: int = 0, *, size: int | None = None, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """How often each id occurs, or the float64 sum of its `weights`. `size` fixes the result's length.

    >>> bincount([2, 0, 2], minlength=4)
    array([1, 0, 2, 0])
    """
    least, size = size_argument("minlength", minlength), size_argument("size", size)
    if least is None:
        raise TypeError("minlength is None; it must be an integer")
    if size is not None and least > size:
        raise ValueError(f"minlength is {least}; it must not be more than size, {size}")
    try:
        return dispatch(
            ops.bincount, {"ids": ids, "weights": weights, "minlength": least, "size": size}, (check,), device, stream
        )
    except MemoryError as error:
        raise too_many_groups(error) if size is None else error from None
