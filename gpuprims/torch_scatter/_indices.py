"""torch_scatter's ways of naming groups, as ids."""

import math

import torch
from torch import Tensor

from gpuprims._gradients.membership import take
from gpuprims._interop.torch.scatters import Scatter, check_range
from gpuprims.searching import searchsorted

from .utils import broadcast


def scatter_of(src: Tensor, index: Tensor, dim: int) -> Scatter:
    if not -src.ndim <= dim < src.ndim:
        raise IndexError(f"dim is {dim}; src has {src.ndim} axes")
    return Scatter.along(broadcast(index, src, dim), dim)


def ids_of_rows(indptr: Tensor, leading: tuple[int, ...], size: int) -> Tensor:
    """The segment of each of `size` items, or -1."""
    try:
        check_range(torch.cat([indptr, indptr.diff()], -1), size + 1)
    except IndexError:
        raise ValueError(f"indptr must not decrease, and must lie in 0..{size}, the number of items") from None
    rows = indptr.expand(*leading, indptr.shape[-1])
    ids = searchsorted(rows, torch.arange(size, device=indptr.device).expand(*leading, size), "right") - 1
    return torch.where(ids < indptr.shape[-1] - 1, ids, -1)


def flat_ids(ids: Tensor, size: int) -> Tensor:
    """Ids that tell the rows of `ids` apart. Those that are out of range stay so."""
    if ids.ndim == 1:
        return ids
    rows = math.prod(ids.shape[:-1])
    firsts = torch.arange(rows, device=ids.device).reshape(*ids.shape[:-1], 1) * size
    return torch.where(ids < 0, -1, torch.where(ids < size, ids + firsts, rows * size)).flatten()


def gathered(src: Tensor, ids: Tensor) -> Tensor:
    """The rows of `src` along the last axis of `ids`, with zeros for an id out of range."""
    dim = ids.ndim - 1
    ids = ids.expand(*src.shape[:dim], ids.shape[-1])
    return take(src.flatten(0, dim), flat_ids(ids, src.shape[dim])).unflatten(0, ids.shape)
