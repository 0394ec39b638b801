"""Adding into bins on the CPU, in one loop."""

from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import load, make_convert, store
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .problem import Grouping, Scatter, make_bin_of


class AddConfig(NamedTuple):
    is_plain: bool
    type: str


def scatter_add(plan: Plan, grouping: Grouping) -> None:
    scatter = grouping.scatter()
    plan.launch(make_scatter_add, AddConfig(grouping.is_plain, grouping.target[0].type), 1, scatter.size, scatter)


def make_scatter_add(config: AddConfig, compiler: Compiler) -> Callable:
    bin_of, convert = make_bin_of(config.is_plain, compiler.jit), make_convert((config.type,))

    @compiler.jit
    def add_all(_: int, scatter: Scatter) -> None:
        for at in range(scatter.size):
            place = bin_of(load(scatter.ids, at), at, scatter.bins)
            if place >= 0:
                store(scatter.target, place, (load(scatter.target, place)[0] + convert(load(scatter.values, at))[0],))

    return add_all
