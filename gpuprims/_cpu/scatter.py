"""Adding into bins on the CPU, in one loop."""

from collections.abc import Callable
from typing import Any

from .._core.operands import Columns
from .._core.plan import Plan, Task
from .._core.problems import Scatter
from .._tasks.groups import make_bin_of


def scatter_add(plan: Plan, scatter: Scatter) -> None:
    plan.each(
        Task(make_scatter_add, (scatter.is_plain, scatter.target.type)), 1, scatter.ids.size, *scatter.arguments()
    )


def make_scatter_add(config: tuple[bool, str], compiler: Any) -> Callable:
    from .._jit.memory import load, make_convert, store

    bin_of, convert = make_bin_of(config[0], compiler.jit), make_convert(config[1:])

    @compiler.jit
    def add_all(
        _: int, ids: Columns, values: Columns, target: Columns, sizes: tuple, batch: tuple, width: tuple
    ) -> None:
        for at in range(sizes[0]):
            place = bin_of(load(ids, at), at, (sizes, batch, width))
            if place >= 0:
                store(target, place, (load(target, place)[0] + convert(load(values, at))[0],))

    return add_all
