"""The rules that every function shares: result types and initial values."""

import json
from dataclasses import replace
from typing import Any, NamedTuple

from .._core import cache, dtypes, operators
from .._core.dtypes import Types
from .._core.folds import Fold
from .._core.functions import Function
from .._core.operators import Custom
from .._core.views import Shape, View, Views
from .call import Call, check_cast


class Recipe(NamedTuple):
    """A fold, with what the caller sees of it."""

    fold: Fold
    results: Types
    tupled: bool = False
    identity: tuple | None = None
    commutative: bool = False


def recipe_for(
    call: Call, given: Types, tupled: bool, op: str | Custom, dtype: Any, transform: Function | None = None
) -> Recipe:
    """How `op` combines values of types `given`."""
    read, read_tupled = tuple(map(dtypes.working, given)), tupled
    if transform:
        given, tupled = _transformed(call, transform, read, tupled)
    results = _result_types(call, given, tupled, op, dtype)
    types = tuple(map(dtypes.working, results))
    fold, identity = operators.fold_of(op, types, tupled)
    if transform:
        fold = replace(fold, transform=transform, read=read, transform_tupled=read_tupled)
    return Recipe(fold, results, tupled, identity, not isinstance(op, Custom) or op.commutative)


def _transformed(call: Call, transform: Function, read: Types, tupled: bool) -> tuple[Types, bool]:
    def infer() -> bytes:
        from .._jit.checks import checked

        with call.backend.compiler() as target:
            return json.dumps(checked(target, transform, "transform", read, tupled, 1)[1]).encode()

    returned = json.loads(cache.fetch(f"type of {transform, read, tupled} by {type(call.backend).__name__}", infer))
    return (tuple(returned), True) if isinstance(returned, list) else ((returned,), False)


def _result_types(call: Call, given: Types, tupled: bool, op: str | Custom, dtype: Any) -> Types:
    if dtype is not None:
        return chosen_types(dtype, given, tupled)
    if call.has("out"):
        call.check_count("out", len(given), tupled)
        for source, target in zip(given, call.types("out"), strict=True):
            check_cast(source, target)
        return call.types("out")
    if isinstance(op, Custom):
        return given
    return tuple(
        call.library.uint8_widens_to if name == "uint8" and op in ("add", "mul") else operators.result_type(op, name)
        for name in given
    )


def chosen_types(dtype: Any, given: Types, tupled: bool = False) -> Types:
    choices = dtype if tupled and isinstance(dtype, tuple) else (dtype,) * len(given)
    if len(choices) != len(given):
        raise TypeError(f"dtype is a tuple of {len(choices)}; it must have a type for each of the {len(given)} values")
    names = tuple(dtypes.name_of(choice, "dtype") for choice in choices)
    for source, name in zip(given, names, strict=True):
        if dtypes.kind(source) == "c" and dtypes.kind(name) not in "cb":
            raise TypeError(f"dtype is {name} and the values are {source}; it must be complex to keep imaginary parts")
    return names


def constants(types: Types, values: tuple, argument: str = "the operator's identity") -> Views:
    return tuple(View.scalar(n, dtypes.encode(v, n, argument)) for n, v in zip(types, values, strict=True))


def initial_views(call: Call, types: Types, shape: Shape) -> Views:
    views = call.views("initial", types)
    for view, name in zip(views, types, strict=True):
        if not dtypes.is_same_kind(view.type, name):
            raise TypeError(f"initial has type {view.type}, which does not cast to {name} without changing kind")
    return tuple(view.broadcast(shape, "initial") for view in views)


def opening_for(call: Call, recipe: Recipe, shape: Shape, needed_for: str | None) -> tuple[Fold, Views]:
    """What each row of `shape` starts from, and the fold that uses it. `needed_for` says why it must exist."""
    fold = recipe.fold
    if call.has("initial"):
        call.check_count("initial", len(fold.types), recipe.tupled)
        return replace(fold, seeded=True), initial_views(call, fold.types, shape)
    if needed_for and recipe.identity is None:
        raise ValueError(f"initial is None, and the operator has no identity to give for {needed_for}; pass initial")
    views = constants(fold.types, recipe.identity) if needed_for and recipe.identity else map(View.scalar, fold.types)
    return fold, tuple(view.broadcast(shape, "initial") for view in views)
