"""A family is the calls that differ only in sizes, strides and addresses. A few programs serve them all."""

import contextlib
import functools
import operator
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from .. import _tuning as tuning
from .._backends import backend_for, guard
from .._backends.protocol import HOST
from .._model.functions import Function
from .._model.operators import Operator
from .arguments import home_of, inputs_of, read_arguments
from .arrays import READERS
from .arrays.described import DESCRIPTIONS, CannotRun, Request
from .arrays.host import LENGTHS
from .arrays.library import Viewed
from .call import declared
from .op import Op
from .other_sizes import kernels_for_any_size
from .program import trace_program
from .runner.assembly import MISS, assemble
from .runner.instructions import Executable, Settings, Shortcut
from .runner.writer import TOO_LARGE

FAMILIES: dict[tuple, "Family"] = {}
_weights: dict[tuple, int] = {}
_ahead: list[None] = []  # one for each `compiling_ahead` that is open


def _miss(*_: Any) -> Any:
    return MISS


runner: Callable[..., Any] = _miss  # until there is a program to run: see `runner/entries.py`


def _load_runner() -> None:
    global runner
    if runner is _miss:
        with guard.uninterrupted():
            from .runner.code import make_runner

        runner = make_runner(Settings(MISS, FAMILIES.get, READERS.get, operator.attrgetter("lengths"), LENGTHS.view))


class Family:
    def __init__(self, op: Op, options: tuple, viewed: list[Viewed]) -> None:
        read = read_arguments(op, viewed)
        if not read.arguments:
            declared(op, options, read)  # which says what is missing
        lead, self.library, self.device = home_of(read.arguments)
        if self.library is DESCRIPTIONS:
            raise CannotRun(Request(op, options, viewed))
        self.op, self.options, self.backend = op, options, backend_for(self.device)
        self._for_any_size: list | None = None  # the kernels, once they have been compiled ahead

        self.lead = read.places[lead]
        self.on_gpu = [
            (place, one)
            for place, one in zip(read.places, read.arguments, strict=True)
            if one.device not in (None, HOST)
        ]
        self._has_guests = any(
            one.library is not self.library or one.library.arrays_carry_streams for _, one in self.on_gpu
        )
        promote = functools.partial(Family._put_first, weakref.proxy(self))  # weak, so that a dropped family is freed
        self.programs = Shortcut(self.backend.context, self.library.make_current_stream(self.device), (), promote)
        self.shortcut: Shortcut | None = None  # the same, while the runner may serve a call with no help

    def run(self, viewed: list[Viewed], arguments: dict[str, Any], stream: int) -> Any:
        """By the first program that fits, or else a new one. The device must be current."""
        if _ahead and self._for_any_size is None:
            request = Request(self.op, self.options, viewed)
            self._for_any_size = self.backend.load(kernels_for_any_size(request, self.backend.chip))
        given = (0, stream, *inputs_of(viewed)), arguments, *[seen.array for seen in viewed]
        if (result := runner(self.programs, *given)) is MISS:
            with guard.lock:
                program = trace_program(Request(self.op, self.options, viewed), self.backend.chip)
                self._put_first(executable := assemble(program, self.backend))
                _load_runner()
            if (result := runner(self.programs._replace(executables=(executable,)), *given)) is MISS:
                raise MemoryError(TOO_LARGE)
        if self.shortcut is None and not self._has_guests and (self._for_any_size is not None or not _ahead):
            self.shortcut = self.programs
        return result

    def _put_first(self, executable: Executable) -> None:
        """In new tuples, as other threads may be walking these. If two race, a program may be planned again."""
        others = (other for other in self.programs.executables if other is not executable)
        kept = (executable, *others)[: tuning.runtime.PROGRAMS_IN_A_FAMILY]
        self.programs = self.programs._replace(executables=kept)
        self.shortcut = self.shortcut and self.programs

    @property
    def weight(self) -> int:
        """A user's function brings kernels that nothing else shares, and what it captured."""
        options = [option.fn if isinstance(option, Operator) else option for option in self.options]
        functions = [option for option in options if isinstance(option, Function)]
        return 1 + sum(
            tuning.runtime.FUNCTION_WEIGHT + (one.captured_bytes >> tuning.runtime.WEIGHT_BITS) for one in functions
        )


def family_of(op: Op, options: tuple, viewed: list[Viewed]) -> Family:
    key = (op, options, *[field for seen in viewed for field in seen.kind])
    try:
        return FAMILIES[key]
    except (KeyError, TypeError):
        pass  # what follows may raise, and its errors should not seem to come from this one
    return _add_family(key, op, options, viewed)


def _add_family(key: tuple, op: Op, options: tuple, viewed: list[Viewed]) -> Family:
    """The oldest make way, and take with them the kernels and the operators that no other family holds."""
    op.check_hashable(options)
    family = Family(op, options, viewed)
    with guard.lock:
        while _weights and sum(_weights.values()) + family.weight > tuning.runtime.FAMILIES_WEIGHT:
            oldest = next(iter(_weights))
            del _weights[oldest]
            FAMILIES.pop(oldest, None)
        _weights[key] = family.weight
        return FAMILIES.setdefault(key, family)


@contextlib.contextmanager
def compiling_ahead() -> Iterator[None]:
    """Each family's next call is made to pass through `Family.run`, which spares the usual road a test."""
    with guard.lock:
        _ahead.append(None)
        for family in FAMILIES.values():
            family.shortcut = None
    try:
        yield
    finally:
        _ahead.pop()
