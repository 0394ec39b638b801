"""Groups given by an id for each item, and used once."""

from .._algorithms.groups import quantile
from .._algorithms.groups.choose import count_groups, reduce_groups, sum_groups
from .._model.aliases import DType
from .._runtime.call import Call
from .._runtime.op import INDICES, INPUT, LENGTH, declare_op
from . import statistics
from .ids import check_none_empty, ids_of, number_of_groups


@declare_op(ids=INDICES, weights=INPUT, minlength=LENGTH, size=LENGTH)
def bincount(call: Call, *, check: bool) -> None:
    ids = ids_of(call)
    groups = number_of_groups(call, ids, "size", check, drop_negative=False)
    if not call.has("weights"):
        return call.then(count_groups, ids, *call.targets(("int64",), (*ids.shape[:-1], groups)))
    weights = call.array("weights", "biuf")
    if weights.shape != ids.shape:
        raise ValueError(f"weights has shape {weights.shape}; it must have the shape of ids, {ids.shape}")
    call.then(sum_groups, ids, weights, *call.targets(("float64",), (*ids.shape[:-1], groups)))


@declare_op(ids=INDICES, num_groups=LENGTH, **statistics.ARGUMENTS)
def group_reduce(
    call: Call, *, op: statistics.Ops, dtype: DType, skipna: bool, ddof: float, drop_negative: bool,
    deterministic: bool, check: bool,
) -> None:  # fmt: skip
    ids = ids_of(call)
    items, groups = (
        statistics.items_of(call, ids.shape),
        number_of_groups(call, ids, "num_groups", check, drop_negative),
    )
    declared = statistics.declare(call, items, (*ids.shape[:-1], groups), op, dtype, skipna, ddof, check)
    if declared.needs_items:
        check_none_empty(call, count_groups, ids, (*ids.shape[:-1], groups))
    if declared.reduction:
        call.then(reduce_groups, declared.reduction, ids, groups, bool(deterministic))
    for median in declared.medians:
        call.then(quantile.of_groups, items, ids, groups, median)
