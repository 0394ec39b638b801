"""Ops behind `reproducible()`, which have no public function. Their options are those of `Index`.

They are called for each small scatter of a model, so they do its checks too, which then cost nothing once planned. For
the same reason, an array that is written only after all else is read counts as an input: an output costs more.
"""

import math

from .._algorithms.groups.members import narrowest_type, sort_members
from .._algorithms.scatters import mending, rows
from .._algorithms.scatters.index import Index, read_ids
from .._algorithms.segments.problem import Ids, Members
from .._backends.protocol import HOST
from .._model.views import View
from .._runtime.call import Call
from .._runtime.op import INDICES, LENGTH, OUTPUT, declare_op

_SCATTER = {"index": INDICES, "values": INDICES, "offsets": INDICES, "order": INDICES}


class Unserved(Exception):
    """The call is bad or empty, and so is left to the framework."""


def _require(*conditions: object) -> None:
    if not all(conditions):
        raise Unserved


def _index_of(call: Call, size: int, wraps: bool, asserts: bool) -> Index:
    entries = call.array("index")
    _require(entries.type in ("int32", "int64"), entries.shape, entries.size, size)
    _require(*(argument.device == call.device for argument in call.arguments))
    return Index(entries, size, wraps, asserts and call.device != HOST)


def _scatter_of(call: Call, target: View, wraps: bool, asserts: bool) -> rows.Scatter:
    """The target has the index's batches, then the axes through which an entry counts, and then the features."""
    values, shape = call.array("values"), call.array("index").shape
    batches, features = shape[:-1], values.shape[len(shape) :]
    places = target.shape[len(batches) : len(target.shape) - len(features)]
    _require(values.shape == shape + features, target.shape == batches + places + features, target.size)
    _require(*(stride or size == 1 for size, stride in zip(target.shape, target.strides, strict=True)))
    members = Members(call.array("offsets"), call.array("order")) if call.has("offsets") else None
    return rows.Scatter(_index_of(call, math.prod(places), wraps, asserts), values, target, members)


@declare_op(**_SCATTER, target=INDICES)
def add_rows(call: Call, *, wraps: bool, asserts: bool) -> None:
    call.then(rows.add_rows, _scatter_of(call, call.array("target"), wraps, asserts))


@declare_op(**_SCATTER, target=OUTPUT)
def write_rows(call: Call, *, wraps: bool, asserts: bool) -> None:
    """It reads and writes in one launch, so values that overlap the target must be copied."""
    call.then(rows.write_rows, _scatter_of(call, call.array("target"), wraps, asserts))


@declare_op(**_SCATTER, size=LENGTH)
def sum_rows(call: Call, *, wraps: bool, asserts: bool) -> None:
    """A new array, with a row for each of `size` places. The index has no batches."""
    values = call.array("values")
    (target,) = call.targets((values.type,), (call.sizes["size"], *values.shape[1:]))
    call.then(rows.sum_rows, _scatter_of(call, target, wraps, asserts))


@declare_op(index=INDICES, size=LENGTH, ids=INDICES)
def read_index(call: Call, *, wraps: bool, asserts: bool) -> None:
    """Its ids, which count on from the `ids` of earlier axes, if those are given."""
    index = _index_of(call, call.sizes["size"], wraps, asserts)
    outer = call.array("ids") if call.has("ids") else View.number(0, index.entries.shape)
    call.then(read_ids, index, outer, *call.targets(("int64",), index.entries.shape))


@declare_op(index=INDICES, size=LENGTH)
def sort_index(call: Call, *, wraps: bool, asserts: bool) -> None:
    """The ids of a 1-D index, their offsets and their order."""
    index = _index_of(call, call.sizes["size"], wraps, asserts)
    shape, places = index.entries.shape, narrowest_type(index.entries.size)
    ids = call.result(narrowest_type(index.size), shape)
    members = Members(call.result(places, (index.size + 1,)), call.result(places, shape))
    call.returns((ids, *members))
    call.then(read_ids, index, View.number(0, shape), ids)
    call.then(sort_members, Ids(ids, index.size), members)


@declare_op(index=INDICES, size=LENGTH, ids=INDICES, offsets=INDICES, order=INDICES, changed=INDICES, turn=LENGTH)
def mend_sort(call: Call, *, wraps: bool, asserts: bool) -> None:
    """It rewrites what `sort_index` gave if the index has changed since, and then `changed` takes `turn`."""
    index = _index_of(call, call.sizes["size"], wraps, asserts)
    members = Members(call.array("offsets"), call.array("order"))
    call.then(mending.mend_sort, index, call.array("ids"), members, call.array("changed"), call.sizes["turn"])
