"""PyTorch's gathers of many short rows, which surround a graph layer's scatters.

They are reproducible as they are, but PyTorch starts a block for each row, and that takes longer than copying it.
Each function stands in for one of PyTorch's kernels, `original`, and leaves every other call to it.
"""

from typing import Any

import torch
from torch import Tensor

from ... import _tuning as tuning
from ..._gradients.membership import take
from .scatters import FLOATS, INDICES


def index_select(original: Any, keys: Any, table: Tensor, dim: int, index: Tensor) -> Tensor:
    if index.ndim == 1 and _are_many_short_rows(table, dim, index):
        return _take_checked(table, index)
    return original.call_boxed(keys, table, dim, index)


def gather(original: Any, keys: Any, table: Tensor, dim: int, index: Tensor, **keywords: Any) -> Tensor:
    """It takes whole rows if the index is expanded over them."""
    if _are_many_short_rows(table, dim, index) and index.shape[1:] == table.shape[1:] and not any(index.stride()[1:]):
        return _take_checked(table, index[(slice(None), *[0] * (index.ndim - 1))])
    return original.call_boxed(keys, table, dim, index, **keywords)


def _are_many_short_rows(table: Tensor, dim: int, index: Tensor) -> bool:
    if not index.ndim or index.shape[0] < tuning.interop.FEWEST_GATHERED_ROWS or table.ndim < 2 or not table.numel():
        return False
    is_typed = table.dtype in FLOATS and index.dtype in INDICES and table.get_device() == index.get_device()
    return is_typed and dim in (0, -table.ndim) and table.nbytes // len(table) in tuning.interop.GATHERED_ROW_BYTES


def _take_checked(table: Tensor, ids: Tensor) -> Tensor:
    """An index out of range fails as it does in PyTorch's kernel: on the device, with no wait."""
    least, most = torch.aminmax(ids)
    torch._assert_async((least >= 0) & (most.long() < len(table)), "index out of bounds")
    return take(table.detach(), ids)
