"""Segments given by offsets, as in CSR matrices and Arrow lists."""

from collections.abc import Callable

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import segments as ops
from ._ops import statistics
from ._ops.transforms import bind
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["segment_reduce", "segment_scan"]


@public
def segment_reduce(
    values: Arrays, offsets: Array, op: OperatorLike | list[str] = "add", *, index: Array = None, weights: Array = None,
    transform: Callable | None = None, initial: Initial = None, fill_value: Initial = None, skipna: bool = False,
    any_order: bool = False, ddof: float = 0, dtype: DType = None, out: Arrays = None, check: bool = True,
    device: Device = None, stream: Stream = None,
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
    options = *statistics.prepared(arguments, op, dtype, skipna, ddof, transform, any_order), check
    results = dispatch(ops.segment_reduce, arguments, options, device, stream)
    return list(results) if isinstance(op, list) else results


@public
def segment_scan(
    values: Arrays, offsets: Array, op: OperatorLike = "add", *, exclusive: bool = False, reverse: bool = False,
    initial: Initial = None, transform: Callable | None = None, skipna: bool = False, dtype: DType = None,
    out: Arrays = None, check: bool = True, device: Device = None, stream: Stream = None,
) -> Arrays:  # fmt: skip
    """A scan along the first axis that starts again at each segment. The offsets must cover all of `values`.

    >>> segment_scan([1, 2, 3, 4], [0, 3, 4])
    array([1, 3, 6, 4])
    """
    arguments = {"values": values, "offsets": offsets, "initial": initial, "out": out}
    options = resolve(op), exclusive, reverse, dtype, check, skipna, bind(arguments, transform)
    return dispatch(ops.segment_scan, arguments, options, device, stream)
