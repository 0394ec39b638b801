"""The memory that launches need beside their arrays.

Temporaries come from the caller's library. Tile status cannot: its words are trusted if they carry the current
epoch, and recycled memory might do so by chance. So each stream has a buffer of ours, cleared only when it is made
and when its epochs run out. A captured graph repeats its epochs, so it allocates and clears its own.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable

from ..._model.plan import EPOCH, STATUS, WORKSPACE
from . import driver

MAX_BUFFERS = 64
MAX_EPOCH = 2**31 - 1
_SMALLEST_BUFFER = 1 << 12


class StatusBuffer:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.address = self.size = self.epoch = 0
        self.blocks: list[int] = []  # outgrown ones stay, as freeing would wait; together they are the smaller part
        self.closed = False

    def reserve(self, size: int, epochs: int, stream: int) -> int:
        """The first of so many unused epochs. The caller holds the lock until its launches are queued."""
        if size > self.size:
            size = max(1 << (size - 1).bit_length(), _SMALLEST_BUFFER)
            self.blocks.append(driver.allocate(size))
            self.address, self.size, self.epoch = self.blocks[-1], size, MAX_EPOCH
        if self.epoch + epochs > MAX_EPOCH:
            driver.clear(self.address, self.size, stream)
            self.epoch = 0
        self.epoch += epochs
        return self.epoch - epochs + 1

    def close(self) -> None:
        with self.lock:
            self.closed = True
            while self.blocks:
                driver.free(self.blocks.pop())


class StatusBuffers:
    """One for each stream in use, for one GPU. The oldest makes way when there are too many."""

    def __init__(self) -> None:
        self.by_stream: OrderedDict[int, StatusBuffer] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, identity: int) -> StatusBuffer:
        with self._lock:
            buffer = self.by_stream.setdefault(identity, StatusBuffer())
            oldest = self.by_stream.popitem(last=False)[1] if len(self.by_stream) > MAX_BUFFERS else None
        if oldest:
            oldest.close()
        return buffer


def executor(
    launchers: list[Callable[[list, list, int], None]],
    workspace: int,
    allocate_workspace: Callable,
    status_bytes: int,
    buffers: StatusBuffers,
) -> Callable[[list, list, int], None]:
    """A function of (slots, arrays, stream) that finds the scratch memory and queues the launches."""
    epochs = len(launchers)

    def launch_each(slots: list, arrays: list, stream: int) -> None:
        for launcher in launchers:
            launcher(slots, arrays, stream)

    launch: Callable[[list, list, int], None] = launchers[0] if len(launchers) == 1 else launch_each

    def launch_in_graph(slots: list, arrays: list, stream: int) -> None:
        memory = driver.allocate_in_stream(workspace + status_bytes, stream)
        try:
            slots[WORKSPACE], slots[STATUS], slots[EPOCH] = memory, memory + workspace, 1
            if status_bytes:
                driver.clear(slots[STATUS], status_bytes, stream)
            launch(slots, arrays, stream)
        finally:
            driver.free_in_stream(memory, stream)

    def launch_with_scratch(slots: list, arrays: list, stream: int) -> None:
        if stream and driver.is_capturing(stream):
            return launch_in_graph(slots, arrays, stream)
        if workspace:
            arrays[WORKSPACE], slots[WORKSPACE] = allocate_workspace(arrays, stream)
        if not status_bytes:
            return launch(slots, arrays, stream)
        identity = driver.stream_identity(stream)
        while True:
            buffer = buffers.by_stream.get(identity) or buffers.add(identity)
            with buffer.lock:
                if not buffer.closed:
                    slots[EPOCH] = buffer.reserve(status_bytes, epochs, stream)
                    slots[STATUS] = buffer.address
                    return launch(slots, arrays, stream)

    return launch_with_scratch if workspace or status_bytes else launch
