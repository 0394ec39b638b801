"""The memory that launches need beside their arrays.

Temporaries come from the caller's library. Status boards cannot: their words are trusted if they carry the current
epoch, and recycled memory might do so by chance. So each stream has a board of ours, cleared only when it is made
and when its epochs run out. A captured graph repeats its epochs, so it allocates and clears its own.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable

from ..._core.plan import BOARD, EPOCH, WORKSPACE
from . import driver

MAX_BOARDS = 64
MAX_EPOCH = 2**31 - 1
_SMALLEST_BOARD = 1 << 12


class Board:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.address = self.size = self.epoch = 0
        self.blocks: list[int] = []  # outgrown ones stay, as freeing would wait; together they are the smaller part
        self.closed = False

    def reserve(self, size: int, epochs: int, stream: int) -> int:
        """The first of so many unused epochs. The caller holds the lock until its launches are queued."""
        if size > self.size:
            size = max(1 << (size - 1).bit_length(), _SMALLEST_BOARD)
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


class Boards:
    """One for each stream in use, for one GPU. The oldest makes way when there are too many."""

    def __init__(self) -> None:
        self.by_stream: OrderedDict[int, Board] = OrderedDict()
        self._lock = threading.Lock()

    def add(self, identity: int) -> Board:
        with self._lock:
            board = self.by_stream.setdefault(identity, Board())
            oldest = self.by_stream.popitem(last=False)[1] if len(self.by_stream) > MAX_BOARDS else None
        if oldest:
            oldest.close()
        return board


def executor(
    launchers: list[Callable[[list, list, int], None]],
    workspace: int,
    allocate_workspace: Callable,
    board_size: int,
    boards: Boards,
) -> Callable[[list, list, int], None]:
    """A function of (slots, arrays, stream) that finds the scratch memory and queues the launches."""
    epochs = len(launchers)

    def launch_each(slots: list, arrays: list, stream: int) -> None:
        for launcher in launchers:
            launcher(slots, arrays, stream)

    launch: Callable[[list, list, int], None] = launchers[0] if len(launchers) == 1 else launch_each

    def launch_in_graph(slots: list, arrays: list, stream: int) -> None:
        memory = driver.allocate_in_stream(workspace + board_size, stream)
        try:
            slots[WORKSPACE], slots[BOARD], slots[EPOCH] = memory, memory + workspace, 1
            if board_size:
                driver.clear(slots[BOARD], board_size, stream)
            launch(slots, arrays, stream)
        finally:
            driver.free_in_stream(memory, stream)

    def launch_with_scratch(slots: list, arrays: list, stream: int) -> None:
        if stream and driver.is_capturing(stream):
            return launch_in_graph(slots, arrays, stream)
        if workspace:
            arrays[WORKSPACE], slots[WORKSPACE] = allocate_workspace(arrays, stream)
        if not board_size:
            return launch(slots, arrays, stream)
        identity = driver.stream_identity(stream)
        while True:
            board = boards.by_stream.get(identity) or boards.add(identity)
            with board.lock:
                if not board.closed:
                    slots[EPOCH] = board.reserve(board_size, epochs, stream)
                    slots[BOARD] = board.address
                    return launch(slots, arrays, stream)

    return launch_with_scratch if workspace or board_size else launch
