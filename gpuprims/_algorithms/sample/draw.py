"""Drawing one row's token, by selection.

Think of the row in order, best first and ties by position, each item with a mass: its probability, up to a factor.
Top-k keeps a prefix of that order, top-p a prefix of that, and the draw is the item at a random point of what is left.
So each asks which item lies at a given running total, which narrowing by digits answers, as it does for a quantile.
Tied items have equal masses, so their positions matter only for the one that is drawn.

Masses are integers, whose sums no order can change, and are made by IEEE arithmetic alone. So a token does not depend
on how many threads share the row, nor on the device.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._device.lazy import at_row, load_index, load_one, make_cast, make_load_group, store_one, truncated
from ..._model import dtypes
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from ..quantile.problem import make_rising_rank, make_value_of
from ..sort.problem import SIGN

MASS_BITS = 40  # the best item's mass is 2^40, unless the row is so long that the total would overflow
_FLOAT_BITS = 24
_BY_COUNT, _BY_MASS, _BY_POSITION = range(3)

# Taylor's series of 2^-f about f = 1/2, highest power first. On 0..1 it is right to 2e-7.
_POWER_SERIES = tuple(np.float32(0.5**0.5 * (-math.log(2)) ** n / math.factorial(n)) for n in range(6, -1, -1))
_SPLITMIX = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)))


class DrawConfig(NamedTuple):
    key: str  # the logits' type
    bits: int  # of a digit
    threads: int  # that share a row
    batch: int  # items that each loads at once


class Team(NamedTuple):
    """What the threads that share a row do together. All of them must make each call, but for `add`."""

    member: Callable  # () -> this thread's number
    sync: Callable
    add: Callable  # (counters, digit, amount)
    scan: Callable  # own number -> (the sum of those of earlier threads, that of all)
    least: Callable  # own number -> the least of all


class Draws(NamedTuple):
    """All but the logits have one item for each row."""

    logits: Operand  # their bits
    length: int
    position_bits: int
    mass_bits: int
    seeds: Operand
    temperature: Operand
    top_k: Operand
    top_p: Operand
    tokens: Operand
    log_probabilities: Operand


class Row(NamedTuple):
    """A rank is a logit as an integer that, read as unsigned, is lower for a better one. NaN's is zero."""

    logits: Operand
    length: int
    counters: Operand  # one for each digit, and then two words through which the team shares what it found
    best: float
    scale: float  # from a gap below the best to halvings of its mass
    mass_bits: int


class Found(NamedTuple):
    key: int  # a rank, or a position
    rest: int  # of the wanted total, beyond all the items with lower keys


class Ranking(NamedTuple):
    rank_of: Callable  # bits -> rank
    value_of: Callable  # rank -> logit
    mass_of: Callable  # (row, rank) -> mass


def _make_ranking(key: str, jit: Jit) -> Ranking:
    rising, value_of_rising = make_rising_rank(key, jit), make_value_of(key, jit)
    every_bit = (1 << (8 * dtypes.SIZES[key])) - 1 if dtypes.SIZES[key] < 8 else -1
    as_real, as_single = make_cast(dtypes.working(dtypes.inexact(key))), make_cast("float32")
    value_of = jit(lambda rank: as_real(value_of_rising(rank ^ every_bit)))
    half, one_as_integer, terms = np.float32(0.5), np.float32(1 << _FLOAT_BITS), len(_POWER_SERIES)

    @jit
    def mass_of(row: Row, rank: int) -> int:
        value = value_of(rank)
        halvings = as_single(0 if value == row.best else (row.best - value) * row.scale)
        if not halvings < as_single(MASS_BITS + 1):  # for -inf it may be NaN
            return 0
        whole = truncated(halvings)
        offset, power = halvings - as_single(whole) - half, _POWER_SERIES[0]
        for term in range(1, terms):
            power = power * offset + _POWER_SERIES[term]
        return (truncated(power * one_as_integer) << (row.mass_bits - _FLOAT_BITS)) >> whole

    return Ranking(jit(lambda bits: rising(bits) ^ every_bit), value_of, mass_of)


def _make_sweep(config: DrawConfig, team: Team, rank_of: Callable, visit: Callable, jit: Jit) -> Callable:
    batch, stride, member = config.batch, config.threads * config.batch, team.member
    load_group = make_load_group(batch)

    @jit
    def sweep(row: Row, total: int, given: tuple) -> int:
        """`total = visit(row, total, given, rank, position)` for each of this thread's items."""
        first = member() * batch
        while first < row.length:
            items = load_group(row.logits, first, row.length - first)
            for k in range(batch):
                if first + k < row.length:
                    total = visit(row, total, given, rank_of(items[k][0]), first + k)
            first += stride
        return total

    return sweep


class _Pass(NamedTuple):
    """Over the items that start like the one that is wanted."""

    by: int
    worst: int  # the last rank that counts; by position, the only one
    shift: int  # of the digit
    settled: int  # a mask of the bits before it...
    prefix: int  # ...and what they are


def _make_select(config: DrawConfig, team: Team, ranking: Ranking, jit: Jit) -> Callable:
    digits, bits, each = 1 << config.bits, config.bits, (1 << config.bits) // config.threads
    (member, sync, add, scan, _), mass_of, wrapped = team, ranking.mass_of, make_cast("int64")

    @jit
    def count_item(row: Row, nothing: int, this: _Pass, rank: int, position: int) -> int:
        key = position if this.by == _BY_POSITION else rank
        counts = rank == this.worst if this.by == _BY_POSITION else (rank ^ SIGN) <= (this.worst ^ SIGN)
        if counts & ((key & this.settled) == this.prefix):
            amount = mass_of(row, rank) if this.by == _BY_MASS else 1
            if amount:
                add(row.counters, (key >> this.shift) & (digits - 1), amount)
        return nothing

    count_digits = _make_sweep(config, team, ranking.rank_of, count_item, jit)

    @jit
    def find_digit(counters: Operand, wanted: int) -> Found:
        """Each thread adds up a stretch of counters, and one then searches its own."""
        first, own = member() * each, 0
        for k in range(each):
            own += load_one(counters, first + ((k + member()) & (each - 1)))  # rotated, for the banks
        before, _ = scan(own)
        if (before <= wanted) & (wanted < before + own):
            digit, rest = first, wanted - before
            while load_one(counters, digit) <= rest:
                rest -= load_one(counters, digit)
                digit += 1
            store_one(counters, digits, digit)
            store_one(counters, digits + 1, rest)
        sync()
        return Found(load_one(counters, digits), load_one(counters, digits + 1))

    @jit
    def select(row: Row, by: int, worst: int, key_bits: int, wanted: int) -> Found:
        """The key at which the running total passes `wanted`. The last digit may overlap the one before."""
        shift, settled, prefix = key_bits, 0, 0
        while shift:
            shift = max(shift - bits, 0)
            for k in range(each):
                store_one(row.counters, k * (digits // each) + member(), 0)
            sync()
            count_digits(row, 0, _Pass(by, worst, shift, settled, prefix))
            sync()
            digit, wanted = find_digit(row.counters, wanted)
            settled, prefix = wrapped(-1 << shift), wrapped(prefix | (digit << shift))
        return Found(prefix, wanted)

    return select


def _make_uniform(jit: Jit) -> Callable:
    unsigned, as_double, (gamma, first_factor, second_factor) = make_cast("uint64"), make_cast("float64"), _SPLITMIX
    folded = jit(lambda word, shift: word ^ (word >> unsigned(shift)))

    @jit
    def uniform(seed: int) -> float:
        """The first number of SplitMix64, in 0 <= u < 1. The compiler takes it that signed words never wrap."""
        word = unsigned(unsigned(seed) + gamma)
        word = unsigned(folded(word, 30) * first_factor)
        word = unsigned(folded(word, 27) * second_factor)
        return as_double(folded(word, 31) >> unsigned(11)) * 2.0**-53

    return uniform


def make_draw(config: DrawConfig, team: Team, jit: Jit) -> Callable:
    ranking, key_bits = _make_ranking(config.key, jit), 8 * dtypes.SIZES[config.key]
    (rank_of, value_of, mass_of), (member, _, _, scan, least) = ranking, team
    select, uniform = _make_select(config, team, ranking, jit), _make_uniform(jit)
    as_real, as_double = make_cast(dtypes.working(dtypes.inexact(config.key))), make_cast("float64")
    as_integer, log2_of_e = make_cast("int64"), 1 / math.log(2)

    keep_best = jit(lambda row, best, given, rank, position: min(best, rank ^ SIGN))
    add_if_better = jit(
        lambda row, total, worst, rank, position: (
            total + mass_of(row, rank) if (rank ^ SIGN) < (worst ^ SIGN) else total
        )
    )
    own_best, own_mass = (_make_sweep(config, team, rank_of, visit, jit) for visit in (keep_best, add_if_better))

    @jit
    def keep_top_k(row: Row, k: int) -> tuple[int, int]:
        """The worst rank that is kept, or one beyond all, and the mass of the items that are."""
        worst, ties = -1, 0
        if 0 < k < row.length:
            worst, earlier_ties = select(row, _BY_COUNT, -1, key_bits, k - 1)
            ties = earlier_ties + 1
        _, better = scan(own_mass(row, 0, worst))
        return worst, better + ties * mass_of(row, worst) if ties else better

    @jit
    def keep_top_p(row: Row, p: float, worst: int, kept: int) -> tuple[int, int]:
        """Likewise."""
        share = p * as_double(kept)
        whole = as_integer(share)
        last_needed = min(whole if as_double(whole) < share else whole - 1, kept - 1)
        rank, rest = select(row, _BY_MASS, worst, key_bits, last_needed)
        return rank, last_needed - rest % mass_of(row, rank) + mass_of(row, rank)

    @jit
    def draw(draws: Draws, number: int, counters: Operand) -> None:
        logits, k = at_row(draws.logits, number), load_index(draws.top_k, number)
        temperature, p = as_double(load_one(draws.temperature, number)), as_double(load_one(draws.top_p, number))
        row = Row(logits, draws.length, counters, as_real(0), as_real(0), draws.mass_bits)
        rank = least(own_best(row, ~SIGN, 0)) ^ SIGN
        best = value_of(rank)

        token, log_probability = -1, math.nan
        if (best > -math.inf) & (temperature >= 0) & (k >= 0) & (p > 0) & (p <= 1):
            tie, log_probability = 0, 0.0
            if temperature > 0:
                row = Row(logits, draws.length, counters, best, as_real(log2_of_e / temperature), draws.mass_bits)
                worst, kept = keep_top_k(row, k)
                if p < 1:
                    worst, kept = keep_top_p(row, p, worst, kept)
                point = min(as_integer(uniform(load_index(draws.seeds, number)) * as_double(kept)), kept - 1)
                rank, rest = select(row, _BY_MASS, worst, key_bits, point)
                tie = rest // mass_of(row, rank)
                log_probability = math.log(as_double(mass_of(row, rank)) / as_double(kept))
            token, _ = select(row, _BY_POSITION, rank, draws.position_bits, tie)

        if member() == 0:
            store_one(draws.tokens, number, token)
            store_one(draws.log_probabilities, number, log_probability)

    return draw
