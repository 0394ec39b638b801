"""Quantiles as the planner and the kernels see them: which two items one lies between, and what is made of those."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import at_row, load, make_cast, make_from_bits, store_one
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.rebuild import Jit
from ..._model.views import View, constants
from ..sort.problem import Order, make_rank

METHODS = ("linear", "lower", "higher", "nearest", "midpoint", "median")  # the last rounds as NumPy's median does
_LINEAR, _LOWER, _HIGHER, _NEAREST, _MIDPOINT, _MEDIAN = range(len(METHODS))
BATCH = 8  # quantiles that are found together; their fractions travel as arguments


class QuantileRows(NamedTuple):
    """One batch of quantiles, of every row."""

    keys: Operand  # the values' bits
    rows: int
    length: int
    fractions: Operand  # one item of BATCH numbers...
    number: int  # ...of which so many count
    method: int
    skips_nan: int
    target: Operand  # an item for each fraction


class Quantiles(NamedTuple):
    values: View
    along: tuple[int, ...]  # axes
    kept: tuple[int, ...]
    fractions: tuple[float, ...]
    method: str
    skips_nan: bool
    target: View  # with the values' axes, and then one for the fractions

    @property
    def length(self) -> int:
        return self.values.transposed(self.along).size

    def rows(self, first: int) -> QuantileRows:
        """The batch that starts with this fraction."""
        some, last_axis = self.fractions[first : first + BATCH], len(self.values.shape)
        return QuantileRows(
            keys=operand((self.values.as_bits(),), self.along, self.kept),
            rows=self.values.transposed(self.kept).size,
            length=self.length,
            fractions=operand(constants(("float64",) * BATCH, (*some, *[0.0] * (BATCH - len(some))))),
            number=len(some),
            method=METHODS.index(self.method),
            skips_nan=int(self.skips_nan),
            target=operand((self.target.sliced(last_axis, first, len(some)),), [last_axis], self.kept),
        )


def rising_order(key: str) -> Order:
    return Order(-(1 << (8 * dtypes.SIZES[key] - 1)), 0)


def make_rising_rank(key: str, jit: Jit) -> Callable:
    rank, flip = jit(make_rank(key)), rising_order(key).flip
    return jit(lambda bits: rank(bits, Order(flip, 0)))


def make_is_nan(key: str, jit: Jit) -> Callable:
    """`is_nan(rank)`: every NaN has the rank whose bits are all set."""
    is_float, highest = dtypes.kind(key) == "f", (1 << (8 * dtypes.SIZES[key])) - 1 if dtypes.SIZES[key] < 8 else -1
    return jit(lambda rank: is_float and rank == highest)


def make_value_of(key: str, jit: Jit) -> Callable:
    """`value_of(rank)`. Both zeros have one rank, which gives 0.0."""
    sign, kind = rising_order(key).flip, dtypes.kind(key)
    is_float, flip = kind == "f", 0 if kind in "bu" else sign
    as_signed, from_bits = make_cast(f"int{8 * dtypes.SIZES[key]}"), make_from_bits(key)

    @jit
    def value_of(rank: int) -> float:
        signed = as_signed(rank ^ flip)
        return from_bits(-signed | sign if is_float and signed < 0 else signed)

    return value_of


def neighbours(fraction: float, numbers: int, method: int) -> tuple[int, int, float]:
    """Among so many numbers in order: the places of two, and how far from the first to the second the quantile lies."""
    place = fraction * max(numbers - 1, 0)
    below = int(place)
    part = place - below
    above = below + 1 if part else below
    if method == _NEAREST:  # a tie goes to the even place
        method = _HIGHER if part > 0.5 or (part == 0.5 and below & 1) else _LOWER
    if method == _LOWER:
        above = below
    if method == _HIGHER:
        below = above
    return below, above, part if method == _LINEAR else 0.5


def between(low: float, high: float, part: float) -> float:
    """From the nearer end, as NumPy does, so that both ends are exact."""
    if not part or low == high:
        return low
    if math.isinf(high - low):
        return low * (1 - part) + high * part
    return low + (high - low) * part if part < 0.5 else high - (high - low) * (1 - part)


def make_locate_quantile(jit: Jit) -> Callable:
    """`locate(rows, which, numbers)` gives the `neighbours` of one of the batch's quantiles."""
    find = jit(neighbours)
    return jit(lambda rows, which, numbers: find(load(rows.fractions, 0)[which], numbers, rows.method))


def make_write_quantile(key: str, jit: Jit) -> Callable:
    locate, value_of, interpolate = make_locate_quantile(jit), make_value_of(key, jit), jit(between)
    as_double = make_cast("float64")

    @jit
    def write_quantile(rows: QuantileRows, row: int, which: int, numbers: int, low_rank: int, high_rank: int) -> None:
        """`numbers` is how many of the row's items are not NaN."""
        target = at_row(rows.target, row)
        if numbers == 0 or (numbers < rows.length and not rows.skips_nan):
            store_one(target, which, math.nan)
        elif low_rank == high_rank:  # a large integer stays exact
            store_one(target, which, value_of(low_rank))
        else:
            low, high = as_double(value_of(low_rank)), as_double(value_of(high_rank))
            is_mean = rows.method == _MEDIAN and not math.isinf(low + high)
            store_one(
                target, which, (low + high) / 2 if is_mean else interpolate(low, high, locate(rows, which, numbers)[2])
            )

    return write_quantile
