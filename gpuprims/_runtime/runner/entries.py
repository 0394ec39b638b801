"""The runner as a builtin function, in plain Numba. It takes `Settings` as its `self`, and has two forms:

- `runner(op, arguments, options)` does all of a usual call: it views the arrays, finds their family, and runs it
- `runner(shortcut, given registers, *given objects)` is for anything unusual, once Python has seen to it. The first
  form gives a miss for those
"""

from typing import NamedTuple

from ... import _tuning as tuning
from ..._backends.protocol import HOST, Context
from ..arrays.exchange import DTYPE_CODES, DTYPE_WIDEST, LOWEST_TRUSTED_ADDRESS, Exchange, dtype_place
from ..arrays.library import Kind, Viewed
from . import raw
from .instructions import ARGUMENTS, FIRST_ARRAY, FIRST_INPUT, STREAM, ZERO, Settings, Shortcut
from .interpreter import FAILED, MISSED, run
from .raw import halves, item, jit, octets, stack, words

_SETTINGS, _SHORTCUT, _CONTEXT, _EXCHANGE, _VIEWED = map(raw.fields_of, (Settings, Shortcut, Context, Exchange, Viewed))
_KIND_FIELDS = len(Kind._fields)
_MOST_ARGUMENTS, _MOST_AXES = 24, 8  # for which the first form has room
_NEAR_THE_FRONT = tuning.runtime.PROGRAMS_NEAR_THE_FRONT
_DLPACK_CPU, _DLPACK_CUDA = 1, 2
_dtype_place = jit(dtype_place)


class Reading(NamedTuple):
    """The addresses at which a call is gathered. It owns a reference to each array, and to each part of the key."""

    registers: int
    arrays: int
    key: int  # the family's: the op, the options, and the fields of each argument's `Kind`


@jit
def _keeping(value: int) -> int:
    raw.keep(value)
    return value


# Viewing an argument. These fill in its array, its part of the key and its registers, and give how many registers
# that took, or else `MISSED` or `FAILED`.


@jit
def _read_viewed(viewed: int, at: Reading) -> int:
    shape, strides = item(viewed, _VIEWED.shape), item(viewed, _VIEWED.strides)
    axes = raw.tuple_size(shape)
    if not 0 <= axes <= _MOST_AXES:
        return FAILED if axes < 0 else MISSED
    steps = axes if raw.is_true(strides) else 0
    words(at.registers)[0] = raw.unbox(item(viewed, _VIEWED.address))
    for axis in range(axes + steps):
        number = item(shape, axis) if axis < axes else raw.checked_item(strides, axis - axes)
        words(at.registers)[1 + axis] = raw.unbox(number)
    if raw.has_failed():  # a length that no word holds
        raw.forget_failure()
        return MISSED

    words(at.arrays)[0] = _keeping(item(viewed, _VIEWED.array))
    for field in range(_KIND_FIELDS):
        words(at.key)[field] = _keeping(item(item(viewed, _VIEWED.kind), field))
    return 1 + axes + steps


@jit
def _is_dense(shape: int, strides: int, axes: int) -> bool:
    step = 1
    for axis in range(axes - 1, -1, -1):
        if words(shape)[axis] != 1 and words(strides)[axis] != step:
            return False
        step *= words(shape)[axis]
    return True


@jit
def _read_exchanged(settings: int, exchange: int, name: int, value: int, at: Reading) -> int:
    obstacle = raw.ask(item(exchange, _EXCHANGE.needs_gradient), 1, value)
    if obstacle > 0:
        obstacle = raw.ask(item(exchange, _EXCHANGE.is_recording), 0, 0)
    if not obstacle:
        obstacle = raw.ask(item(exchange, _EXCHANGE.is_lazy), 1, value)
    if obstacle:
        return FAILED if obstacle < 0 else MISSED
    tensor = stack(6)
    if raw.call_c(raw.unbox(item(exchange, _EXCHANGE.describe)), (value, tensor)):
        raw.forget_failure()
        return MISSED

    # A `DLTensor`: the data, the device's kind and number, the axes, the type, the shape, the strides and an offset.
    address, shape, strides = words(tensor)[0] + words(tensor)[5], words(tensor)[3], words(tensor)[4]
    device_kind, device, axes = halves(tensor)[2], halves(tensor)[3], halves(tensor)[4]
    code, size, lanes = octets(tensor)[20], octets(tensor)[21] >> 3, octets(tensor)[22]
    is_known = (code < DTYPE_CODES) & (0 < size <= DTYPE_WIDEST) & (lanes == 1) & (axes <= _MOST_AXES)
    is_placed = ((device_kind == _DLPACK_CPU) | (device_kind == _DLPACK_CUDA)) & (address >= LOWEST_TRUSTED_ADDRESS)
    if not (is_known & is_placed) or address % size:
        return MISSED
    dtype = item(item(exchange, _EXCHANGE.dtypes), _dtype_place(code, size))
    if dtype == item(settings, _SETTINGS.none):
        return MISSED

    is_dense = _is_dense(shape, strides, axes)
    words(at.registers)[0] = address
    for axis in range(axes):
        words(at.registers)[1 + axis] = words(shape)[axis]
        words(at.registers)[1 + axes + axis] = words(strides)[axis]
    words(at.arrays)[0] = _keeping(value)
    kind = words(at.key)
    kind[0] = _keeping(name)
    kind[1] = _keeping(item(exchange, _EXCHANGE.library))
    kind[2] = raw.box(device if device_kind == _DLPACK_CUDA else HOST)  # small integers exist already
    kind[3] = _keeping(dtype)
    kind[4] = raw.box(axes)
    kind[5] = _keeping(item(settings, _SETTINGS.true if is_dense else _SETTINGS.false))
    kind[6] = _keeping(item(settings, _SETTINGS.true))
    return 1 + axes if is_dense else 1 + 2 * axes


@jit
def _reader_of(settings: int, lengths: int, name: int, value: int) -> int:
    kind = raw.type_of(value)
    if raw.set_contains(lengths, name) > 0:
        is_plain = kind == item(settings, _SETTINGS.int_type)
        reader = _keeping(item(settings, _SETTINGS.view_length if is_plain else _SETTINGS.none))
    else:
        reader = raw.call(item(settings, _SETTINGS.find_reader), 1, kind, 0)
    raw.drop(kind)
    return reader


@jit
def _is_watched(probes: int) -> int:
    """1 or 0, or -1 if a probe failed."""
    for place in range(raw.tuple_size(probes)):
        answer = raw.call(item(item(probes, place), 0), 0, 0, 0)
        raw.drop(answer)
        if answer != item(item(probes, place), 1):
            return 1 if answer else -1
    return 0


@jit
def _read_argument(settings: int, reader: int, name: int, value: int, at: Reading, unwatched: int) -> int:
    """`unwatched` is the address of the last exchange that has been asked, so that a call asks it once."""
    if reader == item(settings, _SETTINGS.none):
        return MISSED
    kind = raw.type_of(reader)
    raw.drop(kind)
    if kind == item(settings, _SETTINGS.exchange_type):
        is_watched = 0 if reader == words(unwatched)[0] else _is_watched(item(reader, _EXCHANGE.probes))
        if is_watched < 0:
            return FAILED
        if not is_watched:
            words(unwatched)[0] = reader
            taken = _read_exchanged(settings, reader, name, value, at)
            if taken != MISSED:
                return taken
        reader = item(reader, _EXCHANGE.look_closely)
    viewed = raw.call(reader, 2, value, name)
    taken = _read_viewed(viewed, at) if viewed else FAILED
    raw.drop(viewed)
    return taken


@jit
def _read_arguments(settings: int, lengths: int, arguments: int, whole: Reading) -> tuple[int, int]:
    """How many have been read, and 1 if that is all of them."""
    entry, count, registers, taken = stack(4), 0, FIRST_INPUT, 1  # a position, a name, a value, and `unwatched`
    words(entry)[0] = words(entry)[3] = 0
    while taken > 0 and raw.next_entry(arguments, entry, entry + 8, entry + 16):
        name, value = words(entry)[1], words(entry)[2]
        if value == item(settings, _SETTINGS.none):
            continue
        if count == _MOST_ARGUMENTS:
            return count, MISSED
        at = Reading(
            whole.registers + 8 * registers,
            whole.arrays + 8 * (FIRST_ARRAY + count),
            whole.key + 8 * (2 + _KIND_FIELDS * count),
        )
        reader = _reader_of(settings, lengths, name, value)
        taken = _read_argument(settings, reader, name, value, at, entry + 24) if reader else FAILED
        raw.drop(reader)
        registers += taken
        count += taken > 0
    return count, min(taken, 1)


# Running a family


@raw.jit_apart
def _run_first_that_fits(shortcut: int, registers: int, objects: int) -> int:
    executables = item(shortcut, _SHORTCUT.executables)
    for place in range(raw.tuple_size(executables)):
        result = run(item(executables, place), registers, objects)
        if result == MISSED:
            continue
        is_far_back = result != FAILED and place >= _NEAR_THE_FRONT
        if is_far_back and raw.ask(item(shortcut, _SHORTCUT.promote), 1, item(executables, place)) < 0:
            raw.drop(result)
            return FAILED
        return result
    return MISSED


@jit
def _find_stream(settings: int, shortcut: int, registers: int) -> int:
    """1, if this thread can launch on the family's device as it is."""
    context, current = item(shortcut, _SHORTCUT.context), stack(1)
    get_current, wanted = raw.unbox(item(context, _CONTEXT.get_current)), raw.unbox(item(context, _CONTEXT.handle))
    if get_current and (raw.call_c(get_current, (current,)) or words(current)[0] != wanted):
        return MISSED
    stream = raw.call(item(shortcut, _SHORTCUT.current_stream), 0, 0, 0)
    if not stream or stream == item(settings, _SETTINGS.none):
        raw.drop(stream)
        return MISSED if stream else FAILED
    words(registers)[ZERO], words(registers)[STREAM] = 0, raw.unbox(stream)
    raw.drop(stream)
    return FAILED if raw.has_failed() else 1


@jit
def _run_family(settings: int, family: int, whole: Reading) -> int:
    if family == item(settings, _SETTINGS.none):
        return MISSED
    shortcut = raw.attribute(family, item(settings, _SETTINGS.shortcut_name))
    if not shortcut:
        return FAILED
    is_open = shortcut != item(settings, _SETTINGS.none)
    result = _find_stream(settings, shortcut, whole.registers) if is_open else MISSED
    if result > 0:
        result = _run_first_that_fits(shortcut, whole.registers, whole.arrays)
    raw.drop(shortcut)
    return result


# The two forms of call


@jit
def _run_call(settings: int, op: int, arguments: int, options: int) -> int:
    registers = stack(FIRST_INPUT + _MOST_ARGUMENTS * (1 + 2 * _MOST_AXES))
    arrays, key = stack(FIRST_ARRAY + _MOST_ARGUMENTS), stack(2 + _KIND_FIELDS * _MOST_ARGUMENTS)
    words(arrays)[ARGUMENTS], words(key)[0], words(key)[1] = arguments, op, options
    whole = Reading(registers, arrays, key)

    lengths = raw.call(item(settings, _SETTINGS.lengths_of), 1, op, 0)
    if not lengths:
        return FAILED
    count, result = _read_arguments(settings, lengths, arguments, whole)
    if result > 0:
        packed = raw.pack(key, 2 + _KIND_FIELDS * count)
        family = raw.call(item(settings, _SETTINGS.find_family), 1, packed, 0) if packed else FAILED
        if family:
            result = _run_family(settings, family, whole)
        else:
            result = MISSED if raw.forget(item(settings, _SETTINGS.type_error)) else FAILED  # an unhashable option
        raw.drop(family)
        raw.drop(packed)

    raw.drop(lengths)
    raw.drop_all(arrays, FIRST_ARRAY, FIRST_ARRAY + count)
    raw.drop_all(key, 2, 2 + _KIND_FIELDS * count)
    return result


@jit
def _run_viewed(shortcut: int, numbers: int, objects: int) -> int:
    registers = stack(raw.tuple_size(numbers))
    for place in range(raw.tuple_size(numbers)):
        words(registers)[place] = raw.unbox(item(numbers, place))
    if raw.has_failed():  # a length that no word holds
        raw.forget_failure()
        return MISSED
    return _run_first_that_fits(shortcut, registers, objects)


def runner(settings: int, given: int, count: int) -> int:
    if count == 3:
        result = _run_call(settings, words(given)[0], words(given)[1], words(given)[2])
    else:
        result = _run_viewed(words(given)[0], words(given)[1], given + 16)
    return _keeping(item(settings, _SETTINGS.miss)) if result == MISSED else result
