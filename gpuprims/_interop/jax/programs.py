"""Planning a lowered call, and filing its program where the handler will find it.

XLA's own program names ours by a digest of all that it does. A process lowers a function before it looks in JAX's
persistent cache, so whatever it finds there names a program that has just been filed, and never an older one.
"""

import ctypes
import functools
import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import jax
import llvmlite.binding as llvm

from ..._backends import backend_for, cache, guard
from ..._backends.cuda import driver
from ..._backends.protocol import HOST, Backend
from ..._gradients.recording import leaves
from ..._model import dtypes
from ..._model.plan import EPOCH, STATUS, WORKSPACE
from ..._model.traces import Trace
from ..._model.views import Word
from ..._runtime.arrays.described import Request
from ..._runtime.call import Result
from ..._runtime.program import Program, plain_program
from ..._runtime.runner import code
from ..._runtime.runner.instructions import ZERO, Executable, Step
from ..._runtime.runner.writer import Writer
from .structures import BUCKETS, SHELF_SYMBOL, Entry, Shelf

TARGET = "gpuprims"

_SHELF = code.keep_for_good(
    Shelf(
        unknown=b"gpuprims has no program for this call in this process; trace its function again here",
        not_launched=b"the CUDA driver refused a kernel of gpuprims, perhaps after an earlier fault on the GPU",
        raised=b"op or transform raised an exception; it must return a value for every input",
    )
)
# XLA does not say when it has done with a program, so they and their kernels stay.
_kept: dict[tuple[int, int], tuple[Entry, Executable]] = code.keep_for_good({})  # by digest and device


class Filed(NamedTuple):
    digest: int
    results: list[Result]  # XLA's buffers are the call's arrays, and then these
    returned: list[int]  # the places among those of what the op returns


def file_program(requests: dict[int, Request]) -> Filed:
    """For each device on which the call may run. Errors of planning and compiling are raised here."""
    with guard.lock:
        programs = {device: plain_program(one, backend_for(device).chip) for device, one in requests.items()}
        request, first = next(iter(requests.values())), next(iter(programs.values()))

        # Which buffer has each slot's address, or else what is in it.
        scratch = {
            WORKSPACE: max(program.plan.workspace for program in programs.values()),
            STATUS: max(program.plan.status_bytes for program in programs.values()),
        }
        results = first.call.results | {slot: Result((size,), "uint8") for slot, size in scratch.items() if size}
        arrays = [slot for slot, argument in enumerate(first.call.arguments) if argument.device is not None]
        buffers, constants = [*arrays, *results], {WORKSPACE: 0, STATUS: 0, EPOCH: 1} | _numbers_of(request, first)

        doings = [program.plan.launches for program in programs.values()]
        content = hashlib.sha256(cache.environment() + repr((doings, results, buffers, constants)).encode())
        digest = int.from_bytes(content.digest()[:8], signed=True)
        for device, program in programs.items():
            if (digest, device) not in _kept:
                _shelve(digest, device, _assembled(program, backend_for(device), buffers, constants))
        return Filed(digest, list(results.values()), list(map(buffers.index, leaves(first.call.returned))))


def _numbers_of(request: Request, program: Program) -> dict[int, int]:
    words = {}
    for low, high, name, argument in program.call.scalars:
        words[low], words[high] = dtypes.encode(request.viewed[program.read.places[low]].array, name, argument)
    return words


def _assembled(program: Program, backend: Backend, buffers: list[int], constants: dict[int, int]) -> Executable:
    """A program repeats its epochs, as a captured graph does, so it clears its status."""
    plan, writer = program.plan, Writer(Trace(), list(map(str, buffers)), 0)

    def term_of(word: Word | int) -> tuple[int, int]:
        if not isinstance(word, Word):
            return ZERO, word
        if word.slot in buffers:
            return writer.register(str(word.slot)), word.offset
        return ZERO, constants[word.slot] + word.offset

    if plan.status_bytes:
        writer.step(Step.CLEAR, driver.address_of("cuMemsetD8Async"), writer.register(str(STATUS)), plan.status_bytes)
    for launcher, launch in zip(backend.launchers(plan), plan.launches, strict=True):
        writer.launch(launcher, launch, term_of)
    writer.step(Step.RETURN, writer.constant(None))
    return writer.finished()


def _shelve(digest: int, device: int, executable: Executable) -> None:
    """At the end of its chain, which a handler that is running meanwhile does not reach."""
    _register_handler("cpu" if device == HOST else "CUDA")
    context = backend_for(device).context
    entry = Entry(digest, context.handle, context.get_current, executable.code)
    _kept[digest, device] = entry, executable
    link: Any = ctypes.c_size_t.from_buffer(_SHELF.chains, 8 * (digest % BUCKETS))
    while link.value:
        link = ctypes.c_size_t.from_address(link.value + Entry.following.offset)
    link.value = ctypes.addressof(entry)


@functools.cache
def _handler() -> int:
    ctypes.CDLL(None).fegetenv(_SHELF.environment)
    llvm.add_symbol(SHELF_SYMBOL, ctypes.addressof(_SHELF))
    return code.address_of(code.recipe_for(f"{__package__}.handler", "handle", Path(__file__).parent.glob("*.py")))


@functools.cache
def _register_handler(platform: str) -> None:
    jax.ffi.register_ffi_target(TARGET, jax.ffi.pycapsule(ctypes.c_void_p(_handler())), platform=platform)
