"""A softmax over each group."""

import math

import torch
from torch import Tensor

from gpuprims.grouped import Groups

from .._indices import flat_ids, scatter_of
from .._reductions import check_floats


def _softmax(src: Tensor, index: Tensor, dim: int, dim_size: int | None, log: bool) -> Tensor:
    scatter = scatter_of(src, index, dim)
    ids, scores = scatter.ids, scatter.arranged(src)
    if ids.ndim > 1:
        size = dim_size if dim_size is not None else int(ids.max()) + 1 if ids.numel() else 0
        ids, dim_size = flat_ids(ids, size), math.prod(ids.shape[:-1]) * size
    found = Groups(ids, dim_size).softmax(scores.flatten(0, scatter.ids.ndim - 1), log=log)
    return scatter.restored(found.reshape(scores.shape))


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """The softmax over each group."""
    check_floats(src, "scatter_softmax")
    found = _softmax(src, index, dim, dim_size, log=False)
    return found.clone() if found.requires_grad else found  # the gradient reads it, and callers drop out in place


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of each group's softmax. -inf stays so, even in a group of nothing else. `eps` is not used."""
    check_floats(src, "scatter_log_softmax")
    found = _softmax(src.clamp(min=torch.finfo(src.dtype).min), index, dim, dim_size, log=True)
    return found + src.detach().masked_fill(src != -math.inf, 0)
