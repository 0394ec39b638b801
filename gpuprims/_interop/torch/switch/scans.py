"""Running sums and products. PyTorch's look back through whichever tiles are ready, if one row is the whole tensor."""

from collections.abc import Callable

import torch
from torch import Tensor

from ....scans import cumsum, logcumsumexp
from ..scatters import INEXACT
from .scatters import filled
from .table import Rules


def scan(
    function: Callable, in_place: bool, _: Rules, x: Tensor, dim: int, *, dtype: torch.dtype | None = None,
    out: Tensor | None = None,
) -> Tensor | None:  # fmt: skip
    """`cumsum` is taken at any shape, since ours is quicker."""
    written = x if in_place else out
    if written is not None and (written.device != x.device or dtype not in (None, written.dtype)):
        return None
    dtype = (dtype or x.dtype) if written is None else written.dtype
    if dtype not in INEXACT or not -x.ndim <= dim < x.ndim or (x.is_complex() and not dtype.is_complex):
        return None
    if (function is not cumsum and x.shape[dim] != x.numel()) or (function is logcumsumexp and dtype.is_complex):
        return None
    result = function(x.detach().to(dtype), dim)
    return x.copy_(result) if in_place else filled(out, result.contiguous())
