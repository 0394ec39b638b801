"""The memory that launches need beside their arrays.

Temporaries come from the caller's library. Tile status cannot: its words are trusted if they carry the current
epoch, and recycled memory might do so by chance. So each stream has a buffer of ours, cleared only when it is made,
and replaced when its epochs run out. A captured graph repeats its epochs, so it has memory of its own, and clears it.

The buffer ends in a small workspace. Only a call of one launch may use that, since other threads' launches on the same
stream could come between two.
"""

import itertools
import threading
import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from ... import _tuning as tuning
from ..._model.plan import EPOCHS_IN_A_CALL
from ..protocol import NO_IDENTITY, Allocator, GraphMemory, Scratch
from . import driver

MAX_BUFFERS = 64
MAX_EPOCH = 2**31 - EPOCHS_IN_A_CALL
_SMALLEST_BUFFER = 1 << 12

_in_graphs: set[Any] = set()  # kernels, which must stay loaded for as long as a graph might be replayed

Activate = Callable[[], AbstractContextManager]


def _free(address: int, activate: Activate) -> None:
    with activate():  # whichever thread drops the buffer may be on another GPU
        driver.free(address)


class StatusBuffer:
    """A stream's launches never overlap in using it, so threads that share a stream need only different epochs."""

    def __init__(self, size: int, stream: int, outgrown: "StatusBuffer | None", activate: Activate) -> None:
        self.size = max(1 << (size - 1).bit_length(), _SMALLEST_BUFFER)
        self.address = driver.allocate(self.size + tuning.runtime.KEPT_WORKSPACE)
        weakref.finalize(self, _free, self.address, activate).atexit = False
        driver.clear(self.address, self.size, stream)
        self.next_epoch = itertools.count(1, EPOCHS_IN_A_CALL).__next__  # which needs no lock
        self.outgrown = outgrown  # freeing it would wait for the GPU, and all such together are the smaller part


class StatusBuffers:
    """One for each stream in use, for one GPU. The oldest makes way when there are too many."""

    def __init__(self, activate: Activate) -> None:
        self._activate = activate
        self.by_stream: dict[int, StatusBuffer] = {}
        self._lock = threading.Lock()

    def renew(self, identity: int, size: int, stream: int) -> tuple[StatusBuffer, int]:
        """A new buffer for the stream, and its first epoch."""
        with self._lock:
            old = self.by_stream.get(identity)
            outgrown = old if old and old.size < size else None
            buffer = StatusBuffer(max(size, old.size if old else 0), stream, outgrown, self._activate)
            self.by_stream[identity] = buffer
            if len(self.by_stream) > MAX_BUFFERS:
                del self.by_stream[next(iter(self.by_stream))]
            return buffer, buffer.next_epoch()


class _GraphScratch:
    """Memory that a graph allocates, and frees after whatever has been captured by the time that this is dropped."""

    def __init__(self, size: int, stream: int) -> None:
        self.address = driver.allocate_in_stream(size, stream)
        weakref.finalize(self, driver.free_in_stream, self.address, stream).atexit = False


def make_scratch(
    kernels: list, buffers: StatusBuffers, allocate: Allocator, graph_memory: GraphMemory
) -> Scratch:  # fmt: skip
    find, kept_bytes = buffers.by_stream.get, tuning.runtime.KEPT_WORKSPACE if len(kernels) == 1 else 0

    def in_graph(workspace_bytes: int, status_bytes: int, stream: int) -> tuple:
        _in_graphs.update(kernels)
        if not workspace_bytes + status_bytes:
            return None, 0, 0, 0
        if lent := graph_memory(workspace_bytes, status_bytes, stream):
            return lent[0], lent[1], lent[1] + workspace_bytes, 1
        memory = _GraphScratch(workspace_bytes + status_bytes, stream)
        if status_bytes:
            driver.clear(memory.address + workspace_bytes, status_bytes, stream)
        return memory, memory.address, memory.address + workspace_bytes, 1

    def scratch(workspace_bytes: int, status_bytes: int, lead: Any, stream: int, identity: int) -> tuple:
        if identity == NO_IDENTITY and driver.is_capturing(stream):  # which raises for a bad stream
            return in_graph(workspace_bytes, status_bytes, stream)
        is_kept = workspace_bytes <= kept_bytes
        owner, workspace = (None, 0) if is_kept else allocate((workspace_bytes,), (1,), lead, stream)
        if not status_bytes and not (is_kept and workspace_bytes):
            return owner, workspace, 0, 0
        buffer = find(identity)
        if not buffer or buffer.size < status_bytes or (epoch := buffer.next_epoch()) > MAX_EPOCH:
            buffer, epoch = buffers.renew(identity, status_bytes, stream)
        workspace = buffer.address + buffer.size if is_kept else workspace
        return (owner, buffer), workspace, buffer.address, epoch

    return scratch
