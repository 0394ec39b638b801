"""What a backend does."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from .._model.plan import Chip, Kernel, Plan
from .._model.rebuild import Compiler
from .._model.views import Shape

HOST = -1  # in place of a GPU's ordinal
MAILBOX_WORDS = 8

OpenCompiler = Callable[[], AbstractContextManager[Compiler]]
Launcher = Callable[..., None]  # (tasks, their size, stream, *words)

# (shape, strides in items, the call's first array, stream) -> (a new array, its address)
Allocator = Callable[[Shape, Shape, Any, int], tuple[Any, int]]
# (bytes, further bytes that must be zero, stream) -> (their owner, their address), or None if it has none to lend
GraphMemory = Callable[[int, int, int], tuple[Any, int] | None]
# (workspace bytes, status bytes, the call's first array, stream) -> (what to hold until the launches are queued,
# None or what to call after that, the workspace's address, the status's address, the first epoch)
Scratch = Callable[[int, int, Any, int], tuple]


class Prepared(NamedTuple):
    launchers: list[Launcher]
    scratch: Scratch


class Backend(Protocol):
    """Streams are handles, and on the CPU zero."""

    @property
    def chip(self) -> Chip | None:
        """None for the CPU."""

    @property
    def compiler(self) -> OpenCompiler:
        """Loads Numba when it is called. It can be pickled."""

    @property
    def is_current(self) -> Callable[[], bool]:
        """Whether this thread can launch here as it is."""

    def activated(self) -> AbstractContextManager[None]:
        """A context in which it can."""

    def load(self, wanted: Sequence[Kernel]) -> list:
        """From the cache or the compiler. They stay for as long as the result does."""

    def prepare(self, plan: Plan, allocate: Allocator, graph_memory: GraphMemory) -> Prepared:
        """Loads the plan's kernels, which likewise stay."""

    def open_mailbox(self, stream: int) -> tuple[Any, int]:
        """A few int64 that a kernel can write and the host read, and their address."""

    def read_mailbox(self, mailbox: Any, count: int, stream: int) -> list[int]:
        """Waits for its first word, which must be written last and not be negative."""

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        """Within the device's memory."""

    def upload(self, target: int, source: int, size: int, stream: int) -> None:
        """From the host's memory, which has been read when this returns."""
