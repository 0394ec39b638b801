"""Stable sorts, merges and top-k. NaN is the largest value, whatever its sign, and -0.0 ties with 0.0."""

from typing import NamedTuple

from ._model.aliases import Array, Arrays, Axis, Device, Stream
from ._ops import numbering, times
from ._ops import sorting as ops
from ._ops.options import plain_axis, size_argument
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["TopK", "argsort", "merge", "segment_sort", "sort", "sort_by_key", "topk", "unique"]


class TopK(NamedTuple):
    """What `topk` returns."""

    values: Array
    indices: Array


@public
def sort(
    x: Array,
    axis: Axis = -1,
    *,
    descending: bool = False,
    return_indices: bool = False,
    out: Arrays = None,
    device: Device = None,
    stream: Stream = None,
) -> Arrays:
    """`x` sorted along `axis`; with `axis=None`, flattened first. `return_indices` gives `argsort`'s result beside it.

    >>> sort([[3, 1, 2], [9, 7, 8]], descending=True)
    array([[3, 2, 1],
           [9, 8, 7]])
    """
    options = plain_axis(axis), descending, return_indices
    if times.has_times(x):
        return times.through_numbers(
            lambda numbers: dispatch(ops.sort, {"x": numbers}, options, device, stream), x, out
        )
    return dispatch(ops.sort, {"x": x, "out": out}, options, device, stream)


@public
def argsort(
    x: Array, axis: Axis = -1, *, descending: bool = False, device: Device = None, stream: Stream = None
) -> Array:
    """The int64 indices that sort `x` along `axis`. Equal values keep their order, in either direction.

    >>> argsort([5, 7, 5], descending=True)
    array([1, 0, 2])
    """
    if times.has_times(x):
        x = times.to_numbers(times.as_times(x, "x"))
    return dispatch(ops.argsort, {"x": x}, (plain_axis(axis), descending), device, stream)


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
    return dispatch(ops.sort_by_key, {"values": values, "keys": keys}, (plain_axis(axis), descending), device, stream)


@public
def unique(
    x: Array, *, axis: Axis = None, return_index: bool = False, return_inverse: bool = False,
    return_counts: bool = False, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """The distinct values of `x`, flat and sorted, with one NaN at most; then each extra that is asked for.

    The index is each value's first place in the flattened `x`. The inverse has the shape of `x`.
    With `axis`, it gives the distinct rows along that axis, in order, and the extras count rows.

    >>> unique([3, 1, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1]), array([1, 2]))
    >>> unique([[2, 0], [1, 5], [2, 0]], axis=0)
    array([[1, 5],
           [2, 0]])
    """
    extras = numbering.Extras(bool(return_index), bool(return_inverse), bool(return_counts))
    place = numbering.Place(device, stream)

    def of_numbers(x: Array) -> Arrays:
        if axis is not None:
            return numbering.distinct_rows(x, axis, extras, place)
        found = numbering.distinct_by_table(x, extras, place)
        return place.run(ops.unique, {"x": x}, *extras) if found is None else found

    return times.through_numbers(of_numbers, x) if times.has_times(x) else of_numbers(x)


@public
def topk(
    x: Array, k: int, axis: Axis = -1, *, largest: bool = True, device: Device = None, stream: Stream = None
) -> TopK:
    """The `k` largest values along `axis`, or smallest, and their int64 indices: the first `k` of the stable sort.

    >>> topk([5, 9, 1, 9], 3)
    TopK(values=array([9, 9, 5]), indices=array([1, 3, 0]))
    """
    if k is None:
        raise TypeError("k is None; it must be an integer")
    arguments = {"x": x, "k": size_argument("k", k)}
    return TopK(*dispatch(ops.topk, arguments, (plain_axis(axis), largest), device, stream))


@public
def segment_sort(
    values: Array, offsets: Array, *, descending: bool = False, return_indices: bool = False, check: bool = True,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """The 1-D `values` with each segment sorted. The offsets must cover them. Indices are places in `values`.

    >>> segment_sort([3, 1, 2, 0], [0, 2, 4], return_indices=True)
    (array([1, 3, 0, 2]), array([1, 0, 3, 2]))
    """
    arguments = {"values": values, "offsets": offsets}
    return dispatch(ops.segment_sort, arguments, (descending, return_indices, check), device, stream)


@public
def merge(a: Array, b: Array, *, return_indices: bool = False, device: Device = None, stream: Stream = None) -> Arrays:
    """Two sorted 1-D arrays as one, with `a`'s first among equals. Indices are places in the two laid end to end.

    >>> merge([1, 4], [1, 2], return_indices=True)
    (array([1, 1, 2, 4]), array([0, 2, 3, 1]))
    """
    return dispatch(ops.merge, {"a": a, "b": b}, (return_indices,), device, stream)
