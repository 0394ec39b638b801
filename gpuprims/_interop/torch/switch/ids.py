"""What an index out of range does: it is skipped, or an `IndexError`, or an assertion on the GPU.

With `wraps`, a negative entry counts from the end.
"""

import torch
from torch import Tensor

from ...._ops.scatters import read_index
from ...._runtime.dispatch import dispatch
from ..scatters import check_range
from .table import Rules


def waits(rules: Rules, index: Tensor) -> bool:
    """Whether `check_index` is needed. A CPU, on which tests run the switch, has no assertions."""
    return rules.check or (rules.strict and index.is_cpu)


def check_index(index: Tensor, size: int, wraps: bool) -> None:
    check_range(torch.where((index < 0) & (index >= -size), index + size, index) if wraps else index, size)


def ids_of(rules: Rules, index: Tensor, size: int, wraps: bool = False, outer: Tensor | None = None) -> Tensor:
    """They count on in C order from the ids of `outer` axes. -1 is out of range."""
    if waits(rules, index):
        check_index(index, size, wraps)
    return dispatch(read_index, {"index": index, "size": size, "ids": outer}, (wraps, rules.strict), None, None)
