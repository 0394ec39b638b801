"""Compiling a user's function on its own, so that a fault in it is reported briefly and by name."""

import re
from typing import Any

from numba import types

from .._model import dtypes
from .._model.dtypes import Types
from .._model.folds import Transform
from .._model.functions import Function
from .._model.rebuild import Compiler
from .bits import numba_type, tuple_type


def checked(
    compiler: Compiler, function: Function, role: str, given: Types, tupled: bool, arity: int, captured: Types = ()
) -> tuple[Any, Any]:
    """The compiled function, and the type (a name, or a tuple of names) that it returns for values of types `given`."""
    argument = tuple_type(given) if tupled else numba_type(given[0])
    try:
        compiled = function.compiled(compiler, arity, len(captured))
        returned = compiler.return_type(compiled, (tuple_type(captured), argument) if captured else (argument,) * arity)
    except Exception as error:
        raise TypeError(
            f"{role} {function.name} cannot be compiled for {_spell(given, tupled)}: {_cause(error)}"
        ) from None
    is_tuple = isinstance(returned, types.BaseTuple)
    names = tuple(str(types.unliteral(kind)) for kind in (returned if is_tuple else [returned]))
    if not names or not all(name in dtypes.SIZES for name in names):
        raise TypeError(f"{role} {function.name} returns {returned}; it must return a number or a tuple of numbers")
    return compiled, names if is_tuple else names[0]


def checked_operator(compiler: Compiler, function: Function, given: Types, tupled: bool) -> Any:
    compiled, returned = checked(compiler, function, "op", given, tupled, 2)
    is_tuple = isinstance(returned, tuple)
    names = returned if is_tuple else (returned,)
    fits = is_tuple == tupled and len(names) == len(given)
    if not fits or any(dtypes.kind(a) == "c" != dtypes.kind(b) for a, b in zip(names, given, strict=True)):
        wanted = f"a tuple of {len(given)} values like its operands" if tupled else "one value like its operands"
        raise TypeError(
            f"op {function.name} returns {_spell(names, is_tuple)}; it must return {wanted}, {_spell(given, tupled)}"
        )
    return compiled


def checked_transform(compiler: Compiler, transform: Transform) -> tuple[Any, Any]:
    return checked(compiler, transform.function, "transform", transform.read, transform.tupled, 1, transform.captured)


def checked_predicate(compiler: Compiler, function: Function, given: str) -> Any:
    compiled, returned = checked(compiler, function, "keep", (dtypes.working(given),), False, 1)
    if isinstance(returned, tuple):
        raise TypeError(f"keep {function.name} returns a tuple; it must return whether to keep the value")
    return compiled


def _spell(names: Types, tupled: bool) -> str:
    return f"({', '.join(names)})" if tupled else names[0]


def _cause(error: Exception) -> str:
    """The first line of Numba's report that says what is wrong."""
    lines = [line.strip() for line in re.sub(r"\x1b\[[0-9;]*m", "", str(error)).splitlines()]
    lines = [line for line in lines if line and not line.startswith("Failed in")] or [type(error).__name__]
    return " ".join(lines[: 2 if lines[0].endswith(":") else 1])[:200]
