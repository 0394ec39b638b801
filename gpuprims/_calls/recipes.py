"""The mean and the position of an extreme, which reductions, runs, segments and groups all offer."""

from typing import Any

import numpy as np

from .._core import dtypes, operators
from .._core.folds import Fold
from .._core.functions import Function
from .._core.operators import Custom
from .._core.views import Views
from .call import Call, check_cast
from .rules import Recipe, chosen_types, opening_for, recipe_for

SUMMARIES = ("mean", "argmin", "argmax")


def grouped_recipe(call: Call, op: str | Custom, dtype: Any) -> Recipe:
    """For the argument `values`, with any operator or summary."""
    if op not in SUMMARIES:
        return recipe_for(call, call.types("values"), call.is_tuple("values"), op, dtype)
    call.check_count("values", 1, tupled=False)
    if call.has("initial"):
        raise ValueError(f"initial is given and op is {op!r}, which takes none")
    (name,) = call.types("values")
    return (
        mean_recipe(call, name, dtype, counting=True)
        if op == "mean"
        else position_recipe(call, name, op == "argmax", dtype)
    )


def shared_opening(call: Call, recipe: Recipe) -> tuple[Fold, Views]:
    """One opening for all segments or groups. With no identity, the caller has seen to it that none is empty."""
    return opening_for(call, recipe, (), "an empty segment" if recipe.identity else None)


def position_recipe(call: Call, name: str, largest: bool, dtype: Any = None) -> Recipe:
    result = "int64" if dtype is None else dtypes.name_of(dtype, "dtype")
    for argument, chosen in [("dtype", result), *(("out", one) for one in call.types("out"))]:
        if dtypes.kind(chosen) != "i":
            raise TypeError(f"{argument} has type {chosen}; indices need a signed integer type")
    beats = operators.make_beats(largest, name)
    winner = Function.of(lambda a, b: b if beats(a[0], b[0]) else a)
    # A kernel may count positions straight through several rows.
    index = Function.of(lambda state, count: (state[1] % count if state[1] >= count > 0 else state[1],))
    fold = Fold((dtypes.working(name), "int64"), winner, tupled=True, indexed=True, finish=index)
    return Recipe(fold, (result,), identity=(0, -1))


def inexact_type(call: Call, natural: str, dtype: Any) -> str:
    if dtype is not None:
        return chosen_types(dtype, (natural,))[0]
    if call.has("out"):
        check_cast(natural, call.types("out")[0])
        return call.types("out")[0]
    return natural


def _divide_real(total: Any, count: int) -> Any:
    return total / np.float64(count)


def _divide_complex(total: Any, count: int) -> Any:
    return complex(total.real / np.float64(count), total.imag / np.float64(count))


def mean_recipe(call: Call, name: str, dtype: Any, counting: bool) -> Recipe:
    """With `counting`, the state holds the count, for kernels that do not know it."""
    result = inexact_type(call, dtypes.inexact(name), dtype)
    types = (dtypes.working(result), "int64")[: 1 + counting]
    add = tuple(operators.function_of("add", one) for one in types)
    divide = _divide_complex if dtypes.kind(result) == "c" else _divide_real
    if counting:
        finish = Function.of(lambda state, _: (divide(state[0], state[1]),))
        pair = Function.of(lambda value: (value, 1))
        fold = Fold(types, add, transform=pair, read=(dtypes.working(name),), finish=finish)
    else:
        fold = Fold(types, add, finish=Function.of(lambda state, count: (divide(state[0], count),)))
    return Recipe(fold, (result,), identity=(0,) * len(types), commutative=True)


def lacks_identity(op: str | Custom, initial: Any) -> bool:
    """Whether an empty segment or group would have no result."""
    return isinstance(op, Custom) and op.identity is None and initial is None
