"""Adding each value straight into its result: by atomics on a GPU, and in one loop on the CPU."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import load, load_one, make_cast, store_one
from ..._model import dtypes
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View, Views
from ..copy.items import copy
from ..segments.problem import Ids, Reduction
from ..validation import Checks, validate
from . import atomics
from .places import Scatter, is_flat, make_bin_of

_ATOMIC_TYPES = ("int32", "uint32", "int64", "uint64", "float32", "float64")


class LoopConfig(NamedTuple):
    flat: bool
    type: str


def suits_varying_bits(reduction: Reduction) -> bool:
    return reduction.may_vary and _has_atomics(reduction)


def suits_integers(reduction: Reduction) -> bool:
    """Their sums are the same in any order."""
    return dtypes.kind(reduction.outputs.target[0].type) in "iu" and _has_atomics(reduction)


def _has_atomics(reduction: Reduction) -> bool:
    first, *others = reduction.outputs.target
    is_sum = reduction.names == ("add",) and first.type == reduction.fold.types[0] and not others
    return is_sum and first.type in _ATOMIC_TYPES and first.aligned


def run(plan: Plan, reduction: Reduction) -> None:
    (target,) = reduction.outputs.target
    copy(plan, reduction.initial, (target,))
    _add(plan, reduction.ids, reduction.items.values, target, target.type, reduction.checks)


def count_groups(plan: Plan, ids: View, counts: View, checks: Checks = ()) -> None:
    """Millions of counts are made in 32 bits, so that twice as many stay in the cache, and are then widened."""
    is_narrowed = plan.gpu and tuning.groups.FEWEST_NARROWED_COUNTS <= counts.size <= ids.size < 2**31
    (tallies,) = plan.temporary(("int32",), counts.shape) if is_narrowed else (counts,)
    copy(plan, (View.number(0),), (tallies,))
    if not (ids.size and counts.size):
        return validate(plan, *checks)
    _add(plan, Ids(ids, counts.shape[-1]), (View.number(1, ids.shape),), tallies, "int32", checks)
    if is_narrowed:
        copy(plan, (tallies,), (counts,))


def _add(plan: Plan, ids: Ids, values: Views, target: View, private: str, checks: Checks) -> None:
    """`private` is a type that can hold one block's share of a sum."""
    scatter, flat = Scatter.of(ids, values, target), is_flat(ids, target)
    if plan.gpu:
        atomics.add_into_bins(plan, scatter, flat, private, target.size, checks=checks)
    else:
        plan.launch(make_add_all, LoopConfig(flat, target.type), 1, scatter.size, scatter)


def make_add_all(config: LoopConfig, compiler: Compiler) -> Callable:
    bin_of, cast = make_bin_of(config.flat, compiler.jit), make_cast(config.type)

    @compiler.jit
    def add_all(_: int, scatter: Scatter) -> None:
        for at in range(scatter.size):
            place = bin_of(load(scatter.ids, at), at, scatter.bins)
            if place >= 0:
                total = load_one(scatter.target, place) + cast(load_one(scatter.values, at))
                store_one(scatter.target, place, total)

    return add_all
