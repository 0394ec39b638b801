"""PyTorch's gathers of many short rows, which surround a graph layer's scatters.

They are reproducible as they are, but PyTorch starts a block for each row, and that takes longer than copying it.
Small gathers are many, and would each pay to pass through Python, so these go in only once a large scatter is seen.
"""

from torch import Tensor

from .... import _tuning as tuning
from ...._gradients.membership import take
from ..scatters import FLOATS, INDICES
from .ids import ids_of
from .table import Operators, Rules

_ASSERTING = Rules(strict=True)  # an index out of range fails as it does in PyTorch's kernel


def index_select(_: Rules, table: Tensor, dim: int, index: Tensor) -> Tensor | None:
    return _take(table, index) if index.ndim == 1 and _are_many_short_rows(table, dim, index) else None


def gather(_: Rules, table: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor | None:
    """It takes whole rows if the index is expanded over them."""
    if _are_many_short_rows(table, dim, index) and index.shape[1:] == table.shape[1:] and not any(index.stride()[1:]):
        return _take(table, index[(slice(None), *[0] * (index.ndim - 1))])
    return None


def index(_: Rules, table: Tensor, indices: list[Tensor | None]) -> Tensor | None:
    """`table[i]`. PyTorch's result follows the table's order of axes, so only a contiguous one is ours."""
    if len(indices) != 1 or (first := indices[0]) is None or first.ndim != 1:
        return None
    return _take(table, first, wraps=True) if _are_many_short_rows(table, 0, first) and table.is_contiguous() else None


def _are_many_short_rows(table: Tensor, dim: int, index: Tensor) -> bool:
    if not index.ndim or index.shape[0] < tuning.interop.FEWEST_GATHERED_ROWS or table.ndim < 2 or not table.numel():
        return False
    is_typed = table.dtype in FLOATS and index.dtype in INDICES and table.get_device() == index.get_device()
    return is_typed and dim in (0, -table.ndim) and table.nbytes // len(table) in tuning.interop.GATHERED_ROW_BYTES


def _take(table: Tensor, entries: Tensor, wraps: bool = False) -> Tensor:
    return take(table.detach(), ids_of(_ASSERTING, entries, len(table), wraps))


OPERATORS: Operators = {"index_select": index_select, "gather": gather, "index.Tensor": index}
