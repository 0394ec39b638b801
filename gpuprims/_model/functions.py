"""A snapshot of a Python function that gets compiled in."""

import functools
import hashlib
import os
import weakref
from collections.abc import Callable
from types import FunctionType, MethodType
from typing import Any

from .captures import Frozen, Node, Opaque, Source, describe, leaves, spelled
from .rebuild import Compiler, rebuild

# A function's repr, and so the name of each kernel that has it, may carry these marks.
USERS = "[a user's]"
TRANSIENT = "[transient]"  # its code may hold addresses, and so serves only the process that compiled it

_LARGEST_CONSTANT = 10**6  # bytes; Numba reaches a larger array by its address
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


class Function:
    """A function as it stood when it was passed. Two that mean the same are one object, so comparing them is free."""

    def __init__(self, description: Node, fingerprint: str) -> None:
        parts = set(leaves(description))
        self.description = description
        self.captured_bytes = sum(part.array.nbytes for part in parts if isinstance(part, Frozen))
        is_ours = isinstance(description, Source) and description.code.co_filename.startswith(_PACKAGE)
        is_transient = self.captured_bytes > _LARGEST_CONSTANT or any(isinstance(part, Opaque) for part in parts)
        self._text = f"Function({fingerprint}{USERS * (not is_ours)}{TRANSIENT * is_transient})"

    @staticmethod
    def of(function: Callable, role: str = "op") -> "Function":
        return function if isinstance(function, Function) else Function.described(description_of(function, role))

    @staticmethod
    def described(description: Node) -> "Function":
        return _by_description.get(description) or _interned(description)

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple:
        return _interned, (self.description,)

    @property
    def plain(self) -> Callable:
        """As Python, which another function can call."""
        return rebuild(self.description, _UNCOMPILED)

    def __call__(self, *arguments: Any) -> Any:
        return self.plain(*arguments)

    @property
    def name(self) -> str:
        if isinstance(self.description, Source):
            code = self.description.code
            return f"{code.co_name} ({code.co_filename}, line {code.co_firstlineno})"
        return getattr(self.description.value, "__name__", repr(self.description.value))

    def compiled(self, compiler: Compiler, arity: int, captured: int = 0) -> Callable:
        """The function and its helpers, jitted, taking exactly `arity` arguments.

        If so many of its first parameters stand for `captured` floats, it takes a tuple of those, and one value.
        """
        if self.captured_bytes > compiler.most_captured_bytes:
            raise TypeError(
                f"it captures arrays of {self.captured_bytes} bytes, and the limit on this device is "
                f"{compiler.most_captured_bytes >> 10} KiB; pass them as data"
            )
        source, function = self.description, rebuild(self.description, compiler)
        defaults: tuple = ()
        if isinstance(source, Source):
            spare = source.code.co_argcount - arity - captured
            if 0 < spare <= len(source.defaults):  # device functions cannot fill these in themselves
                defaults = getattr(function, "py_func", function).__defaults__[-spare:]
            elif not (source.typing or captured):
                return function
        if captured:
            return compiler.jit(lambda floats, value: function(*(floats + (value,) + defaults)))
        if arity == 1:
            return compiler.jit(lambda value: function(*((value,) + defaults)))
        return compiler.jit(lambda left, right: function(*((left, right) + defaults)))


_UNCOMPILED = Compiler(lambda function: function, lambda *_: None, lambda *_: None, 0)

# A repeated lambda is found by its description, without being spelled out and digested again.
_by_description: weakref.WeakValueDictionary[Node, Function] = weakref.WeakValueDictionary()
_by_name: weakref.WeakValueDictionary[str, Function] = weakref.WeakValueDictionary()


def _interned(description: Node) -> Function:
    function = Function(description, hashlib.sha256(spelled(description).encode()).hexdigest())
    return _by_description.setdefault(description, _by_name.setdefault(repr(function), function))


def description_of(function: Callable, role: str) -> Node:
    if type(function) is not FunctionType:
        if isinstance(function, Function):
            return function.description
        _check_compilable(function, role)
    return describe(function)


def _check_compilable(function: Any, role: str) -> None:
    is_object = isinstance(type(function).__call__, FunctionType) and not type(function).__module__.startswith("numba")
    if is_object or isinstance(function, functools.partial | MethodType):
        kind = "functools.partial" if isinstance(function, functools.partial) else type(function).__name__
        raise TypeError(f"{role} is a {kind}, which Numba cannot compile; write it as a function or a lambda")
