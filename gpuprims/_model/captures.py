"""A Python function, with everything that it names, as plain hashable data.

The compiler is only ever given what `rebuild.py` makes from such a description. So nothing can change a compiled
function's meaning without changing its description, and nothing that the function does not name is kept alive.
"""

import dis
import enum
import functools
import hashlib
import os
import struct
import sys
import weakref
from collections.abc import Iterator
from types import CellType, CodeType, EllipsisType, FunctionType, ModuleType, NoneType
from typing import Any, NamedTuple

import numpy as np

from . import ratios

MOST_CAPTURED_BYTES = 64 << 20
LONGEST_CAPTURED_TUPLE = 1000  # Numba's own limit

# Numba has its own versions of these libraries' functions, so they are known by name and their source is not read.
_LIBRARIES = ("builtins", "math", "cmath", "operator", "_operator", "numpy", "numba")
_EXACT_TYPES = frozenset((bool, int, str, bytes, range, NoneType, EllipsisType))  # if equal, they mean the same

Node = Any  # one of the records below
Scope = tuple[tuple[str, Node], ...]


class Constant(NamedTuple):
    kind: Any  # a Python type or a NumPy dtype, which tells 1 from True
    value: Any  # floats are given by their bits, which tell 0.0 from -0.0


class Container(NamedTuple):
    kind: Any  # tuple, frozenset, slice, or a `TupleClass`
    items: tuple[Node, ...]


class TupleClass(NamedTuple):
    name: str
    fields: tuple[str, ...]
    defaults: Node


class EnumClass(NamedTuple):
    base: Any
    name: str
    members: Scope


class EnumMember(NamedTuple):
    owner: EnumClass
    value: Node


class Named(NamedTuple):
    """An object of a known library, which its name describes completely."""

    name: str
    value: Any


class Module(NamedTuple):
    name: str
    attributes: Scope  # those that the function at hand names


class Typing(NamedTuple):
    """What a Numba decorator declared."""

    signatures: tuple
    locals: tuple
    is_ufunc: bool  # then the first signature that the arguments cast to safely is used, not the closest


class Source(NamedTuple):
    code: CodeType
    parameters: tuple[str, ...]  # left out where no caller can use them as keywords
    scope: Scope
    cells: tuple[Node, ...]
    defaults: tuple[Node, ...]
    keyword_defaults: Scope
    typing: Typing | None


class Again(NamedTuple):
    """A function or module that has been met already."""

    number: int  # in the order of meeting


class Frozen:
    """A copy of an array. Equal ones are one object, since compiled code may hold its address."""

    def __init__(self, dtype: np.dtype, shape: tuple[int, ...], data: bytes) -> None:
        self.array = np.ndarray(shape, dtype, data)
        self._text = f"Frozen({dtype!r}, {shape}, {hashlib.sha256(data).hexdigest()})"

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple:
        return _frozen, (self.array,)


class Opaque:
    """What cannot be described, and so must not reach the cache on disk. Without an identity it equals nothing else."""

    def __init__(self, value: Any) -> None:
        self.value, self._salt = value, os.urandom(8).hex()

    def __repr__(self) -> str:
        return f"Opaque({self._salt})"

    def __reduce__(self) -> tuple:
        return _opaque, (self.value,)


_frozen_arrays: weakref.WeakValueDictionary[tuple, Frozen] = weakref.WeakValueDictionary()
_opaque_objects: weakref.WeakValueDictionary[tuple, Opaque] = weakref.WeakValueDictionary()
_library_objects: dict[int, Named] = {}  # by id


def _frozen(array: np.ndarray) -> Frozen:
    key = array.dtype, array.shape, array.tobytes()
    return _frozen_arrays.get(key) or _frozen_arrays.setdefault(key, Frozen(*key))


def _opaque(value: Any) -> Opaque:
    """Numba knows foreign functions by their identity, and GPU arrays by their address."""
    interface = getattr(value, "__cuda_array_interface__", None)
    if not (callable(value) or interface):
        return Opaque(value)
    return _opaque_objects.setdefault((id(value), repr(interface)), Opaque(value))


def describe(function: Any) -> Node:
    return _Walk().node(function, ())


class _Walk:
    def __init__(self) -> None:
        self.met: dict[Any, int] = {}
        self.captured_bytes = 0
        self.recurses = False

    def node(self, value: Any, attributes: tuple[str, ...]) -> Node:
        """`attributes` are those that the function at hand may ask of a module."""
        kind = type(value)
        if kind in _EXACT_TYPES:
            return Constant(kind, value)
        if kind is float or kind is complex:
            return Constant(kind, struct.pack("dd", value.real, value.imag))
        if kind is FunctionType and value.__module__ == ratios.__name__:
            return Named(value.__name__, value)
        if kind is FunctionType and not (value.__module__ or "").startswith(_LIBRARIES):
            return self.source(value, value, None)
        if named := _library_objects.get(id(value)):
            return named
        if isinstance(value, np.ndarray):
            return self.array(value)
        if isinstance(value, np.generic):
            return Constant(value.dtype, value.tobytes())
        if isinstance(value, tuple) or kind in (frozenset, slice):
            return self.items(value, attributes)
        if name := _library_name(value):
            return _library_objects.setdefault(id(value), Named(name, value))
        if isinstance(value, ModuleType):
            return self.module(value, attributes)
        if kind is FunctionType:
            return self.source(value, value, None)
        if kind.__module__.startswith("numba") and (decorated := _undecorated(value)):
            return self.source(value, *decorated)
        if isinstance(value, np.dtype) or kind.__module__.startswith(("numba.core.types", "numba.cuda.types")):
            return Named(repr(value), value)
        if isinstance(value, enum.Enum):
            return EnumMember(self.enum_class(kind), self.node(value.value, ()))
        if isinstance(value, enum.EnumMeta):
            return self.enum_class(value)
        if isinstance(value, type) and issubclass(value, tuple) and hasattr(value, "_fields"):
            return self.tuple_class(value)
        return _opaque(value)

    def again(self, key: Any) -> Again | None:
        if key not in self.met:
            self.met[key] = len(self.met)
            return None
        self.recurses = True
        return Again(self.met[key])

    def source(self, decorated: Any, function: Any, typing: Typing | None) -> Source | Again:
        is_helper = bool(self.met)
        if again := self.again(id(decorated)):
            return again
        code = function.__code__
        names, attributes = _names_in(code)
        scope: Scope = ()
        keywords: Scope = ()
        cells: tuple = ()
        defaults: tuple = ()
        if function.__defaults__:
            defaults = tuple([self.node(value, attributes) for value in function.__defaults__])
        if function.__kwdefaults__:
            keywords = self.scope(iter(function.__kwdefaults__.items()), attributes)
        if names:
            scopes = function.__globals__, function.__builtins__
            found = ((name, scopes[name not in scopes[0]].get(name, _UNSET)) for name in names)
            scope = self.scope(found, attributes)
        if function.__closure__:
            cells = tuple([self.node(_contents(cell), attributes) for cell in function.__closure__])
        parameters = code.co_varnames if is_helper or self.recurses or keywords else ()
        return Source(code, parameters, scope, cells, defaults, keywords, typing)

    def scope(self, found: Iterator[tuple[str, Any]], attributes: tuple[str, ...]) -> Scope:
        return tuple([(name, self.node(value, attributes)) for name, value in found if value is not _UNSET])

    def module(self, module: ModuleType, attributes: tuple[str, ...]) -> Module | Again:
        found = ((name, vars(module).get(name, _UNSET)) for name in attributes)
        return self.again((id(module), attributes)) or Module(module.__name__, self.scope(found, attributes))

    def array(self, array: np.ndarray) -> Frozen | Opaque:
        self.captured_bytes += array.nbytes
        if self.captured_bytes > MOST_CAPTURED_BYTES:
            raise TypeError(
                f"a function captures arrays of {self.captured_bytes} bytes; the limit is {MOST_CAPTURED_BYTES >> 20} "
                "MiB, so pass them as data"
            )
        return Opaque(array) if array.dtype.hasobject or isinstance(array, _masked_array()) else _frozen(array)

    def items(self, value: Any, attributes: tuple[str, ...]) -> Container:
        kind = type(value)
        members = (value.start, value.stop, value.step) if kind is slice else value
        if len(members) > LONGEST_CAPTURED_TUPLE:
            raise TypeError(
                f"a function captures a tuple of {len(members)}; the limit is {LONGEST_CAPTURED_TUPLE}, so use an array"
            )
        items = [self.node(member, attributes) for member in members]
        if isinstance(value, tuple):
            return Container(self.tuple_class(kind) if hasattr(kind, "_fields") else tuple, tuple(items))
        return Container(kind, tuple(sorted(items, key=repr) if kind is frozenset else items))

    def tuple_class(self, kind: Any) -> TupleClass:
        return TupleClass(kind.__name__, kind._fields, self.node(kind.__new__.__defaults__, ()))

    def enum_class(self, kind: Any) -> EnumClass:
        base = next(base for base in (enum.IntFlag, enum.Flag, enum.IntEnum, enum.Enum) if issubclass(kind, base))
        members = ((name, member.value) for name, member in kind.__members__.items())
        return EnumClass(base, kind.__name__, self.scope(members, ()))


_UNSET = object()


def _masked_array() -> Any:
    return getattr(sys.modules.get("numpy.ma"), "MaskedArray", ())


def _contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # not assigned yet; the compiler will say so
        return None


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals and the attributes that this code reads, with that of the functions defined inside it."""
    steps = list(dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
    attributes = {step.argval for step in steps if step.opname in ("LOAD_ATTR", "LOAD_METHOD")}
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            names.update(_names_in(inner)[0])
            attributes.update(_names_in(inner)[1])
    return tuple(sorted(names)), tuple(sorted(attributes))


def _library_name(value: Any) -> str | None:
    """The name under which one of the known libraries has this very object."""
    if isinstance(value, ModuleType):
        is_known = value.__name__.partition(".")[0] in _LIBRARIES and sys.modules.get(value.__name__) is value
        return value.__name__ if is_known else None
    home = "numpy" if isinstance(value, np.ufunc) else str(getattr(value, "__module__", ""))
    name = getattr(value, "__name__", "")
    is_known = home.partition(".")[0] in _LIBRARIES and getattr(sys.modules.get(home), name, None) is value
    return f"{home}.{name}" if is_known else None


def _undecorated(value: Any) -> tuple[FunctionType, Typing | None] | None:
    """The function under `njit`, `cuda.jit` or `vectorize`, and what the decorator declared of its types.

    These members are private to Numba, and known in the same versions as those in `_device/numba_private.py`.
    """
    is_ufunc = hasattr(value, "_frozen")
    dispatcher: Any = getattr(value, "_dispatcher", None) if is_ufunc else value
    if not isinstance(function := getattr(dispatcher, "py_func", None), FunctionType):
        return None
    is_closed = value._frozen if is_ufunc else not getattr(value, "_can_compile", True)
    signatures = tuple(overload.signature for overload in dispatcher.overloads.values()) if is_closed else ()
    declared = tuple(getattr(dispatcher, "locals", {}).items())
    return function, Typing(signatures, declared, is_ufunc) if signatures or declared else None


def spelled(node: Node) -> str:
    """Text that is the same in any process for descriptions that mean the same, and differs for any others."""
    if isinstance(node, CodeType):
        constants = [
            (one.co_varnames, one) if isinstance(one, CodeType) else _Walk().node(one, ()) for one in node.co_consts
        ]
        arguments = node.co_argcount, node.co_posonlyargcount, node.co_kwonlyargcount, node.co_flags & _STARRED
        return spelled((node.co_code, node.co_names, node.co_exceptiontable, arguments, tuple(constants)))
    if isinstance(node, Named):
        return f"Named({node.name!r})"
    if isinstance(node, tuple):
        return f"{type(node).__name__}({', '.join(map(spelled, node))})"
    return repr(node)


_STARRED = 0x0C  # the flags of *args and **kwargs


def leaves(node: Node) -> Iterator[Any]:
    if isinstance(node, tuple) and not isinstance(node, Named):
        for member in node:
            yield from leaves(member)
    else:
        yield node
