"""Compiling a task into machine code that loops over a range of tasks and needs no Python."""

import functools
import itertools
import json
from types import SimpleNamespace
from typing import Any

import numba
from numba import types
from numba.core import base, codegen, compiler, compiler_lock

from ..._device.bits import I64
from ..._device.declarations import restrict
from ..._device.memory import generated
from ..._device.operands import OperandType, pack, parameter_type, pointer
from ..._model.captures import MOST_CAPTURED_BYTES, Typing
from ..._model.plan import Kernel
from ..._model.rebuild import Compiler
from ..frontend import remembering, with_fewer_passes

# Not `parallel=True`, which breaks forked children and concurrent callers; not `cache=True`, which misses closures.
_jit = functools.partial(numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


class _Inlined(codegen.JITCodeLibrary):
    """A helper's code. It is only ever inlined, so it is neither optimised nor turned into machine code by itself."""

    codegen = SimpleNamespace(set_env=lambda *_: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        return 0


class _HelperPipeline(compiler.Compiler):
    def define_pipelines(self) -> list:
        self.state.library = _Inlined(self.state.targetctx.codegen(), self.state.func_id.func_qualname)
        return with_fewer_passes(compiler.Compiler.define_pipelines)(self)


def _return_type(function: Any, arguments: tuple) -> types.Type:
    function.compile(arguments)
    return function.overloads[arguments].signature.return_type


def _declare(function: Any, typing: Typing) -> None:
    function._compiler.locals = dict(typing.locals)
    restrict(function, typing, function.compile)


COMPILER = Compiler(_jit(forceinline=True, pipeline_class=_HelperPipeline), _return_type, _declare, MOST_CAPTURED_BYTES)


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
    """A line of JSON that describes the object code, then the object code."""
    task, read_arguments = (
        kernel.make(kernel.config, COMPILER),
        _make_read_arguments(tuple(map(parameter_type, kernel.signature))),
    )

    @_jit
    def loop(words: int, first: int, stop: int) -> None:
        arguments = read_arguments(words)
        for number in range(first, stop):
            task(number, *arguments)

    signature = (types.int64,) * 3
    with compiler_lock.global_compiler_lock, remembering(base):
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
