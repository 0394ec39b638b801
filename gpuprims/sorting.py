"""Stable sorts. NaN is the largest value, whatever its sign, and -0.0 ties with 0.0."""

from ._algorithms.by_key.problem import RunTargets
from ._algorithms.sort import choose
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.options import one_axis, plain_axis
from ._call.public import public
from ._model.aliases import Array, Arrays, Axis, Device, Stream
from ._model.views import Shape, View

__all__ = ["argsort", "sort", "sort_by_key", "unique"]


@public
def sort(
    x: Array,
    axis: Axis = -1,
    *,
    descending: bool = False,
    out: Arrays = None,
    device: Device = None,
    stream: Stream = None,
) -> Array:
    """`x` sorted along `axis`; with `axis=None`, flattened first.

    >>> sort([[3, 1, 2], [9, 7, 8]], descending=True)
    array([[3, 2, 1],
           [9, 8, 7]])
    """
    return dispatch(_sort, {"x": x, "out": out}, (plain_axis(axis), descending), device, stream)


@public
def argsort(
    x: Array, axis: Axis = -1, *, descending: bool = False, device: Device = None, stream: Stream = None
) -> Array:
    """The int64 indices that sort `x` along `axis`. Equal values keep their order, in either direction.

    >>> argsort([5, 7, 5], descending=True)
    array([1, 0, 2])
    """
    return dispatch(_argsort, {"x": x}, (plain_axis(axis), descending), device, stream)


@public
def sort_by_key(
    keys: Array,
    values: Arrays,
    axis: Axis = -1,
    *,
    descending: bool = False,
    device: Device = None,
    stream: Stream = None,
) -> tuple[Array, Array]:
    """`(keys, values)`, both in the order that sorts `keys` along `axis`. `values` may be a tuple of arrays.

    >>> sort_by_key([2, 1, 2], [0.5, 1.5, 2.5])
    (array([1, 2, 2]), array([1.5, 0.5, 2.5]))
    """
    return dispatch(_sort_by_key, {"values": values, "keys": keys}, (plain_axis(axis), descending), device, stream)


@public
def unique(
    x: Array, *, return_inverse: bool = False, return_counts: bool = False, device: Device = None, stream: Stream = None
) -> Arrays:
    """The distinct values of `x`, flat and sorted, with one NaN at most. The inverse has the shape of `x`.

    >>> unique([3, 1, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1]), array([1, 2]))
    """
    return dispatch(_unique, {"x": x}, (return_inverse, return_counts), device, stream)


def _keys(call: Call, name: str, axis: Axis) -> tuple[View, Axis, Shape]:
    """The keys, the axis counted from the front, and the shape of the results."""
    keys = call.array(name, "biuf")
    return (keys, None, (keys.size,)) if axis is None else (keys, one_axis(axis, len(keys.shape)), keys.shape)


def _sort(call: Call, axis: Axis, descending: bool) -> None:
    x, axis, shape = _keys(call, "x", axis)
    call.then(choose.sort_keys, x, *call.targets((x.type,), shape), axis, bool(descending))


def _argsort(call: Call, axis: Axis, descending: bool) -> None:
    x, axis, shape = _keys(call, "x", axis)
    call.then(choose.sort_positions, x, *call.targets(("int64",), shape), axis, bool(descending))


def _sort_by_key(call: Call, axis: Axis, descending: bool) -> None:
    (keys, axis, shape), values = _keys(call, "keys", axis), call.values("values")
    if values[0].shape != keys.shape:
        raise ValueError(f"values has shape {values[0].shape}; it must have the shape of keys, {keys.shape}")
    target = tuple(call.result(view.type, shape) for view in (keys, *values))
    call.returns((target[0], target[1:] if call.is_tuple("values") else target[1]))
    call.then(choose.sort_pairs, (keys, *values), target, axis, bool(descending))


def _unique(call: Call, return_inverse: bool, return_counts: bool) -> None:
    x, _, flat = _keys(call, "x", None)
    distinct = call.result(x.type, flat)
    inverse = call.result("int64", x.shape) if return_inverse else None
    counts = call.result("int64", flat) if return_counts else None
    extras = tuple(filter(None, (inverse, counts)))
    call.returns((distinct, *extras) if extras else distinct)
    found = RunTargets(distinct, call.count((distinct, counts) if counts else (distinct,)))
    call.then(choose.unique, x, found, counts, inverse)
