"""A plan: everything about a call that its arrays' addresses do not change.

Checking, typing and choosing kernels happen once for each combination of shapes, types and options. A repeated call
only fills slots (addresses and scalars) and launches.
"""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from . import dtypes
from .dtypes import Types
from .operands import Accesses, Operand
from .views import Shape, View, Views, Word

# The last slots belong to the backend.
WORKSPACE, BOARD, EPOCH = -3, -2, -1
_ALIGNMENT = 256

Argument = Operand | Word | int | tuple[Word | int, ...]


class Kernel(NamedTuple):
    """Names one piece of compiled code: what `make(config)` returns, for one signature."""

    make: Callable[[Any], Any]
    config: Hashable
    signature: tuple[Accesses | int | None, ...]  # an operand, a tuple of so many integers, or one integer

    def __repr__(self) -> str:
        return f"{self.make.__module__}.{self.make.__name__}({self.config!r}){self.signature!r}"


class Task(NamedTuple):
    """Names work that needs no cooperation: `make(config, compiler)` gives a function of (number, *arguments)."""

    make: Callable[[Any, Any], Callable]
    config: Hashable = None

    def __repr__(self) -> str:
        return f"{self.make.__module__}.{self.make.__name__}({self.config!r})"


class Launch(NamedTuple):
    kernel: Kernel
    tasks: int  # on the GPU, blocks
    size: int  # threads in a block; items in a task
    words: tuple[Word | int, ...]
    shared: int  # bytes of shared memory, beyond what the kernel declares


class Result(NamedTuple):
    """An array to allocate at each call."""

    slot: int
    shape: Shape
    type: str
    order: tuple[int, ...] | None  # of its axes in memory, if not C order


class Plan:
    def __init__(self, backend: Any, slots: int) -> None:
        self.backend = backend
        self.slots = slots
        self.launches: list[Launch] = []
        self.results: list[Result] = []
        self.workspace = 0  # bytes of temporaries
        self.board = 0  # bytes of status words

    def new_slot(self) -> int:
        self.slots += 1
        return self.slots - 1

    def result(self, name: str, shape: Shape, order: Sequence[int] | None = None) -> View:
        """A new array of the caller's kind."""
        _check_size(name, shape)
        slot = self.new_slot()
        self.results.append(Result(slot, shape, name, tuple(order) if order and order != sorted(order) else None))
        return View.dense(name, shape, Word(slot), order)

    def temporary(self, types: Types, shape: Shape, order: Sequence[int] | None = None) -> Views:
        """Arrays that last for the call."""
        views = []
        for name in types:
            _check_size(name, shape)
            views.append(View.dense(name, shape, Word(WORKSPACE, self.workspace), order))
            self.workspace += -(-views[-1].size * dtypes.SIZES[name] // _ALIGNMENT) * _ALIGNMENT
        return tuple(views)

    def status_board(self, size: int) -> tuple[Word, Word]:
        """The address and epoch of at least `size` bytes through which one launch's blocks talk."""
        self.board = max(self.board, size)
        return Word(BOARD), Word(EPOCH, len(self.launches))

    def launch(
        self, make: Callable, config: Hashable, tasks: int, size: int, *arguments: Argument, shared: int = 0
    ) -> None:
        signature: list[Accesses | int | None] = []
        words: list[Word | int] = []
        for argument in arguments:
            if isinstance(argument, Operand):
                signature.append(argument.accesses)
                words += argument.words
            elif isinstance(argument, Word | int):
                signature.append(None)
                words.append(argument)
            else:
                signature.append(len(argument))
                words += argument
        self.launches.append(Launch(Kernel(make, config, tuple(signature)), tasks, size, tuple(words), shared))

    def each(self, task: Task, count: int, items: int, *arguments: Argument) -> None:
        """Does `count` tasks of about `items` items: one to a GPU thread, or many to a CPU thread."""
        if count:
            self.backend.launch_tasks(self, task, count, items, *arguments)


def _check_size(name: str, shape: Shape) -> None:
    """No memory is this large, and refusing here keeps sizes within what allocators and kernels can count."""
    if math.prod(shape) * dtypes.SIZES[name] >= 2**48:
        raise MemoryError(f"an array of shape {shape} and type {name} is too large to allocate")


def split_words(words: Sequence[Word | int]) -> tuple[list[int], list[tuple[int, int, int]]]:
    """The words with zeros for the unknown ones, and a (position, slot, offset) for each of those."""
    known = [0 if isinstance(word, Word) else word for word in words]
    return known, [(position, *word) for position, word in enumerate(words) if isinstance(word, Word)]
