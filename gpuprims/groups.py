"""Groups given by an id for each value, in any order."""

from ._algorithms.groups import quantile
from ._algorithms.groups.choose import count_groups, reduce_groups, sum_groups
from ._call import statistics
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.ids import check_none_empty, ids_of, number_of_groups, too_many_groups
from ._call.options import size_argument
from ._call.public import public
from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream

__all__ = ["bincount", "group_reduce"]


@public
def group_reduce(
    ids: Array, values: Arrays, op: OperatorLike | list[str] = "add", *, num_groups: int | None = None,
    index: Array = None, weights: Array = None, initial: Initial = None, fill_value: Initial = None,
    skipna: bool = False, ddof: float = 0, dtype: DType = None, out: Arrays = None, drop_negative: bool = False,
    deterministic: bool = True, check: bool = True, device: Device = None, stream: Stream = None,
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
    options = *statistics.prepared(arguments, op, dtype, skipna, ddof), drop_negative, deterministic, check
    try:
        results = dispatch(_group_reduce, arguments, options, device, stream)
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
            _bincount, {"ids": ids, "weights": weights, "minlength": least, "size": size}, (check,), device, stream
        )
    except MemoryError as error:
        raise too_many_groups(error) if size is None else error from None


def _bincount(call: Call, check: bool) -> None:
    ids = ids_of(call)
    groups = number_of_groups(call, ids, "size", check, drop_negative=False)
    if not call.has("weights"):
        return call.then(count_groups, ids, *call.targets(("int64",), (*ids.shape[:-1], groups)))
    weights = call.array("weights", "biuf")
    if weights.shape != ids.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of ids, {ids.shape}")
    call.then(sum_groups, ids, weights, *call.targets(("float64",), (*ids.shape[:-1], groups)))


def _group_reduce(
    call: Call, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, drop_negative: bool, deterministic: bool,
    check: bool,
) -> None:  # fmt: skip
    ids = ids_of(call)
    items, groups = (
        statistics.items_of(call, ids.shape),
        number_of_groups(call, ids, "num_groups", check, drop_negative),
    )
    declared = statistics.declare(call, items, (*ids.shape[:-1], groups), op, dtype, skipna, ddof, check)
    if declared.needs_items:
        check_none_empty(call, count_groups, ids, (*ids.shape[:-1], groups))
    if declared.reduction:
        call.then(reduce_groups, declared.reduction, ids, groups, bool(deterministic))
    for median in declared.medians:
        call.then(quantile.of_groups, items, ids, groups, median)
