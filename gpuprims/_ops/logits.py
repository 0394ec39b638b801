"""From logits to probabilities and tokens."""

import numbers
from typing import Any

from .._algorithms.sample import teams
from .._algorithms.sample.draw import Draws
from .._algorithms.sample.rows import MASS_BITS
from .._algorithms.softmax import choose
from .._model import dtypes
from .._model.aliases import DType
from .._model.axes import memory_order
from .._model.operands import Operand, operand
from .._model.sizes import larger, smaller
from .._model.views import Shape, View
from .._runtime.call import Call
from .._runtime.op import ALONG, INDICES, INPUT, OUTPUT, Batching, declare_op
from .options import one_axis
from .rules import single_type

_LONGEST_ROW = 2**31 - 1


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
        call.then(choose.softmax, x, along, bool(log), target)


def check_settings(temperature: Any, top_k: Any, top_p: Any) -> None:
    """Those that are numbers. An array could not be checked without a wait."""
    if isinstance(temperature, numbers.Real) and not float(temperature) >= 0:
        raise ValueError(f"temperature is {temperature!r}; it must be 0 or more")
    if isinstance(top_k, numbers.Real) and top_k < 0:
        raise ValueError(f"top_k is {top_k!r}; it must be None, or 0 or more")
    if isinstance(top_p, numbers.Real) and not 0 < float(top_p) <= 1:
        raise ValueError(f"top_p is {top_p!r}; it must be more than 0, and at most 1")


def _for_each_row(call: Call, name: str, kinds: str, rows: Shape, may_be_shared: bool = True) -> Operand:
    view = call.array(name, kinds)
    if view.shape != rows and (view.shape or not may_be_shared):
        either = "be a number, or " if may_be_shared else ""
        raise ValueError(f"{name} has shape {view.shape}; it must {either}have one for each row of logits, {rows}")
    return operand((view.broadcast(rows, name),))


_EACH_ROWS = ("seeds", "temperature", "top_k", "top_p")


@declare_op(Batching.LEADING, ("logits", *_EACH_ROWS), logits=INPUT, **dict.fromkeys(_EACH_ROWS, INDICES))
def sample(call: Call) -> None:
    logits = call.array("logits", "f")
    if not logits.shape or not 0 < logits.shape[-1] <= _LONGEST_ROW:
        raise ValueError(f"logits has shape {logits.shape}; its last axis must have from 1 to 2^31 - 1 tokens")
    rows, length = logits.shape[:-1], logits.shape[-1]
    tokens, log_probabilities = call.targets(("int64", "float32"), rows, tupled=True)
    position_bits = larger((length - 1).bit_length(), 1)
    draws = Draws(
        logits=operand((logits.as_bits(),), [len(rows)], range(len(rows))),
        length=length,
        position_bits=position_bits,
        mass_bits=smaller(62 - position_bits, MASS_BITS),
        seeds=_for_each_row(call, "seeds", "iu", rows, may_be_shared=False),
        temperature=_for_each_row(call, "temperature", "biuf", rows),
        top_k=_for_each_row(call, "top_k", "iu", rows),
        top_p=_for_each_row(call, "top_p", "biuf", rows),
        tokens=operand((tokens,)),
        log_probabilities=operand((log_probabilities,)),
    )
    if tokens.size:
        call.then(teams.sample, draws, tokens.size, logits.type)
