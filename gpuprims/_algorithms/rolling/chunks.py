"""One thread's chunk of windows: suffixes, then the middle, then prefixes. `windows.py` has the picture."""

from collections.abc import Callable

from ..._device.lazy import State, at_row, i32, load, make_load_group, make_local, make_repeat, shifted, store
from ..._model.rebuild import Compiler
from .problem import RollingConfig, Windows, make_combine, make_fold_range, make_lift, make_result_of


def make_finish_chunk(config: RollingConfig, compiler: Compiler) -> Callable:
    """Most chunks' windows lie inside the row, and their version of the sweep tests nothing."""
    chunk, combine = config.chunk, make_combine(config, compiler)
    fold_range = make_fold_range(config, compiler)
    make_sweep = _make_sweep_in_registers if config.on_gpu else _make_sweep_on_the_stack
    sweep_inside, sweep_at_an_end = make_sweep(config, compiler, True), make_sweep(config, compiler, False)

    @compiler.jit
    def finish_chunk(windows: Windows, row: int, begin: int, wholes: State) -> tuple | None:
        """`wholes` is the total of the middle's whole chunks."""
        near = begin + windows.lead
        first, stop = near - windows.window + chunk, near - windows.wholes * chunk
        loose = fold_range(at_row(windows.source, row), windows.length, first, stop, load(windows.ends.neutral, 0))
        middle = combine(loose, wholes)
        if (near + 1 >= windows.window) & (near + chunk <= windows.length) & (begin + chunk <= windows.results):
            return sweep_inside(windows, row, begin, middle)
        return sweep_at_an_end(windows, row, begin, middle)

    return finish_chunk


def _make_sweep_in_registers(config: RollingConfig, compiler: Compiler, is_inside: bool) -> Callable:
    jit, chunk = compiler.jit, config.chunk
    lift, combine, result_of = (make(config, compiler) for make in (make_lift, make_combine, make_result_of))
    load_group, repeat = make_load_group(chunk), make_repeat(chunk)
    up_to_a_chunk = jit(lambda items: i32(min(max(items, 0), chunk)))

    @jit
    def sweep(windows: Windows, row: int, begin: int, middle: State) -> tuple:
        """Returns the results."""
        source, length = at_row(windows.source, row), windows.length
        near = begin + windows.lead
        far = near - windows.window + 1
        far_first = 0 if is_inside else up_to_a_chunk(-far)
        far_stop = chunk if is_inside else up_to_a_chunk(length - far)
        near_stop = chunk if is_inside else up_to_a_chunk(length - near)
        later = load_group(source, near, near_stop)
        if is_inside:
            earlier = load_group(source, far, chunk)

        # The suffixes, from the shortest, which is the middle alone.
        suffixes = repeat(middle)
        for step in range(1, chunk):
            k = chunk - 1 - step
            if is_inside:
                middle = combine(lift(earlier[k]), middle)
            elif (far_first <= k) & (k < far_stop):
                middle = combine(lift(load(source, far + k)), middle)
            suffixes = shifted(suffixes, middle)

        # Each with its prefix.
        prefix, from_far = load(windows.ends.neutral, 0), min(near, length) - max(far, -chunk)
        results = repeat(result_of(prefix, 1, windows.ends))
        for k in range(chunk):
            if k < near_stop:
                prefix = combine(prefix, lift(later[k])) if k else lift(later[k])
            items = windows.window if is_inside else from_far + i32(min(k + 1, near_stop) - max(k, far_first))
            results = shifted(results, result_of(combine(suffixes[chunk - 1 - k], prefix), items, windows.ends))
        return results

    return sweep


def _make_sweep_on_the_stack(config: RollingConfig, compiler: Compiler, is_inside: bool) -> Callable:
    """For a CPU, whose compiler leaves loops over tuples rolled. It stores the results itself."""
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
