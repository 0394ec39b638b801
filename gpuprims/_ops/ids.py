"""Reading and checking `ids`, which name each item's group."""

from collections.abc import Callable

import numpy as np

from .._algorithms.validation import Finding, Verdict, accepted, refused
from .._model.plan import Plan
from .._model.views import Shape, View, Views
from .._runtime.call import Call
from .._runtime.validation import Validation
from .checks import as_given

_OUT_OF_RANGE, _EMPTY = 1, 2
_LARGEST = 2**63 - 1


def ids_of(call: Call, ndim: int | None = None) -> View:
    ids = call.array("ids", "biu", ndim)
    if not ids.shape:
        raise ValueError("ids is a scalar; it must have at least one axis")
    return ids


def _judge_id(item: tuple) -> Verdict:
    """The amount is how many groups the id needs."""
    position, given, limit, drop_negative, _ = item
    group = np.int64(given)
    is_dropped = (drop_negative != 0) & (given < 0)
    if (group >= limit) | ((group < 0) & (not is_dropped)):
        return refused(_OUT_OF_RANGE, position, group)
    return accepted(group + 1)


def number_of_groups(call: Call, ids: View, argument: str, check: bool, drop_negative: bool) -> int:
    """As many as `argument` says, or else as the ids need."""
    given = call.length(argument, None)

    def settle(found: Finding, limit: int, _: int, least: int) -> int:
        if found.fault:
            value = as_given(found.value, ids)
            fault = f"ids has {value} at flat position {found.position}"
            if given is not None:
                raise IndexError(f"{fault}; ids must lie in 0..{argument} - 1, and {argument} is {limit}")
            if value > 0:
                raise MemoryError(f"{fault}, and so many groups are too many to allocate")
            if check:
                raise IndexError(f"{fault}; ids must not be negative")
        return max(found.largest, least)

    numbers = _LARGEST if given is None else given, int(bool(drop_negative)), call.length("minlength", 0)
    validation = Validation((ids,), numbers, _judge_id, settle)
    if given is None:
        return call.measure(validation)
    if check:
        call.validate(validation)
    return given


def too_many_groups(error: MemoryError) -> MemoryError:
    return MemoryError(f"{error}; every id up to the largest is a group, so number sparse ones with gp.group_by")


def check_index(call: Call, index: View, rows: int) -> None:
    def reject(found: Finding, rows: int, *_: int) -> None:
        if found.fault:
            value = as_given(found.value, index)
            raise IndexError(f"index has {value} at flat position {found.position}; values has {rows} rows")

    call.validate(Validation((index,), (rows, 0, 0), _judge_id, reject))


def _judge_count(item: tuple) -> Verdict:
    position, count, _ = item
    return accepted(0) if count else refused(_EMPTY, position, 0)


def _reject_empty(found: Finding, groups: int) -> None:
    if found.fault:
        raise ValueError(
            f"initial is None, and the operator has no identity to give for the empty group "
            f"{found.position % groups}; pass initial or fill_value"
        )


def check_none_empty(call: Call, count: Callable[[Plan, View, View], None], source: View, shape: Shape) -> None:
    """`count(plan, source, counts)` counts the items of each group, which is the last axis of `shape`."""

    def counted(plan: Plan) -> Views:
        (counts,) = plan.temporary(("int64",), shape)
        count(plan, source, counts)
        return (counts,)

    call.validate(Validation(counted, shape[-1:], _judge_count, _reject_empty))
