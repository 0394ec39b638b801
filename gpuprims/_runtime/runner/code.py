"""The runner's machine code, which is cached like a CPU's loop, and the builtin that is made of it."""

import ctypes
import functools
import hashlib
from collections.abc import Callable
from pathlib import Path

import llvmlite.binding as llvm

from ..._backends import building
from ..._backends.cpu import linking
from .instructions import Settings

_FASTCALL = 0x80


class _MethodDefinition(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)


_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def recipe() -> building.Recipe:
    """The code suits any processor of this kind, so that a cache that was warmed elsewhere serves."""
    here = Path(__file__).parent
    sources = [*sorted(here.glob("*.py")), *(here.parent / "arrays").glob("*.py")]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    return building.Recipe(f"the runner {digest} for {llvm.get_process_triple()}", "runner.entries for any CPU", _build)


def _build() -> bytes:
    from ..._backends.cpu.compiler import compile_for_c
    from .entries import runner

    return compile_for_c(runner)


@functools.cache
def _definition() -> _MethodDefinition:
    packed = building.fetch(recipe())
    header = linking.header_of(packed)
    for name in header.imports:
        if name.startswith("Py"):
            llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    engine = linking.link(packed)
    definition = _MethodDefinition(b"runner", engine.get_function_address(header.entry), _FASTCALL)
    # They are never freed, since a daemon thread may be inside the code when the interpreter ends.
    ctypes.pythonapi.Py_IncRef(ctypes.py_object((engine, definition)))
    engine.detach()
    return definition


def make_runner(settings: Settings) -> Callable:
    """See `entries.py`."""
    return _new_builtin(ctypes.addressof(_definition()), settings, None)
