"""Small steps that gradients share, which keep every derivative finite where it should be."""

from typing import Any

import torch
from torch import Tensor


def working(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype in (torch.float16, torch.bfloat16) else tensor


def as_tensor(value: Any, like: Tensor) -> Tensor:
    return value.to(like.dtype) if isinstance(value, Tensor) else like.new_full((), value)


def ratio(numerator: Tensor, denominator: Tensor) -> Tensor:
    """Zero where the denominator is not positive, in every derivative."""
    is_positive = ~(denominator <= 0)
    return torch.where(is_positive, numerator / torch.where(is_positive, denominator, 1), 0)


def exp_of_gap(lower: Tensor, higher: Tensor) -> Tensor:
    """`exp(lower - higher)`, but zero where both are -inf."""
    return (lower - higher.clamp(min=torch.finfo(higher.dtype).min)).exp()
