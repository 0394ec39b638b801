"""What `segment_reduce`, `group_reduce` and `Groups.reduce` share: their items, their folds and their results."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple, cast

from .._algorithms.groups.choose import reduce_groups, reduce_sorted_groups
from .._algorithms.groups.quantile import Quantiles, find_quantiles
from .._algorithms.segments.problem import ANY_ORDER, NOT_PLAIN, Ids, Items, Members, Outputs, Reduction
from .._model import dtypes, summaries, variances
from .._model.aliases import DType
from .._model.dtypes import Types
from .._model.folds import Fold, Statistics
from .._model.functions import Function
from .._model.operators import Resolved, fold_of, resolve
from .._model.sizes import larger
from .._model.views import Shape, View, Views, constants
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, LENGTH, NUMBERS, OUTPUT
from .any_order import check_any_order, in_any_order
from .checks import riding_checks
from .ids import check_index
from .options import real_number
from .rules import asked_types, index_type, initial_states, initial_views, natural_type, single_type
from .transforms import Values, bind, values_of, with_captured

_STATISTICS = (*summaries.SUMMARIES, *NOT_PLAIN, "median")

ARGUMENTS = {
    "values": INPUT, "index": INDICES, "weights": INPUT, "initial": NUMBERS, "fill_value": NUMBERS, "out": OUTPUT,
    "captured": NUMBERS,
    "rows": LENGTH, "index_offsets": INDICES, "index_order": INDICES,  # with "index", these stand for a `Groups`
}  # fmt: skip

Ops = Resolved | tuple[str, ...]  # one operator or statistic, or a list of names
Folds = tuple[Fold, ...]


class Indexing:
    """What may stand for an array as `index`."""

    def _as_index(self) -> dict[str, Any]:
        """The arguments that stand for it: "index"; "rows", if it needs no check; and its sort, for a gradient."""
        raise NotImplementedError


class Asked(NamedTuple):
    """The options that these ops start with."""

    op: Ops
    dtype: DType
    skipna: bool
    ddof: float
    transform: Function | None
    any_order: bool


def prepared(
    arguments: dict[str, Any], op: Any, dtype: DType, skipna: bool, ddof: float, transform: Callable | None,
    any_order: bool,
) -> tuple:  # fmt: skip
    """Completes the arguments, and returns the fields of `Asked`."""
    if isinstance(arguments["index"], Indexing):
        arguments |= arguments["index"]._as_index()
    ddof = ddof if type(ddof) is int else real_number("ddof", ddof)
    function = None if transform is None else bind(arguments, transform)
    if not isinstance(op, list):
        return resolve(op, _STATISTICS), dtype, skipna, ddof, function, any_order
    if not op or not all(isinstance(name, str) for name in op):
        raise TypeError(f"op is {op!r}; a list must have one or more names of operators or statistics")
    for name in ("initial", "fill_value"):
        if arguments[name] is not None and not isinstance(arguments[name], tuple):
            arguments[name] = (arguments[name],) * len(op)
    if isinstance(arguments["out"], list):
        arguments["out"] = tuple(arguments["out"])
    return tuple(resolve(name, _STATISTICS) for name in op), dtype, skipna, ddof, function, any_order


class Declared(NamedTuple):
    items: Items
    grouping: Members | Ids
    reduction: Reduction | None  # unless there is nothing for it to give
    medians: list[Quantiles]
    needs_items: bool  # whether an empty group would have no result

    def add_steps(self, call: Call, may_vary: bool = False, ids: View | None = None) -> None:
        """Once every check has been declared. `ids` are those of the members, if they are held."""
        if self.reduction:
            reduction = replace(self.reduction, checks=riding_checks(call), may_vary=may_vary)
            if ids:
                call.then(reduce_sorted_groups, reduction, ids)
            else:
                call.then(reduce_groups, reduction)
        for median in self.medians:
            call.then(find_quantiles, self.items, self.grouping, median)


def items_of(call: Call, shape: Shape | None, named: str = "the shape of ids") -> Items:
    """`shape` is that of the items without their features, if something other than the values fixes it."""
    values = call.values("values")
    if call.has("index"):
        index = call.array("index", "iu", ndim=None if shape else 1)
        if shape and index.shape != shape:
            raise ValueError(f"index has shape {index.shape}; it must have {named}, {shape}")
    elif shape and not values[0].shape:
        values = tuple(view.broadcast(shape, "values") for view in values)
    if not values[0].shape:
        raise ValueError("values is a scalar; it must have at least one axis")
    if not call.has("index"):
        if shape and values[0].shape[: len(shape)] != shape:
            raise ValueError(f"values has shape {values[0].shape}; it must begin with {named}, {shape}")
        index = View.positions("int64", shape or values[0].shape[:1])

    features = values[0].shape[len(index.shape) if index.counting else 1 :]
    gathered = (*index.shape, *features)
    if not call.has("weights"):
        return Items(values, index, View.number(1, gathered), features, math.prod(features))
    weights = call.array("weights")
    if weights.shape != gathered[: max(len(weights.shape), len(index.shape))]:
        raise ValueError(f"weights has shape {weights.shape}; it must be a prefix of the items' shape, {gathered}")
    sharing = math.prod(gathered[len(weights.shape) :])
    weights = weights.with_axes(range(len(weights.shape), len(gathered))).broadcast(gathered, "weights")
    return Items(values, index, weights, features, sharing)


def _check_index(call: Call, items: Items, check: bool) -> None:
    rows = items.values[0].shape[0]
    if call.has("rows"):
        if rows < call.sizes["rows"]:
            raise IndexError(f"index has {call.sizes['rows']} groups; values has {rows} rows")
    elif check:
        check_index(call, items.indices, rows)
    if items.indices.size and not rows:
        raise IndexError("index is not empty; values has 0 rows")


class _Wanted(NamedTuple):
    """One operator or statistic, and its share of the results."""

    op: Any
    results: Types
    target: Views
    fill: Views


def declare(call: Call, items: Items, grouping: Members | Ids, asked: Asked, check: bool) -> Declared:
    ops, skipna = asked.op, asked.skipna
    groups = grouping.shape if isinstance(grouping, Ids) else (larger(grouping.offsets.size - 1, 0),)
    if call.has("index"):
        _check_index(call, items, check)
    is_list, is_weighed = isinstance(ops, tuple), call.has("weights")
    values = values_of(call, "values", asked.transform)
    items = items._replace(values=with_captured(call, items.values))
    if is_list or skipna or is_weighed or ops in _STATISTICS:
        values.check_single()
    if is_weighed:
        values = values._replace(types=(dtypes.promoted(values.types[0], items.weights.type),))
    given, tupled = values.types, is_list or (ops.gives_tuple if isinstance(ops, Fold) else values.tupled)
    wanted = _declare_results(call, ops, values, asked.dtype, (*groups, *items.features), tupled)

    # Medians are selected. All else is folded in one pass.
    medians = [_median(one, values, skipna) for one in wanted if one.op == "median"]
    folded = [one for one in wanted if one.op != "median"]
    folds = tuple(_fold(one, given, values.tupled, asked.ddof) for one in folded)
    if asked.any_order:
        check_any_order([one.op for one in wanted], items.indices.shape[-1], ("add", "mean", "count"))
        pairs = zip(folds, folded, strict=True)
        folds = tuple(fold if one.op == "count" else in_any_order(fold, one.op, given[0]) for fold, one in pairs)
    folds, initial = _with_initial(call, wanted, folds, tupled)
    needs_items = not (call.has("fill_value") or call.has("initial")) and any(f.identity is None for f in folds)
    skips_nan = bool(skipna) and dtypes.kind(given[0]) in "fc"
    if needs_items and skips_nan:
        raise ValueError("skipna may leave a group empty, and the operator has no identity; pass initial or fill_value")
    if not wanted[0].target[0].size:
        return Declared(items, grouping, None, [], needs_items)
    if not folds:
        return Declared(items, grouping, None, medians, needs_items)

    product = dtypes.working(given[0]) if is_weighed else ""
    statistics = Statistics(folds, product, skips_nan, counter="int64" if skips_nan else "", transform=values.transform)
    outputs = Outputs(sum((one.target for one in folded), ()), initial, sum((one.fill for one in folded), ()))
    names = tuple(map(_name_of, folded, folds))
    return Declared(items, grouping, Reduction(statistics, items, grouping, outputs, names), medians, needs_items)


def _name_of(wanted: _Wanted, fold: Fold) -> str:
    return ANY_ORDER[wanted.op] if fold.lift_initial else wanted.op if isinstance(wanted.op, str) else ""


def _declare_results(call: Call, ops: Ops, values: Values, dtype: DType, shape: Shape, tupled: bool) -> list[_Wanted]:
    names, is_list = (ops, True) if isinstance(ops, tuple) else ((ops,), False)
    if call.has("out"):
        call.check_count("out", len(names) * len(values.types), tupled)
    results = sum((_result_types(call, name, values, dtype, place, is_list) for place, name in enumerate(names)), ())
    target, fill = call.targets(results, shape, tupled), cast(Views, ())
    if call.has("fill_value"):
        call.check_count("fill_value", len(results), tupled)
        fill = initial_views(call, results, (), "fill_value")
    shares = [slice(place, place + 1) for place in range(len(names))] if is_list else [slice(None)]
    return [_Wanted(name, results[own], target[own], fill[own]) for name, own in zip(names, shares, strict=True)]


def _median(wanted: _Wanted, values: Values, skipna: bool) -> Quantiles:
    median = quantiles_of(constants(("float64",), (0.5,))[0], values.types[0], skipna, wanted.target[0])
    median = median._replace(transform=values.transform)
    return median._replace(fill=wanted.fill[0]) if wanted.fill else median


def quantiles_of(fractions: View, given: str, skipna: bool, target: View) -> Quantiles:
    if dtypes.kind(given) == "c":
        raise TypeError(f"values has type {given}; medians and quantiles need real numbers")
    return Quantiles(fractions, given, bool(skipna), constants(("float64",), (math.nan,))[0], target)


def _result_types(call: Call, op: Any, values: Values, dtype: DType, place: int, is_list: bool) -> Types:
    """Of one statistic, whose `out` arrays start at `place`. In a list, `dtype` leaves counts and positions alone."""
    given = values.types
    match op:
        case Fold():
            return op.results
        case "argmin" | "argmax":
            return (index_type(call, None if is_list else dtype, place),)
        case "count":
            return (single_type(call, "int64", None if is_list else dtype, place),)
        case "mean" | "median" | "average":
            return (single_type(call, dtypes.inexact(given[0]), dtype, place),)
        case "var" | "std":
            return (single_type(call, dtypes.real_part(dtypes.inexact(given[0])), dtype, place),)
        case "first" | "last":
            return (single_type(call, given[0], dtype, place),)
    asked = asked_types(call, given, dtype, values.tupled, place)
    return asked or tuple(natural_type(call, op, name) for name in given)


def _fold(wanted: _Wanted, given: Types, tupled: bool, ddof: float) -> Fold:
    op, results, _, _ = wanted
    match op:
        case "mean":
            return summaries.mean_fold(given[0], results[0], counting=False)
        case "var" | "std":
            return variances.variance_fold(given[0], results[0], float(ddof), root=op == "std")
        case "average":
            return summaries.average_fold(given[0], results[0])
        case "count":
            return summaries.count_fold(given[0], results[0])
        case "first" | "last":
            return summaries.end_fold(results[0], last=op == "last")
        case "argmin" | "argmax":
            return summaries.position_fold(given[0], results[0], largest=op == "argmax", counting=True)
    return op if isinstance(op, Fold) else fold_of(op, results, tupled)


def _with_initial(call: Call, wanted: list[_Wanted], folds: Folds, tupled: bool) -> tuple[Folds, Views]:
    if not call.has("initial"):
        return folds, sum(map(_identity, folds), ())
    for one in wanted:
        if one.op in _STATISTICS:
            raise ValueError(f"initial is given and op is {one.op!r}, which takes none; pass fill_value")
    return tuple(replace(fold, seeded=True) for fold in folds), initial_states(call, folds, tupled, ())


def _identity(fold: Fold) -> Views:
    return constants(fold.types, fold.identity) if fold.identity else tuple(map(View.scalar, fold.types))
