"""What every scatter comes to. `rows` has the index's axes and then features, with which `target` ends too."""

import math
from typing import Any

from torch import Tensor

from .... import _tuning as tuning
from ...._ops import scatters as ops
from ...._runtime.dispatch import dispatch
from ...._runtime.op import Op
from . import gathers
from .ids import check_index, waits
from .sorts import sort_of
from .table import TABLE, Rules


def scatter_rows(op: Op, rules: Rules, target: Tensor, index: Tensor, rows: Tensor, wraps: bool = False) -> None:
    """`op` is `add_rows` or `write_rows`."""
    arguments = {
        "target": target.detach() if target.requires_grad else target,
        "values": rows.detach() if rows.requires_grad else rows,
        "index": index,
    }
    if waits(rules, index) or index.numel() >= tuning.interop.FEWEST_SORTED_ROWS:
        size = math.prod(target.shape[index.ndim - 1 : target.ndim - rows.ndim + index.ndim])
        arguments |= _prepared(op, rules, index, size, rows, wraps)
    dispatch(op, arguments, (wraps, rules.strict), None, None)


def sum_rows(rules: Rules, index: Tensor, size: int, rows: Tensor) -> Tensor:
    """A new row for each place that a 1-D index could name."""
    arguments = {"values": rows.detach(), "index": index, "size": size}
    arguments |= _prepared(ops.sum_rows, rules, index, size, rows, False)
    return dispatch(ops.sum_rows, arguments, (False, rules.strict), None, None)


def _prepared(op: Op, rules: Rules, index: Tensor, size: int, rows: Tensor, wraps: bool) -> dict[str, Any]:
    """Checks the index if asked, and gives its sort if that is worth keeping, which the shapes alone decide."""
    items, limits = index.numel(), tuning.interop
    if waits(rules, index):
        check_index(index, size, wraps)
    if items >= limits.FEWEST_GATHERED_ROWS:
        TABLE.install(gathers.OPERATORS)
    if op is ops.write_rows or index.ndim > 1 or items < limits.FEWEST_SORTED_ROWS:
        return {}
    features = rows.numel() // items
    is_wide = features >= limits.FEWEST_SORTED_FEATURES and size * features >= limits.FEWEST_SORTED_RESULTS
    if not is_wide or size >= limits.SPARSE_ROWS * items:
        return {}
    sort = sort_of(index, size, (wraps, rules.strict))
    return {"offsets": sort.offsets, "order": sort.order}
