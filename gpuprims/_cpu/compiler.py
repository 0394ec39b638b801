"""Compiling a task into machine code that loops over a range of tasks and needs no Python."""

import functools
import json
from typing import Any

import numba
from numba import types
from numba.core import cgutils

from .._core.operands import Access
from .._core.plan import Kernel
from .._jit.bits import I64
from .._jit.checks import Target
from .._jit.columns import ColumnsType, argument_types, pack, pointer
from .._jit.memory import generated

# Not `parallel=True`, which breaks forked children and concurrent callers; not `cache=True`, which misses closures.
_jit = functools.partial(numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def _return_type(function: Any, arguments: tuple) -> types.Type:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


TARGET = Target(_jit(forceinline=True), _return_type)


def make_local(count: int) -> Any:
    """`local()` gives room on the stack for `count` int64."""

    @generated(lambda: ColumnsType((Access("int64"),)))
    def local(_: Any, builder: Any, __: Any) -> Any:
        return pack(builder, [builder.ptrtoint(cgutils.alloca_once(builder, I64, size=count), I64)])

    return local


def _make_read_arguments(kinds: tuple[types.Type, ...]) -> Any:
    @generated(lambda _: types.Tuple(kinds))
    def read_arguments(_: Any, builder: Any, __: Any, address: Any) -> list:
        base, arguments, place = pointer(builder, address, I64), [], 0
        for kind in kinds:
            count = 1 if kind == types.int64 else len(kind)
            words = [builder.load(builder.gep(base, [I64(place + k)])) for k in range(count)]
            arguments.append(words[0] if kind == types.int64 else pack(builder, words))
            place += count
        return arguments

    return read_arguments


def compile_loop(kernel: Kernel) -> bytes:
    """A line of JSON that describes the object code, then the object code."""
    task, read_arguments = kernel.make(kernel.config), _make_read_arguments(argument_types(kernel.signature))

    @_jit
    def loop(words: int, first: int, stop: int) -> None:
        arguments = read_arguments(words)
        for number in range(first, stop):
            task(number, *arguments)

    signature = (types.int64,) * 3
    loop.compile(signature)
    result = loop.overloads[signature]
    library, module = result.library, result.library._final_module
    symbols = (*module.functions, *module.global_variables)
    header = {
        "portable": not library.has_dynamic_globals,  # else it holds addresses of this process
        "entry": result.fndesc.llvm_func_name,
        "imports": [symbol.name for symbol in symbols if symbol.is_declaration and not symbol.name.startswith("llvm.")],
    }
    return json.dumps(header).encode() + b"\n" + library._get_compiled_object()


def provide_numba_symbols() -> None:
    from numba.core.registry import cpu_target

    cpu_target.target_context.refresh()
