"""Finding keys among sorted ones, each by its own binary search."""

from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import load_one, make_bisect, store_one
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..tasks import Task, run_tasks
from .problem import SIGN, Order, make_rank


class Ordered(NamedTuple):
    keys: Operand
    order: Order


def lower_bounds(
    plan: Plan, keys: View, wanted: View, target: View, key: str, order: Order, count: View | None = None
) -> None:
    """For each wanted key, how many of the first `count` sorted `keys` come before it."""
    arrays = (operand((view,)) for view in (wanted, target, count or View.number(keys.size)))
    run_tasks(plan, Task(make_lower_bound, key), target.size, 32, Ordered(operand((keys,)), order), *arrays)


def make_lower_bound(key: str, compiler: Compiler) -> Callable:
    jit = compiler.jit
    rank = jit(make_rank(key))
    signed_rank = jit(lambda keys, at, order: rank(load_one(keys, at), order) ^ SIGN)
    bisect = make_bisect(jit(lambda among, at, wanted: signed_rank(among.keys, at, among.order) < wanted), jit)

    @jit
    def lower_bound(at: int, among: Ordered, wanted: Operand, target: Operand, count: Operand) -> None:
        store_one(target, at, bisect(0, load_one(count, 0), among, signed_rank(wanted, at, among.order)))

    return lower_bound
