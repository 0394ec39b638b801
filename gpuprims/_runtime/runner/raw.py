"""All that the runner does beyond plain Numba: it reads memory, calls C, and calls CPython.

Addresses and objects are 64-bit integers. A CPython function that fails gives zero or -1, with an exception set.
"""

import collections
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..._device.numba_private import jit_inlined, jit_without_python

jit, jit_apart = jit_inlined, jit_without_python

_WORD = ir.IntType(64)


def fields_of(record: Any) -> Any:
    """The places of a named tuple's fields, by their names."""
    return collections.namedtuple(f"{record.__name__}Fields", record._fields)(*range(len(record._fields)))


# Memory


def _make_pointer(kind: types.Type) -> Any:
    @intrinsic
    def pointer(_: Any, address: Any) -> tuple:
        def emit(context: Any, builder: Any, signature: Any, given: list) -> Any:
            return builder.inttoptr(given[0], context.get_value_type(signature.return_type))

        return types.CPointer(kind)(types.int64), emit

    return pointer


words, halves, octets = map(_make_pointer, (types.int64, types.int32, types.uint8))


@intrinsic
def stack(_: Any, count: Any) -> tuple:
    """The address of so many words, which last until the calling function returns."""

    def emit(_: Any, builder: Any, __: Any, given: list) -> Any:
        return builder.ptrtoint(builder.alloca(_WORD, given[0]), _WORD)

    return types.int64(types.int64), emit


def make_symbol(name: str) -> Any:
    """A function that gives the address which is linked to this name."""

    @intrinsic
    def symbol(_: Any) -> tuple:
        def emit(_: Any, builder: Any, *__: Any) -> Any:
            return builder.ptrtoint(ir.GlobalVariable(builder.module, _WORD, name), _WORD)

        return types.int64(), emit

    return symbol


@intrinsic
def load_acquire(_: Any, address: Any) -> tuple:
    """A word that a GPU may be writing. What the GPU wrote before it is seen too."""

    def emit(_: Any, builder: Any, __: Any, given: list) -> Any:
        return builder.load_atomic(builder.inttoptr(given[0], _WORD.as_pointer()), "acquire", 8)

    return types.int64(types.int64), emit


def _make_checked(operation: str) -> Any:
    @intrinsic
    def checked(_: Any, left: Any, right: Any) -> tuple:
        def emit(context: Any, builder: Any, signature: Any, given: list) -> Any:
            pair = getattr(builder, operation)(*given)
            return context.make_tuple(builder, signature.return_type, [builder.extract_value(pair, k) for k in (0, 1)])

        return types.Tuple((types.int64, types.boolean))(types.int64, types.int64), emit

    return checked


checked_add, checked_multiply = map(_make_checked, ("sadd_with_overflow", "smul_with_overflow"))  # (result, overflows)


def _make_call(result: types.Type) -> Any:
    @intrinsic
    def call(_: Any, function: Any, arguments: Any) -> tuple:
        def emit(context: Any, builder: Any, _: Any, given: list) -> Any:
            members = (builder.extract_value(given[1], place) for place in range(len(arguments)))
            cast = [context.cast(builder, *pair, types.int64) for pair in zip(members, arguments, strict=True)]
            kind = ir.FunctionType(context.get_value_type(result), [_WORD] * len(cast))
            return builder.call(builder.inttoptr(given[0], kind.as_pointer()), cast)

        return result(types.int64, arguments), emit

    return call


# These call the address of a C function that takes a tuple's words, and returns an `int`, or a pointer.
call_c, call_c_for_pointer = map(_make_call, (types.int32, types.int64))


def external(name: str, arity: int, result: types.Type = types.int64) -> Any:
    """A C function that takes so many words."""
    return types.ExternalFunction(name, result(*[types.int64] * arity))


# CPython

# These give a new reference.
box = external("PyLong_FromLongLong", 1)
new_tuple = external("PyTuple_New", 1)
type_of = external("PyObject_Type", 1)
attribute = external("PyObject_GetAttr", 2)
vectorcall = external("PyObject_Vectorcall", 4)

keep = external("Py_IncRef", 1, types.void)
drop = external("Py_DecRef", 1, types.void)  # of zero, it does nothing

# These lend what they give.
checked_item = external("PyTuple_GetItem", 2)
next_entry = external("PyDict_Next", 4, types.int32)
bytes_of = external("PyBytes_AsString", 1)

unbox = external("PyLong_AsSsize_t", 1)
tuple_size = external("PyTuple_Size", 1)
is_true = external("PyObject_IsTrue", 1, types.int32)
set_contains = external("PySet_Contains", 2, types.int32)
has_failed = external("PyErr_Occurred", 0)
_failed_with = external("PyErr_ExceptionMatches", 1, types.int32)
forget_failure = external("PyErr_Clear", 0, types.void)
release_gil = external("PyEval_SaveThread", 0)
acquire_gil = external("PyEval_RestoreThread", 1, types.void)
_set_item = external("PyTuple_SetItem", 3, types.int32)


_TUPLE_HEADER = tuple.__basicsize__


@jit
def item(members: int, place: int) -> int:
    """Lends a member of a tuple that is known to have it."""
    return words(members + _TUPLE_HEADER)[place]


@jit
def call(function: int, count: int, first: int, second: int) -> int:
    """With up to two arguments."""
    arguments = stack(2)
    words(arguments)[0], words(arguments)[1] = first, second
    return vectorcall(function, arguments, count, 0)


@jit
def ask(function: int, count: int, argument: int) -> int:
    """Whether the result is true: 1 or 0, or -1 if the call failed."""
    answer = call(function, count, argument, 0)
    truth = is_true(answer) if answer else -1
    drop(answer)
    return truth


@jit
def forget(kind: int) -> bool:
    """Whether the exception was of this kind, and so has been cleared."""
    if not _failed_with(kind):
        return False
    forget_failure()
    return True


@jit
def pack(members: int, count: int) -> int:
    """A new tuple of the objects at an address."""
    packed = new_tuple(count)
    for place in range(count if packed else 0):
        keep(words(members)[place])
        _set_item(packed, place, words(members)[place])
    return packed


@jit
def drop_all(objects: int, first: int, stop: int) -> None:
    for place in range(first, stop):
        drop(words(objects)[place])
