"""Compiling a task into machine code that loops over a range of tasks and needs no Python."""

import inspect
import itertools
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm
from numba import types

from ..._device.bits import I64
from ..._device.declarations import restrict
from ..._device.memory import generated
from ..._device.numba_private import declare_locals, jit_inlined, jit_without_python, object_code
from ..._device.operands import OperandType, pack, parameter_type, pointer
from ..._model.captures import MOST_CAPTURED_BYTES, Typing
from ..._model.plan import Kernel
from ..._model.rebuild import Compiler
from . import linking


def _return_type(function: Any, arguments: tuple) -> types.Type:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


def _declare(function: Any, typing: Typing) -> None:
    declare_locals(function, dict(typing.locals))
    restrict(function, typing, function.compile)


COMPILER = Compiler(jit_inlined, _return_type, _declare, MOST_CAPTURED_BYTES)


def _make_read_arguments(kinds: tuple[types.Type, ...]) -> Any:
    @generated(lambda _: types.Tuple(kinds))
    def read_arguments(context: Any, builder: Any, _: Any, address: Any) -> list:
        base = pointer(builder, address, I64)
        words = (builder.load(builder.gep(base, [I64(place)])) for place in itertools.count())

        def read(kind: types.Type) -> Any:
            if isinstance(kind, OperandType):
                return pack(builder, list(itertools.islice(words, len(kind))))
            return next(words) if kind == types.int64 else context.make_tuple(builder, kind, list(map(read, kind)))

        return list(map(read, kinds))

    return read_arguments


def compile_loop(kernel: Kernel) -> bytes:
    task = kernel.make(kernel.config, COMPILER)
    read_arguments = _make_read_arguments(tuple(map(parameter_type, kernel.signature)))

    @jit_without_python
    def loop(words: int, first: int, stop: int) -> None:
        arguments = read_arguments(words)
        for number in range(first, stop):
            task(number, *arguments)

    compiled = object_code(loop, (types.int64,) * 3)
    return linking.pack(linking.Header(compiled.entry, compiled.imports, compiled.portable), compiled.code)


# Numba's convention puts places for the result and an exception first, and returns a status.
_C_CONVENTION = """
declare i32 @"{inner}"(i64*, i8*, {words})
define i64 @{name}({words}) {{
    %result = alloca i64
    %exception = alloca i8, i32 8, align 8
    call i32 @"{inner}"(i64* %result, i8* %exception, {words})
    %word = load i64, i64* %result
    ret i64 %word
}}
"""


def compile_for_c(function: Callable[..., int]) -> bytes:
    """A function of words that never raises, as C would call it, for any processor of this one's kind."""
    names = inspect.signature(function).parameters
    jitted, signature = jit_without_python(function), (types.int64,) * len(names)
    compiled = object_code(jitted, signature)
    words = ", ".join(f"i64 %{name}" for name in names)
    module = llvm.parse_assembly(jitted.inspect_llvm(signature))
    module.link_in(llvm.parse_assembly(_C_CONVENTION.format(name=function.__name__, inner=compiled.entry, words=words)))
    code = linking.plainest_machine().emit_object(module)
    return linking.pack(linking.Header(function.__name__, compiled.imports), code)
