"""Running an `Executable`, in plain Numba. Results are a new reference, `FAILED` with an exception set, or `MISSED`."""

from typing import NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._backends.protocol import (
    EMPTY_MAILBOX,
    LEGACY_IDENTITY,
    LEGACY_STREAMS,
    NO_IDENTITY,
    Context,
    CpuLauncher,
    GpuLauncher,
)
from ..._model.traces import Arithmetic, Guard
from . import raw
from .instructions import OPERATION_WORDS, STREAM, Executable, Header, LaunchWord, LoopWord, Step
from .launches import fill_parameters, launch, loop, term
from .raw import jit, stack, words

FAILED, MISSED = 0, -1

_EXECUTABLE, _CONTEXT, _GPU, _CPU = map(raw.fields_of, (Executable, Context, GpuLauncher, CpuLauncher))
_SPINS = tuning.runtime.MAILBOX_SPINS


class Frame(NamedTuple):
    """The addresses of one run's memory."""

    registers: int
    objects: int
    constants: int  # a tuple
    spare: int  # a launch's parameters, or a call's arguments


@jit
def _object(frame: Frame, place: int) -> int:
    return words(frame.objects)[place] if place >= 0 else raw.item(frame.constants, ~place)


# Sizes


@jit
def _operate(kind: int, left: int, right: int) -> tuple[int, bool]:
    """The result, and whether the program does not fit: a guard has failed, or a number has outgrown its word."""
    if kind >= Guard.LESS.value:
        holds = left < right if kind <= Guard.NOT_LESS.value else left == right
        return 0, holds != (kind == Guard.LESS.value or kind == Guard.EQUAL.value)
    if kind == Arithmetic.ADD.value:
        return raw.checked_add(left, right)
    if kind == Arithmetic.MULTIPLY.value:
        return raw.checked_multiply(left, right)
    if kind == Arithmetic.DIVIDE.value:
        return left // right, right == 0
    if kind == Arithmetic.REMAINDER.value:
        return left % right, right == 0
    if kind == Arithmetic.SMALLER.value:
        return min(left, right), False
    if kind == Arithmetic.LARGER.value:
        return max(left, right), False
    if kind == Arithmetic.POWER_OF_TWO.value:
        return 1 << (left & 63), not 0 <= left < 63
    if kind == Arithmetic.RECIPROCAL.value:
        return np.int64(np.uint64(-1) // np.uint64(max(left, 1))), False  # type: ignore[return-value]
    bits = 0
    while bits < 63 and abs(left) >> bits:
        bits += 1
    return bits, False


@jit
def _fits(operations: int, count: int, registers: int) -> bool:
    """Does all the arithmetic. It comes before any step, so a miss has done nothing."""
    for at in range(operations, operations + 8 * OPERATION_WORDS * count, 8 * OPERATION_WORDS):
        result, misfits = _operate(words(at)[0], term(registers, at + 16), term(registers, at + 32))
        if misfits:
            return False
        words(registers)[words(at)[1]] = result
    return True


# Launches. They may block, so they run without the GIL.


@jit
def _succeeded(status: int, fail: int) -> bool:
    """`fail(status)` raises."""
    if status:
        boxed = raw.box(status)
        if boxed:
            raw.drop(raw.call(fail, 1, boxed, 0))
            raw.drop(boxed)
    return not status


@jit
def _launch(frame: Frame, at: int, stop: int) -> bool:
    thread = raw.release_gil()
    status = launch(frame.registers, frame.spare, at, stop)
    raw.acquire_gil(thread)
    return _succeeded(status, raw.item(_object(frame, words(at)[LaunchWord.LAUNCHER.value]), _GPU.fail))


@jit
def _loop(frame: Frame, at: int, stop: int) -> bool:
    launcher = _object(frame, words(at)[LoopWord.LAUNCHER.value])
    tasks = term(frame.registers, at + 8 * LoopWord.TASKS.value)
    size = term(frame.registers, at + 8 * LoopWord.SIZE.value)
    if tasks * size <= words(at)[LoopWord.MOST_ALONE.value]:
        thread = raw.release_gil()
        status = loop(frame.registers, frame.spare, at, stop)
        raw.acquire_gil(thread)
        return _succeeded(status, raw.item(launcher, _CPU.fail))

    # Python has the pool of threads.
    fill_parameters(frame.spare, frame.registers, at + 8 * LoopWord.PARAMETERS.value, stop)
    boxed = stack(3)
    words(boxed)[0], words(boxed)[1], words(boxed)[2] = raw.box(frame.spare), raw.box(tasks), raw.box(size)
    done = 0 if raw.has_failed() else raw.vectorcall(raw.item(launcher, _CPU.share_out), boxed, 3, 0)
    raw.drop_all(boxed, 0, 3)
    raw.drop(done)
    return done != 0


@jit
def _identity(stream: int, context: int) -> int:
    """Unlike a handle, it is never used again for another stream."""
    if stream in LEGACY_STREAMS:
        return LEGACY_IDENTITY
    answer = stack(1)
    words(answer)[0] = 0
    if raw.call_c(raw.unbox(raw.item(context, _CONTEXT.is_capturing)), (stream, answer)) or words(answer)[0]:
        return NO_IDENTITY
    failed = raw.call_c(raw.unbox(raw.item(context, _CONTEXT.get_stream_id)), (stream, answer))
    return NO_IDENTITY if failed else words(answer)[0]


@jit
def _has_trouble(mailbox: int, fault: int) -> bool:
    """Waits for a little while. A longer wait is left to Python, which hears of Ctrl-C and of a failed kernel."""
    if raw.load_acquire(mailbox) == EMPTY_MAILBOX:
        thread, spins = raw.release_gil(), 0
        while spins < _SPINS and raw.load_acquire(mailbox) == EMPTY_MAILBOX:
            spins += 1
        raw.acquire_gil(thread)
    return raw.load_acquire(mailbox) == EMPTY_MAILBOX or words(mailbox)[fault] != 0


# Steps


@jit
def _new_object(frame: Frame, kind: int, at: int, stop: int) -> int:
    if kind == Step.BOX.value:
        return raw.box(term(frame.registers, at))
    if kind == Step.ITEM.value:
        member = raw.checked_item(_object(frame, words(at)[0]), words(at)[1])
        raw.keep(member)
        return member
    count = (stop - at) // 8
    for number in range(count):
        words(frame.spare)[number] = _object(frame, words(at)[number])
    if kind == Step.PACK.value:
        return raw.pack(frame.spare, count)
    if kind == Step.TRY.value:
        made = raw.vectorcall(words(frame.spare)[2], frame.spare + 24, count - 3, 0)
        if made or not raw.forget(words(frame.spare)[0]):
            return made
        return raw.vectorcall(words(frame.spare)[1], frame.spare + 24, count - 3, 0)
    return raw.vectorcall(words(frame.spare)[0], frame.spare + 8, count - 1, 0)


@jit
def _take_steps(frame: Frame, step: int) -> int:
    registers, is_well = words(frame.registers), True
    while is_well:
        kind, at = words(step)[0], step + 16
        step += 8 * words(step)[1]
        if kind == Step.RETURN.value:
            result = _object(frame, words(at)[0])
            raw.keep(result)
            return result
        if kind == Step.LAUNCH.value:
            is_well = _launch(frame, at, step)
        elif kind == Step.LOOP.value:
            is_well = _loop(frame, at, step)
        elif kind == Step.AWAIT.value:
            registers[words(at)[0]] |= _has_trouble(registers[words(at)[1]], words(at)[2])
        elif kind == Step.SKIP_IF_ZERO.value:
            step += 0 if registers[words(at)[0]] else 8 * words(at)[1]
        elif kind == Step.IDENTIFY.value:
            registers[words(at)[0]] = _identity(registers[STREAM], _object(frame, words(at)[1]))
        elif kind == Step.ADD.value:
            registers[words(at)[0]] = registers[words(at)[1]] + registers[words(at)[2]]
        elif kind == Step.UNBOX.value:
            registers[words(at)[0]] = number = raw.unbox(_object(frame, words(at)[1]))
            is_well = number != -1 or not raw.has_failed()
        else:
            words(frame.objects)[words(at)[0]] = made = _new_object(frame, kind, at + 8, step)
            is_well = made != 0
    return FAILED


@jit
def run(executable: int, given_registers: int, given_objects: int) -> int:
    """The given objects are only borrowed. All others are dropped at the end, whether it comes by an error or not."""
    code = raw.bytes_of(raw.item(executable, _EXECUTABLE.code))
    header, operations = words(code), code + 8 * Header.LENGTH.value
    registers, filled = stack(header[Header.REGISTERS.value]), header[Header.GIVEN_REGISTERS.value]
    for place in range(filled):
        words(registers)[place] = words(given_registers)[place]
    if not _fits(operations, header[Header.OPERATIONS.value], registers):
        return MISSED

    count, borrowed = header[Header.OBJECTS.value], header[Header.GIVEN_OBJECTS.value]
    objects, spare = stack(count), stack(header[Header.LONGEST_STEP.value])
    for place in range(count):
        words(objects)[place] = words(given_objects)[place] if place < borrowed else 0
    frame = Frame(registers, objects, raw.item(executable, _EXECUTABLE.constants), spare)
    result = _take_steps(frame, operations + 8 * OPERATION_WORDS * header[Header.OPERATIONS.value])
    raw.drop_all(objects, borrowed, count)
    return result
