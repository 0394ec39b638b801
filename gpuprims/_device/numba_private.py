"""Every private member of Numba that we use. All are known in Numba 0.60 to 0.68, which is what setup.cfg allows.

The exception is `_undecorated` in `_model/captures.py`, which reads users' jitted functions without importing Numba.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numba
from numba import types
from numba.core import base, codegen, compiler, compiler_lock
from numba.core.registry import cpu_target
from numba.core.typing.templates import builtin_registry

_PACKAGE = __name__.partition(".")[0]

# Typing.


def type_of_global(value: Any) -> types.Type:
    """What compiled code sees when it names `value`. `typeof` alone does not know intrinsics or modules."""
    if isinstance(value, ModuleType):
        return types.Module(value)
    registered = (kind for known, kind in reversed(builtin_registry.globals) if known is value)
    return next(registered, None) or numba.typeof(value)


def compile_as(function: Callable, intrinsic: Any) -> None:
    """Compiled code that calls the plain `function` gets `intrinsic` instead."""
    builtin_registry.register_global(function, type_of_global(intrinsic))


def choose_overloads_by(jitted: Any, choose: Callable[[tuple], tuple]) -> None:
    """A call with some argument types gets the overload for `choose(those types)`."""
    closest = jitted.get_call_template
    jitted.get_call_template = lambda given, keywords: closest(choose(given), keywords)


def declare_locals(jitted: Any, kinds: dict[str, types.Type]) -> None:
    jitted._compiler.locals = kinds


# Shortcuts through the front end, which is most of the time of a first call. They change no code that comes out.
# numba-cuda has its own copy of the front end, to which `numba_cuda.py` applies them.

# For inner functions, `with`, `raise`, literals and array expressions. Users' functions may have those, and keep them.
_NEEDLESS_PASSES = frozenset((
    "with_lifting", "inline_closure_likes", "Rewrite dynamic raises", "make_function_op_code_to_jit_function",
    "inline_inlinables", "find_literally", "literal_unroll", "LiteralPropagation", "nopython_rewrites",
))  # fmt: skip


@contextlib.contextmanager
def replaced(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    """Only for a while, which must be under Numba's compiler lock."""
    usual = getattr(owner, name)
    setattr(owner, name, wrap(usual))
    try:
        yield
    finally:
        setattr(owner, name, usual)


@contextlib.contextmanager
def remembering(contexts: Any) -> Iterator[None]:
    """Answers that Numba would work out again and again. `contexts` is the module with the target's `BaseContext`."""
    with (
        replaced(types.Function, "get_call_type", _remembering_types),
        replaced(contexts, "_has_loc", _memoised),
        replaced(contexts.BaseContext, "get_abi_sizeof", _memoised),
    ):
        yield


def with_fewer_passes(define: Callable) -> Callable:
    def define_pipelines(compiler: Any) -> list:
        (pipeline,) = define(compiler)
        if _is_ours(compiler.state.func_id):
            pipeline.passes[:] = [pair for pair in pipeline.passes if pair[0].name() not in _NEEDLESS_PASSES]
            pipeline.finalize()
        return [pipeline]

    return define_pipelines


def with_lifetimes_once(post_process: Callable) -> Callable:
    """Numba finds where each variable dies after most passes. Of those that we keep, only the last needs to know."""

    def run(processor: Any, emit_dels: bool = False, **keywords: Any) -> None:
        if emit_dels or not _is_ours(processor.func_ir.func_id):
            post_process(processor, emit_dels, **keywords)

    return run


def _is_ours(identity: Any) -> bool:
    return (identity.func.__module__ or "").partition(".")[0] == _PACKAGE


@functools.cache
def _memoised(function: Callable) -> Callable:
    return functools.lru_cache(maxsize=1024)(function)


@functools.cache
def _remembering_types(resolve: Callable) -> Callable:
    """Numba finds the type of each `a + b` afresh, several times over, by trying every kind of addition."""
    remembered = functools.lru_cache(4096)(lambda function, context, kinds: resolve(function, context, kinds, {}))

    def get_call_type(function: Any, context: Any, kinds: Any, keywords: Any) -> Any:
        return resolve(function, context, kinds, keywords) if keywords else remembered(function, context, tuple(kinds))

    return get_call_type


# Machine code for the CPU.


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


# Not `parallel=True`, which breaks forked children and concurrent callers; not `cache=True`, which misses closures.
jit_without_python = functools.partial(
    numba.njit, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False
)
jit_inlined = jit_without_python(forceinline=True, pipeline_class=_HelperPipeline)


class ObjectCode(NamedTuple):
    code: bytes
    entry: str
    imports: list[str]
    portable: bool  # else it holds addresses of this process


def object_code(jitted: Any, signature: tuple) -> ObjectCode:
    with compiler_lock.global_compiler_lock, remembering(base):
        jitted.compile(signature)
    result = jitted.overloads[signature]
    library = result.library
    symbols = (*library._final_module.functions, *library._final_module.global_variables)
    imports = [symbol.name for symbol in symbols if symbol.is_declaration and not symbol.name.startswith("llvm.")]
    entry = result.fndesc.llvm_func_name
    return ObjectCode(library._get_compiled_object(), entry, imports, portable=not library.has_dynamic_globals)


def provide_numba_symbols() -> None:
    """Tells LLVM where Numba's own C helpers are, which object code may import."""
    cpu_target.target_context.refresh()
