"""A layer scatters by one index many times, forward and backward, so its sort is kept.

A sort is found by its index's address and version, and goes when that memory does. That is only a guess that the index
is the same: `.data`, CuPy and Inductor's own kernels all write without a new version. So at each use a kernel compares
the index with what was sorted, and another sorts it again if they differ. That second sort is slow, so once the host
hears of one it keeps no more. A result has the same bits however its sort came about.
"""

import functools
import threading
import weakref
from typing import NamedTuple

import torch
from torch import Tensor

from .... import _tuning as tuning
from ...._ops.scatters import mend_sort, sort_index
from ...._runtime.arrays.torch_tensors import TORCH
from ...._runtime.dispatch import dispatch
from .private import version_of

Options = tuple[bool, bool]  # of the ops: whether the index wraps, and whether it asserts


class Sort(NamedTuple):
    ids: Tensor
    offsets: Tensor
    order: Tensor


class _Kept(NamedTuple):
    sort: Sort
    version: int
    memory: weakref.ref  # of the index; it drops this record as it dies


class _Keeper:
    """The sorts of one device, on its default stream. Others may be capturing a graph, which must hold its own sort."""

    def __init__(self, device: torch.device) -> None:
        self.lock = threading.Lock()  # so that no other use comes between a comparison and its mending
        self.kept: dict[tuple, _Kept] = {}  # the latest last
        self.turn = 0  # counts the uses of kept sorts
        with torch.inference_mode(False):
            self.changed = torch.zeros((), dtype=torch.int64, device=device)  # the last turn that had to sort again
            self.heard = torch.zeros((), dtype=torch.int64, device="cpu", pin_memory=device.type == "cuda")
        self.is_misled = self.heard.numpy()  # which is quicker to read

    def sort_of(self, index: Tensor, size: int, options: Options) -> Sort:
        key = index.data_ptr(), index.shape, index.stride(), index.dtype, size
        version = version_of(index)
        with self.lock:
            kept = self.kept.pop(key, None)
            if kept and kept.version == version:
                self._mend(index, size, options, kept.sort)
            else:
                memory = weakref.ref(index.untyped_storage(), functools.partial(self.kept.pop, key))
                kept = _Kept(_sorted(index, size, options), version, memory)
            self.kept[key] = kept
            for oldest in list(self.kept)[: -tuning.interop.KEPT_SORTS]:
                self.kept.pop(oldest, None)
        return kept.sort

    def _mend(self, index: Tensor, size: int, options: Options, sort: Sort) -> None:
        self.turn += 1
        arguments = {"index": index, "size": size, "turn": self.turn, "changed": self.changed}
        dispatch(mend_sort, arguments | sort._asdict(), options, None, None)
        if not self.turn % tuning.interop.TURNS_BETWEEN_REPORTS:
            self.heard.copy_(self.changed, non_blocking=True)


_keepers: dict[int, _Keeper] = {}  # by device


def _sorted(index: Tensor, size: int, options: Options) -> Sort:
    return Sort(*dispatch(sort_index, {"index": index, "size": size}, options, None, None))


def sort_of(index: Tensor, size: int, options: Options) -> Sort:
    """Of a 1-D index."""
    if index.numel() <= tuning.interop.LONGEST_KEPT_SORT and not TORCH.current_stream(index):
        device = index.get_device()
        keeper = _keepers.get(device) or _keepers.setdefault(device, _Keeper(index.device))
        if not keeper.is_misled:
            return keeper.sort_of(index, size, options)
    return _sorted(index, size, options)


def forget() -> None:
    while _keepers:
        _keepers.popitem()[1].kept.clear()
