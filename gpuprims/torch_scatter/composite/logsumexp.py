"""The logarithm of each group's sum of exponentials."""

import math

from torch import Tensor

from gpuprims._interop.torch.scatters import wide_type

from .._reductions import by_index, check_floats


def scatter_logsumexp(
    src: Tensor, index: Tensor, dim: int = -1, out: Tensor | None = None, dim_size: int | None = None,
    eps: float = 1e-12,
) -> Tensor:  # fmt: skip
    """It passes over NaN, and is finite: a group of nothing but -inf gives 0. To any other, `out` is one more term.

    `eps` is not used.
    """
    check_floats(src, "scatter_logsumexp")
    reducer = by_index(src.where(src > -math.inf, math.nan), index, dim, out, dim_size)
    found = reducer("logaddexp", skipna=True, fill_value=-math.inf, dtype=wide_type(src))
    if out is None:
        return found.to(src.dtype).nan_to_num(neginf=0)
    is_empty = found == -math.inf  # with -inf in `out` too, PyTorch's gradient would be NaN
    joined = found.masked_fill(is_empty, 0).logaddexp(out.masked_fill(is_empty, 0))
    return out.copy_(joined.masked_fill(is_empty, 0)).nan_to_num_(neginf=0)
