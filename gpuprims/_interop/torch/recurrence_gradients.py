"""The gradient of the linear recurrence."""

from typing import Any

import torch
from torch import Tensor

from ... import reductions, scans
from ..._ops.options import one_axis
from ..._ops.recurrences import recurrence, recurrence_gradients
from ..._runtime.dispatch import dispatch
from .arithmetic import as_tensor
from .autograd import Gradient, Gradients, Saved, gradient_of


def _pull_recurrence(saved: Saved, grad: Tensor) -> Gradients:
    """The gradient of b is the recurrence run backwards, each step by the next item's a."""
    axis, length, step = one_axis(saved.axis, grad.ndim), grad.shape[saved.axis], -1 if saved.reverse else 1
    if "a" in saved.wanted and saved.offsets is None and length > 1 and _is_plain(grad):
        return _pull_in_one_pass(saved, grad, axis)

    a = saved.a.conj() if isinstance(saved.a, Tensor) else saved.a.conjugate()
    start: Any = 0
    if saved.initial is not None:
        start = as_tensor(saved.initial, grad).conj().expand(grad.shape[:axis] + grad.shape[axis + 1 :]).unsqueeze(axis)
    following = a.expand(grad.shape).roll(-step, axis) if isinstance(a, Tensor) else a
    options = {"axis": axis, "reverse": not saved.reverse, "offsets": saved.offsets, "check": False}
    found = {"b": scans.linear_recurrence(following, grad, dtype=grad.dtype, **options)}
    if saved.wanted != {"b"}:
        # Which items come first in their sequences.
        cuts = torch.arange(2, device=grad.device) * length if saved.offsets is None else saved.offsets.long()
        marks = torch.zeros(length + 1, dtype=torch.bool, device=grad.device).index_fill(0, cuts.clamp(0, length), True)
        is_head = (marks[1:] if saved.reverse else marks[:-1]).reshape(length, *[1] * (grad.ndim - 1 - axis))
        if "a" in saved.wanted:
            found["a"] = found["b"] * torch.where(is_head, start, saved.result.conj().roll(step, axis))
        if "initial" in saved.wanted:
            found["initial"] = reductions.sum(torch.where(is_head, found["b"] * a, 0), axis)
    return found


def _is_plain(grad: Tensor) -> bool:
    """Whether it is real, and neither to be differentiated again nor one of a batch."""
    functorch = torch._C._functorch
    is_wrapped = functorch.is_functorch_wrapped_tensor(grad) or functorch.is_legacy_batchedtensor(grad)
    return not (torch.is_grad_enabled() or is_wrapped or grad.is_complex())


def _pull_in_one_pass(saved: Saved, grad: Tensor, axis: int) -> Gradients:
    arguments = {"grad": grad, "a": saved.a, "result": saved.result, "initial": saved.initial}
    of_b, of_a = dispatch(recurrence_gradients, arguments, (axis, saved.reverse), None, None)
    if "initial" not in saved.wanted:
        return {"a": of_a, "b": of_b}
    first = -1 if saved.reverse else 0
    return {"a": of_a, "b": of_b, "initial": of_b.select(axis, first) * saved.a.expand(grad.shape).select(axis, first)}


gradient_of(recurrence)(lambda _: Gradient(("a", "b", "initial"), _pull_recurrence, ("a", "initial", "result")))
