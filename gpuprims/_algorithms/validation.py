"""Looking through data for the first bad entry, and for the total and the largest of some amounts.

All three come out the same in any order. So on a GPU threads stride through the data straight from memory, in one
launch whose last block writes the finding into a mailbox.
"""

from collections.abc import Callable
from typing import NamedTuple

from .. import _tuning as tuning
from .._device.lazy import (
    compile_fold,
    cuda,
    fence_for_host,
    load,
    make_block_scan,
    make_claim,
    make_fold_stretch,
    make_look_back,
    store,
)
from .._model.axes import Axes
from .._model.dtypes import size_of
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operands import Operand, operand
from .._model.plan import Loading, Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.sizes import smaller
from .._model.tiles import StretchConfig, TileConfig, TileStatus
from .._model.views import View, Views, stored_types
from .reduce import cpu
from .tiling import tile_status

TOO_MANY = 2**56  # totals stop here rather than wrap, and no allocation so large can succeed
_NOWHERE = 2**63 - 1
_STATE = ("int64",) * 3  # the first bad item's number, the total, the largest


class Finding(NamedTuple):
    total: int = 0
    largest: int = 0
    fault: int = 0  # or what the verdict made of the first bad entry
    position: int = 0
    value: int = 0


class StridingConfig(NamedTuple):
    tile: TileConfig  # of which only the look-back is used
    verdict: Function


def validate(plan: Plan, arrays: Views, verdict: Callable, mailbox: View) -> None:
    """`verdict((position, *entries))` gives (fault, position, value, amount)."""

    def judge(item: tuple) -> tuple:
        fault, _, _, amount = verdict(item)
        return item[0] if fault else _NOWHERE, min(max(amount, 0), TOO_MANY), amount

    shape = arrays[0].shape
    source = View.positions("int64", shape), *arrays
    read = tuple(view.type for view in source)
    fold = Fold(_STATE, Function.of(_merge), True, Function.of(judge), read, transform_tupled=True)
    if plan.gpu:
        group, threads = tuning.tasks.group_of_bytes(size_of(stored_types(arrays)), 32), tuning.tasks.THREADS
        config = TileConfig(fold, threads, group, (), Loading(), tuning.lookback.RADIX_BITS, blocks=1, window=1)
        most = plan.chip.multiprocessors * tuning.validation.BLOCKS
        blocks = smaller(-(-source[0].size // (config.capacity * tuning.validation.TURNS)), most)
        arguments = operand(source), source[0].size, tile_status(plan, config, blocks, _STATE), operand((mailbox,))
        plan.launch(make_validate, StridingConfig(config, Function.of(verdict)), blocks, threads, *arguments)
    else:
        state, blank = plan.temporary(_STATE, (1,) * len(shape)), tuple(map(View.scalar, _STATE))
        cpu.reduce(plan, Problem(fold, Axes((), tuple(range(len(shape)))), source, state, blank))
        plan.launch(make_report, Function.of(verdict), 1, 1, operand(source), operand(state), operand((mailbox,)))


def _merge(a: tuple, b: tuple) -> tuple:
    return min(a[0], b[0]), min(a[1] + b[1], TOO_MANY), max(a[2], b[2])


def _make_explain(verdict: Function, compiler: Compiler) -> Callable:
    judge = verdict.compiled(compiler, 1)

    @compiler.jit
    def explain(source: Operand, state: tuple, mailbox: Operand) -> None:
        """Writes all of a `Finding` but its total."""
        first, _, largest = state
        store(mailbox, 1, (largest,))
        store(mailbox, 2, (0,))
        if first != _NOWHERE:
            fault, position, value, _ = judge(load(source, first))
            store(mailbox, 2, (fault,))
            store(mailbox, 3, (position,))
            store(mailbox, 4, (value,))

    return explain


def make_report(verdict: Function, compiler: Compiler) -> Callable:
    explain = _make_explain(verdict, compiler)

    @compiler.jit
    def report(_: int, source: Operand, states: Operand, mailbox: Operand) -> None:
        explain(source, load(states, 0), mailbox)
        store(mailbox, 0, load(states, 0)[1:2])

    return report


def make_validate(striding: StridingConfig, compiler: Compiler) -> Callable:
    config, fold = striding.tile, compile_fold(striding.tile.fold, compiler)
    lift, combine, threads, group = fold.lift, fold.combine, config.threads, config.items
    fold_group = make_fold_stretch(StretchConfig(config.fold, False, group, short=True), compiler)
    claim, block_scan = make_claim(config), make_block_scan(combine, _STATE, threads)
    publish, look_back, _ = make_look_back(config, combine, _STATE)
    explain = _make_explain(striding.verdict, compiler)

    @cuda.jit(launch_bounds=config.bounds)
    def validate_items(source: Operand, size: int, status: TileStatus, mailbox: Operand) -> None:
        # Each thread takes whole groups, a grid apart, and one thread the ragged end.
        at, state = (cuda.blockIdx.x * threads + cuda.threadIdx.x) * group, (_NOWHERE, 0, 0)
        while at + group <= size:
            state = combine(state, fold_group(source, at, at + group))
            at += cuda.gridDim.x * threads * group
        while at < size:
            state, at = combine(state, lift(load(source, at), at)), at + 1
        _, state = block_scan(state, threads)

        # Blocks are numbered as they finish, so the last finds the others' states waiting.
        number, _ = claim(status, 0)
        if status.address:
            publish(status, number, state)
            if number < status.tiles - 1:
                return
            state = combine(look_back(status, number, 1), state)
        if cuda.threadIdx.x == 0:
            explain(source, state, mailbox)
            fence_for_host()
            store(mailbox, 0, state[1:2])

    return validate_items
