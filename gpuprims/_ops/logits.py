"""From logits to probabilities."""

from .._algorithms import softmax as algorithm
from .._model import dtypes
from .._model.aliases import DType
from .._model.axes import memory_order
from .._model.views import View
from .._runtime.call import Call
from .._runtime.op import ALONG, OUTPUT, Batching, declare_op
from .options import one_axis
from .rules import single_type


def softmax_type(call: Call, scores: View, dtype: DType) -> str:
    if dtypes.kind(result := single_type(call, dtypes.inexact(scores.type), dtype)) != "f":
        raise TypeError(f"{'out' if dtype is None else 'dtype'} is {result}; a softmax gives real floats")
    return result


@declare_op(Batching.ALONG_AXIS, x=ALONG, out=OUTPUT)
def softmax(call: Call, *, axis: int, log: bool, dtype: DType) -> None:
    x = call.array("x", "biuf")
    along = one_axis(axis, len(x.shape))
    (target,) = call.targets((softmax_type(call, x, dtype),), x.shape, order=memory_order((x,)))
    call.allow_in_place("x", (x,), (target,))
    if x.size:
        call.then(algorithm.softmax, x, along, bool(log), target)
