"""The gradient of the linear recurrence."""

from typing import Any

import torch
from torch import Tensor

from ... import reductions, scans
from ..._call.options import one_axis
from ..._call.recurrences import recurrence
from .arithmetic import as_tensor
from .autograd import Gradient, Gradients, Saved, gradient_of


def _pull_recurrence(saved: Saved, grad: Tensor) -> Gradients:
    """The gradient of b is the recurrence run backwards, each step by the next item's a."""
    axis, length, step = one_axis(saved.axis, grad.ndim), grad.shape[saved.axis], -1 if saved.reverse else 1
    a = saved.a.conj() if isinstance(saved.a, Tensor) else saved.a.conjugate()
    start: Any = 0
    if saved.initial is not None:
        start = as_tensor(saved.initial, grad).conj().expand(grad.shape[:axis] + grad.shape[axis + 1 :]).unsqueeze(axis)
    if _is_last_derivative(saved, grad, length):
        return _pull_recurrence_in_place(saved, grad, a, start, axis)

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


def _is_last_derivative(saved: Saved, grad: Tensor, length: int) -> bool:
    """Then nothing watches, and slices can be written in place of rolled copies."""
    is_watched = torch.is_grad_enabled() or type(grad) is not Tensor or torch._C._len_torch_dispatch_stack()
    is_wrapped = torch._C._functorch.is_functorch_wrapped_tensor(grad) or torch._C._functorch.is_legacy_batchedtensor(
        grad
    )
    return not (is_watched or is_wrapped or saved.offsets is not None) and length > 1


def _pull_recurrence_in_place(saved: Saved, grad: Tensor, a: Any, start: Any, axis: int) -> Gradients:
    length, first = grad.shape[axis], grad.shape[axis] - 1 if saved.reverse else 0
    last = length - 1 - first

    def without(tensor: Any, place: int) -> Any:
        return tensor.narrow(axis, int(place == 0), length - 1) if isinstance(tensor, Tensor) else tensor

    a = a.expand(grad.shape) if isinstance(a, Tensor) and a.shape != grad.shape else a
    pulled, ending = grad.new_empty(grad.shape), grad.select(axis, last)
    pulled.select(axis, last).copy_(ending)
    backwards = {"axis": axis, "reverse": not saved.reverse, "initial": ending}
    scans.linear_recurrence(without(a, first), without(grad, last), out=without(pulled, last), **backwards)
    found = {"b": pulled}
    if "a" in saved.wanted:
        found["a"] = torch.empty_like(pulled)
        torch.mul(without(pulled, first), without(saved.result.conj(), last), out=without(found["a"], first))
        torch.mul(pulled.narrow(axis, first, 1), start, out=found["a"].narrow(axis, first, 1))
    if "initial" in saved.wanted:
        found["initial"] = pulled.select(axis, first) * (a.select(axis, first) if isinstance(a, Tensor) else a)
    return found


gradient_of(recurrence)(lambda _: Gradient(("a", "b", "initial"), _pull_recurrence, ("a", "initial", "result")))
