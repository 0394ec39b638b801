"""Stable sorts. NaN is the largest value, whatever its sign, and -0.0 ties with 0.0."""

from typing import Any

from ._calls.call import Call
from ._calls.dispatch import dispatch
from ._calls.options import one_axis
from ._calls.rules import constants, recipe_for
from ._core.axes import Axes
from ._core.dtypes import size_of
from ._core.problems import Problem, RunTargets
from ._core.sorting import Sorting
from ._core.views import View, Views
from ._tasks.copies import clear, copy
from ._tasks.lookups import lower_bounds

__all__ = ["argsort", "sort", "sort_by_key", "unique"]

_MOST_BYTES = 32  # of values that one pass carries beside each key


def sort(
    x: Any, axis: int | None = -1, *, descending: bool = False, out: Any = None, device: Any = None, stream: Any = None
) -> Any:
    """`x` sorted along `axis`; with `axis=None`, flattened first.

    >>> sort([[3, 1, 2], [9, 7, 8]], descending=True)
    array([[3, 2, 1],
           [9, 8, 7]])
    """
    return dispatch(_plan_sort, {"x": x, "out": out}, (axis, descending), device, stream)


def argsort(x: Any, axis: int | None = -1, *, descending: bool = False, device: Any = None, stream: Any = None) -> Any:
    """The int64 indices that sort `x` along `axis`. Equal values keep their order, in either direction.

    >>> argsort([5, 7, 5], descending=True)
    array([1, 0, 2])
    """
    return dispatch(_plan_argsort, {"x": x}, (axis, descending), device, stream)


def sort_by_key(
    keys: Any, values: Any, axis: int | None = -1, *, descending: bool = False, device: Any = None, stream: Any = None
) -> tuple[Any, Any]:
    """`(keys, values)`, both in the order that sorts `keys` along `axis`. `values` may be a tuple of arrays.

    >>> sort_by_key([2, 1, 2], [0.5, 1.5, 2.5])
    (array([1, 2, 2]), array([1.5, 0.5, 2.5]))
    """
    return dispatch(_plan_sort_by_key, {"values": values, "keys": keys}, (axis, descending), device, stream)


def unique(
    x: Any, *, return_inverse: bool = False, return_counts: bool = False, device: Any = None, stream: Any = None
) -> Any:
    """The distinct values of `x`, flat and sorted, with one NaN at most. The inverse has the shape of `x`.

    >>> unique([3, 1, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1]), array([1, 2]))
    """
    return dispatch(_plan_unique, {"x": x}, (return_inverse, return_counts), device, stream)


def _keys(call: Call, argument: str, axis: int | None) -> tuple[View, tuple[int, ...]]:
    """The keys, and the shape of the results."""
    keys = call.array(argument, "biuf")
    if axis is not None:
        one_axis(axis, len(keys.shape))
    return keys, (keys.size,) if axis is None else keys.shape


def _sort(call: Call, source: Views, target: Views, axis: int | None, descending: bool) -> Sorting:
    shape = source[0].shape
    along = tuple(range(len(shape))) if axis is None else (one_axis(axis, len(shape)),)
    target = tuple(view.split(shape) for view in target) if axis is None else target
    rows = tuple(other for other in range(len(shape)) if other not in along)
    bits = (tuple(view.as_bits() for view in views) for views in (source, target))
    sorting = Sorting(next(bits), next(bits), rows, along, source[0].type, bool(descending))
    if source[0].size:
        call.backend.sort(call.plan, sorting)
    return sorting


def _plan_sort(call: Call, axis: int | None, descending: bool) -> None:
    x, shape = _keys(call, "x", axis)
    target = call.targets((x.type,), shape)
    uncast = target if target[0].type == x.type else call.plan.temporary((x.type,), shape)
    _sort(call, (x,), uncast, axis, descending)
    if uncast is not target:
        copy(call.plan, uncast, target)


def _plan_argsort(call: Call, axis: int | None, descending: bool) -> None:
    x, shape = _keys(call, "x", axis)
    target = call.plan.temporary((x.type,), shape) + call.targets(("int64",), shape)
    _sort(call, (x, View.positions("int64", x.shape)), target, axis, descending)


def _plan_sort_by_key(call: Call, axis: int | None, descending: bool) -> None:
    (keys, shape), values = _keys(call, "keys", axis), call.values("values")
    if values[0].shape != keys.shape:
        raise ValueError(f"values has shape {values[0].shape}; it must have the shape of keys, {keys.shape}")
    sorted_keys, *target = (call.plan.result(view.type, shape) for view in (keys, *values))
    call.returns((sorted_keys, tuple(target) if call.is_tuple("values") else target[0]))
    step = len(values) if size_of(view.type for view in values) <= _MOST_BYTES else 2  # a stable sort repeats exactly
    for first in range(0, len(values), step):
        _sort(
            call, (keys, *values[first : first + step]), (sorted_keys, *target[first : first + step]), axis, descending
        )


def _plan_unique(call: Call, return_inverse: bool, return_counts: bool) -> None:
    plan, (x, flat) = call.plan, _keys(call, "x", None)
    (ordered,) = plan.temporary((x.type,), flat)
    found = RunTargets(plan.result(x.type, flat), plan.result("int64", ()), None)
    counts = plan.result("int64", flat) if return_counts else plan.temporary(("int64",), flat)[0]
    inverse = plan.result("int64", x.shape) if return_inverse else None
    extras = [*filter(None, [inverse]), *[counts] * bool(return_counts)]
    call.returns((found.keys, *extras) if extras else found.keys)
    call.trim((found.keys, counts) if return_counts else (found.keys,), found.total)
    if not x.size:
        return clear(plan, found.total)

    order = _sort(call, (x,), (ordered,), None, descending=False).order
    ones = tuple(view.broadcast(flat, "x") for view in constants(("int64",), (1,)))
    add = recipe_for(call, ("int64",), False, "add", None).fold
    call.backend.reduce_runs(plan, Problem(add, Axes((), (0,)), ones, (counts,), (), keys=(ordered,)), found)
    if inverse:
        lower_bounds(plan, found.keys.as_bits(), x.as_bits(), inverse, x.type, order, found.total)
