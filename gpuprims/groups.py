"""Groups given by an id for each value, in any order."""

from typing import Any

import numpy as np

from ._calls.call import Call
from ._calls.dispatch import Steps, dispatch_steps
from ._calls.options import size_argument
from ._calls.recipes import SUMMARIES, grouped_recipe, lacks_identity, shared_opening
from ._calls.rules import Recipe, constants, recipe_for
from ._calls.surveys import survey
from ._core import dtypes
from ._core.operators import Custom, resolve
from ._core.problems import Grouping, Scatter
from ._core.views import View, Views
from ._dask import is_chunked, refuse
from ._tasks.copies import clear, copy

__all__ = ["bincount", "group_reduce"]

_ATOMIC_TYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")


def group_reduce(
    ids: Any, values: Any, op: Any = "add", *, num_groups: int | None = None, initial: Any = None, dtype: Any = None,
    out: Any = None, drop_negative: bool = False, deterministic: bool = True, check: bool = True,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """Combine the values that share an id, in their original order. `op` may also be "mean", "argmin" or "argmax".

    Grouping runs along the last axis of `ids`. Axes before it are batches, and axes of `values` after it are features.
    `deterministic=False` allows float atomics, and gives up the same bits on every run and a tree's rounding error.

    >>> group_reduce([2, 0, 2], [1.0, 2.0, 4.0])
    array([2., 0., 5.])
    """
    if is_chunked(ids, values):
        from ._dask import scattered

        refuse(out=out, stream=stream)
        options = {"drop_negative": drop_negative, "deterministic": deterministic, "check": check, "device": device}
        return scattered.group_reduce(ids, values, op, dtype, num_groups=num_groups, initial=initial, **options)
    op = resolve(op, SUMMARIES)

    def work(steps: Steps) -> Any:
        groups = _count_groups(steps, "num_groups", num_groups, check, drop_negative)
        if lacks_identity(op, initial) and (found := steps.survey(_plan_find_empty, groups)).fault:
            raise ValueError(
                f"initial is None, and the operator has no identity to give for the empty group "
                f"{found.position % groups}; pass initial"
            )
        return steps.run(_plan_groups, groups, op, dtype, deterministic)

    return dispatch_steps(work, {"values": values, "ids": ids, "initial": initial, "out": out}, device, stream)


def bincount(
    ids: Any, weights: Any = None, minlength: int = 0, *, size: int | None = None, check: bool = True,
    device: Any = None, stream: Any = None,
) -> Any:  # fmt: skip
    """How often each id occurs, or the float64 sum of its `weights`. `size` fixes the result's length.

    >>> bincount([2, 0, 2], minlength=4)
    array([1, 0, 2, 0])
    """
    least = size_argument("minlength", minlength)
    if size is not None and least > size_argument("size", size):
        raise ValueError(f"minlength is {least}; it must not be more than size, {size}")
    if is_chunked(ids, weights):
        from ._dask import scattered

        refuse(stream=stream)
        values, dtype = (True, "int64") if weights is None else (weights, "float64")
        return scattered.group_reduce(
            ids, values, "add", dtype, least, num_groups=size, initial=None, check=check, device=device
        )

    def work(steps: Steps) -> Any:
        groups = _count_groups(steps, "size", size, check, drop_negative=False)
        return steps.run(_plan_bincount, max(groups, least))

    return dispatch_steps(work, {"ids": ids, "weights": weights}, device, stream)


def _ids(call: Call) -> View:
    ids = call.array("ids", "biu")
    if not ids.shape:
        raise ValueError("ids is a scalar; it must have at least one axis")
    return ids


def _count_groups(steps: Steps, argument: str, given: Any, check: bool, drop_negative: bool) -> int:
    groups = None if given is None else size_argument(argument, given)
    if groups is not None and not check:
        return groups
    found = steps.survey(_plan_check, 2**63 - 1 if groups is None else min(groups, 2**63 - 1), bool(drop_negative))
    if found.fault and check:
        accepted = "not be negative" if groups is None else f"lie in 0..{argument} - 1, and {argument} is {groups}"
        raise IndexError(f"ids has {found.value} at flat position {found.position}; ids must {accepted}")
    return max(found.largest, 0) if groups is None else groups


def _judge_id(item: tuple) -> tuple:
    position, group, limit, drop_negative = item[0], np.int64(item[1]), item[2], item[3]
    is_bad = (group >= limit) | ((group < 0) & ((drop_negative == 0) | (item[1] > 0)))
    return 1 if is_bad else 0, position, group, 0 if is_bad else group + 1


def _plan_check(call: Call, limit: int, drop_negative: bool) -> None:
    survey(call, _judge_id, (_ids(call),), limit, int(drop_negative))


def _count(call: Call, ids: View, counts: View) -> None:
    (one,) = constants(("int64",), (1,))
    clear(call.plan, counts)
    if ids.size and counts.size:
        scatter = Scatter(ids, one.broadcast(ids.shape, "ids"), counts, len(ids.shape) - 1, counting=True)
        call.backend.scatter_add(call.plan, scatter)


def _plan_find_empty(call: Call, groups: int) -> None:
    ids = _ids(call)
    (counts,) = call.plan.temporary(("int64",), (*ids.shape[:-1], groups))
    _count(call, ids, counts)
    survey(call, lambda item: (0 if item[1] else 1, item[0], 0, 0), (counts,))


def _plan_bincount(call: Call, groups: int) -> None:
    ids = _ids(call)
    if not call.has("weights"):
        return _count(call, ids, call.targets(("int64",), (*ids.shape[:-1], groups))[0])
    weights = call.array("weights", "biuf")
    if weights.shape != ids.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of ids, {ids.shape}")
    _plan_reduction(call, ids, (weights,), recipe_for(call, (weights.type,), False, "add", "float64"), groups, False)


def _plan_groups(call: Call, groups: int, op: str | Custom, dtype: Any, deterministic: bool) -> None:
    ids, source = _ids(call), call.values("values")
    if not source[0].shape:
        source = tuple(view.broadcast(ids.shape, "values") for view in source)
    if source[0].shape[: len(ids.shape)] != ids.shape:
        raise ValueError(f"values has shape {source[0].shape}; it must begin with the shape of ids, {ids.shape}")
    recipe = grouped_recipe(call, op, dtype)
    # Integer sums come out the same in any order.
    in_any_order = op == "add" and (not deterministic or dtypes.kind(recipe.results[0]) in "iu")
    _plan_reduction(call, ids, source, recipe, groups, in_any_order)


def _plan_reduction(call: Call, ids: View, source: Views, recipe: Recipe, groups: int, in_any_order: bool) -> None:
    shape, axis = source[0].shape, len(ids.shape) - 1
    fold, opening = shared_opening(call, recipe)
    target = call.targets(recipe.results, (*shape[:axis], groups, *shape[axis + 1 :]), recipe.tupled)
    features, (first, *others) = range(axis + 1, len(shape)), target
    has_atomics = first.type in _ATOMIC_TYPES and first.type == fold.types[0] and first.aligned and not others
    if not (ids.size and first.size):
        copy(call.plan, opening, target, fold)
    elif in_any_order and has_atomics:
        copy(call.plan, opening, target)
        call.backend.scatter_add(
            call.plan, Scatter(ids.with_axes(features).broadcast(shape, "ids"), source[0], first, axis)
        )
    else:
        call.backend.groups(call.plan, Grouping(ids, groups, fold, source, target, opening))
