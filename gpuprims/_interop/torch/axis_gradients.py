"""Gradients of reductions and scans along axes."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from ... import _ops, keyed, reductions, scans, summaries
from ..._ops.options import one_axis, several_axes
from .arithmetic import as_tensor, exp_of_gap, ratio, working
from .autograd import Gradient, Gradients, Saved, gradient_of

_START = {"min": math.inf, "max": -math.inf, "logaddexp": -math.inf}

# Reductions


def _axes(saved: Saved) -> tuple[int, ...]:
    return several_axes(saved.axis, len(saved.shapes["x"]))


def _with_axes(saved: Saved, reduced: Tensor) -> Tensor:
    """A result with the reduced axes put back, at length one."""
    return reduced.reshape([1 if axis in _axes(saved) else size for axis, size in enumerate(saved.shapes["x"])])


def _masked(saved: Saved, tensor: Tensor, filler: float = 0) -> Tensor:
    return (
        tensor.expand(saved.shapes["x"])
        if saved.where is None
        else torch.where(saved.where, tensor, filler).expand(saved.shapes["x"])
    )


def _count(saved: Saved, like: Tensor) -> Tensor:
    if saved.where is None:
        return like.new_full((), math.prod(saved.shapes["x"][axis] for axis in _axes(saved)))
    mask = torch.as_tensor(saved.where, device=like.device).expand(saved.shapes["x"])
    return reductions.sum(mask, _axes(saved), keepdims=True).to(like.dtype)


def _pull_sum(saved: Saved, grad: Tensor) -> Gradients:
    return {"x": _masked(saved, _with_axes(saved, grad))}


def _pull_mean(saved: Saved, grad: Tensor) -> Gradients:
    grad = working(grad)
    return {"x": _masked(saved, _with_axes(saved, grad) / _count(saved, grad.real).clamp(min=1))}


def _pull_variance(saved: Saved, grad: Tensor) -> Gradients:
    x, grad = _masked(saved, working(saved.x)), working(_with_axes(saved, grad))
    scale = ratio(grad, working(_with_axes(saved, saved.result))) if saved.root else 2 * grad
    mean = reductions.sum(x, _axes(saved), keepdims=True) / (count := _count(saved, grad)).clamp(min=1)
    return {"x": _masked(saved, (x - mean) * ratio(scale, count - saved.ddof))}


def _pull_extreme(saved: Saved, grad: Tensor) -> Gradients:
    """To the first item that equals the result. None does if the initial value won."""
    x, result, axes = saved.x.to(saved.result.dtype), _with_axes(saved, saved.result), _axes(saved)
    if not x.numel():
        return {"x": torch.zeros_like(x)}
    is_equal = _masked(saved, (x == result) | (x.isnan() & result.isnan()), False)
    lengths = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
    places = torch.arange(math.prod(lengths), device=x.device).reshape(lengths)
    return {
        "x": torch.where(
            is_equal & (places == summaries.argmax(is_equal, axes, keepdims=True)), _with_axes(saved, grad), 0
        )
    }


def _pull_logsumexp(saved: Saved, grad: Tensor) -> Gradients:
    """A half result has too few digits for an exponent, so it is worked out again."""
    x, result = _masked(saved, working(saved.x), -math.inf), _with_axes(saved, saved.result)
    if result.dtype != x.dtype:
        result = summaries.logsumexp(x, _axes(saved), initial=saved.initial, keepdims=True)
    return {"x": _with_axes(saved, grad) * exp_of_gap(x, result)}


_EXTREME = Gradient(("x",), _pull_extreme, ("x", "result"))
_OF_REDUCTIONS = {
    "add": Gradient(("x",), _pull_sum),
    "min": _EXTREME,
    "max": _EXTREME,
    "logaddexp": Gradient(("x",), _pull_logsumexp, ("x", "initial", "result")),
}
gradient_of(_ops.reductions.reduce)(lambda options: None if options.transform else _OF_REDUCTIONS.get(options.op))
gradient_of(_ops.reductions.minmax)(lambda _: _EXTREME)
gradient_of(_ops.reductions.mean)(lambda _: Gradient(("x",), _pull_mean))
gradient_of(_ops.reductions.variance)(
    lambda options: Gradient(("x",), _pull_variance, ("x", "result")[: 1 + options.root])
)

# Scans


def _scan_axis(saved: Saved, grad: Tensor) -> int:
    return 0 if saved.axis is None else one_axis(saved.axis, grad.ndim)


def _pull_cumsum(saved: Saved, grad: Tensor) -> Gradients:
    axis, found = _scan_axis(saved, grad), {}
    if "initial" in saved.wanted:
        found["initial"] = reductions.sum(grad, axis)
    if "x" in saved.wanted:
        own = grad.narrow(axis, int(not saved.reverse), grad.shape[axis] - 1) if saved.include_initial else grad
        backwards = scans.cumsum(own, axis, exclusive=saved.exclusive, reverse=not saved.reverse)
        found["x"] = backwards.reshape(saved.shapes["x"])
    return found


def _pull_running(saved: Saved, grad: Tensor) -> Gradients:
    """As a plain scan forwards along the last axis, with whatever it starts from as one more item."""
    axis, x = _scan_axis(saved, grad), saved.x
    x = x.flatten() if saved.axis is None or not x.ndim else x
    x, grad = (working(one).movedim(axis, -1) for one in (x.to(grad.dtype), grad))
    x, grad = (one.flip(-1) if saved.reverse else one for one in (x, grad))
    has_start = saved.initial is not None or saved.exclusive or saved.include_initial
    if has_start:
        start = as_tensor(_START[saved.op] if saved.initial is None else saved.initial, x)
        x = torch.cat([start.expand(x.shape[:-1])[..., None], x], -1)
        grad = grad if saved.include_initial else pad(grad, (0, 1) if saved.exclusive else (1, 0))

    running = scans.scan(x, saved.op, axis=-1)
    if saved.op == "logaddexp":  # each total's share of the next, which never overflows
        shares = exp_of_gap(running, torch.cat([running[..., 1:], running[..., -1:]], -1))
        found = exp_of_gap(x, running) * scans.linear_recurrence(shares, grad, reverse=True)
    else:  # a run of equal results is owed to its first item
        runs, ones = running.detach(), torch.ones((), dtype=torch.int64, device=x.device).expand(x.shape)
        found = torch.where(keyed.scan_by_key(runs, ones) == 1, keyed.scan_by_key(runs, grad, reverse=True), 0)

    own = found[..., int(has_start) :]
    own = (own.flip(-1) if saved.reverse else own).movedim(-1, axis).reshape(saved.shapes["x"])
    return {"x": own, "initial": found[..., 0]} if has_start else {"x": own}


@gradient_of(_ops.scans.scan, _ops.scans.monotone_cumsum)
def _of_scan(options: Saved) -> Gradient | None:
    if options.op in ("add", None):
        return Gradient(("x", "initial"), _pull_cumsum)
    return Gradient(("x", "initial"), _pull_running, ("x", "initial")) if options.op in _START else None
