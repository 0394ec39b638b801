"""`index_put`, which serves `x[i]`'s backward pass and most of Inductor's scatters; and `Embedding`'s gradient."""

from typing import NamedTuple

import torch
from torch import Tensor

from .... import _tuning as tuning
from ...._ops.scatters import add_rows, write_rows
from ....groups import group_reduce
from ..scatters import FLOATS, INDICES
from .ids import ids_of
from .rows import scatter_rows, sum_rows
from .table import Rules


class _Arranged(NamedTuple):
    target: Tensor  # with the indexed axes first
    indices: list[Tensor]  # 1-D, one for each of those
    rows: Tensor


def index_put(
    rules: Rules, target: Tensor, indices: list[Tensor | None], values: Tensor, accumulate: bool = False,
    unsafe: bool = False,
) -> Tensor | None:  # fmt: skip
    """Without `accumulate`, PyTorch is slow only in its deterministic mode, and only if the values may differ."""
    dtype, op = target.dtype, add_rows if accumulate else write_rows
    if not (accumulate or (rules.strict and values.numel() > 1)):
        return None
    if dtype is not values.dtype or not (dtype in FLOATS or dtype in INDICES):
        return None

    # Most have one list of rows, and a value for each.
    first = indices[0] if len(indices) == 1 and target.ndim else None
    is_plain = first is not None and first.dtype in INDICES and first.is_cpu == target.is_cpu and first.ndim == 1
    if first is not None and is_plain and values.shape == first.shape + target.shape[1:]:
        scatter_rows(op, rules, target, first, values, True)
        return target

    if not (arranged := _arranged(target, indices, values)):
        return None
    moved, columns, rows = arranged
    ids = None
    for column, size in zip(columns, moved.shape, strict=False):
        ids = ids_of(rules, column, size, wraps=True, outer=ids)
    assert ids is not None
    scatter_rows(op, Rules(), moved, ids, rows)
    return target


def _arranged(target: Tensor, indices: list[Tensor | None], values: Tensor) -> _Arranged | None:
    """As in NumPy, the indices' shape takes the place of their axes if those are neighbours, and else comes first."""
    by_axis = _by_axis(target, indices)
    if not by_axis:
        return None
    axes = list(by_axis)
    moved = target.movedim(axes, list(range(len(axes))))
    features = moved.shape[len(axes) :]
    before = axes[0] if axes[-1] - axes[0] < len(axes) else 0
    try:
        entries = torch.broadcast_tensors(*by_axis.values())
        shape = entries[0].shape
        values = values.expand(features[:before] + shape + features[before:])
    except RuntimeError:
        return None
    rows = values.movedim(list(range(before, before + len(shape))), list(range(len(shape))))
    return _Arranged(moved, [one.reshape(-1) for one in entries], rows.reshape(shape.numel(), *features))


def _by_axis(target: Tensor, indices: list[Tensor | None]) -> dict[int, Tensor] | None:
    """A mask becomes the coordinates of what it selects, which waits for the GPU, as it does in PyTorch."""
    found, axis, device = {}, 0, target.get_device()
    for index in indices:
        if index is None:
            axis += 1
            continue
        if index.get_device() != device and not index.is_cpu:
            return None
        if index.dtype in INDICES:
            parts: tuple[Tensor, ...] = (index,)
        elif index.dtype == torch.bool and index.ndim and index.shape == target.shape[axis : axis + index.ndim]:
            parts = index.nonzero().unbind(1)
        else:
            return None
        for part in parts:
            found[axis] = part if part.get_device() == device else part.to(target.device)
            axis += 1
    return found if axis <= target.ndim else None


def embedding_backward(
    rules: Rules, gradient: Tensor, ids: Tensor, size: int, padding: int, by_frequency: bool
) -> Tensor | None:
    """`padding` is the row that learns nothing, or -1."""
    if ids.numel() <= tuning.interop.MOST_EMBEDDED_BY_PYTORCH and not (by_frequency or rules.check):
        return None
    if (
        gradient.dtype not in FLOATS
        or not gradient.ndim
        or not gradient.numel() == ids.numel() * gradient.shape[-1] > 0
    ):
        return None
    index, rows = ids.reshape(-1), gradient.reshape(ids.numel(), -1)
    if by_frequency:
        ids = ids_of(rules, index, size)
        result = group_reduce(ids, rows.detach(), "mean", num_groups=size, fill_value=0, check=False)
    else:
        result = sum_rows(rules, index, size, rows)
    if 0 <= padding < size:
        result[padding].zero_()
    return result
