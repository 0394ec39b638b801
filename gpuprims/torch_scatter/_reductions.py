"""torch_scatter's conventions for a reduction's result, which its three forms share."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from gpuprims._interop.torch.scatters import wide_type

from ._indices import scatter_of

Reducer = Callable[..., Any]  # (op, **keywords of `Groups.reduce`), of one call's values and groups


def check_reduce(reduce: str, *others: str) -> None:
    if reduce not in (names := ("sum", "add", "mean", "min", "max", *others)):
        raise ValueError(f"reduce is {reduce!r}; it must be one of {', '.join(names)}")


def check_floats(src: Tensor, name: str) -> None:
    if not src.is_floating_point():
        raise ValueError(f"src has type {src.dtype}; {name} takes real floats")


def check_out(out: Tensor | None, src: Tensor, dim: int, size: int | None = None) -> None:
    """Writing to it would otherwise broadcast or cast, and hide the mistake."""
    if out is None:
        return
    shape = list(src.shape)
    if out.ndim == src.ndim:
        shape[dim] = out.shape[dim] if size is None else size
    if list(out.shape) != shape or out.dtype != src.dtype:
        raise RuntimeError(f"out is {out.dtype} of shape {list(out.shape)}; the result is {src.dtype} of shape {shape}")


def by_index(src: Tensor, index: Tensor, dim: int, out: Tensor | None, dim_size: int | None) -> Reducer:
    scatter = scatter_of(src, index, dim)
    check_out(out, src, dim)
    size = dim_size if out is None else out.shape[dim]
    return lambda op, **keywords: scatter.reduce(src, op, size, **keywords)


def total(reducer: Reducer, src: Tensor, out: Tensor | None) -> Tensor:
    return reducer("add", dtype=src.dtype) if out is None else out.add_(reducer("add", dtype=wide_type(src)))


def mean(reducer: Reducer, src: Tensor, out: Tensor | None, rounding: str) -> Tensor:
    """`out` starts the sum, and is not counted. `rounding` is for integers."""
    if out is None and src.is_floating_point():
        return reducer("mean", fill_value=0)
    totals, counts = reducer(["add", "count"], dtype=wide_type(src))
    mode = None if src.is_floating_point() else rounding
    means = torch.div(totals if out is None else totals + out, counts.clamp(min=1), rounding_mode=mode).to(src.dtype)
    return means if out is None else out.copy_(means)


def worst_number(op: str, dtype: torch.dtype) -> float:
    limits = (torch.finfo if dtype.is_floating_point else torch.iinfo)(dtype)
    return limits.max if op == "min" else limits.min


def extreme(reducer: Reducer, op: str, src: Tensor, dim: int, out: Tensor | None, with_places: bool = True) -> Any:
    """A value counts only if it beats the start, which NaN never does. That is `out`, or else the type's worst number.

    Where none does, the result is `out` or 0, and its place is `src.size(dim)`.
    """
    worst, none = worst_number(op, src.dtype), src.shape[dim]
    fill = worst * math.inf if src.is_floating_point() else worst
    if with_places:
        best, places = reducer([op, f"arg{op}"], skipna=True, fill_value=(fill, none))
    else:
        best = reducer(op, skipna=True, fill_value=fill)
    wins = (torch.lt if op == "min" else torch.gt)(best, worst if out is None else out)
    best = best.where(wins, 0) if out is None else out.copy_(best.where(wins, out))
    return (best, places.where(wins, none)) if with_places else best
