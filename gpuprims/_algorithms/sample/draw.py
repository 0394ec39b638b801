"""Drawing one row's token, by selection.

Think of the row in order, best first and ties by position, each item with a mass: its probability, up to a factor.
Top-k keeps a prefix of that order, top-p a prefix of that, and the draw is the item at a random point of what is left.
So each asks which item lies at a given running total, which `selection.py` answers. Tied items have equal masses, so
their positions matter only for the one that is drawn.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._device.lazy import at_row, load_index, load_one, make_cast, make_from_bits, store_one
from ..._model import dtypes
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from ..sort.problem import SIGN
from .rows import NOT_GATHERED, DrawConfig, Row, Tables, Team, better, make_ranking, make_sweep, make_sweep_logits
from .selection import BY_COUNT, BY_MASS, BY_POSITION, Found, make_selection, seldom

_SPLITMIX = tuple(map(np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)))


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


def _make_read_row(config: DrawConfig, team: Team, jit: Jit) -> Callable:
    as_real, as_single, from_bits = make_cast(config.real), make_cast("float32"), make_from_bits(config.key)
    bins, best_of_all, keep_better, log2_of_e = config.digits, team.best, jit(better), 1 / math.log(2)
    own_best = make_sweep_logits(
        config, team, jit(lambda row, best, _, bits, at: keep_better(best, from_bits(bits))), jit
    )

    @jit
    def whole_row(draws: Draws, number: int, tables: Tables, best: float, own: float, scale: float) -> Row:
        logits, first_bin, stop_bin = at_row(draws.logits, number), as_single(0), as_single(bins)
        return Row(
            logits, draws.length, tables, best, own, scale, draws.mass_bits, first_bin, stop_bin, NOT_GATHERED + 0
        )

    @jit
    def read_row(draws: Draws, number: int, tables: Tables, temperature: float) -> Row:
        lowest, scale = as_real(-math.inf), as_real(log2_of_e / temperature if temperature else math.inf)
        own = own_best(whole_row(draws, number, tables, lowest, lowest, scale), lowest, 0)
        return whole_row(draws, number, tables, best_of_all(own), own, scale)

    return read_row


def make_draw(config: DrawConfig, team: Team, jit: Jit) -> Callable:
    ranking, key_bits = make_ranking(config, jit), 8 * dtypes.SIZES[config.key]
    (rank_of, bin_of, _, mass_of, mass_of_rank), member, scan = ranking, team.member, team.scan
    tally_counts, tally_bests, tally_masses, find_digit, focus, select = make_selection(config, team, ranking, jit)
    read_row, uniform = _make_read_row(config, team, jit), _make_uniform(jit)
    as_double, as_integer, few = make_cast("float64"), make_cast("int64"), config.threads // 2

    @jit
    def add_if_better(row: Row, total: int, worst: int, bits: int, position: int) -> int:
        return total + mass_of(row, bits) if (rank_of(bits) ^ SIGN) < (worst ^ SIGN) else total

    own_mass = make_sweep(seldom(config), team, bin_of, add_if_better, jit)

    @jit
    def keep_top_k(row: Row, k: int) -> tuple[Row, int]:
        """The row without bins that lie beyond the k-th item's, and the mass that is kept; 0 if that is all.

        The k-th of the threads' own best items is no better than the row's, and for a small k hardly worse.
        """
        if not (0 < k < row.length and ((k <= few and k <= tally_bests(row)) or k < tally_counts(row))):
            return row, 0
        row = focus(row, 0, find_digit(row, row.tables.bins, k - 1).key)
        worst, earlier_ties = select(row, BY_COUNT, 0, key_bits, k - 1)
        _, of_better = scan(own_mass(row, 0, worst))
        return row, of_better + (earlier_ties + 1) * mass_of_rank(row, worst)

    @jit
    def at_mass(row: Row, wanted: int) -> tuple[Row, Found]:
        """The rank at this running total, and the row with only its bin in play."""
        its_bin, rest = find_digit(row, row.tables.bins, wanted)
        near = focus(row, its_bin, its_bin)
        return near, select(near, BY_MASS, 0, key_bits, rest)

    @jit
    def keep_top_p(row: Row, p: float, kept: int) -> int:
        share = p * as_double(kept)
        whole = as_integer(share)
        last_needed = min(whole if as_double(whole) < share else whole - 1, kept - 1)
        _, (rank, rest) = at_mass(row, last_needed)
        return last_needed - rest % mass_of_rank(row, rank) + mass_of_rank(row, rank)

    @jit
    def draw(draws: Draws, number: int, tables: Tables) -> None:
        temperature, p = as_double(load_one(draws.temperature, number)), as_double(load_one(draws.top_p, number))
        row, k = read_row(draws, number, tables, temperature), load_index(draws.top_k, number)

        token, log_probability = -1, math.nan
        if (row.best > -math.inf) & (temperature >= 0) & (k >= 0) & (p > 0) & (p <= 1):
            row, kept = keep_top_k(row, k if temperature else 1)
            in_play = tally_masses(row)
            kept = kept if kept else in_play
            if p < 1:
                kept = keep_top_p(row, p, kept)

            point = min(as_integer(uniform(load_index(draws.seeds, number)) * as_double(kept)), kept - 1)
            near, (rank, rest) = at_mass(row, point)
            token, _ = select(near, BY_POSITION, rank, draws.position_bits, rest // mass_of_rank(row, rank))
            log_probability = math.log(as_double(mass_of_rank(row, rank)) / as_double(kept))

        if member() == 0:
            store_one(draws.tokens, number, token)
            store_one(draws.log_probabilities, number, log_probability)

    return draw
