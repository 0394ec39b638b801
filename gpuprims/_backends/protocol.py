"""What a backend does."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from .._model.plan import Chip, Kernel, Plan
from .._model.rebuild import Compiler
from .._model.views import Shape

HOST = -1  # in place of a GPU's ordinal
MAILBOX_WORDS = 8
EMPTY_MAILBOX = -1  # in its first word, which is written last
LEGACY_STREAMS = (0, 1)  # two handles of the default stream, which is never captured
LEGACY_IDENTITY, NO_IDENTITY = -1, -2  # the second is for a stream that is being captured, or that the driver refuses

OpenCompiler = Callable[[], AbstractContextManager[Compiler]]

# (shape, strides in items, the call's first array, stream) -> (a new array, its address)
Allocator = Callable[[Shape, Shape, Any, int], tuple[Any, int]]
# (bytes, further bytes that must be zero, stream) -> (their owner, their address), or None if it has none to lend
GraphMemory = Callable[[int, int, int], tuple[Any, int] | None]
# (workspace bytes, status bytes, the call's first array, stream, its identity) -> (what to hold until the launches are
# queued, the workspace's address, the status's address, the first epoch)
Scratch = Callable[[int, int, Any, int, int], tuple[Any, int, int, int]]


class GpuLauncher(NamedTuple):
    """What native code needs in order to launch one kernel."""

    launch: int  # the address of `cuLaunchKernelEx`
    function: int
    threads: int
    shared_bytes: int
    attribute: int  # the address of one, or zero
    fail: Callable[[int], None]  # raises, for the driver's status
    keeps: Any  # the loaded kernel


class CpuLauncher(NamedTuple):
    """What native code needs in order to run one loop."""

    loop: int  # its address
    most_alone: int  # items. More go to the next
    share_out: Callable[[int, int, int], None]  # (the parameters' address, tasks, their size)
    fail: Callable[[int], None]  # raises, for the loop's status
    keeps: Any  # the loaded loop


Launcher = GpuLauncher | CpuLauncher


class Context(NamedTuple):
    """What must be current for a thread to launch on a device, and how native code asks after it and its streams."""

    handle: int = 0
    get_current: int = 0  # the address of `cuCtxGetCurrent`
    is_capturing: int = 0  # of `cuStreamIsCapturing`
    get_stream_id: int = 0  # of `cuStreamGetId`


class Backend(Protocol):
    """Streams are handles, and on the CPU zero."""

    @property
    def chip(self) -> Chip | None:
        """None for the CPU."""

    @property
    def compiler(self) -> OpenCompiler:
        """Loads Numba when it is called. It can be pickled."""

    @property
    def context(self) -> Context: ...

    def activated(self) -> AbstractContextManager[None]:
        """Makes that context current for a while."""

    def load(self, wanted: Sequence[Kernel]) -> list:
        """From the cache or the compiler. They stay for as long as the result does."""

    def launchers(self, plan: Plan) -> Sequence[Launcher]:
        """Loads the plan's kernels, which likewise stay."""

    def scratch(self, launchers: Sequence[Launcher], allocate: Allocator, graph_memory: GraphMemory) -> Scratch: ...

    def open_mailbox(self, stream: int) -> tuple[Any, int]:
        """A few int64 that a kernel can write and the host read, and their address."""

    def read_mailbox(self, mailbox: Any, count: int, stream: int) -> list[int]:
        """Waits for its first word, which must be written last and not be negative."""

    def close_mailbox(self, mailbox: Any) -> None:
        """Only once it has been written. One that is never closed is never reused, so no late write can do harm."""

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        """Within the device's memory."""

    def upload(self, target: int, source: int, size: int, stream: int) -> None:
        """From the host's memory, which has been read when this returns."""
