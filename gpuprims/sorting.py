"""Stable sorts, merges and top-k. NaN is the largest value, whatever its sign, and -0.0 ties with 0.0."""

from ._algorithms.by_key.problem import RunTargets
from ._algorithms.sort import choose, two_way
from ._algorithms.topk.choose import top, top_of_all
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.offsets import check_offsets, offsets_of
from ._call.options import one_axis, plain_axis, size_argument
from ._call.public import public
from ._model import dtypes
from ._model.aliases import Array, Arrays, Axis, Device, Stream
from ._model.views import Shape, View, Views

__all__ = ["argsort", "merge", "segment_sort", "sort", "sort_by_key", "topk", "unique"]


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
    return dispatch(_sort, {"x": x, "out": out}, (plain_axis(axis), descending, return_indices), device, stream)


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
    x: Array, *, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False,
    device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """The distinct values of `x`, flat and sorted, with one NaN at most; then each extra that is asked for.

    The index is each value's first place in the flattened `x`. The inverse has the shape of `x`.

    >>> unique([3, 1, 3], return_inverse=True, return_counts=True)
    (array([1, 3]), array([1, 0, 1]), array([1, 2]))
    """
    return dispatch(_unique, {"x": x}, (return_index, return_inverse, return_counts), device, stream)


@public
def topk(
    x: Array, k: int, axis: Axis = -1, *, largest: bool = True, device: Device = None, stream: Stream = None
) -> tuple[Array, Array]:
    """The `k` largest values along `axis`, or smallest, and their int64 indices: the first `k` of the stable sort.

    >>> topk([5, 9, 1, 9], 3)
    (array([9, 9, 5]), array([1, 3, 0]))
    """
    if k is None:
        raise TypeError("k is None; it must be an integer")
    return dispatch(_topk, {"x": x, "k": size_argument("k", k)}, (plain_axis(axis), largest), device, stream)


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
    return dispatch(_segment_sort, arguments, (descending, return_indices, check), device, stream)


@public
def merge(a: Array, b: Array, *, return_indices: bool = False, device: Device = None, stream: Stream = None) -> Arrays:
    """Two sorted 1-D arrays as one, with `a`'s first among equals. Indices are places in the two laid end to end.

    >>> merge([1, 4], [1, 2], return_indices=True)
    (array([1, 1, 2, 4]), array([0, 2, 3, 1]))
    """
    return dispatch(_merge, {"a": a, "b": b}, (return_indices,), device, stream)


def _keys(call: Call, name: str, axis: Axis) -> tuple[View, Axis, Shape]:
    """The keys, the axis counted from the front, and the shape of the results."""
    keys = call.array(name, "biuf")
    return (keys, None, (keys.size,)) if axis is None else (keys, one_axis(axis, len(keys.shape)), keys.shape)


def _with_indices(call: Call, name: str, shape: Shape, return_indices: bool) -> Views:
    """The place for the values, and for their indices if those are wanted."""
    return call.targets((name, "int64") if return_indices else (name,), shape, bool(return_indices))


def _sort(call: Call, axis: Axis, descending: bool, return_indices: bool) -> None:
    x, axis, shape = _keys(call, "x", axis)
    if not return_indices:
        return call.then(choose.sort_keys, x, *call.targets((x.type,), shape), axis, bool(descending))
    (ordered,), indices = call.targets((x.type,), shape), call.result("int64", shape)
    call.returns((ordered, indices))
    call.then(choose.sort_positions, x, indices, axis, bool(descending), ordered)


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


def _unique(call: Call, return_index: bool, return_inverse: bool, return_counts: bool) -> None:
    x, _, flat = _keys(call, "x", None)
    distinct, wanted = (
        call.result(x.type, flat),
        ((return_index, flat), (return_inverse, x.shape), (return_counts, flat)),
    )
    extras = choose.Extras(*(call.result("int64", shape) if is_wanted else None for is_wanted, shape in wanted))
    call.returns((distinct, *filter(None, extras)) if any(extras) else distinct)
    found = RunTargets(distinct, call.count(tuple(filter(None, (distinct, extras.firsts, extras.counts)))))
    call.then(choose.unique, x, found, extras)


def _topk(call: Call, axis: Axis, largest: bool) -> None:
    (x, axis, shape), k = _keys(call, "x", axis), call.sizes["k"]
    if k > shape[axis or 0]:
        raise ValueError(f"k is {k}; it must not be more than the length of the axis, {shape[axis or 0]}")
    if axis is None:
        return call.then(top_of_all, x, bool(largest), _with_indices(call, x.type, (k,), True))
    target = _with_indices(call, x.type, (*shape[:axis], k, *shape[axis + 1 :]), True)
    order = [*range(axis), *range(axis + 1, len(shape)), axis]
    call.then(top, x.transposed(order), bool(largest), tuple(view.transposed(order) for view in target))


def _segment_sort(call: Call, descending: bool, return_indices: bool, check: bool) -> None:
    values, offsets = call.array("values", "biuf", ndim=1), offsets_of(call)
    if check:
        check_offsets(call, offsets, values.size, must_cover=True)
    target = _with_indices(call, values.type, values.shape, return_indices)
    source = (values, View.positions("int64", values.shape))[: len(target)]
    call.then(choose.sort_segments, source, offsets, target, bool(descending))


def _merge(call: Call, return_indices: bool) -> None:
    a, b = call.array("a", "biuf", ndim=1), call.array("b", "biuf", ndim=1)
    call.then(
        two_way.merge, a, b, _with_indices(call, dtypes.promoted(a.type, b.type), (a.size + b.size,), return_indices)
    )
