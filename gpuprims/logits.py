"""From logits to probabilities and tokens."""

from ._model.aliases import Array, Device, DType, Stream
from ._ops import logits as ops
from ._ops.options import required_axis
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["sample", "softmax"]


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


@public
def sample(
    logits: Array, seeds: Array, *, temperature: Array = 1.0, top_k: Array = None, top_p: Array = 1.0,
    device: Device = None, stream: Stream = None,
) -> tuple[Array, Array]:  # fmt: skip
    """Draws a token from each row of `logits`, and returns those with their log-probabilities.

    It divides by `temperature`, keeps the `top_k` best, and then the fewest that hold `top_p` of what is left. Each is
    a number, or has one for each row, as `seeds` must. A token depends only on its row, its seed and its settings.

    >>> sample([[0.0, 9.0, 1.0], [2.0, -np.inf, 2.0]], [7, 8], top_p=0.5)
    (array([1, 0]), array([0., 0.], dtype=float32))
    """
    ops.check_settings(temperature, top_k, top_p)
    settings = {"temperature": temperature, "top_k": 0 if top_k is None else top_k, "top_p": top_p}
    return dispatch(ops.sample, {"logits": logits, "seeds": seeds, **settings}, (), device, stream)
