"""Writing the runner's code."""

import array
import contextlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..._backends.protocol import GpuLauncher, Launcher
from ..._model.plan import Launch
from ..._model.sizes import term_of
from ..._model.traces import Term, Trace
from ..._model.views import Word
from .instructions import FIRST_ARRAY, FIRST_INPUT, STREAM, ZERO, Executable, Step

Object = int  # its place: see `instructions.py`

TOO_LARGE = "a size is too large to count in 64 bits"


class Writer:
    """Hands out registers and objects, and writes steps."""

    def __init__(self, trace: Trace, inputs: Sequence[str], arrays: int) -> None:
        self.trace = trace
        self.registers = {"zero": ZERO, "stream": STREAM} | {name: k for k, name in enumerate(inputs, FIRST_INPUT)}
        self.given_registers = len(self.registers)
        self.objects = self.given_objects = FIRST_ARRAY + arrays
        self.constants: list[Any] = []
        self.steps: list[int] = []
        self.longest_step = 0

    def register(self, name: str) -> int:
        return self.registers.setdefault(name, len(self.registers))

    def term(self, term: Term) -> tuple[int, int]:
        return (self.register(term), 0) if isinstance(term, str) else (ZERO, term)

    def constant(self, value: Any) -> Object:
        self.constants.append(value)
        return ~(len(self.constants) - 1)

    def step(self, kind: Step, *words: int) -> None:
        self.steps += [kind, 2 + len(words), *words]
        self.longest_step = max(self.longest_step, len(words))

    def new(self, kind: Step, *words: int) -> Object:
        self.objects += 1
        self.step(kind, self.objects - 1, *words)
        return self.objects - 1

    def number(self, number: Any) -> Object:
        """Of a size, or a register's name."""
        term = number if isinstance(number, str) else term_of(number)
        return self.new(Step.BOX, *self.term(term)) if isinstance(term, str) else self.constant(term)

    def numbers(self, sizes: Sequence) -> Object:
        if all(isinstance(size, int) for size in sizes):
            return self.constant(tuple(sizes))
        return self.new(Step.PACK, *map(self.number, sizes))

    def call(self, function: Callable, *arguments: Object) -> Object:
        return self.new(Step.CALL, self.constant(function), *arguments)

    def unpack(self, packed: Object, *registers: str | None) -> list[Object]:
        """A tuple's members, of which those with a name also go into that register."""
        members = [self.new(Step.ITEM, packed, place) for place in range(len(registers))]
        for member, name in zip(members, registers, strict=True):
            if name:
                self.step(Step.UNBOX, self.register(name), member)
        return members

    def launch(self, launcher: Launcher, launch: Launch, term_of_word: Callable[[Word | int], tuple[int, int]]) -> None:
        if isinstance(launcher, GpuLauncher):
            kind, sizes = Step.LAUNCH, [launch.tasks]
            fixed = [launcher.launch, launcher.function, launcher.threads, launcher.shared_bytes, launcher.attribute]
        else:
            kind, sizes, fixed = Step.LOOP, [launch.tasks, launch.size], [launcher.loop, launcher.most_alone]
        terms = [part for word in (*sizes, *launch.words) for part in term_of_word(word)]
        self.step(kind, self.constant(launcher), *fixed, *terms)

    @contextlib.contextmanager
    def unless_zero(self, register: str) -> Iterator[None]:
        self.step(Step.SKIP_IF_ZERO, self.register(register), 0)
        start = len(self.steps)
        yield
        self.steps[start - 1] = len(self.steps) - start

    def finished(self) -> Executable:
        operations = self.trace.operations_for(list(self.registers))
        arithmetic = [
            word
            for (kind, left, right), name in operations.items()
            for word in (kind, self.register(name), *self.term(left), *self.term(right))
        ]
        sizes = len(self.registers), self.given_registers, self.objects, self.given_objects
        header = [*sizes, len(operations), self.longest_step]  # in the order of `Header`
        try:
            return Executable(array.array("q", header + arithmetic + self.steps).tobytes(), tuple(self.constants))
        except OverflowError:
            raise MemoryError(TOO_LARGE) from None
