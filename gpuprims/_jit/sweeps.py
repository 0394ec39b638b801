"""Tasks that need no cooperation: a GPU thread does one, and a CPU thread loops over many.

The sweeps take `Level.arguments`. Task numbers run through (outer, chunks, inner), as partial results do.
"""

from collections.abc import Callable

from .._core.folds import Fold
from .._core.functions import Jit
from .._core.levels import SweepConfig
from .checks import Target
from .memory import at_row, divide, load, store
from .steps import Columns, make_steps
from .stretches import make_fold_stretch, make_scan_stretch


def _make_locate(config: SweepConfig, jit: Jit) -> Callable:
    if config.short:
        return jit(lambda task, sizes, inner, chunks: (task, 0, sizes[0]))

    @jit
    def locate(task: int, sizes: tuple, inner: tuple, chunks: tuple) -> tuple[int, int, int]:
        """A task's row, and its first item and the one after its last."""
        length, chunk, _ = sizes
        rest, column = divide(task, inner)
        outer, number = divide(rest, chunks)
        first = number * chunk
        return outer * inner[0] + column, first, first + chunk if first + chunk < length else length

    return locate


def make_sweep_up(config: SweepConfig, target: Target) -> Callable:
    jit, steps = target.jit, make_steps(config.fold, target)
    locate, fold_stretch, conclude = _make_locate(config, jit), make_fold_stretch(config, steps, jit), steps.conclude

    @jit
    def sweep_up(
        task: int, source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple,
    ) -> None:  # fmt: skip
        row, first, stop = locate(task, sizes, inner, chunks)
        state = fold_stretch(at_row(source, row), first, stop)
        if chunks[0] > 1:
            store(partials, task, state)
        else:
            store(target, row, conclude(state, load(opening, row), sizes[2]))

    return sweep_up


def make_sweep_down(config: SweepConfig, target: Target) -> Callable:
    jit, steps = target.jit, make_steps(config.fold, target)
    locate, scan_stretch, blank = _make_locate(config, jit), make_scan_stretch(config, steps, jit), steps.blank

    @jit
    def sweep_down(
        task: int, source: Columns, partials: Columns, target: Columns, opening: Columns,
        sizes: tuple, inner: tuple, chunks: tuple,
    ) -> None:  # fmt: skip
        row, first, stop = locate(task, sizes, inner, chunks)
        carry = load(partials, task - inner[0]) if first else blank()
        scan_stretch(at_row(source, row), at_row(target, row), first, stop, carry, first > 0, load(opening, row))

    return sweep_down


def make_copy_item(fold: Fold | None, target: Target) -> Callable:
    """Copies an item, casting it. With a fold, the item is an opening, and what is stored is an empty row's result."""
    finish = make_steps(fold, target).finish if fold else target.jit(lambda item, count: item)

    @target.jit
    def copy_item(index: int, source: Columns, target: Columns) -> None:
        store(target, index, finish(load(source, index), 0))

    return copy_item


def make_differ(jit: Jit) -> Callable:
    @jit
    def differ(a: tuple, b: tuple) -> bool:
        """Whether two keys belong to different runs. NaN equals NaN."""
        return (a[0] != b[0]) & ((a[0] == a[0]) | (b[0] == b[0]))

    return differ
