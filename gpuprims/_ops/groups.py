"""Groups given by an id for each item, and used once."""

from .._algorithms.groups.choose import sum_groups
from .._algorithms.groups.scatter_add import count_groups
from .._algorithms.segments.problem import Ids
from .._model.aliases import DType
from .._model.functions import Function
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, LENGTH, Batching, declare_op
from . import statistics
from .checks import riding_checks
from .ids import check_none_empty, ids_of, number_of_groups


@declare_op(ids=INDICES, weights=INPUT, minlength=LENGTH, size=LENGTH)
def bincount(call: Call, *, check: bool) -> None:
    ids = ids_of(call)
    groups = number_of_groups(call, ids, "size", check, drop_negative=False)
    if not call.has("weights"):
        return call.then(count_groups, ids, *call.targets(("int64",), (*ids.shape[:-1], groups)), riding_checks(call))
    weights = call.array("weights", "biuf")
    if weights.shape != ids.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of ids, {ids.shape}")
    call.then(sum_groups, ids, weights, *call.targets(("float64",), (*ids.shape[:-1], groups)), riding_checks(call))


@declare_op(Batching.LEADING, ("ids", "values", "weights"), ids=INDICES, num_groups=LENGTH, **statistics.ARGUMENTS)
def group_reduce(
    call: Call, *, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, transform: Function | None,
    any_order: bool, drop_negative: bool, deterministic: bool, check: bool,
) -> None:  # fmt: skip
    given = ids_of(call)
    items = statistics.items_of(call, given.shape)
    ids = Ids(given, number_of_groups(call, given, "num_groups", check, drop_negative))
    asked = statistics.Asked(op, dtype, skipna, ddof, transform, any_order)
    declared = statistics.declare(call, items, ids, asked, check)
    if declared.needs_items:
        check_none_empty(call, count_groups, given, ids.shape)
    declared.add_steps(call, may_vary=not deterministic)
