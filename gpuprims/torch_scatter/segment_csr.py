"""Segments `src[indptr[i]:indptr[i + 1]]` along the last axis of `indptr`, whose other axes broadcast.

Unlike the other forms, these overwrite `out`.
"""

from typing import Any

import torch
from torch import Tensor

from gpuprims.segments import segment_reduce

from ._indices import gathered, ids_of_rows, scatter_of
from ._reductions import Reducer, check_out, check_reduce, mean, total, worst_number


def _by_indptr(src: Tensor, indptr: Tensor, out: Tensor | None) -> Reducer:
    dim, size = indptr.ndim - 1, max(indptr.shape[-1] - 1, 0)
    check_out(out, src, dim, size)
    if not dim:
        return lambda op, **keywords: segment_reduce(src, indptr, op, **keywords)
    scatter = scatter_of(src, ids_of_rows(indptr, src.shape[:dim], src.shape[dim]), dim)
    return lambda op, **keywords: scatter.reduce(src, op, size, drop_negative=True, **keywords)


def _written(found: Tensor, src: Tensor, out: Tensor | None) -> Tensor:
    """With no values `out` keeps its own, but gains a gradient."""
    if out is None:
        return found
    return out.copy_(found) if src.numel() else out.add_(src.sum())


def _extreme(op: str, src: Tensor, indptr: Tensor, out: Tensor | None, with_places: bool = True) -> Any:
    """An empty segment gives 0. One in which nothing beats the type's worst number gives that number."""
    reducer, worst, none = _by_indptr(src, indptr, out), worst_number(op, src.dtype), src.shape[indptr.ndim - 1]
    if with_places:
        best, places = reducer([op, f"arg{op}"], skipna=True, fill_value=(worst, none))
    else:
        best = reducer(op, skipna=True, fill_value=worst)
    wins = (torch.lt if op == "min" else torch.gt)(best, worst)
    lengths = indptr.diff()[(..., *[None] * (src.ndim - indptr.ndim))]
    best = _written(best.where(wins, worst).where(lengths > 0, 0), src, out)
    return (best, places.where(wins, none)) if with_places else best


def segment_sum_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each segment's sum."""
    return _written(total(_by_indptr(src, indptr, out), src, None), src, out)


def segment_add_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Another name for `segment_sum_csr`."""
    return segment_sum_csr(src, indptr, out)


def segment_mean_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each segment's mean, or 0 for an empty one. Integers round towards zero."""
    return _written(mean(_by_indptr(src, indptr, out), src, None, "trunc"), src, out)


def segment_min_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each segment's minimum and its place, passing over NaN. For an empty one, those are 0 and the number of items."""
    return _extreme("min", src, indptr, out)


def segment_max_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Each segment's maximum and its place, passing over NaN. For an empty one, those are 0 and the number of items."""
    return _extreme("max", src, indptr, out)


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """The reduction that `reduce` names. A minimum or maximum comes without its places."""
    check_reduce(reduce)
    if reduce in ("min", "max"):
        return _extreme(reduce, src, indptr, out, with_places=False)
    return (segment_mean_csr if reduce == "mean" else segment_sum_csr)(src, indptr, out)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each row of `src` for every item of its segment. Without `out`, it waits to learn how many there are."""
    dim = indptr.ndim - 1
    check_out(out, src, dim)
    if src.shape[dim] not in (0, indptr.shape[-1] - 1):
        raise RuntimeError(
            f"indptr has {indptr.shape[-1] - 1} segments; src has {src.shape[dim]} rows along axis {dim}"
        )
    if not src.numel():
        return src.narrow(dim, 0, 0).clone() if out is None else out
    ids = ids_of_rows(indptr, src.shape[:dim], int(indptr.max()) if out is None else out.shape[dim])
    found = gathered(src, ids)
    return found if out is None else out.copy_(found.where((ids >= 0)[(..., *[None] * (src.ndim - ids.ndim))], out))
