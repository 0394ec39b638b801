"""Segments given by offsets."""

from .._algorithms.segments.problem import Members
from .._algorithms.segments.scan import scan_segments
from .._model.aliases import DType
from .._model.functions import Function
from .._model.operators import Resolved
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, NUMBERS, OUTPUT, declare_op
from . import statistics
from .along_axes import restarting_scan
from .checks import riding_checks
from .offsets import check_offsets, offsets_of


@declare_op(offsets=INDICES, **statistics.ARGUMENTS)
def segment_reduce(
    call: Call, *, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, transform: Function | None,
    any_order: bool, check: bool,
) -> None:  # fmt: skip
    items, offsets = statistics.items_of(call, None), call.array("offsets", "iu", ndim=1)
    size = items.indices.size
    asked = statistics.Asked(op, dtype, skipna, ddof, transform, any_order)
    declared = statistics.declare(call, items, Members.in_order(offsets, size), asked, check)
    if offsets.size and (check or declared.needs_items):
        named = "len(index)" if call.has("index") else "len(values)"
        check_offsets(call, offsets, size, must_cover=False, must_fill=declared.needs_items, named=named)
    declared.add_steps(call)


@declare_op(values=INPUT, offsets=INDICES, initial=NUMBERS, captured=NUMBERS, out=OUTPUT)
def segment_scan(
    call: Call, *, op: Resolved, exclusive: bool, reverse: bool, dtype: DType, check: bool, skipna: bool,
    transform: Function | None,
) -> None:  # fmt: skip
    source, offsets = statistics.items_of(call, None).values, offsets_of(call)
    if check:
        check_offsets(call, offsets, source[0].shape[0], must_cover=True)
    problem = restarting_scan(call, source, op, exclusive, dtype, transform, skipna)
    if source[0].size:
        call.then(scan_segments, problem, offsets, bool(reverse), riding_checks(call))
