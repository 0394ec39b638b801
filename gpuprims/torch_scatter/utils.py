"""How an index meets its values."""

from torch import Tensor


def broadcast(src: Tensor, other: Tensor, dim: int) -> Tensor:
    """`src` expanded to the shape of `other`. If it is 1-D it lies along `dim`, and otherwise along the first axes."""
    if src.dim() == 1:
        src = src.reshape([1] * (dim + other.dim() if dim < 0 else dim) + [src.size(0)])
    return src.reshape(list(src.shape) + [1] * (other.dim() - src.dim())).expand(other.shape)
