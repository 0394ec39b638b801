"""Sums and means in any order, into groups, by integer atomics. `_model/any_order.py` explains a term's digits.

A group has an int64 limb for every place and sign, and each digit is added to its own. Keeping the signs apart shows
which place is the highest, even if its terms cancel. A last launch reads the group's state from there down.

A block keeps the low 32 bits of some limbs in shared memory. The first limb to want a slot gets it, which is likely to
be a common one. With a few thousand groups, that is all the limbs that are in use.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    add_atomically,
    add_shared,
    address_of,
    claim_shared,
    compile_statistics,
    cuda,
    device,
    i32,
    load,
    load_one,
    make_convert,
    make_large_shared,
    make_repeat,
    shifted,
    store,
    store_one,
)
from ..._model.any_order import BEYOND
from ..._model.folds import Digits, Statistics
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..copy.items import clear
from ..segments.problem import ANY_ORDER, Reduction
from ..tasks import Task, run_tasks
from ..validation import validate
from .places import Scatter, is_flat, make_bin_of

_FREE = 0  # a slot's owner, which is otherwise its limb plus one
_WORD = 1 << 32


class LimbConfig(NamedTuple):
    statistics: Statistics
    digits: Digits
    counts: bool  # whether plane 0 counts the terms
    has_fill: bool = False
    flat: bool = False
    slots: int = 0

    @property
    def beyond(self) -> int:
        """The place that stands for `BEYOND`. Its two sums lie above every finite term's."""
        return (2 * self.digits.bias + self.digits.shift) // self.digits.bits + 2

    @property
    def planes(self) -> int:
        return _plane_of(self.beyond + 1, self.digits.kept)


def _plane_of(place: int, kept: int) -> int:
    """For positive digits; the next is for negative ones. A subnormal's lie below place 0."""
    return 1 + 2 * (place + kept)


def _config(reduction: Reduction) -> LimbConfig | None:
    (fold, *others), has_fill = reduction.statistics.folds, bool(reduction.outputs.fill)
    if others or not isinstance(fold.at_once, Digits) or not reduction.items.indices.counting:
        return None
    return LimbConfig(reduction.statistics, fold.at_once, has_fill or reduction.names == (ANY_ORDER["mean"],), has_fill)


def suits(reduction: Reduction) -> bool:
    config = _config(reduction)
    return bool(config and config.planes * reduction.results <= smaller(reduction.items.values[0].size, 2**31 - 2))


def run(plan: Plan, reduction: Reduction) -> None:
    config, (target, initial, fill) = _config(reduction), reduction.outputs
    assert config
    validate(plan, *reduction.checks)
    (limbs,) = plan.temporary(("int64",), (config.planes * reduction.results,))
    clear(plan, limbs)

    scatter = Scatter.of(reduction.ids, (*reduction.items.values, reduction.items.weights), limbs)
    threads, slots = tuning.groups.DIGIT_THREADS, tuning.groups.CACHED_LIMBS
    slots = slots if plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES else slots // 4
    blocks = smaller(ceil_div(scatter.size, threads * tuning.groups.DIGIT_BATCH), plan.chip.multiprocessors)
    adding = config._replace(has_fill=False, flat=is_flat(reduction.ids, target[0]), slots=slots)
    plan.launch(make_add_digits, adding, blocks, threads, scatter, reduction.results, shared=8 * slots)

    arrays = scatter.target, reduction.results, operand(initial), operand(fill or initial), operand(target)
    run_tasks(plan, Task(make_finish, config), reduction.results, config.planes, *arrays)


def _make_add_item(config: LimbConfig, compiler: Compiler) -> Callable:
    statistics, bin_of = compile_statistics(config.statistics, compiler), make_bin_of(config.flat, device)
    lift, count_of, plane_of = statistics.lift, statistics.count_of, device(_plane_of)
    kept, beyond, counts, slots = config.digits.kept, config.beyond, config.counts, config.slots
    its_place = -kept - 1  # in a state

    @device
    def add(limbs: Operand, cache: Operand, limb: int, amount: int) -> None:
        """The cache has the slots' owners, and then their totals."""
        owner_at = address_of(cache) + 4 * (limb & (slots - 1))
        owner = i32(claim_shared(owner_at, _FREE, limb + 1))
        if (owner != _FREE) & (owner != i32(limb + 1)):
            add_atomically(limbs, limb, (amount,))
        elif (add_shared(owner_at + 4 * slots, amount) & (_WORD - 1)) + amount >= _WORD:
            add_atomically(limbs, limb, (_WORD,))

    @device
    def add_item(scatter: Scatter, results: int, cache: Operand, at: int, group: tuple, item: tuple) -> None:
        result, state = i32(bin_of(group, at, scatter.bins)), lift(item[:-1], item[-1:], 0)
        if result < 0 or not count_of(state, 1):
            return
        if counts:
            add(scatter.target, cache, result, 1)
        plane, sums = i32(plane_of(min(state[its_place], beyond), kept)), state[its_place:][1:]
        for _ in range(kept):
            digit = i32(sums[0])
            if digit:
                add(scatter.target, cache, i32((plane + (digit < 0)) * results + result), i32(abs(digit)))
            plane, sums = i32(plane - 2), shifted(sums, sums[0])

    return add_item


def make_add_digits(config: LimbConfig, compiler: Compiler) -> Callable:
    threads, batch, slots = tuning.groups.DIGIT_THREADS, tuning.groups.DIGIT_BATCH, config.slots
    add_item, shared, repeat = (
        _make_add_item(config, compiler),
        make_large_shared(("uint32",), 2 * slots),
        make_repeat(batch),
    )
    load_item = device(lambda scatter, at: (load(scatter.ids, at), load(scatter.values, at)))

    @cuda.jit(launch_bounds=(threads, 1))
    def add_digits(scatter: Scatter, results: int) -> None:
        thread, cache = cuda.threadIdx.x, shared()
        for slot in range(thread, 2 * slots, threads):
            store_one(cache, slot, _FREE)
        cuda.syncthreads()

        at = cuda.blockIdx.x * threads * batch + thread
        while at < scatter.size:
            items = repeat(load_item(scatter, at))
            for k in range(1, batch):
                items = shifted(items, load_item(scatter, min(at + k * threads, scatter.size - 1)))
            for k in range(batch):
                if at + k * threads < scatter.size:
                    add_item(scatter, i32(results), cache, at + k * threads, items[0][0], items[0][1])
                items = shifted(items, items[0])
            at += cuda.gridDim.x * threads * batch
        cuda.syncthreads()

        # Add what the cache holds into the limbs.
        for slot in range(thread, slots, threads):
            if load_one(cache, slot) != _FREE:
                add_atomically(scatter.target, load_one(cache, slot) - 1, (load_one(cache, slots + slot),))

    return add_digits


def make_finish(config: LimbConfig, compiler: Compiler) -> Callable:
    kept, beyond, counts, has_fill = config.digits.kept, config.beyond, config.counts, config.has_fill
    (fold,), plane_of, repeat = config.statistics.folds, compiler.jit(_plane_of), make_repeat(kept)
    conclude, as_state = compile_statistics(Statistics((fold,)), compiler).conclude, make_convert(fold.types)

    @compiler.jit
    def finish(result: int, limbs: Operand, results: int, initial: Operand, fill: Operand, target: Operand) -> None:
        highest = 0
        for place in range(1, beyond + 1):
            at = plane_of(place, kept) * results + result
            highest = place if load_one(limbs, at) | load_one(limbs, at + results) else highest
        highest = beyond if highest >= beyond - 1 else highest

        sums = repeat(0)
        for below in range(kept):
            at = plane_of(highest - below, kept) * results + result
            sums = shifted(sums, load_one(limbs, at) - load_one(limbs, at + results))
        state, count = as_state((BEYOND if highest == beyond else highest,) + sums), load_one(limbs, result)
        if has_fill and not count:
            store(target, result, load(fill, 0))
        else:
            store(target, result, conclude(state, load(initial, 0), count if counts else 1))

    return finish
