"""From logits to probabilities."""

from ._model.aliases import Array, Device, DType, Stream
from ._ops import logits as ops
from ._ops.options import required_axis
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["softmax"]


@public
def softmax(
    x: Array, axis: int = -1, *, log: bool = False, dtype: DType = None, out: Array = None, device: Device = None,
    stream: Stream = None,
) -> Array:  # fmt: skip
    """`exp(x) / sum(exp(x))` along `axis`, or its logarithm, without overflow. A row of only -inf gives NaN.

    >>> softmax([1000.0, -np.inf, 1000.0])
    array([0.5, 0. , 0.5])
    """
    return dispatch(ops.softmax, {"x": x, "out": out}, (required_axis(axis), log, dtype), device, stream)
