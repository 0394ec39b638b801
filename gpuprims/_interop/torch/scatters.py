"""PyTorch's way of naming groups, a `dim` and an index of the values' shape, as `group_reduce`'s."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...groups import bincount, group_reduce

FLOATS = (torch.float16, torch.bfloat16, torch.float32, torch.float64)
INEXACT = (*FLOATS, torch.complex64, torch.complex128)
INDICES = (torch.int32, torch.int64)


def wide_type(values: Tensor) -> torch.dtype:
    """In which they are summed."""
    return torch.float32 if values.dtype in (torch.float16, torch.bfloat16) else values.dtype


def check_range(ids: Tensor, size: int) -> None:
    """A sum of rows with no features is only its check."""
    group_reduce(ids, ids.new_empty((*ids.shape, 0)), num_groups=size)


class Scatter(NamedTuple):
    """Axes along which the index is expanded are features, which share a sort. The others are batches."""

    ids: Tensor
    order: tuple[int, ...] | None  # of the axes: batches, `dim`, features. None if they are in that order
    features: int  # how many such axes there are

    @classmethod
    def along(cls, index: Tensor, dim: int) -> "Scatter":
        dim %= index.ndim
        batches: list[int] = []
        features: list[int] = []
        for axis, (size, stride) in enumerate(zip(index.shape, index.stride(), strict=True)):
            if axis != dim:
                (features if size == 1 or (size and not stride) else batches).append(axis)
        axes = [*batches, dim, *features]
        order = None if axes == sorted(axes) else tuple(axes)
        ids = index.permute(order) if order else index
        for _ in features:
            ids = ids.select(-1, 0)
        return cls(ids, order, len(features))

    def arranged(self, tensor: Tensor) -> Tensor:
        return tensor.permute(self.order) if self.order else tensor

    def restored(self, tensor: Tensor) -> Tensor:
        return tensor.movedim(tuple(range(tensor.ndim)), self.order).contiguous() if self.order else tensor

    def reduce(self, values: Tensor, op: Any, size: int | None, **keywords: Any) -> Any:
        found = group_reduce(self.ids, self.arranged(values), op, num_groups=size, **keywords)
        return [self.restored(one) for one in found] if isinstance(op, list) else self.restored(found)

    def counts(self, size: int, **keywords: Any) -> Tensor:
        """They broadcast against a result."""
        found = bincount(self.ids, size=size, **keywords)
        return self.restored(found[(..., *[None] * self.features)])
