"""Quantiles as the planner and the kernels see them: which two items one lies between, and what is made of those."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from ..._device.lazy import at_row, divide, load, load_one, make_cast, make_from_bits, store_one
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.rebuild import Jit
from ..._model.views import View, Views
from ..long_segments import Listed, make_bounds_after
from ..sort.problem import Order, make_rank

METHODS = ("linear", "lower", "higher", "nearest", "midpoint", "median")  # the last rounds as NumPy's median does
_LINEAR, _LOWER, _HIGHER, _NEAREST, _MIDPOINT, _MEDIAN = range(len(METHODS))
_BATCH_BITS = 4
BATCH = 1 << _BATCH_BITS  # quantiles that are narrowed down together


class Batch(NamedTuple):
    fractions: Operand  # items of BATCH numbers, which travel as arguments if there is only one...
    number: int  # ...of which so many count
    method: int
    skips_nan: int
    fill: Operand  # the result for no items


class Cuts(NamedTuple):
    """Of columns into segments. Each segment of each column is a row."""

    offsets: Operand
    segments: Divisor


class QuantileRows(NamedTuple):
    """One batch of quantiles, of every row."""

    keys: Operand  # the values' bits. With cuts, the operand has a row that starts at each item
    rows: int
    length: int  # of a row; with cuts, of a column
    cuts: Cuts | int  # zero for none
    batch: Batch
    target: Operand  # an item for each fraction


class Row(NamedTuple):
    """One of those."""

    keys: Operand
    length: int
    batch: Batch
    target: Operand


class Source(NamedTuple):
    """What of the rows is compiled in."""

    key: str
    is_cut: bool


class Quantiles(NamedTuple):
    values: View  # with offsets, columns that lie end to end
    along: tuple[int, ...]  # axes
    kept: tuple[int, ...]
    fractions: Views  # each a single number
    method: str
    skips_nan: bool
    fill: View
    target: View  # of shape (fractions, rows...); with offsets, (fractions, columns..., segments)
    offsets: View | None = None

    @property
    def length(self) -> int:
        return self.values.transposed(self.along).size

    @property
    def source(self) -> Source:
        return Source(self.values.type, self.offsets is not None)

    def batch_from(self, first: int) -> Views:
        some = self.fractions[first : first + BATCH]
        return some + some[-1:] * (BATCH - len(some))

    def batches(self) -> list[QuantileRows]:
        bits, row_axes = self.values.as_bits(), range(1, len(self.target.shape))
        keys, cuts = operand((bits,), self.along, self.kept), cast(Cuts | int, 0)
        if self.offsets:
            from_each_item = bits._replace(shape=(bits.size,) * 2, strides=bits.strides[-1:] * 2)
            keys = operand((from_each_item,), [1], [0])
            cuts = Cuts(operand((self.offsets,)), divisor(self.offsets.size - 1))
        rows, batches = self.target.transposed(row_axes).size, []
        for first in range(0, len(self.fractions), BATCH):
            number, fractions = min(len(self.fractions) - first, BATCH), operand(self.batch_from(first))
            batch = Batch(fractions, number, METHODS.index(self.method), int(self.skips_nan), operand((self.fill,)))
            target = operand((self.target.sliced(0, first, number),), [0], row_axes)
            batches.append(QuantileRows(keys, rows, self.length, cuts, batch, target))
        return batches


def make_span_of_row(source: Source, jit: Jit) -> Callable:
    """`span_of_row(rows, number)` gives the row of `rows.keys` that it starts, and its length."""
    if not source.is_cut:
        return jit(lambda rows, number: (number, rows.length))
    bounds_after = make_bounds_after(jit)

    @jit
    def span_of_row(rows: Any, number: int) -> tuple[int, int]:
        column, segment = divide(number, rows.cuts.segments)
        start, stop = bounds_after(rows.cuts.offsets, segment + 2, segment + 1, rows.length)
        return column * rows.length + start, stop - start

    return span_of_row


def make_row_of(source: Source, jit: Jit) -> Callable:
    span_of_row = make_span_of_row(source, jit)

    @jit
    def row_of(rows: QuantileRows, number: int) -> Row:
        first, length = span_of_row(rows, number)
        return Row(at_row(rows.keys, first), length, rows.batch, at_row(rows.target, number))

    return row_of


def count_columns(rows: QuantileRows) -> int:
    assert isinstance(rows.cuts, Cuts)
    return rows.rows // rows.cuts.segments.size


def make_row_in(jit: Jit) -> Callable:
    @jit
    def row_in(rows: Any, listed: Listed, column: int) -> Row:
        """It is empty for the items before the first offset, and after the last."""
        segments = rows.cuts.segments.size
        length = listed.length if 0 <= listed.segment < segments else 0
        keys = at_row(rows.keys, column * rows.length + listed.start)
        return Row(keys, length, rows.batch, at_row(rows.target, column * segments + max(listed.segment, 0)))

    return row_in


def rank_type(key: str) -> str:
    return "int64" if dtypes.SIZES[key] > 4 else "uint32"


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
    """`locate(batch, which, numbers)` gives the `neighbours` of one of the batch's quantiles."""
    find, fraction = jit(neighbours), jit(lambda table, which: load(table, which >> _BATCH_BITS)[which & (BATCH - 1)])
    return jit(lambda batch, which, numbers: find(fraction(batch.fractions, which), numbers, batch.method))


def make_write_quantile(key: str, jit: Jit) -> Callable:
    value_of, interpolate, as_double = make_value_of(key, jit), jit(between), make_cast("float64")

    @jit
    def write_quantile(row: Row, which: int, numbers: int, low_rank: int, high_rank: int, part: float) -> None:
        """`numbers` is how many of the row's items are not NaN."""
        if numbers < row.length and not row.batch.skips_nan:
            store_one(row.target, which, math.nan)
        elif numbers == 0:
            store_one(row.target, which, load_one(row.batch.fill, 0))
        elif low_rank == high_rank:  # a large integer stays exact
            store_one(row.target, which, value_of(low_rank))
        else:
            low, high = as_double(value_of(low_rank)), as_double(value_of(high_rank))
            is_mean = row.batch.method == _MEDIAN and not math.isinf(low + high)
            store_one(row.target, which, (low + high) / 2 if is_mean else interpolate(low, high, part))

    return write_quantile
