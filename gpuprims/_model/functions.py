"""Python functions that get compiled in: when two are equal, and how one reaches a compiler."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, NamedTuple

import numpy as np

Jit = Callable[[Callable], Callable]


class Compiler(NamedTuple):
    """Numba, set up for one backend."""

    jit: Jit
    return_type: Callable[[Any, tuple], Any]  # of a jitted function, for these argument types


# Numba has its own versions of these libraries' functions, so their source is not ours to read.
_KNOWN_TO_NUMBA = ("builtins", "math", "cmath", "operator", "numpy", "numba")


@dataclass(frozen=True)
class Function:
    """A function as it stands now. Two are equal when their code and everything they capture are."""

    fingerprint: str
    python: Callable = field(compare=False, repr=False)

    @classmethod
    def of(cls, function: Callable) -> "Function":
        if isinstance(function, Function):
            return function
        return cls(hashlib.sha256(repr(_describe(function, (), [])).encode()).hexdigest(), function)

    def __call__(self, *arguments: Any) -> Any:
        return self.python(*arguments)

    @property
    def name(self) -> str:
        function = _unwrapped(self.python)
        if isinstance(function, FunctionType):
            code = function.__code__
            return f"{function.__name__} ({code.co_filename}, line {code.co_firstlineno})"
        return getattr(function, "__name__", repr(function))

    def compiled(self, jit: Jit, arity: int) -> Callable:
        """The function, and the helpers it calls, under `jit`, taking exactly `arity` arguments."""
        function = _rebuilt(self.python, jit, {})
        source = _unwrapped(self.python)
        defaults: tuple = ()
        if _has_source(source):
            spare = source.__code__.co_argcount - arity
            if not 0 < spare <= len(source.__defaults__ or ()):
                return function
            defaults = source.__defaults__[-spare:]  # device functions cannot fill these in themselves
        if arity == 1:
            return jit(lambda value: function(*((value,) + defaults)))
        return jit(lambda left, right: function(*((left, right) + defaults)))


def _unwrapped(value: Any) -> Any:
    return getattr(value, "py_func", value) if type(value).__module__.startswith("numba") else value


def _has_source(value: Any) -> bool:
    return isinstance(value, FunctionType) and (value.__module__ or "").partition(".")[0] not in _KNOWN_TO_NUMBA


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet; the compiler will say so
        return None


def _describe(value: Any, names: tuple[str, ...], seen: list[int]) -> Any:
    """Plain data whose repr changes whenever the compiled meaning of `value` does."""
    value = _unwrapped(value)
    if isinstance(value, tuple):
        return getattr(value, "_fields", ()), [_describe(item, names, seen) for item in value]
    if isinstance(value, np.ndarray | np.generic):
        return str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, CodeType):
        constants = _describe(value.co_consts, names, seen)
        return value.co_code, value.co_argcount, value.co_names, value.co_exceptiontable, constants
    if isinstance(value, ModuleType) and value.__name__.partition(".")[0] in _KNOWN_TO_NUMBA:
        return value.__name__
    if isinstance(value, ModuleType) or _has_source(value):
        if id(value) in seen:
            return seen.index(id(value))
        return _describe_scope(value, names, [*seen, id(value)])
    if isinstance(value, FunctionType):
        return value.__module__, value.__qualname__
    return repr(value)


def _describe_scope(owner: Any, names: tuple[str, ...], seen: list[int]) -> Any:
    """A function with what it captures, or the attributes of a module that the function at hand names."""
    if isinstance(owner, ModuleType):
        scope, parts = vars(owner), ()
    else:
        scope, names = owner.__globals__, tuple(_names(owner.__code__))
        parts = (owner.__code__, owner.__defaults__, *map(_contents, owner.__closure__ or ()))
    return _describe(parts, names, seen), [
        (name, _describe(scope[name], names, seen)) for name in names if name in scope
    ]


def _captured(value: Any, names: set[str], jit: Jit, done: dict[int, Callable]) -> Any:
    """Helpers are also reached through the user's own modules, as in `helpers.clamp(a + b)`."""
    if not isinstance(value, ModuleType) or value.__name__.partition(".")[0] in _KNOWN_TO_NUMBA:
        return _rebuilt(value, jit, done)
    copy = ModuleType(value.__name__)
    vars(copy).update({name: _rebuilt(vars(value)[name], jit, done) for name in names & set(vars(value))})
    return copy


def _rebuilt(value: Any, jit: Jit, done: dict[int, Callable]) -> Any:
    """A copy of a function whose helpers are compiled by `jit` too, whatever decorator they had."""
    function = _unwrapped(value)
    if not _has_source(function):
        return value
    if id(function) not in done:
        scope = dict(function.__globals__)
        cells = tuple(CellType() for _ in function.__closure__ or ())
        done[id(function)] = jit(
            FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
        )
        names = set(_names(function.__code__))
        for name in names & set(scope):
            scope[name] = _captured(scope[name], names, jit, done)
        for cell, original in zip(cells, function.__closure__ or (), strict=True):
            cell.cell_contents = _captured(_contents(original), names, jit, done)
    return done[id(function)]
