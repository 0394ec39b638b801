"""A chunk of windows on the CPU. `windows.py` explains it.

The suffixes lie on the stack, since the CPU's compiler leaves the GPU's loops over tuples rolled.
"""

from collections.abc import Callable

from ..._device.lazy import State, at_row, load, make_local, store
from ..._model.rebuild import Compiler
from .problem import RollingConfig, Windows, make_combine, make_lift, make_result_of


def make_sweep(config: RollingConfig, compiler: Compiler, is_inside: bool) -> Callable:
    lift, combine, result_of = (make(config, compiler) for make in (make_lift, make_combine, make_result_of))
    chunk, local = config.chunk, make_local(config.chunk, config.statistics.state)

    @compiler.jit
    def sweep(windows: Windows, row: int, begin: int, middle: State) -> None:
        source, target, length = at_row(windows.source, row), at_row(windows.target, row), windows.length
        near = begin + windows.lead
        far = near - windows.window + 1

        states = local()
        store(states, chunk - 1, middle)
        for step in range(1, chunk):
            k = chunk - 1 - step
            if is_inside or 0 <= far + k < length:
                middle = combine(lift(load(source, far + k)), middle)
            store(states, k, middle)

        prefix = load(windows.ends.neutral, 0)
        for k in range(chunk):
            if is_inside or near + k < length:
                prefix = combine(prefix, lift(load(source, near + k)))
            store(states, k, combine(load(states, k), prefix))

        # In a loop of their own, divisions can run in vectors.
        for k in range(chunk if is_inside else min(chunk, windows.results - begin)):
            items = windows.window if is_inside else min(near + k + 1, length) - max(far + k, 0)
            store(target, begin + k, result_of(load(states, k), items, windows.ends))

    return sweep
