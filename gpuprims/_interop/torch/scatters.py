"""PyTorch's way of naming groups, a `dim` and an index of the values' shape, as `group_reduce`'s."""

from typing import Any, NamedTuple

from torch import Tensor

from ...groups import bincount, group_reduce


class Scatter(NamedTuple):
    """Axes along which the index is expanded are features, which share a sort. The others are batches."""

    ids: Tensor
    order: list[int]  # of the axes: batches, `dim`, features

    @classmethod
    def along(cls, index: Tensor, dim: int) -> "Scatter":
        others = [axis for axis in range(index.ndim) if axis != dim % index.ndim]
        features = [axis for axis in others if index.shape[axis] == 1 or (index.shape[axis] and not index.stride(axis))]
        order = [*(axis for axis in others if axis not in features), dim % index.ndim, *features]
        return cls(index.permute(order)[(..., *[0] * len(features))], order)

    def arranged(self, tensor: Tensor) -> Tensor:
        return tensor if self.order == sorted(self.order) else tensor.permute(self.order)

    def restored(self, tensor: Tensor) -> Tensor:
        return (
            tensor if self.order == sorted(self.order) else tensor.movedim(tuple(range(tensor.ndim)), tuple(self.order))
        )

    def reduce(self, values: Tensor, op: Any, size: int | None, **keywords: Any) -> Any:
        found = group_reduce(self.ids, self.arranged(values), op, num_groups=size, **keywords)
        return [self.restored(one) for one in found] if isinstance(op, list) else self.restored(found)

    def counts(self, size: int, **keywords: Any) -> Tensor:
        """They broadcast against a result."""
        found = bincount(self.ids, size=size, **keywords)
        return self.restored(found[(..., *[None] * (len(self.order) - found.ndim))])
