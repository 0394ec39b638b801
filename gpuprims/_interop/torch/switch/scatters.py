"""`index_add` and the scatters. Each works in place, or else on a copy, which it returns or puts into `out`."""

import functools
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ...._ops.scatters import Unserved, add_rows, write_rows
from ....groups import bincount, group_reduce
from ..scatters import FLOATS, INDICES, Scatter, wide_type
from .ids import ids_of
from .rows import scatter_rows
from .table import Rules

_add, _write = functools.partial(scatter_rows, add_rows), functools.partial(scatter_rows, write_rows)


def _is_served(rules: Rules, target: Tensor, source: Tensor) -> bool:
    """PyTorch's sums of integers are the same in any order, and quick unless it is in its deterministic mode."""
    dtype = target.dtype
    return dtype is source.dtype and (dtype in FLOATS or (rules.strict and dtype in INDICES))


def _copy_of(target: Tensor, out: Tensor | None) -> Tensor:
    if out is not None and (out.dtype != target.dtype or out.device != target.device):
        raise Unserved
    return target.clone(memory_format=torch.contiguous_format)


def filled(out: Tensor | None, result: Tensor) -> Tensor:
    """A product by 1 is a copy that resizes `out`, and warns, as PyTorch's own operators do."""
    return result if out is None else torch.mul(result, 1, out=out)


def index_add(
    in_place: bool, rules: Rules, target: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1,
    out: Tensor | None = None,
) -> Tensor | None:  # fmt: skip
    axes = target.ndim
    if not _is_served(rules, target, source) or source.ndim != axes or index.ndim > 1:
        return None
    if alpha != 1:
        if target.dtype not in FLOATS or isinstance(alpha, complex):
            return None
        source = alpha * source.to(wide_type(source))
    result = target if in_place else _copy_of(target, out)
    if axes and index.ndim and not dim:
        _add(rules, result, index, source)
    elif -(axes or 1) <= dim < (axes or 1):
        _add(rules, _first(result, dim), index.reshape(-1), _first(source, dim))
    else:
        return None
    return filled(out, result)


def _first(tensor: Tensor, dim: int) -> Tensor:
    return tensor.movedim(dim, 0) if tensor.ndim else tensor[None]


def _scatter(
    act: Callable, in_place: bool, rules: Rules, target: Tensor, dim: int, index: Tensor, src: Tensor, *,
    out: Tensor | None = None,
) -> Tensor | None:  # fmt: skip
    if not _is_served(rules, target, src):
        return None
    result = target if in_place else _copy_of(target, out)
    shape, strides = index.shape, index.stride()
    if (
        not dim
        and shape
        and shape == src.shape
        and shape[1:] == target.shape[1:]
        and not any(strides[1:])
        and target.ndim
    ):
        act(rules, result, index.as_strided(shape[:1], strides[:1]), src)  # whole rows, as most are
    else:
        act(rules, *_arranged(result, dim, index, src))
    return filled(out, result)


def _arranged(target: Tensor, dim: int, index: Tensor, src: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The index may be smaller than `src` and the target, and then reaches only a corner of each."""
    shape, reach, room = target.shape or (1,), index.shape or (1,), src.shape or (1,)
    if not (len(shape) == len(reach) == len(room) and -len(shape) <= dim < len(shape)):
        raise Unserved
    corner = list(reach)
    corner[dim] = shape[dim]
    if any(map(operator.gt, (*reach, *corner), (*room, *shape))):
        raise Unserved
    axes = Scatter.along(_corner(index, reach), dim)
    return axes.arranged(_corner(target, tuple(corner))), axes.ids, axes.arranged(_corner(src, reach))


def _corner(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    """A scalar counts as an array of one."""
    if tensor.shape == shape:
        return tensor
    return tensor[tuple(map(slice, shape))] if tensor.ndim else tensor[None]


scatter_add = functools.partial(_scatter, _add)


def scatter(in_place: bool, rules: Rules, *arguments: Any, **keywords: Any) -> Tensor | None:
    return _scatter(_write, in_place, rules, *arguments, **keywords) if rules.strict else None


def scatter_reduce(
    in_place: bool, rules: Rules, target: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *,
    include_self: bool = True, out: Tensor | None = None,
) -> Tensor | None:  # fmt: skip
    if reduce == "sum" and include_self:
        act: Callable = _add
    elif reduce in ("sum", "mean") and target.dtype in FLOATS:
        act = functools.partial(_reduce, reduce == "mean", include_self)
    else:
        return None
    return _scatter(act, in_place, rules, target, dim, index, src, out=out)


def _reduce(is_mean: bool, include_self: bool, rules: Rules, target: Tensor, index: Tensor, rows: Tensor) -> None:
    """A place that no entry names keeps its value."""
    if not rows.numel() or not target.device == index.device == rows.device:
        raise Unserved
    size = target.shape[index.ndim - 1]
    ids = ids_of(rules, index, size)
    totals = group_reduce(ids, rows.detach(), num_groups=size, dtype=wide_type(rows), check=False)
    counts = bincount(ids, size=size, check=False)[(..., *[None] * (rows.ndim - ids.ndim))]
    totals = totals + target if include_self else totals
    target.copy_(torch.where(counts > 0, totals / (counts + include_self) if is_mean else totals, target))
