"""Looking through data for the first bad entry, and for the total and the largest of some amounts.

All three come out the same in any order. So on a GPU threads stride through the data straight from memory, in one
launch whose last block writes the finding into a mailbox. `riders.py` spares that launch where it can.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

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
    store_one,
)
from .._model.axes import Axes
from .._model.dtypes import size_of
from .._model.folds import Fold
from .._model.functions import Function
from .._model.operands import Operand, operand
from .._model.plan import Loading, Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.rounding import ceil_div
from .._model.sizes import smaller
from .._model.tiles import StretchConfig, TileConfig, TileStatus
from .._model.views import View, Views, stored_types
from .reduce import cpu
from .tiling import tile_status

TOO_MANY = 2**56  # totals stop here rather than wrap, and no allocation so large can succeed
NOWHERE = 2**63 - 1
_STATE = ("int64",) * 3  # the first bad entry's number, the total, the largest
_GROUP_BYTES = 32  # that a thread loads at once


class Verdict(NamedTuple):
    """What a check makes of one entry."""

    fault: int  # zero if it is good
    position: int  # this and the value are for the message
    value: int
    amount: int  # to be added up


def accepted(amount: Any) -> Verdict:
    return Verdict(np.int64(0), np.int64(0), np.int64(0), np.int64(amount))  # type: ignore[arg-type]


def refused(fault: int, position: int, value: Any) -> Verdict:
    return Verdict(np.int64(fault), np.int64(position), np.int64(value), np.int64(0))  # type: ignore[arg-type]


class Finding(NamedTuple):
    """The words of a mailbox. The first is written last, and is never negative."""

    total: int = 0
    largest: int = 0
    fault: int = 0  # or what the verdict made of the first bad entry
    position: int = 0
    value: int = 0


_TOTAL, _LARGEST, _FAULT, _POSITION, _VALUE = range(len(Finding._fields))


class Check(NamedTuple):
    source: Views  # of one shape: each entry's position, the entries, and any numbers that the verdict needs
    verdict: Callable  # gives a `Verdict` on an item of those
    mailbox: View


Checks = tuple[Check, ...]


class StridingConfig(NamedTuple):
    tile: TileConfig  # of which only the look-back is used
    verdict: Function


def group_for(check: Check) -> int:
    """How many entries a thread loads at once."""
    return tuning.tasks.group_of_bytes(size_of(stored_types(check.source[1:])), _GROUP_BYTES)


def validate(plan: Plan, *checks: Check) -> None:
    """Each in a launch of its own."""
    for check in checks:
        (_validate_on_gpu if plan.gpu else _validate_on_cpu)(plan, check)


def _validate_on_gpu(plan: Plan, check: Check) -> None:
    threads, size = tuning.tasks.THREADS, check.source[0].size
    radix_bits = tuning.lookback.RADIX_BITS
    config = TileConfig(_fold_of(check), threads, group_for(check), (), Loading(), radix_bits, blocks=1, window=1)
    most_blocks = plan.chip.multiprocessors * tuning.validation.BLOCKS
    blocks = smaller(ceil_div(size, config.capacity * tuning.validation.TURNS), most_blocks)
    arguments = operand(check.source), size, tile_status(plan, config, blocks, _STATE), operand((check.mailbox,))
    plan.launch(make_validate, StridingConfig(config, Function.of(check.verdict)), blocks, threads, *arguments)


def _validate_on_cpu(plan: Plan, check: Check) -> None:
    axes = tuple(range(len(check.source[0].shape)))
    state, blank = plan.temporary(_STATE, (1,) * len(axes)), tuple(map(View.scalar, _STATE))
    cpu.reduce(plan, Problem(_fold_of(check), Axes((), axes), check.source, state, blank))
    arguments = operand(check.source), operand(state), operand((check.mailbox,))
    plan.launch(make_report, Function.of(check.verdict), 1, 1, *arguments)


def _fold_of(check: Check) -> Fold:
    verdict = check.verdict

    def judge(item: tuple) -> tuple:
        fault, _, _, amount = verdict(item)
        return item[0] if fault else NOWHERE, min(max(amount, 0), TOO_MANY), amount

    read = tuple(view.type for view in check.source)
    return Fold(_STATE, Function.of(_merge), True, Function.of(judge), read, lift_tupled=True)


def _merge(a: tuple, b: tuple) -> tuple:
    return min(a[0], b[0]), min(a[1] + b[1], TOO_MANY), max(a[2], b[2])


def make_explain(verdict: Function, compiler: Compiler) -> Callable:
    judge = verdict.compiled(compiler, 1)

    @compiler.jit
    def explain(source: Operand, first_bad: int, largest: int, mailbox: Operand) -> None:
        """Writes all of a `Finding` but its total."""
        store_one(mailbox, _LARGEST, largest)
        store_one(mailbox, _FAULT, 0)
        if first_bad != NOWHERE:
            fault, position, value, _ = judge(load(source, first_bad))
            store_one(mailbox, _FAULT, fault)
            store_one(mailbox, _POSITION, position)
            store_one(mailbox, _VALUE, value)

    return explain


def make_report(verdict: Function, compiler: Compiler) -> Callable:
    explain = make_explain(verdict, compiler)

    @compiler.jit
    def report(_: int, source: Operand, states: Operand, mailbox: Operand) -> None:
        first_bad, total, largest = load(states, 0)
        explain(source, first_bad, largest, mailbox)
        store_one(mailbox, _TOTAL, total)

    return report


def make_validate(striding: StridingConfig, compiler: Compiler) -> Callable:
    config, fold = striding.tile, compile_fold(striding.tile.fold, compiler)
    lift, combine = fold.lift, fold.combine
    threads, group = config.threads, config.items
    fold_group = make_fold_stretch(StretchConfig(config.fold, False, group, short=True), compiler)
    claim, block_scan = make_claim(config), make_block_scan(combine, _STATE, threads)
    publish, look_back, _ = make_look_back(config, combine, _STATE)
    explain = make_explain(striding.verdict, compiler)

    @cuda.jit(launch_bounds=config.bounds)
    def validate_items(source: Operand, size: int, status: TileStatus, mailbox: Operand) -> None:
        # Each thread takes whole groups, a grid apart, and one thread the ragged end.
        at, state = (cuda.blockIdx.x * threads + cuda.threadIdx.x) * group, (NOWHERE, 0, 0)
        while at + group <= size:
            state = combine(state, fold_group(source, at, at + group))
            at += cuda.gridDim.x * threads * group
        while at < size:
            state = combine(state, lift(load(source, at), at))
            at += 1
        _, state = block_scan(state, threads)

        # Blocks are numbered as they finish, so the last finds the others' states waiting.
        number, _ = claim(status, 0)
        if status.address:
            publish(status, number, state)
            if number < status.tiles - 1:
                return
            state = combine(look_back(status, number, 1), state)
        if cuda.threadIdx.x == 0:
            first_bad, total, largest = state
            explain(source, first_bad, largest, mailbox)
            fence_for_host()
            store_one(mailbox, _TOTAL, total)

    return validate_items
