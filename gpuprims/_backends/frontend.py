"""Numba's front end, spared the work that our functions do not need. It is most of the time of a first call.

Whatever is `replaced` is so only for a while, which must be under Numba's compiler lock.
"""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from numba import types

_PACKAGE = __name__.partition(".")[0]

# For inner functions, `with`, `raise`, literals and array expressions. Users' functions may have those, and keep them.
_NEEDLESS_PASSES = frozenset((
    "with_lifting", "inline_closure_likes", "Rewrite dynamic raises", "make_function_op_code_to_jit_function",
    "inline_inlinables", "find_literally", "literal_unroll", "LiteralPropagation", "nopython_rewrites",
))  # fmt: skip


@contextlib.contextmanager
def replaced(owner: Any, name: str, wrap: Callable[[Any], Any]) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, wrap(usual))
    try:
        yield
    finally:
        setattr(owner, name, usual)


@contextlib.contextmanager
def remembering(base: Any) -> Iterator[None]:
    """Answers that Numba would work out again and again. `base` is the module with the target's `BaseContext`."""
    with (
        replaced(types.Function, "get_call_type", _remembering_types),
        replaced(base, "_has_loc", _memoised),
        replaced(base.BaseContext, "get_abi_sizeof", _memoised),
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
