"""The functions of the package torch_scatter, with its signatures and conventions, and no compiler needed.

>>> scatter(torch.tensor([1.0, 2.0, 4.0]), torch.tensor([2, 0, 2]), reduce="max")
tensor([2., 0., 4.])
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ._gradients.membership import take
from ._interop.torch.arrays import TENSORS
from ._interop.torch.scatters import Scatter
from .grouped import Groups
from .searching import searchsorted
from .segments import segment_reduce

__all__ = [
    "gather_coo", "gather_csr", "scatter", "scatter_add", "scatter_log_softmax", "scatter_logsumexp", "scatter_max",
    "scatter_mean", "scatter_min", "scatter_mul", "scatter_softmax", "scatter_std", "scatter_sum", "segment_add_coo",
    "segment_add_csr", "segment_coo", "segment_csr", "segment_max_coo", "segment_max_csr", "segment_mean_coo",
    "segment_mean_csr", "segment_min_coo", "segment_min_csr", "segment_sum_coo", "segment_sum_csr",
]  # fmt: skip

_REDUCTIONS = {"sum": "add", "add": "add", "mul": "mul", "mean": "mean", "min": "min", "max": "max"}
_EXTREMES = ("min", "max")

Reducer = Callable[..., Any]  # (op, **keywords of `Groups.reduce`)


def _scatter(src: Tensor, index: Tensor, dim: int) -> Scatter:
    """A 1-D index lies along `dim`. Any other has the first axes of `src`, and is broadcast."""
    index = index[(None,) * (dim % src.ndim)] if index.ndim == 1 else index
    return Scatter.along(index[(..., *[None] * (src.ndim - index.ndim))].expand(src.shape), dim)


def _scatter_reducer(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> Reducer:
    scatter, size = _scatter(src, index, dim), dim_size if out is None else out.shape[dim]
    return lambda op, **keywords: scatter.reduce(src, op, size, **keywords)


def _reduced(
    reducer: Reducer, reduce: str, src: Tensor, dim: int, out: Tensor | None, with_places: bool = False
) -> Any:
    """`out` is the starting value, and takes the result."""
    if reduce not in _REDUCTIONS:
        raise ValueError(f"reduce is {reduce!r}; it must be one of {', '.join(_REDUCTIONS)}")
    op = _REDUCTIONS[reduce]
    if op in _EXTREMES:
        if out is None and not with_places:
            return reducer(op, fill_value=0)
        best, places = reducer([op, f"arg{op}"], fill_value=(0, src.shape[dim]))
        if out is not None:
            wins = (places < src.shape[dim]) & (best < out if op == "min" else best > out)
            best, places = out.copy_(torch.where(wins, best, out)), torch.where(wins, places, src.shape[dim])
        return (best, places) if with_places else best
    if op != "mean":
        found = reducer(op, dtype=src.dtype)
        return found if out is None else out.add_(found) if op == "add" else out.mul_(found)
    if out is None and src.is_floating_point():
        return reducer("mean", fill_value=0)
    totals, counts = reducer(["add", "count"], dtype=src.dtype)
    totals = totals.clone() if out is None else out.add_(totals)
    return totals.div_(counts.clamp(min=1), rounding_mode=None if src.is_floating_point() else "floor")


def scatter(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    reduce: str = "sum",
) -> Tensor:
    """Reduces the values of `src` that share an index along `dim`. A group with none gives 0, or 1 for a product."""
    return _reduced(_scatter_reducer(src, index, dim, out, dim_size), reduce, src, dim, out)


def segment_coo(
    src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None, reduce: str = "sum"
) -> Tensor:
    """`scatter` along the last axis of `index`."""
    return scatter(src, index, index.ndim - 1, out, dim_size, reduce)


def _ids_of_rows(indptr: Tensor, leading: tuple, size: int) -> Tensor:
    """Each item's segment, or -1."""
    rows = indptr.expand(*leading, indptr.shape[-1])
    ids = searchsorted(rows, torch.arange(size, device=indptr.device).expand(*leading, size), "right") - 1
    return torch.where(ids < indptr.shape[-1] - 1, ids, -1)


def _csr_reducer(src: Tensor, indptr: Tensor) -> Reducer:
    if indptr.ndim == 1:
        return lambda op, **keywords: segment_reduce(src, indptr, op, **keywords)
    dim = indptr.ndim - 1
    scatter = _scatter(src, _ids_of_rows(indptr, src.shape[:dim], src.shape[dim]), dim)
    return lambda op, **keywords: scatter.reduce(src, op, indptr.shape[-1] - 1, drop_negative=True, **keywords)


def segment_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None, reduce: str = "sum") -> Tensor:
    """Reduces `src[indptr[i]:indptr[i + 1]]` along the last axis of `indptr`, whose other axes broadcast."""
    return _reduced(_csr_reducer(src, indptr), reduce, src, indptr.ndim - 1, out)


def _named(name: str, function: Callable) -> Callable:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = "One reduction of the general form. A minimum or maximum comes with its places along the axis."
    return function


def _forms(reduce: str) -> tuple[Callable, Callable, Callable]:
    def of_scatter(
        src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None
    ) -> Any:
        return _reduced(_scatter_reducer(src, index, dim, out, dim_size), reduce, src, dim, out, with_places=True)

    def of_coo(src: Tensor, index: Tensor, out: Tensor | None = None, dim_size: int | None = None) -> Any:
        return of_scatter(src, index, index.ndim - 1, out, dim_size)

    def of_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Any:
        return _reduced(_csr_reducer(src, indptr), reduce, src, indptr.ndim - 1, out, with_places=True)

    return (
        _named(f"scatter_{reduce}", of_scatter),
        _named(f"segment_{reduce}_coo", of_coo),
        _named(f"segment_{reduce}_csr", of_csr),
    )


scatter_sum, segment_sum_coo, segment_sum_csr = _forms("sum")
scatter_add, segment_add_coo, segment_add_csr = _forms("add")
scatter_mean, segment_mean_coo, segment_mean_csr = _forms("mean")
scatter_min, segment_min_coo, segment_min_csr = _forms("min")
scatter_max, segment_max_coo, segment_max_csr = _forms("max")
scatter_mul, _, _ = _forms("mul")


def _flat_ids(ids: Tensor, size: int) -> Tensor:
    """Ids that tell the rows of `ids` apart. Those that are out of range stay so."""
    if ids.ndim == 1:
        return ids
    rows = math.prod(ids.shape[:-1])
    firsts = torch.arange(rows, device=ids.device).reshape(*ids.shape[:-1], 1) * size
    return torch.where(ids < 0, -1, torch.where(ids < size, ids + firsts, rows * size)).flatten()


def _gathered(src: Tensor, ids: Tensor) -> Tensor:
    dim = ids.ndim - 1
    ids = ids.expand(*src.shape[:dim], ids.shape[-1])
    return take(src.flatten(0, dim), _flat_ids(ids, src.shape[dim])).unflatten(0, ids.shape)


def gather_coo(src: Tensor, index: Tensor, out: Tensor | None = None) -> Tensor:
    """Each item's row of `src`, along the last axis of `index`."""
    found = _gathered(src, index)
    return found if out is None else out.copy_(found)


def gather_csr(src: Tensor, indptr: Tensor, out: Tensor | None = None) -> Tensor:
    """Each row of `src` for every item of its segment. Without `out`, it waits to learn how many there are."""
    dim = indptr.ndim - 1
    size = out.shape[dim] if out is not None else int(indptr.flatten()[-1]) if src.numel() else 0
    ids = _ids_of_rows(indptr, src.shape[:dim], size)
    found = _gathered(src, ids)
    return (
        found if out is None else out.copy_(torch.where((ids >= 0)[(..., *[None] * (src.ndim - ids.ndim))], found, out))
    )


def scatter_std(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:  # fmt: skip
    """The standard deviation of each group, or 0 for too few values. `out` starts the sum of squared deviations."""
    variances, counts = _scatter_reducer(TENSORS.working(src), index, dim, out, dim_size)(
        ["var", "count"], fill_value=0
    )
    squares = variances * counts if out is None else variances * counts + out
    variances = squares / (counts - int(unbiased)).clamp(min=1)
    found = (variances / TENSORS.positive(variances).sqrt()).to(src.dtype)  # its gradient at 0 is finite
    return found if out is None else out.copy_(found)


def _check_floats(src: Tensor, name: str) -> None:
    if not src.is_floating_point():
        raise ValueError(f"src has type {src.dtype}; {name} takes real floats")


def scatter_logsumexp(
    src: Tensor,
    index: Tensor,
    dim: int = -1,
    out: Tensor | None = None,
    dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:
    """`log(sum(exp(src)))` of each group. No `eps` is needed, so it is not used."""
    _check_floats(src, "scatter_logsumexp")
    reducer = _scatter_reducer(src, index, dim, out, dim_size)
    return reducer("logaddexp", fill_value=0) if out is None else out.copy_(out.clone().logaddexp(reducer("logaddexp")))


def _softmax(src: Tensor, index: Tensor, dim: int, dim_size: int | None, log: bool) -> Tensor:
    _check_floats(src, "a softmax")
    scatter = _scatter(src, index, dim)
    ids, scores = scatter.ids, scatter.arranged(src)
    if ids.ndim > 1:
        size = dim_size if dim_size is not None else int(ids.max()) + 1 if ids.numel() else 0
        ids, dim_size = _flat_ids(ids, size), math.prod(ids.shape[:-1]) * size
    found = Groups(ids, dim_size).softmax(scores.flatten(0, scatter.ids.ndim - 1), log=log)
    return scatter.restored(found.reshape(scores.shape))


def scatter_softmax(src: Tensor, index: Tensor, dim: int = -1, dim_size: int | None = None) -> Tensor:
    """The softmax over each group."""
    return _softmax(src, index, dim, dim_size, log=False)


def scatter_log_softmax(
    src: Tensor, index: Tensor, dim: int = -1, eps: float = 1e-12, dim_size: int | None = None
) -> Tensor:
    """The logarithm of the softmax over each group. No `eps` is needed, so it is not used."""
    return _softmax(src, index, dim, dim_size, log=True)
