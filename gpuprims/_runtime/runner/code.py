"""The runner's machine code, which is cached like a CPU's loop, and the builtin that is made of it."""

import ctypes
import functools
import hashlib
import importlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import llvmlite.binding as llvm

from ..._backends import building
from ..._backends.cpu import linking
from .instructions import Settings

_FASTCALL = 0x80

Kept = TypeVar("Kept")


class _MethodDefinition(ctypes.Structure):
    _fields_ = ("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p)


_new_builtin = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


def recipe_for(module: str, function: str, sources: Iterable[Path] = ()) -> building.Recipe:
    """Of an entry that is made of the runner's parts and of these further files.

    The code suits any processor of this kind, so that a cache that was warmed elsewhere serves.
    """
    here = Path(__file__).parent
    files = sorted([*here.glob("*.py"), *(here.parent / "arrays").glob("*.py"), *sources])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    description = f"{module}.{function} {digest} for {llvm.get_process_triple()}"
    title = f"{'.'.join(module.split('.')[-2:])} for any CPU"
    return building.Recipe(description, title, functools.partial(_build, module, function))


def recipe() -> building.Recipe:
    return recipe_for(f"{__package__}.entries", "runner")


def _build(module: str, function: str) -> bytes:
    from ..._backends.cpu.compiler import compile_for_c

    return compile_for_c(getattr(importlib.import_module(module), function))


def address_of(entry: building.Recipe) -> int:
    """The code is never freed, since a daemon thread may be inside it when the interpreter ends."""
    packed = building.fetch(entry)
    header = linking.header_of(packed)
    for name in header.imports:
        if name.startswith("Py"):
            llvm.add_symbol(name, ctypes.cast(ctypes.pythonapi[name], ctypes.c_void_p).value)
    return keep_for_good(linking.link(packed)).get_function_address(header.entry)


def keep_for_good(value: Kept) -> Kept:
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
    return value


@functools.cache
def _definition() -> _MethodDefinition:
    return keep_for_good(_MethodDefinition(b"runner", address_of(recipe()), _FASTCALL))


def make_runner(settings: Settings) -> Callable:
    """See `entries.py`."""
    return _new_builtin(ctypes.addressof(_definition()), settings, None)
