"""A row of logits as the threads that share it see it: its items' masses, and a sweep over them.

Masses are integers, whose sums no order can change, and are made by IEEE arithmetic alone. So a token does not depend
on how many threads share the row, nor on the device.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._device.lazy import load, make_cast, make_from_bits, make_load_group, shifted, truncated
from ..._model import dtypes
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from ..quantile.problem import make_rising_rank, make_value_of

MASS_BITS = 40  # the best item's mass is 2^40, unless the row is so long that the total would overflow
NOT_GATHERED = -1
_FLOAT_BITS = 24

# Taylor's series of 2^-f about f = 1/2, highest power first. On 0..1 it is right to 2e-7.
_POWER_SERIES = tuple(np.float32(0.5**0.5 * (-math.log(2)) ** n / math.factorial(n)) for n in range(6, -1, -1))


class DrawConfig(NamedTuple):
    key: str  # the logits' type
    bits: int  # of a digit, and of a bin's number
    threads: int  # that share a row
    batch: int  # items that each loads at once

    @property
    def digits(self) -> int:
        return 1 << self.bits

    @property
    def room(self) -> int:
        """For candidates."""
        return self.digits // 2

    @property
    def real(self) -> str:
        return dtypes.working(self.key)


class Team(NamedTuple):
    """What the threads that share a row do together. All of them must make each call, but for those that add."""

    member: Callable  # () -> this thread's number
    sync: Callable
    add: Callable  # (counters, digit, amount)
    add_one: Callable  # (counters, digit) -> what it held, which is under 2^32
    scan: Callable  # own number -> (the sum of those of earlier threads, that of all)
    best: Callable  # own logit -> the best of all


class Tables(NamedTuple):
    bins: Operand
    counters: Operand  # one for each digit
    shared: Operand  # two words through which the team shares what it found
    candidates: Operand  # their bits and positions


class Row(NamedTuple):
    logits: Operand  # their bits
    length: int
    tables: Tables
    best: float
    own_best: float  # among this thread's items
    scale: float  # from a gap below the best to halvings of its mass
    mass_bits: int
    first_bin: float  # the items in play are those from this bin...
    stop_bin: float  # ...to before this
    gathered: int  # how many candidates stand for the row


class Ranking(NamedTuple):
    """A rank is a logit as an integer that, read as unsigned, is lower for a better one."""

    rank_of: Callable  # bits -> rank
    bin_of: Callable  # (row, bits) -> a float whose whole part is the bin; NaN or past the last, if it has no mass
    own_best_bin: Callable  # row -> the same, of this thread's best item
    mass_of: Callable  # (row, bits) -> mass
    mass_of_rank: Callable


def better(a: float, b: float) -> float:
    """NaN wins, and so is noticed."""
    return b if (b > a) | (b != b) else a


def make_ranking(config: DrawConfig, jit: Jit) -> Ranking:
    key, as_single = config.key, make_cast("float32")
    rising, value_of_rising, from_bits = make_rising_rank(key, jit), make_value_of(key, jit), make_from_bits(key)
    every_bit = (1 << (8 * dtypes.SIZES[key])) - 1 if dtypes.SIZES[key] < 8 else -1
    half, one_as_integer, terms = np.float32(0.5), np.float32(1 << _FLOAT_BITS), len(_POWER_SERIES)
    bins_for_a_halving = np.float32(config.digits / (MASS_BITS + 2))
    halvings_of = jit(
        lambda row, value: as_single(0) if value == row.best else as_single((row.best - value) * row.scale)
    )

    @jit
    def mass_of(row: Row, value: float) -> int:
        halvings = halvings_of(row, value)
        if not halvings < as_single(MASS_BITS + 1):  # for -inf it may be NaN
            return 0
        whole = truncated(halvings)
        offset, power = halvings - as_single(whole) - half, _POWER_SERIES[0]
        for term in range(1, terms):
            power = power * offset + _POWER_SERIES[term]
        return (truncated(power * one_as_integer) << (row.mass_bits - _FLOAT_BITS)) >> whole

    return Ranking(
        rank_of=jit(lambda bits: rising(bits) ^ every_bit),
        bin_of=jit(lambda row, bits: halvings_of(row, from_bits(bits)) * bins_for_a_halving),
        own_best_bin=jit(lambda row: halvings_of(row, row.own_best) * bins_for_a_halving),
        mass_of=jit(lambda row, bits: mass_of(row, from_bits(bits))),
        mass_of_rank=jit(lambda row, rank: mass_of(row, value_of_rising(rank ^ every_bit))),
    )


def make_sweep_logits(config: DrawConfig, team: Team, visit: Callable, jit: Jit) -> Callable:
    batch, stride, member = config.batch, config.threads * config.batch, team.member
    load_group = make_load_group(batch)

    @jit
    def sweep_logits(row: Row, total: int, given: tuple) -> int:
        """`total = visit(row, total, given, bits, position)` for each of this thread's items."""
        first = member() * batch
        while first + batch <= row.length:
            items = load_group(row.logits, first, batch)
            for k in range(batch):
                total = visit(row, total, given, items[0][0], first + k)
                items = shifted(items, items[0])  # `[k]` would stop the unrolling
            first += stride
        while first < row.length:
            total = visit(row, total, given, load(row.logits, first)[0], first)
            first += 1
        return total

    return sweep_logits


def make_sweep(config: DrawConfig, team: Team, bin_of: Callable, visit: Callable, jit: Jit) -> Callable:
    threads, member = config.threads, team.member

    @jit
    def visit_if_in_play(row: Row, total: int, given: tuple, bits: int, position: int) -> int:
        place = bin_of(row, bits)
        return visit(row, total, given, bits, position) if (row.first_bin <= place) & (place < row.stop_bin) else total

    sweep_logits = make_sweep_logits(config, team, visit_if_in_play, jit)

    @jit
    def sweep(row: Row, total: int, given: tuple) -> int:
        """The same, for the items in play."""
        if row.gathered == NOT_GATHERED:
            return sweep_logits(row, total, given)
        at = member()
        while at < row.gathered:
            bits, position = load(row.tables.candidates, at)
            total = visit_if_in_play(row, total, given, bits, position)
            at += threads
        return total

    return sweep
