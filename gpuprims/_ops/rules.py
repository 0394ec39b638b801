"""The rules that every function shares: result types and initial values."""

from dataclasses import replace

from .._algorithms.copy.items import transform_items
from .._model import dtypes, operators, summaries, variances
from .._model.aliases import DType
from .._model.dtypes import Types
from .._model.folds import Fold, Transform
from .._model.functions import Function
from .._model.operators import Operator, Resolved
from .._model.views import Shape, View, Views, constants
from .._runtime.call import Call, check_cast
from .any_order import in_any_order
from .transforms import Values, values_of


def fold_for(
    call: Call, name: str, op: Resolved, dtype: DType, transform: Function | None = None, skipna: bool = False,
    any_order: bool = False,
) -> Fold:  # fmt: skip
    """How `op`, an operator or the name of a summary, combines the values of the argument `name`."""
    values = values_of(call, name, transform)
    if isinstance(op, Fold):
        fold = op
    elif op in summaries.SUMMARIES + summaries.SPREADS:
        fold = _summary_fold(call, str(op), values, dtype)
    else:
        fold = _operator_fold(call, op, values.types, values.tupled, dtype, skipna)
    if any_order:
        fold = in_any_order(fold, op, values.types[0], counting=True, skipna=skipna)
    return replace(fold, transform=values.transform)


def _summary_fold(call: Call, op: str, values: Values, dtype: DType) -> Fold:
    values.check_single()
    (given,) = values.types
    if call.has("initial"):
        raise ValueError(f"initial is given and op is {op!r}, which takes none")
    if op == "mean":
        return summaries.mean_fold(given, single_type(call, dtypes.inexact(given), dtype), counting=True)
    if op in summaries.SPREADS:
        result = single_type(call, dtypes.real_part(dtypes.inexact(given)), dtype)
        return variances.variance_fold(given, result, 0, counting=True, root=op == "std")
    return summaries.position_fold(given, index_type(call, dtype), largest=op == "argmax")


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


def _views_as(call: Call, argument: str, types: Types) -> Views:
    views = call.views(argument, types)
    for view, name in zip(views, types, strict=True):
        if not dtypes.is_same_kind(view.type, name):
            raise TypeError(f"{argument} has type {view.type}, which does not cast to {name} without changing kind")
    return views


def initial_views(call: Call, types: Types, shape: Shape, argument: str = "initial") -> Views:
    return tuple(view.broadcast(shape, argument) for view in _views_as(call, argument, types))


def initial_states(call: Call, folds: tuple[Fold, ...], tupled: bool, shape: Shape) -> Views:
    """The argument "initial", as these folds' states end to end."""
    wanted = [tuple(map(dtypes.working, fold.results)) if fold.lift_initial else fold.types for fold in folds]
    call.check_count("initial", sum(map(len, wanted)), tupled)
    given, states = iter(_views_as(call, "initial", sum(wanted, ()))), list[View]()
    for fold, types in zip(folds, wanted, strict=True):
        own = tuple(next(given) for _ in types)
        if fold.lift_initial:
            values, own = own, tuple(call.result(name, own[0].shape) for name in fold.types)
            call.then(transform_items, Transform(fold.lift_initial, types, tupled=False, captured=()), values, own)
        states += own
    return tuple(view.broadcast(shape, "initial") for view in states)


def with_initial(call: Call, fold: Fold, shape: Shape, needed_for: str | None) -> tuple[Fold, Views]:
    """What each row of `shape` starts from, and the fold that uses it. `needed_for` says why it must exist."""
    if call.has("initial"):
        return replace(fold, seeded=True), initial_states(call, (fold,), fold.gives_tuple, shape)
    if needed_for and fold.identity is None:
        raise ValueError(f"initial is None, and the operator has no identity to give for {needed_for}; pass initial")
    is_read = needed_for or fold.has_setting
    views = constants(fold.types, fold.identity) if is_read and fold.identity else map(View.scalar, fold.types)
    return fold, tuple(view.broadcast(shape, "initial") for view in views)
