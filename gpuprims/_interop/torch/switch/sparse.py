"""Products of a sparse matrix and a dense one. cuSPARSE's differ from run to run, and no mode of PyTorch's objects."""

from typing import Any

import torch
from torch import Tensor

from ....grouped import Groups
from ....groups import group_reduce
from ....segments import segment_reduce
from ..scatters import INEXACT, wide_type
from .private import entries_of
from .scatters import filled
from .table import Rules

_LAYOUTS = (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc)


def _product(matrix: Tensor, dense: Tensor) -> Tensor:
    """A row of the result is a weighted sum of the rows that the matrix's row names."""
    keywords: dict[str, Any] = {"dtype": wide_type(dense), "check": False}
    if matrix.layout == torch.sparse_csr:
        columns, weights = matrix.col_indices(), matrix.values().detach()
        return segment_reduce(dense, matrix.crow_indices(), index=columns, weights=weights, **keywords)
    if matrix.layout == torch.sparse_csc:
        rows, weights = matrix.row_indices(), matrix.values()
        columns = Groups.from_offsets(matrix.ccol_indices(), size=len(rows), check=False).ids
    else:
        (rows, columns), weights = entries_of(matrix)
    return group_reduce(rows, dense, num_groups=matrix.shape[0], index=columns, weights=weights.detach(), **keywords)


def add_product(
    rules: Rules,
    start: Tensor,
    left: Tensor,
    right: Tensor,
    *,
    beta: Any = 1,
    alpha: Any = 1,
    out: Tensor | None = None,
) -> Tensor | None:
    """`addmm` and `addmv`, which every other product calls: `beta * start + alpha * left @ right`."""
    matrix, dense = (right, left) if (is_turned := left.layout == torch.strided) else (left, right)
    others = (start, dense) if out is None else (start, dense, out)
    if not rules.strict or matrix.layout not in _LAYOUTS or matrix.dtype not in INEXACT or matrix.dense_dim():
        return None
    if any((one.layout, one.dtype, one.device) != (torch.strided, matrix.dtype, matrix.device) for one in others):
        return None
    if left.ndim != 2 or right.ndim not in (1, 2) or left.shape[1] != right.shape[0] or not dense.numel():
        return None
    product = _product(matrix.t(), dense.detach().t()).t() if is_turned else _product(matrix, dense.detach())
    result = product.contiguous() if alpha == 1 else (alpha * product).contiguous()
    if beta:  # or else `start` is not read, and may hold NaN
        result.add_(start, alpha=beta)
    return filled(out, result.to(dense.dtype))
