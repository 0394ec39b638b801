"""Gradients of what only moves values: selections, repeats and sorts."""

import torch
from torch import Tensor

from ... import _ops, reductions, scans, segments, sorting
from .autograd import Gradient, Gradients, Saved, gradient_of
from .membership import take


def _pull_selected(saved: Saved, grad: Tensor) -> Gradients:
    keep = saved.keep
    if not isinstance(keep, Tensor):
        keep = reductions.reduce(saved.x.detach()[None], "or", axis=0, dtype=bool, transform=keep)
    return {"x": take(grad, torch.where(keep, scans.cumsum(keep, exclusive=True), -1))}


@gradient_of(_ops.selection.select)
def _of_select(options: Saved) -> Gradient:
    return Gradient(("x",), _pull_selected, ("x",) if options.keep else (), None if options.trim else 0)


def _pull_repeated(saved: Saved, grad: Tensor) -> Gradients:
    counts = saved.counts if isinstance(saved.counts, Tensor) else grad.new_full((), saved.counts, dtype=torch.int64)
    offsets = scans.cumsum(counts.expand(saved.shapes["x"][:1]), include_initial=True)
    return {"x": segments.segment_reduce(grad, offsets, check=False)}


def _put_back(saved: Saved, grad: Tensor, indices: Tensor, name: str) -> Gradients:
    """No place is named twice, so the order of writing does not matter."""
    zeros = grad.new_zeros(saved.shapes[name])
    if saved.axis is None:
        return {name: zeros.flatten().scatter(0, indices, grad).reshape(zeros.shape)}
    return {name: zeros.scatter(saved.axis, indices, grad)}


def _pull_by_indices(saved: Saved, grad: Tensor) -> Gradients:
    return _put_back(saved, grad, saved.integers[0], "x")


def _pull_sorted(saved: Saved, grad: Tensor) -> Gradients:
    keys, name = (saved.x, "x") if saved.keys is None else (saved.keys, "values")
    return _put_back(saved, grad, sorting.argsort(keys.detach(), saved.axis, descending=saved.descending), name)


@gradient_of(_ops.sorting.sort)
def _of_sort(options: Saved) -> Gradient:
    return (
        Gradient(("x",), _pull_by_indices, place=0)
        if options.return_indices
        else Gradient(("x",), _pull_sorted, ("x",))
    )


def _stepwise(*names: str) -> Gradient:
    return Gradient((), lambda *_: {}, ignores=names)


gradient_of(_ops.selection.repeat)(lambda _: Gradient(("x",), _pull_repeated))
gradient_of(_ops.sorting.sort_by_key)(lambda _: Gradient(("values",), _pull_sorted, ("keys",), place=1))
gradient_of(_ops.sorting.topk)(lambda _: Gradient(("x",), _pull_by_indices, place=0))
gradient_of(_ops.searching.histogram, _ops.searching.ends)(lambda _: _stepwise("x", "bins"))
gradient_of(_ops.held_groups.number_keys)(lambda _: _stepwise("keys"))
