"""Sorts, merges and top-k."""

from .._algorithms.by_key.problem import RunTargets
from .._algorithms.merge import two_way
from .._algorithms.segment_sort import choose as segment_sorts
from .._algorithms.sort import choose
from .._algorithms.sort.unique import Extras, find_unique
from .._algorithms.topk.choose import top, top_of_all
from .._model.aliases import Axis
from .._model.views import Shape, View, Views
from .._runtime.call import Call
from .._runtime.op import ALONG, INDICES, INPUT, LENGTH, OUTPUT, Batching, declare_op
from .offsets import check_offsets, offsets_of
from .options import one_axis
from .searching import merged_type


def _keys(call: Call, name: str, axis: Axis) -> tuple[View, Axis, Shape]:
    """The keys, the axis counted from the front, and the shape of the results."""
    keys = call.array(name, "biuf")
    return (keys, None, (keys.size,)) if axis is None else (keys, one_axis(axis, len(keys.shape)), keys.shape)


def _with_indices(call: Call, name: str, shape: Shape, return_indices: bool) -> Views:
    """The place for the values, and for their indices if those are wanted."""
    return call.targets((name, "int64") if return_indices else (name,), shape, bool(return_indices))


@declare_op(Batching.ALONG_AXIS, x=ALONG, out=OUTPUT)
def sort(call: Call, *, axis: Axis, descending: bool, return_indices: bool) -> None:
    x, axis, shape = _keys(call, "x", axis)
    if not return_indices:
        return call.then(choose.sort_keys, x, *call.targets((x.type,), shape), axis, bool(descending))
    (ordered,), indices = call.targets((x.type,), shape), call.result("int64", shape)
    call.returns((ordered, indices))
    call.then(choose.sort_positions, x, indices, axis, bool(descending), ordered)


@declare_op(Batching.ALONG_AXIS, x=ALONG)
def argsort(call: Call, *, axis: Axis, descending: bool) -> None:
    x, axis, shape = _keys(call, "x", axis)
    call.then(choose.sort_positions, x, *call.targets(("int64",), shape), axis, bool(descending))


@declare_op(Batching.ALONG_AXIS, values=ALONG, keys=ALONG)
def sort_by_key(call: Call, *, axis: Axis, descending: bool) -> None:
    (keys, axis, shape), values = _keys(call, "keys", axis), call.values("values")
    if values[0].shape != keys.shape:
        raise ValueError(f"values has shape {values[0].shape}; it must have the shape of keys, {keys.shape}")
    target = tuple(call.result(view.type, shape) for view in (keys, *values))
    call.returns((target[0], target[1:] if call.is_tuple("values") else target[1]))
    call.then(choose.sort_pairs, (keys, *values), target, axis, bool(descending))


@declare_op(x=INPUT)
def unique(call: Call, *, return_index: bool, return_inverse: bool, return_counts: bool) -> None:
    x, _, flat = _keys(call, "x", None)
    distinct, wanted = (
        call.result(x.type, flat),
        ((return_index, flat), (return_inverse, x.shape), (return_counts, flat)),
    )
    extras = Extras(*(call.result("int64", shape) if is_wanted else None for is_wanted, shape in wanted))
    call.returns((distinct, *filter(None, extras)) if any(extras) else distinct)
    found = RunTargets(distinct, call.count(tuple(filter(None, (distinct, extras.firsts, extras.counts)))))
    call.then(find_unique, x, found, extras)


@declare_op(Batching.ALONG_AXIS, x=ALONG, k=LENGTH)
def topk(call: Call, *, axis: Axis, largest: bool) -> None:
    (x, axis, shape), k = _keys(call, "x", axis), call.sizes["k"]
    if k > shape[axis or 0]:
        raise ValueError(f"k is {k}; it must not be more than the length of the axis, {shape[axis or 0]}")
    if axis is None:
        return call.then(top_of_all, x, bool(largest), _with_indices(call, x.type, (k,), True))
    target = _with_indices(call, x.type, (*shape[:axis], k, *shape[axis + 1 :]), True)
    order = [*range(axis), *range(axis + 1, len(shape)), axis]
    call.then(top, x.transposed(order), bool(largest), tuple(view.transposed(order) for view in target))


@declare_op(values=INPUT, offsets=INDICES)
def segment_sort(call: Call, *, descending: bool, return_indices: bool, check: bool) -> None:
    values, offsets = call.array("values", "biuf", ndim=1), offsets_of(call)
    if check:
        check_offsets(call, offsets, values.size, must_cover=True)
    target = _with_indices(call, values.type, values.shape, return_indices)
    source = (values, View.positions("int64", values.shape))[: len(target)]
    call.then(segment_sorts.sort_segments, source, offsets, target, bool(descending))


@declare_op(a=INPUT, b=INPUT)
def merge(call: Call, *, return_indices: bool) -> None:
    a, b = call.array("a", "biuf", ndim=1), call.array("b", "biuf", ndim=1)
    call.then(two_way.merge, a, b, _with_indices(call, merged_type(call, a, b), (a.size + b.size,), return_indices))
