"""Standard deviations of groups."""

import torch
from torch import Tensor

from gpuprims._interop.torch.scatters import wide_type

from .._reductions import by_index


def scatter_std(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None,
    unbiased: bool = True,
) -> Tensor:  # fmt: skip
    """The standard deviation of each group, or 0 for too few values. `out` starts and takes the squared deviations."""
    src = src if src.is_floating_point() else src.to(torch.get_default_dtype())
    variances, counts = by_index(src, index, dim, out, dim_size)(["var", "count"], fill_value=0, dtype=wide_type(src))
    squares = variances * counts
    if out is not None:
        out.copy_(squares := squares + out)
    variances = squares / (counts - int(unbiased)).clamp(min=1)
    is_zero = variances == 0  # where a root's gradient would be infinite
    return variances.masked_fill(is_zero, 1).sqrt().masked_fill(is_zero, 0).to(src.dtype)
