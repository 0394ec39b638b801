"""Runs of equal keys: reducing them, measuring them, and scanning within them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._model.summaries import SPREADS, SUMMARIES
from ._ops import runs as ops
from ._ops.transforms import bind
from ._runtime.dispatch import dispatch
from ._runtime.public import public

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
    keys: Array, values: Arrays, op: OperatorLike = "add", *, transform: Callable | None = None,
    any_order: bool = False, dtype: DType = None, trim: bool = True, device: Device = None, stream: Stream = None,
) -> Runs:  # fmt: skip
    """Combine the values of each run of adjacent equal keys. No run crosses the end of a row of 2-D keys.

    `op` may also be "mean", "var", "std", "argmin" or "argmax". With 1-D keys, `values` may have further axes.
    `transform` is applied to each value as it is read, and `any_order` is as in `reduce`.
    `trim=False` leaves the arrays at full length, valid up to `.count`, and does not wait for the GPU.

    >>> keys, largest = reduce_by_key([7, 7, 2, 7], [1, 5, 3, 4], "max")
    >>> keys, largest
    (array([7, 2, 7]), array([5, 3, 4]))
    """
    arguments = {"values": values, "keys": keys}
    options = resolve(op, SUMMARIES + SPREADS), dtype, trim, bind(arguments, transform), any_order
    return Runs(*dispatch(ops.reduce_by_key, arguments, options, device, stream))


@public
def sum_by_key(
    keys: Array, values: Arrays, *, any_order: bool = False, dtype: DType = None, trim: bool = True,
    device: Device = None, stream: Stream = None,
) -> Runs:  # fmt: skip
    """The sum of each run of adjacent equal keys. See `reduce_by_key`.

    >>> runs = sum_by_key([[1, 1, 2], [2, 2, 2]], [[1, 2, 3], [4, 5, 6]])
    >>> runs.keys, runs.values, runs.offsets
    (array([1, 2, 2]), array([ 3,  3, 15]), array([0, 2, 3]))
    """
    options = "add", dtype, trim, None, any_order
    return Runs(*dispatch(ops.reduce_by_key, {"values": values, "keys": keys}, options, device, stream))


@public
def run_length_encode(keys: Array, *, trim: bool = True, device: Device = None, stream: Stream = None) -> Runs:
    """Each run of adjacent equal keys, with its int64 length as the value.

    >>> tuple(run_length_encode([5, 5, 5, 8]))
    (array([5, 8]), array([3, 1]))
    """
    return Runs(*dispatch(ops.run_lengths, {"keys": keys}, (trim,), device, stream))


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
    return dispatch(ops.scan_by_key, arguments, (resolve(op), exclusive, reverse, dtype), device, stream)
