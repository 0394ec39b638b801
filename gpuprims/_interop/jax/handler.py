"""The function that XLA calls, in plain Numba. It runs on XLA's threads, and never enters Python."""

import collections
import ctypes
from typing import Any

from numba import types

from ..._runtime.runner import launches, raw
from ..._runtime.runner.instructions import FIRST_INPUT, STREAM, ZERO, Header, Step
from ..._runtime.runner.raw import halves, jit, stack, words
from . import structures
from .structures import API_VERSION, BUCKETS, ENVIRONMENT_WORDS, FIT_FOR_CUDA_GRAPHS, INTERNAL_ERROR, METADATA_EXTENSION


def _offsets(structure: Any) -> Any:
    """Of its fields, by their names, and its size as `sizeof`."""
    offsets = {name: getattr(structure, name).offset for name, _ in structure._fields_}
    offsets["sizeof"] = ctypes.sizeof(structure)
    return collections.namedtuple(f"{structure.__name__}Offsets", offsets)(**offsets)


_FRAME, _ARGS, _ATTRS = map(_offsets, (structures.CallFrame, structures.Args, structures.Attrs))
_BUFFER, _SCALAR, _API = map(_offsets, (structures.Buffer, structures.Scalar, structures.Api))
_ERROR, _ASK_STREAM = map(_offsets, (structures.ErrorCreateArgs, structures.StreamGetArgs))
_EXTENSION, _METADATA, _VERSION = map(
    _offsets, (structures.MetadataExtension, structures.Metadata, structures.ApiVersion)
)
_SHELF, _ENTRY = map(_offsets, (structures.Shelf, structures.Entry))
_shelf = raw.make_symbol(structures.SHELF_SYMBOL)
_get_environment, _set_environment = (raw.external(name, 1, types.int32) for name in ("fegetenv", "fesetenv"))


@jit
def _word(address: int) -> int:
    return words(address)[0]


@jit
def _introduce(metadata: int) -> None:
    version = metadata + _METADATA.api_version
    halves(version + _VERSION.major_version)[0] = API_VERSION[0]
    halves(version + _VERSION.minor_version)[0] = API_VERSION[1]
    halves(metadata + _METADATA.traits)[0] = FIT_FOR_CUDA_GRAPHS


@jit
def _error(frame: int, message: int) -> int:
    """`message` is its offset on the shelf."""
    request = stack(_ERROR.sizeof // 8)
    words(request)[0], words(request)[1] = _ERROR.sizeof, 0
    words(request + _ERROR.message)[0] = _word(_shelf() + message)
    halves(request + _ERROR.errc)[0] = INTERNAL_ERROR
    return raw.call_c_for_pointer(_word(_word(frame + _FRAME.api) + _API.XLA_FFI_Error_Create), (request,))


@jit
def _find_stream(frame: int, registers: int) -> int:
    """Gives XLA's error, or zero."""
    request = stack(_ASK_STREAM.sizeof // 8)
    words(request)[0], words(request)[1] = _ASK_STREAM.sizeof, 0
    words(request + _ASK_STREAM.ctx)[0] = _word(frame + _FRAME.ctx)
    error = raw.call_c_for_pointer(_word(_word(frame + _FRAME.api) + _API.XLA_FFI_Stream_Get), (request,))
    words(registers)[STREAM] = _word(request + _ASK_STREAM.stream)
    return error


@jit
def _is_for_this_device(entry: int) -> bool:
    """XLA has made its device's context current. The CPU has none."""
    get_context, current = _word(entry + _ENTRY.get_context), stack(1)
    if not get_context:
        return True
    return not raw.call_c(get_context, (current,)) and _word(current) == _word(entry + _ENTRY.context)


@jit
def _find_entry(frame: int) -> int:
    """By the call's one attribute, the digest."""
    digest = _word(_word(_word(_word(frame + _FRAME.attrs + _ATTRS.attrs)) + _SCALAR.value))
    entry = words(_shelf() + _SHELF.chains)[digest % BUCKETS]
    while entry and not (_word(entry + _ENTRY.digest) == digest and _is_for_this_device(entry)):
        entry = _word(entry + _ENTRY.following)
    return entry


@jit
def _read_addresses(buffers: int, registers: int) -> int:
    """Gives the address of the next register."""
    count = _word(buffers + _ARGS.size)
    for place in range(count):
        words(registers)[place] = _word(words(_word(buffers + _ARGS.args))[place] + _BUFFER.data)
    return registers + 8 * count


@jit
def _loop(registers: int, parameters: int, at: int, stop: int) -> int:
    """XLA's threads flush subnormal numbers to zero, so it runs in the environment that a plain call has."""
    theirs = stack(ENVIRONMENT_WORDS)
    _get_environment(theirs)
    _set_environment(_shelf() + _SHELF.environment)
    status = launches.loop(registers, parameters, at, stop)
    _set_environment(theirs)
    return status


@jit
def _take_steps(frame: int, code: int, registers: int) -> int:
    """Sizes are constants here, so the code has no arithmetic, and its steps follow its header."""
    step, parameters = code + 8 * Header.LENGTH.value, stack(words(code)[Header.LONGEST_STEP.value])
    while words(step)[0] != Step.RETURN.value:
        kind, at = words(step)[0], step + 16
        step += 8 * words(step)[1]
        if kind == Step.LOOP.value:
            status = _loop(registers, parameters, at, step)
        elif kind == Step.LAUNCH.value:
            status = launches.launch(registers, parameters, at, step)
        else:
            status = launches.clear(registers, at)
        if status:
            return _error(frame, _SHELF.raised if kind == Step.LOOP.value else _SHELF.not_launched)
    return 0


def handle(frame: int) -> int:
    """Gives an `XLA_FFI_Error`, or zero."""
    extension = _word(frame + _FRAME.extension_start)
    if extension and halves(extension + _EXTENSION.type)[0] == METADATA_EXTENSION:
        _introduce(_word(extension + _EXTENSION.metadata))
        return 0

    entry = _find_entry(frame)
    if not entry:
        return _error(frame, _SHELF.unknown)
    code = _word(entry + _ENTRY.code)
    registers = stack(words(code)[Header.REGISTERS.value])
    words(registers)[ZERO] = 0
    _read_addresses(frame + _FRAME.rets, _read_addresses(frame + _FRAME.args, registers + 8 * FIRST_INPUT))
    error = _find_stream(frame, registers) if _word(entry + _ENTRY.get_context) else 0
    return error if error else _take_steps(frame, code, registers)
