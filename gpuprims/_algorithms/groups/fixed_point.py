"""Summing float32 and half types into groups exactly, and so with the same bits in any order.

A float is an integer times a power of two. Its exponent picks one of some twenty int64 limbs of its group, and an
atomic adds its significand there, shifted by the rest of the exponent. A limb has room for every item's carries. A last
launch carries from each limb to the next, and only then rounds to float64.

The limbs of all groups for one range of exponents form a plane. Data seldom spans more than two planes, so those stay
in the cache; with millions of groups, several passes each take a part of them.

The first two planes count what has no significand: zeros, and infinities. Positive ones are counted in a word's low
half, and negative ones in its high half. NaN counts as both infinities.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._device.lazy import (
    compile_statistics,
    divide,
    load_one,
    make_cast,
    make_repeat,
    shifted,
    store_group,
    store_one,
)
from ..._model.folds import Statistics
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import smaller
from ..riders import run_checked_tasks
from ..segments.problem import Reduction
from ..tasks import Task, run_tasks
from . import atomics, counting_sort
from .places import Scatter, is_flat

_ZEROS, _INFINITIES, _FIRST_LIMB = 0, 1, 2
_POSITIVE, _NEGATIVE = 1, 1 << 32  # one of each, in those two planes
_LONGEST = 1 << 30  # batch, whose zeros half a word can count


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int

    @property
    def bias(self) -> int:
        return (1 << (self.exponent_bits - 1)) - 1


_FORMATS = {"float32": Format(8, 23), "bfloat16": Format(8, 7), "float16": Format(5, 10)}


class Planes(NamedTuple):
    total: int  # how many there are
    size: int  # limbs in each
    span: Divisor  # exponents in each
    shift: int  # added to an exponent, so that a plane ends at 16, and so holds most of the usual values


class Window(NamedTuple):
    """The results that one pass over the items adds to."""

    planes: Planes
    first: int
    stop: int


class SplitConfig(NamedTuple):
    format: Format
    statistics: Statistics | None  # that make each term from values and a weight; else its bits are read


class FinishConfig(NamedTuple):
    format: Format
    seeded: bool


def _format(reduction: Reduction) -> Format:
    return _FORMATS[reduction.items.values[0].type if reduction.is_plain else "float32"]


def _planes(reduction: Reduction) -> Planes:
    number_format = _format(reduction)
    carry_bits = (reduction.ids.view.shape[-1] - 1).bit_length()
    span = smaller(63 - number_format.fraction_bits - carry_bits, 32)
    shift = -(number_format.bias + 4) % span
    limbs = (2 * number_format.bias + shift) // span + 1
    return Planes(_FIRST_LIMB + limbs, reduction.results, divisor(span), shift)


def suits(reduction: Reduction) -> bool:
    (values, *others), ids = reduction.items.values, reduction.ids
    is_sum = reduction.names == ("add",) and reduction.statistics.state == ("float32",)
    is_read = not others and values.type in _FORMATS and values.bits is None
    if not (
        is_sum
        and (is_read if reduction.is_plain else reduction.items.indices.counting and not reduction.items.features)
    ):
        return False
    most_results = tuning.groups.FIXED_POINT_WINDOW * tuning.groups.FIXED_POINT_WINDOWS
    if reduction.results > most_results or not 0 < ids.view.shape[-1] < _LONGEST:
        return False
    cost = tuning.groups.COSTS
    launches = cost.counting_sort if counting_sort.suits(ids.view.size, ids.all_groups) else cost.sort
    return cost.result * reduction.results + cost.atomic * values.size < launches + cost.sorted_row * ids.view.size


def run(plan: Plan, reduction: Reduction) -> None:
    items, (target,) = reduction.items, reduction.outputs.target
    number_format, planes = _format(reduction), _planes(reduction)
    (limbs,) = plan.temporary(("int64",), (planes.total * planes.size,))
    pairs = ceil_div(limbs.size, 2)
    run_checked_tasks(plan, reduction.checks, Task(make_clear), pairs, 2, operand((limbs,)), limbs.size)

    read = (items.values[0].as_bits(),) if reduction.is_plain else (*items.values, items.weights)
    scatter, flat = Scatter.of(reduction.ids, read, limbs), is_flat(reduction.ids, target)
    split = Task(make_split, SplitConfig(number_format, None if reduction.is_plain else reduction.statistics))
    passes = int(ceil_div(planes.size, tuning.groups.FIXED_POINT_WINDOW))
    for number in range(passes):
        window = Window(planes, planes.size * number // passes, planes.size * (number + 1) // passes)
        atomics.add_many_integers(plan, scatter._replace(extra=window), flat, "int64", split)

    task = Task(make_finish, FinishConfig(number_format, reduction.fold.seeded))
    run_tasks(plan, task, planes.size, 1, scatter.target, planes, operand(reduction.initial), operand((target,)))


def make_clear(_: None, compiler: Compiler) -> Callable:
    repeat, as_limb = make_repeat(2), make_cast("int64")
    return compiler.jit(lambda pair, limbs, size: store_group(limbs, 2 * pair, size - 2 * pair, repeat((as_limb(0),))))


def _make_bits_of(statistics: Statistics | None, compiler: Compiler) -> Callable:
    if not statistics:
        return compiler.jit(lambda item: item[0])
    lift = compile_statistics(statistics, compiler).lift
    return compiler.jit(lambda item: np.float32(lift(item[:-1], item[-1:], 0)[0]).view(np.int32))


def make_split(config: SplitConfig, compiler: Compiler) -> Callable:
    number_format, bits_of = config.format, _make_bits_of(config.statistics, compiler)
    fraction_bits, as_integer = number_format.fraction_bits, make_cast("int64")
    top_exponent = 2 * number_format.bias + 1  # of infinities and NaN

    @compiler.jit
    def split(place: int, value: tuple, window: Window) -> tuple[int, tuple]:
        """The limb for a float's bits, or -1, and what to add to it."""
        bits, planes = as_integer(bits_of(value)), window.planes
        exponent = (bits >> fraction_bits) & top_exponent
        fraction = bits & ((1 << fraction_bits) - 1)
        significand = fraction | (1 << fraction_bits) if exponent else fraction
        limb, rest = divide(max(exponent, 1) + planes.shift, planes.span)
        plane, addend = _FIRST_LIMB + limb, (-significand if bits < 0 else significand) << rest

        one = _NEGATIVE if bits < 0 else _POSITIVE
        if exponent == top_exponent:
            plane, addend = _INFINITIES, _NEGATIVE + _POSITIVE if fraction else one
        elif not significand:
            plane, addend = _ZEROS, one
        return plane * planes.size + place if window.first <= place < window.stop else -1, (addend,)

    return split


def _add_exactly(a: float, b: float) -> tuple[float, float]:
    """Knuth's two-sum: the rounded sum, and what the rounding lost."""
    total = a + b
    of_b = total - a
    return total, (a - (total - of_b)) + (b - of_b)


def make_finish(config: FinishConfig, compiler: Compiler) -> Callable:
    number_format, seeded = config
    unit = 2.0 ** -(number_format.bias + number_format.fraction_bits)
    batch = tuning.tasks.GROUP
    repeat, as_double, add_exactly = make_repeat(batch), make_cast("float64"), compiler.jit(_add_exactly)

    @compiler.jit
    def add_limbs(total: float, limbs: Operand, planes: Planes, place: int) -> float:
        """Carrying leaves each digit within half a unit of the next, so digits cannot cancel. Only a seed can."""
        span = planes.span.size
        half, step = 1 << (span - 1), as_double(1 << span)
        scale = unit / as_double(1 << planes.shift)
        carry, lost, plane = 0, 0.0, _FIRST_LIMB
        while plane < planes.total:
            held = repeat(0)
            for k in range(batch):
                held = shifted(held, load_one(limbs, min(plane + k, planes.total - 1) * planes.size + place))
            for k in range(batch):
                limb = carry + (held[k] if plane + k < planes.total else 0)
                carry = (limb + half) >> span if plane + k < planes.total - 1 else 0
                digit = limb - (carry << span)
                if digit:
                    total, rounding = add_exactly(total, as_double(digit) * scale)
                    lost += rounding if seeded else 0.0
                scale *= step
            plane += batch
        return total + lost if lost and math.isfinite(total) else total

    @compiler.jit
    def finish(place: int, limbs: Operand, planes: Planes, initial: Operand, target: Operand) -> None:
        zeros = load_one(limbs, _ZEROS * planes.size + place)
        infinities = load_one(limbs, _INFINITIES * planes.size + place)

        # Adding to -0.0 changes nothing, not even a zero's sign.
        total = as_double(load_one(initial, 0)) if seeded else -0.0 if zeros else 0.0
        if zeros % _NEGATIVE:  # a positive one
            total += 0.0
        total = add_limbs(total, limbs, planes, place)
        if infinities:
            total += math.inf if infinities < _NEGATIVE else math.nan if infinities % _NEGATIVE else -math.inf
        store_one(target, place, total)

    return finish
