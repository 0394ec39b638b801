"""Runs of equal keys: reducing them, measuring them, and scanning within them."""

from collections.abc import Iterator
from dataclasses import dataclass

from ._algorithms.by_key.choose import reduce_runs
from ._algorithms.by_key.problem import RunTargets
from ._call.along_axes import declare_scan
from ._call.call import Call
from ._call.dispatch import dispatch
from ._call.public import public
from ._call.rules import (
    fold_for,
    with_initial,
)
from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.axes import Axes
from ._model.folds import Fold
from ._model.operators import Resolved, fold_of, resolve
from ._model.problem import Problem
from ._model.summaries import SPREADS, SUMMARIES
from ._model.views import View, Views

__all__ = ["Runs", "reduce_by_key", "run_length_encode", "scan_by_key", "sum_by_key"]


@dataclass(frozen=True, eq=False)
class Runs:
    """One entry for each run of adjacent equal keys. It unpacks as `keys, values = runs`."""

    keys: Array  # each run's first key
    values: Arrays  # a tuple of arrays, if the input was
    count: Array  # 0-d int64, where the data is
    offsets: Array = None  # with rows of keys, row r owns `offsets[r]:offsets[r + 1]`

    def __iter__(self) -> Iterator[Arrays]:
        return iter((self.keys, self.values))


@public
def reduce_by_key(
    keys: Array, values: Arrays, op: OperatorLike = "add", *, dtype: DType = None, trim: bool = True,
    device: Device = None, stream: Stream = None,
) -> Runs:  # fmt: skip
    """Combine the values of each run of adjacent equal keys. No run crosses the end of a row of 2-D keys.

    `op` may also be "mean", "var", "std", "argmin" or "argmax". With 1-D keys, `values` may have further axes.
    `trim=False` leaves the arrays at full length, valid up to `.count`, and does not wait for the GPU.

    >>> keys, largest = reduce_by_key([7, 7, 2, 7], [1, 5, 3, 4], "max")
    >>> keys, largest
    (array([7, 2, 7]), array([5, 3, 4]))
    """
    options = resolve(op, SUMMARIES + SPREADS), dtype, trim
    return Runs(*dispatch(_reduce_by_key, {"values": values, "keys": keys}, options, device, stream))


@public
def sum_by_key(
    keys: Array, values: Arrays, *, dtype: DType = None, trim: bool = True, device: Device = None, stream: Stream = None
) -> Runs:
    """The sum of each run of adjacent equal keys. See `reduce_by_key`.

    >>> runs = sum_by_key([[1, 1, 2], [2, 2, 2]], [[1, 2, 3], [4, 5, 6]])
    >>> runs.keys, runs.values, runs.offsets
    (array([1, 2, 2]), array([ 3,  3, 15]), array([0, 2, 3]))
    """
    return Runs(*dispatch(_reduce_by_key, {"values": values, "keys": keys}, ("add", dtype, trim), device, stream))


@public
def run_length_encode(keys: Array, *, trim: bool = True, device: Device = None, stream: Stream = None) -> Runs:
    """Each run of adjacent equal keys, with its int64 length as the value.

    >>> tuple(run_length_encode([5, 5, 5, 8]))
    (array([5, 8]), array([3, 1]))
    """
    return Runs(*dispatch(_run_lengths, {"keys": keys}, (trim,), device, stream))


@public
def scan_by_key(
    keys: Array, values: Arrays, op: OperatorLike = "add", *, exclusive: bool = False, reverse: bool = False,
    initial: Initial = None, dtype: DType = None, out: Arrays = None, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """A scan that starts again, from `initial` if there is one, at each run of adjacent equal keys.

    >>> scan_by_key([0, 0, 1, 1, 1], [1, 2, 3, 4, 5])
    array([ 1,  3,  3,  7, 12])
    """
    arguments = {"values": values, "keys": keys, "initial": initial, "out": out}
    return dispatch(_scan_by_key, arguments, (resolve(op), exclusive, reverse, dtype), device, stream)


def _keys(call: Call) -> View:
    keys = call.array("keys", "biuf")
    if not keys.shape:
        raise ValueError("keys is a scalar; it must have at least one axis")
    return keys


def _along_last(keys: View) -> Axes:
    last = len(keys.shape) - 1
    return Axes(tuple(range(last)), (last,))


def _reduce_by_key(call: Call, op: Resolved, dtype: DType, trim: bool) -> None:
    keys, source = _keys(call), call.values("values")
    if keys.shape != source[0].shape[: 1 if len(keys.shape) == 1 else None]:
        raise ValueError(f"values has shape {source[0].shape}; it must have the shape of keys, {keys.shape}")
    _declare_runs(call, keys, source, fold_for(call, "values", op, dtype), trim)


def _run_lengths(call: Call, trim: bool) -> None:
    keys = _keys(call)
    _declare_runs(call, keys, (View.number(1, keys.shape),), fold_of("add", ("int64",)), trim)


def _declare_runs(call: Call, keys: View, source: Views, fold: Fold, trim: bool) -> None:
    features = source[0].shape[len(keys.shape) :]
    target = tuple(call.result(name, (keys.size, *features)) for name in fold.results)
    problem = Problem(fold, _along_last(keys), source, target, (), keys=(keys,))
    offsets = call.result("int64", (problem.rows + 1,)) if len(keys.shape) > 1 else None
    heads = call.result(keys.type, (keys.size,))
    found = RunTargets(heads, call.count((heads, *target) if trim else ()), offsets)
    call.returns((heads, target if fold.gives_tuple else target[0], found.total[0], offsets))
    call.then(reduce_runs, problem, found)


def _scan_by_key(call: Call, op: Resolved, exclusive: bool, reverse: bool, dtype: DType) -> None:
    keys, source = _keys(call), call.values("values")
    shape, axes = source[0].shape, _along_last(keys)
    if len(keys.shape) == 1 and shape[:1] == keys.shape:  # any further axes are features, each scanned as a row
        keys = keys.with_axes(range(1, len(shape))).broadcast(shape, "keys")
        axes = Axes(tuple(range(1, len(shape))), (0,))
    if shape != keys.shape:
        raise ValueError(f"values has shape {shape}; it must have the shape of keys, {keys.shape}")
    fold = fold_for(call, "values", op, dtype)
    fold, initial = with_initial(call, fold, (), "the first place of a run" if exclusive else None)
    initial = tuple(view.with_axes(range(len(shape))) for view in initial)
    target = call.targets(fold.results, shape, fold.gives_tuple)
    call.allow_in_place("values", source, target)
    declare_scan(call, Problem(fold, axes, source, target, initial, bool(exclusive), (keys,)), reverse)
