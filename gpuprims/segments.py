"""Segments given by offsets, as in CSR matrices and Arrow lists."""

from ._algorithms.groups import quantile
from ._algorithms.segments.choose import reduce_members, scan_segments
from ._algorithms.segments.problem import Members
from ._call import statistics
from ._call.along_axes import restarting_scan
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.offsets import check_offsets, offsets_of
from ._call.public import public
from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import Resolved, resolve
from ._model.sizes import larger

__all__ = ["segment_reduce", "segment_scan"]


@public
def segment_reduce(
    values: Arrays, offsets: Array, op: OperatorLike | list[str] = "add", *, index: Array = None, weights: Array = None,
    initial: Initial = None, fill_value: Initial = None, skipna: bool = False, ddof: float = 0, dtype: DType = None,
    out: Arrays = None, check: bool = True, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Combine each segment `values[offsets[s]:offsets[s + 1]]`. Further axes of `values` are features.

    `op` and the keywords are those of `Groups.reduce`. `check=False` trusts the offsets and the index, and does not
    wait for the GPU.

    >>> segment_reduce([1, 2, 3], [0, 0, 2, 3])
    array([0, 3, 3])
    """
    arguments = {
        "values": values, "offsets": offsets, "index": index, "weights": weights, "initial": initial,
        "fill_value": fill_value, "out": out,
    }  # fmt: skip
    options = *statistics.prepared(arguments, op, dtype, skipna, ddof), check
    results = dispatch(_segment_reduce, arguments, options, device, stream)
    return list(results) if isinstance(op, list) else results


@public
def segment_scan(
    values: Arrays, offsets: Array, op: OperatorLike = "add", *, exclusive: bool = False, reverse: bool = False,
    initial: Initial = None, dtype: DType = None, out: Arrays = None, check: bool = True, device: Device = None,
    stream: Stream = None,
) -> Arrays:  # fmt: skip
    """A scan along the first axis that starts again at each segment. The offsets must cover all of `values`.

    >>> segment_scan([1, 2, 3, 4], [0, 3, 4])
    array([1, 3, 6, 4])
    """
    arguments = {"values": values, "offsets": offsets, "initial": initial, "out": out}
    return dispatch(_segment_scan, arguments, (resolve(op), exclusive, reverse, dtype, check), device, stream)


def _segment_reduce(call: Call, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, check: bool) -> None:
    items, offsets = statistics.items_of(call, None), call.array("offsets", "iu", ndim=1)
    size, segments = items.indices.size, larger(offsets.size - 1, 0)
    declared = statistics.declare(call, items, (segments,), op, dtype, skipna, ddof, check)
    if offsets.size and (check or declared.needs_items):
        named = "len(index)" if call.has("index") else "len(values)"
        check_offsets(call, offsets, size, must_cover=False, must_fill=declared.needs_items, named=named)
    if declared.reduction:
        call.then(reduce_members, declared.reduction, Members.in_order(offsets, size))
    for median in declared.medians:
        call.then(quantile.find_quantiles, items, Members.in_order(offsets, size), median)


def _segment_scan(call: Call, op: Resolved, exclusive: bool, reverse: bool, dtype: DType, check: bool) -> None:
    source, offsets = statistics.items_of(call, None).values, offsets_of(call)
    if check:
        check_offsets(call, offsets, source[0].shape[0], must_cover=True)
    problem = restarting_scan(call, source, op, exclusive, dtype)
    call.allow_in_place("values", source, problem.target)
    if source[0].size:
        call.then(scan_segments, problem, offsets, bool(reverse))
