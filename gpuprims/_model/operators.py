"""Operators: the named ones, and users' own."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from types import FunctionType
from typing import Any

import numpy as np

from . import dtypes
from .dtypes import Types
from .folds import Fold
from .functions import Function


@dataclass(frozen=True)
class Operator:
    """An associative function of two values, with what else is known about it.

    `identity` is the result where there is nothing to combine (a tuple, for tuples of values).
    `commutative=True` lets a reduction over several axes visit them in memory order.
    """

    fn: Callable[[Any, Any], Any]
    identity: Any = None
    commutative: bool = False
    _identity_text: str = field(default="", init=False, repr=False)  # set by `resolve`, to tell 0.0 from -0.0

    def __post_init__(self) -> None:
        if not callable(self.fn):
            raise TypeError(f"fn is {self.fn!r}; it must be a function of two values")


Operator.__module__ = "gpuprims"  # the name under which it is pickled


def _add(a: Any, b: Any) -> Any:
    return a + b


def _multiply(a: Any, b: Any) -> Any:
    return a * b


def _and(a: Any, b: Any) -> Any:
    return a & b


def _or(a: Any, b: Any) -> Any:
    return a | b


def _xor(a: Any, b: Any) -> Any:
    return a ^ b


def _logaddexp(a: Any, b: Any) -> Any:
    high, low = (a, b) if a > b else (b, a)
    gap = low - high if a != b else np.float32(0)  # equal infinities have no difference
    return high + math.log1p(math.exp(gap))


def _less(a: Any, b: Any) -> Any:
    return a < b


def _greater(a: Any, b: Any) -> Any:
    return a > b


def _complex_less(a: Any, b: Any) -> Any:
    return (a.real < b.real) | ((a.real == b.real) & (a.imag < b.imag))


def _complex_greater(a: Any, b: Any) -> Any:
    return _complex_less(b, a)


def make_beats(largest: bool, name: str, skip_nan: bool = False) -> Callable:
    """`beats(earlier, later)`: whether the later value replaces the earlier as the extreme. Ties keep the earlier."""
    if dtypes.kind(name) == "c":
        ahead = _complex_greater if largest else _complex_less
    else:
        ahead = _greater if largest else _less
    if skip_nan:
        return lambda earlier, later: (later == later) & (ahead(later, earlier) | (earlier != earlier))
    return lambda earlier, later: (earlier == earlier) & (ahead(later, earlier) | (later != later))


def _make_extreme(largest: bool, name: str, skip_nan: bool) -> Callable:
    beats = make_beats(largest, name, skip_nan)
    return lambda a, b: b if beats(a, b) else a


_FUNCTIONS = {"add": _add, "mul": _multiply, "and": _and, "or": _or, "xor": _xor, "logaddexp": _logaddexp}
_EXTREMES = ("min", "max", "fmin", "fmax")
WIDEST_TUPLE = 64
NAMES = (*_FUNCTIONS, *_EXTREMES)
Resolved = str | Operator | Fold  # a name, a snapshot of a user's operator, or one of our own folds
_ALIASES = {"sum": "add", "prod": "mul"} | {name: name for name in NAMES}
_UFUNCS = {
    "add": "add", "multiply": "mul", "minimum": "min", "maximum": "max", "fmin": "fmin", "fmax": "fmax",
    "bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "logaddexp": "logaddexp",
}  # fmt: skip


def resolve(op: Any, extra: tuple[str, ...] = ()) -> Resolved:
    """A named operator's own name, or a snapshot of a user's."""
    if type(op) is FunctionType:
        return Operator(Function.of(op))
    if isinstance(op, str):
        if op not in _ALIASES and op not in extra:
            raise ValueError(f"op is {op!r}; it must be one of {', '.join(NAMES + extra)}, or a function of two values")
        return _ALIASES.get(op, op)
    if isinstance(op, Operator):
        identity = op.identity
        parts = identity if isinstance(identity, tuple) else (identity,)
        if identity is not None and not all(np.isscalar(part) for part in parts):
            raise TypeError(f"the operator's identity is {identity!r}; it must be a number or a tuple of numbers")
        snapshot = Operator(Function.of(op.fn), identity, bool(op.commutative))
        object.__setattr__(snapshot, "_identity_text", repr(identity))
        return snapshot
    if isinstance(op, Fold):
        return op
    if type(op).__name__ == "ufunc":  # NumPy's or CuPy's. One from `numba.vectorize` is a function, whatever its name
        name = op.__name__.removeprefix("cupy_")
        if name not in _UFUNCS or (isinstance(op, np.ufunc) and op is not getattr(np, name)):
            raise TypeError(f"op is the ufunc {name}; the supported ufuncs are {', '.join(_UFUNCS)}")
        return _UFUNCS[name]
    if callable(op):
        return Operator(Function.of(op))
    raise TypeError(f"op is {op!r}; it must be one of {', '.join(NAMES)}, a ufunc, a function or an Operator")


def result_type(op: str, name: str) -> str:
    """NumPy's result type for a named operator on values of type `name`."""
    if op in ("add", "mul"):
        return dtypes.widened(name)
    if op == "logaddexp" and dtypes.kind(name) in "biu":
        return dtypes.promoted(name, "float16")
    return name


@functools.cache
def function_of(op: str, name: str) -> Function:
    """A named operator on values of the working type `name`."""
    if op in ("and", "or", "xor") and dtypes.kind(name) in "fc":
        raise TypeError(f"op {op!r} is bitwise and the values are {name}; it takes bool and integers")
    if op == "logaddexp" and dtypes.kind(name) != "f":
        raise TypeError(f"op 'logaddexp' cannot give {name}; it gives real floats")
    return Function.of(_FUNCTIONS.get(op) or _make_extreme(op.endswith("max"), name, skip_nan=op.startswith("f")))


def check_width(fields: int) -> None:
    if fields > WIDEST_TUPLE:
        raise TypeError(f"the values are a tuple of {fields}; the limit is {WIDEST_TUPLE}, so stack them along an axis")


def fold_of(op: str | Operator, results: Types, tupled: bool = False) -> Fold:
    """The operator on values of these types."""
    check_width(len(results))
    types = tuple(map(dtypes.working, results))
    if isinstance(op, str):
        fold = Fold(types, tuple(function_of(op, name) for name in types), costly=op == "logaddexp", commutative=True)
        identity: tuple | None = tuple(_identity_of(op, name) for name in types)
    else:
        fold = Fold(types, Function.of(op.fn), tupled, commutative=op.commutative)
        identity = _given_identity(op.identity, len(types), tupled)
    return replace(fold, results=results, gives_tuple=tupled, identity=identity)


def past_nan(op: str) -> str:
    """The named operator that `skipna` uses. A minimum or a maximum of only NaN stays NaN, as in NumPy."""
    return {"min": "fmin", "max": "fmax"}.get(op, op)


def skipping_fold_of(op: str | Operator, result: str) -> Fold:
    """A named operator takes its identity for a NaN. A user's may have none, so its fold must then be masked."""
    if isinstance(op, Operator):
        return replace(fold_of(op, (result,)), for_nan=(0,))
    fold = fold_of(past_nan(op), (result,))
    skips_already = op in _EXTREMES and dtypes.kind(result) in "fc"
    return fold if skips_already else replace(fold, for_nan=fold.identity or ())


def _given_identity(given: Any, count: int, tupled: bool) -> tuple | None:
    if given is None:
        return None
    identity = given if isinstance(given, tuple) else (given,)
    if len(identity) != count or isinstance(given, tuple) != tupled:
        wanted = f"a tuple of {count}" if tupled else "a single value"
        raise TypeError(f"the operator's identity is {given!r}; like the values, it must be {wanted}")
    return identity


def _identity_of(op: str, name: str) -> Any:
    low, high = dtypes.limits(name)
    if op in ("fmin", "fmax") and dtypes.kind(name) in "fc":
        return math.nan
    if op in _EXTREMES:
        return low if op.endswith("max") else high
    if op == "and":
        return -1 if dtypes.kind(name) == "i" else high
    return {"mul": 1, "logaddexp": -math.inf}.get(op, 0)
