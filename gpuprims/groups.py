"""Groups given by an id for each value, in any order."""

import numpy as np

from ._algorithms.groups.choose import count_groups, reduce_groups
from ._algorithms.groups.problem import Grouping
from ._algorithms.validation import Finding
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.options import size_argument
from ._call.public import public
from ._call.rules import (
    fold_for,
    needs_values,
    with_shared_initial,
)
from ._call.validation import Validation
from ._model import dtypes
from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.folds import Fold
from ._model.operators import Resolved, fold_of, resolve
from ._model.plan import Plan
from ._model.summaries import SUMMARIES
from ._model.views import View, Views

__all__ = ["bincount", "group_reduce"]


@public
def group_reduce(
    ids: Array, values: Arrays, op: OperatorLike = "add", *, num_groups: int | None = None, initial: Initial = None,
    dtype: DType = None, out: Arrays = None, drop_negative: bool = False, deterministic: bool = True,
    check: bool = True, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Combine the values that share an id, in their original order. `op` may also be "mean", "argmin" or "argmax".

    Grouping runs along the last axis of `ids`. Axes before it are batches, and axes of `values` after it are features.
    `deterministic=False` allows float atomics, and gives up the same bits on every run and a tree's rounding error.

    >>> group_reduce([2, 0, 2], [1.0, 2.0, 4.0])
    array([2., 0., 5.])
    """
    sizes = {"num_groups": size_argument("num_groups", num_groups)}
    arguments = {"values": values, "ids": ids, "initial": initial, "out": out, **sizes}
    options = resolve(op, SUMMARIES), dtype, drop_negative, deterministic, check
    return dispatch(_group_reduce, arguments, options, device, stream)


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
    return dispatch(
        _bincount, {"ids": ids, "weights": weights, "minlength": least, "size": size}, (check,), device, stream
    )


def _ids(call: Call) -> View:
    ids = call.array("ids", "biu")
    if not ids.shape:
        raise ValueError("ids is a scalar; it must have at least one axis")
    return ids


def _judge_id(item: tuple) -> tuple:
    position, given, limit, drop_negative, _ = item
    group = np.int64(given)
    is_bad = (group >= limit) | ((group < 0) & ((drop_negative == 0) | (given > 0)))
    return 1 if is_bad else 0, position, group, 0 if is_bad else group + 1


def _count_groups(call: Call, ids: View, argument: str, check: bool, drop_negative: bool) -> int:
    """How many groups there are: as many as `argument` says, or else as the ids need."""
    given = call.sizes.get(argument)

    def settle(found: Finding, limit: int, _: int, least: int) -> int:
        if found.fault and check:
            accepted = "not be negative" if given is None else f"lie in 0..{argument} - 1, and {argument} is {limit}"
            raise IndexError(f"ids has {found.value} at flat position {found.position}; ids must {accepted}")
        return max(found.largest, least)

    numbers = 2**63 - 1 if given is None else given, int(bool(drop_negative)), call.sizes.get("minlength", 0)
    validation = Validation(lambda _: (ids,), numbers, _judge_id, settle)
    if given is None:
        return call.measure(validation)
    if check:
        call.validate(validation)
    return given


def _judge_count(item: tuple) -> tuple:
    position, count, _ = item
    return 0 if count else 1, position, 0, 0


def _reject_empty(found: Finding, groups: int) -> None:
    if found.fault:
        raise ValueError(
            f"initial is None, and the operator has no identity to give for the empty group "
            f"{found.position % groups}; pass initial"
        )


def _validate_none_empty(call: Call, ids: View, groups: int) -> None:
    def counted(plan: Plan) -> Views:
        (counts,) = plan.temporary(("int64",), (*ids.shape[:-1], groups))
        count_groups(plan, ids, counts)
        return (counts,)

    call.validate(Validation(counted, (groups,), _judge_count, _reject_empty))


def _bincount(call: Call, check: bool) -> None:
    ids = _ids(call)
    groups = _count_groups(call, ids, "size", check, drop_negative=False)
    if not call.has("weights"):
        return call.then(count_groups, ids, *call.targets(("int64",), (*ids.shape[:-1], groups)))
    weights = call.array("weights", "biuf")
    if weights.shape != ids.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of ids, {ids.shape}")
    call.then(reduce_groups, _grouping(call, ids, (weights,), fold_of("add", ("float64",)), groups))


def _group_reduce(
    call: Call, op: Resolved, dtype: DType, drop_negative: bool, deterministic: bool, check: bool
) -> None:
    ids, source = _ids(call), call.values("values")
    if not source[0].shape:
        source = tuple(view.broadcast(ids.shape, "values") for view in source)
    if source[0].shape[: len(ids.shape)] != ids.shape:
        raise ValueError(f"values has shape {source[0].shape}; it must begin with the shape of ids, {ids.shape}")
    groups, fold = _count_groups(call, ids, "num_groups", check, drop_negative), fold_for(call, "values", op, dtype)
    if needs_values(call, fold):
        _validate_none_empty(call, ids, groups)
    # Integer sums come out the same in any order.
    in_any_order = op == "add" and (not deterministic or dtypes.kind(fold.results[0]) in "iu")
    call.then(reduce_groups, _grouping(call, ids, source, fold, groups), in_any_order)


def _grouping(call: Call, ids: View, source: Views, fold: Fold, groups: int) -> Grouping:
    shape, axis = source[0].shape, len(ids.shape) - 1
    fold, initial = with_shared_initial(call, fold)
    target = call.targets(fold.results, (*shape[:axis], groups, *shape[axis + 1 :]), fold.gives_tuple)
    return Grouping(ids, groups, fold, source, target, initial)
