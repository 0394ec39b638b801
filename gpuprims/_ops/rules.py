"""The rules that every function shares: result types and initial values."""

import functools
import json
from dataclasses import replace

from .._backends import backend_for, building
from .._backends.protocol import OpenCompiler
from .._model import dtypes, operators, summaries
from .._model.aliases import DType
from .._model.dtypes import Types
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operators import Operator, Resolved
from .._model.views import Shape, View, Views, constants
from .._runtime.call import Call, check_cast


def fold_for(
    call: Call, name: str, op: Resolved, dtype: DType, transform: Function | None = None, skipna: bool = False
) -> Fold:
    """How `op`, an operator or the name of a summary, combines the values of the argument `name`."""
    if isinstance(op, Fold):
        return op
    given, tupled = call.types(name), call.is_tuple(name)
    operators.check_width(len(given))
    if op in summaries.SUMMARIES + summaries.SPREADS:
        call.check_count(name, 1, tupled=False)
        if call.has("initial"):
            raise ValueError(f"initial is given and op is {op!r}, which takes none")
        if op == "mean":
            return summaries.mean_fold(given[0], single_type(call, dtypes.inexact(given[0]), dtype), counting=True)
        if op in summaries.SPREADS:
            result = single_type(call, dtypes.real_part(dtypes.inexact(given[0])), dtype)
            return summaries.variance_fold(given[0], result, 0, counting=True, root=op == "std")
        return summaries.position_fold(given[0], index_type(call, dtype), largest=op == "argmax")
    if not transform:
        return _operator_fold(call, op, given, tupled, dtype, skipna)
    read = tuple(map(dtypes.working, given))
    transformed, gives_tuple = _transformed(call, transform, read, tupled)
    fold = _operator_fold(call, op, transformed, gives_tuple, dtype, skipna)
    return replace(fold, transform=transform, read=read, transform_tupled=tupled)


def _operator_fold(call: Call, op: str | Operator, given: Types, tupled: bool, dtype: DType, skipna: bool) -> Fold:
    results = _result_types(call, given, tupled, op, dtype)
    if skipna and tupled:
        raise TypeError(f"skipna is set and the values are a tuple of {len(given)}; it takes single values")
    if skips_nan(given[0], skipna):
        return operators.skipping_fold_of(op, results[0])
    return operators.fold_of(op, results, tupled)


def skips_nan(name: str, skipna: bool) -> bool:
    """Integers have no NaN, so they keep their plain kernels."""
    return bool(skipna) and dtypes.kind(name) in "fc"


def _transformed(call: Call, transform: Function, read: Types, tupled: bool) -> tuple[Types, bool]:
    backend = backend_for(call.device)
    infer = functools.partial(_returned_types, backend.compiler, transform, read, tupled)
    description = f"type of {transform, read, tupled} by {type(backend).__name__}"
    returned = json.loads(building.fetch(building.Recipe(description, "a transform, for its type", infer)))
    return (tuple(returned), True) if isinstance(returned, list) else ((returned,), False)


def _returned_types(open_compiler: OpenCompiler, transform: Function, read: Types, tupled: bool) -> bytes:
    with open_compiler() as compiler:
        from .._device.checks import checked

        return json.dumps(checked(compiler, transform, "transform", read, tupled, 1)[1]).encode()


def _result_types(call: Call, given: Types, tupled: bool, op: str | Operator, dtype: DType) -> Types:
    if dtype is None and call.has("out"):
        call.check_count("out", len(given), tupled)
    return asked_types(call, given, dtype, tupled) or tuple(natural_type(call, op, name) for name in given)


def asked_types(call: Call, given: Types, dtype: DType, tupled: bool = False, first: int = 0) -> Types:
    """What `dtype` says, or else the `out` arrays from the `first` on. Nothing, if there is neither."""
    if dtype is not None:
        return chosen_types(dtype, given, tupled)
    outs = call.types("out")[first : first + len(given)]
    for source, target in zip(given, outs, strict=False):
        check_cast(source, target)
    return outs


def natural_type(call: Call, op: str | Operator, name: str) -> str:
    if isinstance(op, Operator):
        return name
    return call.library.uint8_widens_to if name == "uint8" and op in ("add", "mul") else operators.result_type(op, name)


def chosen_types(dtype: DType, given: Types, tupled: bool = False) -> Types:
    choices = dtype if tupled and isinstance(dtype, tuple) else (dtype,) * len(given)
    if len(choices) != len(given):
        raise TypeError(f"dtype is a tuple of {len(choices)}; it must have a type for each of the {len(given)} values")
    names = tuple(dtypes.name_of(choice, "dtype") for choice in choices)
    for source, name in zip(given, names, strict=True):
        if dtypes.kind(source) == "c" and dtypes.kind(name) not in "cb":
            raise TypeError(f"dtype is {name} and the values are {source}; it must be complex to keep imaginary parts")
    return names


def single_type(call: Call, natural: str, dtype: DType, first: int = 0) -> str:
    return (asked_types(call, (natural,), dtype, first=first) or (natural,))[0]


def index_type(call: Call, dtype: DType = None, first: int = 0) -> str:
    result = "int64" if dtype is None else dtypes.name_of(dtype, "dtype")
    for name, chosen in [("dtype", result), *(("out", one) for one in call.types("out")[first : first + 1])]:
        if dtypes.kind(chosen) != "i":
            raise TypeError(f"{name} has type {chosen}; indices need a signed integer type")
    return result


def initial_views(call: Call, types: Types, shape: Shape, argument: str = "initial") -> Views:
    views = call.views(argument, types)
    for view, name in zip(views, types, strict=True):
        if not dtypes.is_same_kind(view.type, name):
            raise TypeError(f"{argument} has type {view.type}, which does not cast to {name} without changing kind")
    return tuple(view.broadcast(shape, argument) for view in views)


def with_initial(call: Call, fold: Fold, shape: Shape, needed_for: str | None) -> tuple[Fold, Views]:
    """What each row of `shape` starts from, and the fold that uses it. `needed_for` says why it must exist."""
    if call.has("initial"):
        call.check_count("initial", len(fold.types), fold.gives_tuple)
        return replace(fold, seeded=True), initial_views(call, fold.types, shape)
    if needed_for and fold.identity is None:
        raise ValueError(f"initial is None, and the operator has no identity to give for {needed_for}; pass initial")
    views = constants(fold.types, fold.identity) if needed_for and fold.identity else map(View.scalar, fold.types)
    return fold, tuple(view.broadcast(shape, "initial") for view in views)
