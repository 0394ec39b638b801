"""From a program to the runner's code. That of `gp.cumsum` on a GPU does this:

miss, unless 7936 < n                       guards and arithmetic
tiles = ceil_div(n, 7936)
result, address = allocate((n,), ...)       calls of Python, and of the array library
held, workspace, status, epoch = scratch(0, 8 * tiles, ...)
launch(tiles, x, n, ..., address)
return result
"""

import contextlib
import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._algorithms.validation import Finding
from ..._backends.protocol import HOST, Backend, Launcher
from ..._model import dtypes
from ..._model.plan import EPOCH, STATUS, WORKSPACE, Launch
from ..._model.sizes import term_of
from ..._model.views import Shape, View, Word, element_strides
from ..arguments import address_name
from ..call import Call, Result
from ..program import Program
from .instructions import ARGUMENTS, FIRST_ARRAY, ZERO, Executable, Step
from .writer import Object, Writer


class Unfinished(NamedTuple):
    """What the runner gives in place of a result."""

    measured: int | None  # the length with which the call must start again, or None if no program fits


MISS = Unfinished(None)


def assemble(program: Program, backend: Backend) -> Executable:
    """It also loads the kernels, which stay for as long as the result does."""
    return _Assembly(program, backend).written()


class _Assembly:
    def __init__(self, program: Program, backend: Backend) -> None:
        self.program, self.call, self.backend = program, program.call, backend
        self.code = Writer(program.trace, program.read.inputs, program.read.viewed)
        self.arrays = {slot: FIRST_ARRAY + place for slot, place in enumerate(program.read.places)}  # by slot
        self.lead, self.stream = self.arrays[self.call.lead], self.code.number("stream")
        outputs = () if self.call.measuring else self.call.outputs
        self.outs = {slot: self.argument(self.call.arguments[slot].name) for slot in outputs}  # as they were given

    def argument(self, name: str) -> Object:
        return self.code.call(operator.getitem, ARGUMENTS, self.code.constant(name))

    def word(self, word: Word | int) -> tuple[int, int]:
        if not isinstance(word, Word):
            return self.code.term(term_of(word))
        base, offset = self.code.register(address_name(word.slot)), term_of(word.offset)
        return (base, offset) if isinstance(offset, int) else self.shifted(word.slot, offset)

    def shifted(self, slot: int, offset: str) -> tuple[int, int]:
        name = f"{address_name(slot)} + {offset}"
        if name not in self.code.registers:
            self.code.step(Step.ADD, self.code.register(name), *map(self.code.register, (address_name(slot), offset)))
        return self.code.register(name), 0

    def written(self) -> Executable:
        call, plan, checking = self.call, self.program.plan, self.program.checking
        allocate = call.library.allocator("uint8", None, call.device)
        launchers = self.backend.launchers(plan)
        scratch = self.backend.scratch(launchers, allocate, functools.partial(call.library.graph_memory, call.device))
        launches = list(zip(launchers, plan.launches, strict=True))

        self.write_preparations()
        self.write_scratch(scratch)
        for mailbox in filter(None, [*self.program.mailboxes, None if call.measuring else call.trimmed_to]):
            self.write_array(_slot(mailbox), self.code.call(self.backend.open_mailbox, self.stream))

        # The kernels are safe on bad data, so on a GPU they are queued before the verdict is in, unless they would
        # write to the caller's own array.
        queued = checking if call.device == HOST or self.outs else len(launches)
        self.write_launches(launches[:queued])
        if call.measuring:
            self.write_waits(self.program.mailboxes)
            measured = self.write_settling()
            self.write_closing(self.program.mailboxes)
            self.code.step(Step.RETURN, self.code.call(Unfinished, measured))
        else:
            self.write_verdicts()
            self.write_launches(launches[queued:])
            self.write_return()
        return self.code.finished()

    def write_array(self, slot: int, array_and_address: Object) -> None:
        self.arrays[slot], _ = self.code.unpack(array_and_address, None, address_name(slot))

    def write_preparations(self) -> None:
        call, code = self.call, self.code
        for slot, given in self.outs.items():
            code.call(call.arguments[slot].check_writable, given)
        for low, high, name, argument in call.scalars:
            encoded = code.call(dtypes.make_encode(name, argument), self.arrays[low])
            code.unpack(encoded, address_name(low), address_name(high))
        for slot, result in call.results.items():
            self.write_allocation(slot, result)
        for room, source, first, size in call.uploads:
            places = code.number(address_name(room)), code.new(Step.BOX, *self.word(Word(source, first)))
            code.call(self.backend.upload, *places, code.number(size), self.stream)

    def write_allocation(self, slot: int, result: Result) -> None:
        library, device, code = self.call.library, self.call.device, self.code
        layout = code.numbers(result.shape), code.numbers(element_strides(result.shape, result.order))
        allocate = library.allocator(result.type, result.order, device)
        if not (bare := library.bare_allocator(result.type, device)):
            self.write_array(slot, code.call(allocate, *layout, self.lead, self.stream))
            return
        attempts = RuntimeError, lambda shape, strides, _: allocate(shape, strides, None, 0)[0], bare.empty
        self.arrays[slot] = code.new(Step.TRY, *map(code.constant, attempts), *layout, code.constant(bare.dtype))
        code.step(Step.UNBOX, code.register(address_name(slot)), code.call(bare.address_of, self.arrays[slot]))

    def write_scratch(self, scratch: Callable) -> None:
        """A plan that needs none must still tell a graph to keep its kernels. The default stream is never captured."""
        code, sizes = self.code, (self.program.plan.workspace, self.program.plan.status_bytes)
        needs_none = all(term_of(size) == 0 for size in sizes)
        with code.unless_zero("stream") if needs_none else contextlib.nullcontext():
            code.step(Step.IDENTIFY, code.register("identity"), code.constant(self.backend.context))
            found = code.call(scratch, *map(code.number, sizes), self.lead, self.stream, code.number("identity"))
            if not needs_none:
                code.unpack(found, None, *map(address_name, (WORKSPACE, STATUS, EPOCH)))

    def write_launches(self, launches: list[tuple[Launcher, Launch]]) -> None:
        for launcher, launch in launches:
            self.code.launch(launcher, launch, self.word)

    def write_waits(self, mailboxes: Sequence[View | None]) -> None:
        """Afterwards the register "trouble" says whether any has a fault, or is still empty."""
        code, fault = self.code, Finding._fields.index("fault")
        code.step(Step.ADD, code.register("trouble"), ZERO, ZERO)
        for mailbox in filter(None, mailboxes):
            code.step(Step.AWAIT, code.register("trouble"), code.register(address_name(_slot(mailbox))), fault)

    def write_verdicts(self) -> None:
        """Good data that is checked soon never comes to Python's notice."""
        if not self.call.validations:
            return
        self.write_waits(self.program.mailboxes)
        with self.code.unless_zero("trouble"):
            self.write_settling()
        self.write_closing(self.program.mailboxes)

    def write_closing(self, mailboxes: Sequence[View | None]) -> None:
        for mailbox in filter(None, mailboxes):
            self.code.call(self.backend.close_mailbox, self.arrays[_slot(mailbox)])

    def write_settling(self) -> Object:
        code, none = self.code, self.code.constant(None)
        mailboxes = (self.arrays[_slot(mailbox)] if mailbox else none for mailbox in self.program.mailboxes)
        numbers = [code.numbers(validation.numbers) for validation in self.call.validations]
        settle = functools.partial(_settle, self.backend, [validation.settle for validation in self.call.validations])
        return code.call(settle, code.new(Step.PACK, *mailboxes), code.new(Step.PACK, *numbers), self.stream)

    def write_return(self) -> None:
        call, code, arrays = self.call, self.code, self.arrays
        if call.trimmed_to:
            self.write_waits([call.trimmed_to])
            length = code.call(_read_length, code.constant(self.backend), arrays[_slot(call.trimmed_to)], self.stream)
        for slot, result in call.results.items():
            if slot in call.trimmed:
                whole = arrays[slot], code.number(address_name(slot)), code.numbers(result.shape)
                arrays[slot] = code.call(_make_trim(call, self.backend, result), *whole, length, self.lead, self.stream)
            elif not result.shape and call.device == HOST:
                arrays[slot] = code.call(call.library.present, arrays[slot])
        for slot, given in self.outs.items():
            code.call(call.arguments[slot].library.written, given, arrays[slot])
            arrays[slot] = given
        code.step(Step.RETURN, self.returned(call.returned))

    def returned(self, slots: Any) -> Object:
        if type(slots) is tuple:
            return self.code.new(Step.PACK, *map(self.returned, slots))
        return self.code.constant(None) if slots is None else self.arrays[slots]


def _slot(view: Any) -> int:
    return view.address.slot


def _settle(backend: Backend, settles: list[Callable], mailboxes: tuple, numbers: tuple, stream: int) -> int | None:
    """Raises for the first fault, and else gives the length that was measured, if any. Every mailbox is read first."""
    words = len(Finding._fields)
    findings = [Finding() if one is None else Finding(*backend.read_mailbox(one, words, stream)) for one in mailboxes]
    try:
        return [settle(found, *some) for settle, found, some in zip(settles, findings, numbers, strict=True)][-1]
    except Exception:  # the program's own closing will not be reached
        for mailbox in mailboxes:
            if mailbox is not None:
                backend.close_mailbox(mailbox)
        raise


def _read_length(backend: Backend, mailbox: Any, stream: int) -> int:
    (length,) = backend.read_mailbox(mailbox, 1, stream)
    backend.close_mailbox(mailbox)
    return length


def _make_trim(call: Call, backend: Backend, result: Result) -> Callable:
    allocate, item_size = call.library.allocator(result.type, None, call.device), dtypes.SIZES[result.type]

    def trim(array: Any, address: int, shape: Shape, length: int, lead: Any, stream: int) -> Any:
        if 8 * length >= tuning.runtime.UNCOPIED_EIGHTHS * shape[0] and hasattr(array, "__getitem__"):
            return array[:length] if length < shape[0] else array
        shape = (length, *shape[1:])
        short, place = allocate(shape, element_strides(shape) if shape[1:] else (1,), lead, stream)
        backend.copy_bytes(place, address, math.prod(shape) * item_size, stream)
        return short

    return trim
