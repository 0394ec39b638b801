"""A plan: the launches and scratch memory of a call, which its arrays' addresses do not change."""

import math
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

from . import dtypes
from .dtypes import Types
from .operands import Accesses, Operand
from .rebuild import Compiler
from .sizes import larger
from .views import Shape, View, Views, Word

# These slots belong to the backend.
WORKSPACE, STATUS, EPOCH = -3, -2, -1
EPOCHS_IN_A_CALL = 16
TICKET_BYTES = 256  # the status memory starts with the ticket counter, on a line of its own
_ALIGNMENT = 256

Argument = Operand | Word | int | tuple  # a tuple is a NamedTuple of arguments, which the kernel gets as such
Factory = Callable[[Any, Compiler], Callable]  # (config, compiler) -> a kernel, or on the CPU a task


class Record(NamedTuple):
    """The type of a NamedTuple argument."""

    kind: type
    fields: tuple["Parameter", ...]


Parameter = Accesses | Record | None  # an operand, a record or one integer


class Kernel(NamedTuple):
    """One piece of compiled code: what `make(config, compiler)` returns, for one signature. Its repr is its name."""

    make: Factory
    config: Hashable
    signature: tuple[Parameter, ...]

    def __repr__(self) -> str:
        return f"{self.make.__module__}.{self.make.__name__}({self.config!r}){self.signature!r}"


class Launch(NamedTuple):
    kernel: Kernel
    tasks: int  # on the GPU, blocks
    size: int  # threads in a block; items in a task
    words: tuple[Word | int, ...]  # the arguments, flattened
    shared: int  # bytes of shared memory, beyond what the kernel declares


class Loading(NamedTuple):
    """The instructions by which a tile can travel to shared memory."""

    asynchronous: bool = False  # cp.async
    bulk: bool = False  # cp.async.bulk


class Chip(NamedTuple):
    """What planning may know of a GPU. None of it may change a result."""

    loading: Loading
    multiprocessors: int
    shared_bytes: int  # of one multiprocessor
    has_fast_float64: bool


class Plan:
    def __init__(self, gpu: Chip | None) -> None:
        self.gpu = gpu  # None on the CPU
        self.launches: list[Launch] = []
        self.workspace = 0  # bytes of temporaries
        self.status_bytes = 0
        self._epochs = 0

    @property
    def chip(self) -> Chip:
        assert self.gpu
        return self.gpu

    def temporary(self, types: Types, shape: Shape, order: Sequence[int] | None = None) -> Views:
        """Arrays that last for the call."""
        views = []
        for name in types:
            check_size(name, shape)
            views.append(View.dense(name, shape, Word(WORKSPACE, self.workspace), order))
            self.workspace += -(-views[-1].size * dtypes.SIZES[name] // _ALIGNMENT) * _ALIGNMENT
        return tuple(views)

    def status(self, size: int) -> tuple[Word, Word]:
        """The address and epoch of at least `size` bytes through which the next launch's blocks talk."""
        self.status_bytes = larger(self.status_bytes, size)
        self._epochs += 1
        assert self._epochs <= EPOCHS_IN_A_CALL
        return Word(STATUS), Word(EPOCH, self._epochs - 1)

    def tickets(self) -> Word:
        """The address of a counter that is zero between launches."""
        self.status_bytes = larger(self.status_bytes, TICKET_BYTES)
        return Word(STATUS)

    def launch(
        self, make: Factory, config: Hashable, tasks: int, size: int, *arguments: Argument, shared: int = 0
    ) -> None:
        if self.gpu and tasks >= 2**31:
            raise ValueError("the arrays need more blocks than a GPU's grid holds; up to 2^36 items always fit")
        words: list[Word | int] = []
        signature = tuple(_flatten(argument, words) for argument in arguments)
        self.launches.append(Launch(Kernel(make, config, signature), tasks, size, tuple(words), shared))


def _flatten(argument: Argument, words: list[Word | int]) -> Parameter:
    """Appends the argument's words, and returns its type."""
    if isinstance(argument, Operand):
        words += argument.words
        return argument.accesses
    if isinstance(argument, tuple) and not isinstance(argument, Word):
        return Record(type(argument), tuple(_flatten(field, words) for field in argument))
    words.append(argument)
    return None


def check_size(name: str, shape: Shape) -> None:
    """No memory is this large, and refusing here keeps sizes within what allocators and kernels can count."""
    if math.prod(shape) * dtypes.SIZES[name] >= 2**48:
        raise MemoryError(f"an array of shape {shape} and type {name} is too large to allocate")
