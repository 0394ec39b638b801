"""Segments given by offsets, as in CSR matrices and Arrow lists."""

from ._algorithms.segments.choose import fold_segments
from ._algorithms.segments.merge_path import Segments
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.offsets import check_offsets, offsets_of
from ._call.public import public
from ._call.rules import (
    fold_for,
    needs_values,
    with_initial,
    with_shared_initial,
)
from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.axes import Axes
from ._model.operators import Resolved, resolve
from ._model.problem import Problem
from ._model.summaries import SUMMARIES
from ._model.views import View, Views

__all__ = ["segment_reduce", "segment_scan"]


@public
def segment_reduce(
    values: Arrays, offsets: Array, op: OperatorLike = "add", *, initial: Initial = None, dtype: DType = None,
    out: Arrays = None, check: bool = True, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """Combine each segment `values[offsets[s]:offsets[s + 1]]`. Further axes of `values` are features.

    `op` may also be "mean", "argmin" or "argmax". `check=False` trusts the offsets, and does not wait for the GPU.

    >>> segment_reduce([1, 2, 3], [0, 0, 2, 3])
    array([0, 3, 3])
    """
    arguments = {"values": values, "offsets": offsets, "initial": initial, "out": out}
    return dispatch(_segment_reduce, arguments, (resolve(op, SUMMARIES), dtype, check), device, stream)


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


def _arguments(call: Call) -> tuple[Views, View, Axes]:
    source, offsets = call.values("values"), offsets_of(call)
    if not source[0].shape:
        raise ValueError("values is a scalar; it must have at least one axis")
    return source, offsets, Axes((), (0,), tuple(range(1, len(source[0].shape))))


def _segment_reduce(call: Call, op: Resolved, dtype: DType, check: bool) -> None:
    source, offsets, axes = _arguments(call)
    fold, initial = with_shared_initial(call, fold_for(call, "values", op, dtype))
    if check or needs_values(call, fold):
        check_offsets(call, offsets, source[0].shape[0], must_cover=False, must_fill=needs_values(call, fold))
    target = call.targets(fold.results, (offsets.size - 1, *source[0].shape[1:]), fold.gives_tuple)
    if target[0].size:
        problem = Problem(fold, axes, source, target, initial)
        call.then(fold_segments, Segments(problem, offsets, problem.by_row(target)))


def _segment_scan(call: Call, op: Resolved, exclusive: bool, reverse: bool, dtype: DType, check: bool) -> None:
    source, offsets, axes = _arguments(call)
    if check:
        check_offsets(call, offsets, source[0].shape[0], must_cover=True)
    needed_for = "the first place of a segment" if exclusive else None
    fold, initial = with_initial(call, fold_for(call, "values", op, dtype), (), needed_for)
    target = call.targets(fold.results, source[0].shape, fold.gives_tuple)
    call.allow_in_place("values", source, target)
    if reverse:
        source, target = (tuple(view.flipped([0]) for view in views) for views in (source, target))
        offsets = offsets.flipped([0])
    if target[0].size:
        problem = Problem(fold, axes, source, target, initial, bool(exclusive))
        call.then(fold_segments, Segments(problem, offsets, problem.by_row(target), True, bool(reverse)))
