"""What a backend does."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, Protocol

from .._model.plan import Chip, Plan
from .._model.rebuild import Compiler

HOST = -1  # in place of a GPU's ordinal

OpenCompiler = Callable[[], AbstractContextManager[Compiler]]
Execute = Callable[[list, list, int], None]  # (slots, arrays, stream)
AllocateWorkspace = Callable[[list, int], tuple[Any, int]]  # (arrays, stream) -> (its owner, its address)


class Backend(Protocol):
    """Streams are handles, and on the CPU zero."""

    @property
    def chip(self) -> Chip | None:
        """None for the CPU."""

    @property
    def compiler(self) -> OpenCompiler:
        """Loads Numba when it is called. It can be pickled."""

    def is_current(self) -> bool:
        """Whether this thread can launch here as it is."""

    def activated(self) -> AbstractContextManager[None]:
        """A context in which it can."""

    def prepare(self, plan: Plan, allocate_workspace: AllocateWorkspace) -> Execute:
        """Loads the plan's kernels, from the cache or the compiler."""

    def read_numbers(self, address: int, count: int, stream: int) -> list[int]:
        """Waits for the stream, and reads so many int64."""

    def copy_bytes(self, target: int, source: int, size: int, stream: int) -> None:
        """Within the device's memory."""

    def upload(self, target: int, source: int, size: int, stream: int) -> None:
        """From the host's memory."""
