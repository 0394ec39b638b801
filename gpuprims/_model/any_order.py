"""Sums whose bits depend only on their terms. docs/accuracy.md defines the result, which no release may change.

The number line's bits are divided into fixed places. A state is the highest place that any term reaches, and for that
place and the next few below, the sum of the terms' digits there. No carry passes between the sums until the end, so a
place can be dropped when a larger term comes, and it is as if it had never been kept. That makes combining exactly
associative and commutative.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from . import dtypes
from .dtypes import Types
from .folds import Digits, Fold
from .functions import Function
from .rounding import ceil_div

# A digit leaves an int64 room for 2^40 terms, and an int32 for a thread's 256. It is also exact as a float32.
FORMATS = {"float32": Digits("float32", bits=20, kept=4), "float64": Digits("float64", bits=23, kept=5)}
MOST_TERMS = 1 << 40

BEYOND = 1000  # the place of infinities, whose first two sums count the positive and the negative. NaN is both
_ROOM = 62  # bits of a total that are gathered in an int64

_BITS_BEFORE_HALVES = 22  # rounding to odd at so many does not change the rounding to a half type that follows


class _Accumulator(NamedTuple):
    types: Types
    cut: Callable  # value -> state
    add: Callable  # (state, state) -> state
    value: Callable  # (state, divisor) -> number


def _make_cut(digits: Digits) -> Callable:
    as_float, as_bits = (np.float32, np.int32) if digits.type == "float32" else (np.float64, np.int64)
    bits, kept, shift, fraction_bits = digits.bits, digits.kept, digits.shift, digits.fraction_bits
    top_exponent, zeros = 2 * digits.bias + 1, (np.int64(0),) * digits.kept
    reach = 1 + ceil_div(fraction_bits, bits)  # the most places that one term touches

    def cut(value: Any) -> tuple:
        word = np.int64(as_float(value).view(as_bits))
        exponent = (word >> fraction_bits) & top_exponent
        fraction = word & ((1 << fraction_bits) - 1)
        if exponent == top_exponent:
            is_nan = fraction != 0
            return (np.int64(BEYOND), np.int64(is_nan | (word > 0)), np.int64(is_nan | (word < 0))) + zeros[2:]

        # Take the significand's bits from the top, a place at a time.
        rest = fraction | (1 << fraction_bits) if exponent else fraction
        leading = np.int32((exponent if exponent else 1) + shift)
        place = np.uint32(leading) // np.uint32(bits)
        below = fraction_bits - np.int64(np.uint32(leading) % np.uint32(bits))  # of its bits, under this place
        digit, sums, sign = rest >> below, zeros, -1 if word < 0 else 1
        rest = (rest - (digit << below)) << (_ROOM - below)
        for step in range(kept):
            sums = sums[1:] + (np.int64(np.int32(sign * digit) if step < reach else 0),)
            digit, rest = rest >> (_ROOM - bits), (rest & ((1 << (_ROOM - bits)) - 1)) << bits
        return (np.int64(place),) + sums

    return cut


def _make_add(digits: Digits) -> Callable:
    kept = digits.kept

    def add(a: tuple, b: tuple) -> tuple:
        high, low = a[1:], b[1:]
        if a[0] != b[0]:
            high, low = (high, low) if a[0] > b[0] else (low, high)
            gap = min(abs(a[0] - b[0]), kept)
            while gap:
                low = (np.int64(0),) + low[:-1]
                gap -= 1
        for _ in range(kept):  # a tuple is indexed by constants, so it turns instead
            high, low = high[1:] + (high[0] + low[0],), low[1:] + low[:1]
        return (max(a[0], b[0]),) + high

    return add


def _bit_length(number: Any) -> Any:
    """Of its magnitude. It is one too many if that rounds up to a power of two, and negative for zero."""
    return np.int64(np.int32(((np.float32(np.int64(number)).view(np.int32) >> 23) & 255) - 126))


def _double_power(exponent: Any) -> Any:
    """Of two."""
    return np.int64((exponent + 1023) << 52).view(np.float64)


def _single_power(exponent: Any) -> Any:
    return np.int32((exponent + 127) << 23).view(np.float32)


def _make_value(digits: Digits, result: str, is_mean: bool) -> Callable:
    bits, kept, lowest = digits.bits, digits.kept, -digits.shift - digits.bias
    rounds_twice = result != digits.type and not is_mean
    rounded = np.float32 if digits.type == "float32" else np.float64
    real, power = (np.float64, _double_power) if is_mean or digits.type == "float64" else (np.float32, _single_power)
    words = ceil_div((kept - 1) * bits, _ROOM)
    word_bits = (kept - 1) * bits // words

    def value(state: tuple, divisor: int) -> Any:
        if state[0] == BEYOND:
            return rounded(math.nan if state[1] and state[2] else math.inf if state[1] else -math.inf)

        # Carry upwards. That leaves a signed head, and digits that are not negative.
        sums, carry = state[1:], np.int64(0)
        for _ in range(kept - 1):
            total = sums[-1] + carry
            carry = total >> bits
            sums = (total & ((1 << bits) - 1),) + sums[:-1]
        head, exponent = sums[-1] + carry, lowest + bits * np.int64(state[0])

        # Append the digits while they fit, a word of them at a time, and note whether any bit is lost.
        is_full = is_inexact = False
        for _ in range(words):
            word = np.int64(0)
            for _ in range(word_bits // bits):
                word, sums = (word << bits) | sums[0], sums[1:] + sums[:1]
            room = 0 if is_full else _ROOM - min(max(_bit_length(head), _ROOM - word_bits), _ROOM)
            head = (head << room) | (word >> (word_bits - room))
            is_inexact |= (word & ((1 << (word_bits - room)) - 1)) != 0
            is_full, exponent = room < word_bits, exponent - room

        # Round to odd: a lost bit sets the last. Two factors keep each power within range.
        excess = max(_bit_length(head) - _BITS_BEFORE_HALVES, 0) if rounds_twice else 0
        is_inexact |= (head & ((1 << excess) - 1)) != 0
        whole, exponent = real(np.int64((head >> excess) | np.int64(is_inexact))), exponent + excess
        if is_mean:
            whole /= real(divisor)
        number = rounded(whole * power(exponent >> 1) * power(exponent - (exponent >> 1)))
        return number + rounded(0) if number == number else rounded(math.nan)  # one zero, and one NaN

    return value


def _real(result: str, is_mean: bool) -> _Accumulator:
    digits = FORMATS[dtypes.working(result)]
    types = "int32", *("int64",) * digits.kept
    return _Accumulator(types, _make_cut(digits), _make_add(digits), _make_value(digits, result, is_mean))


def _by_parts(part: _Accumulator, result: str) -> _Accumulator:
    """Of complex numbers."""
    _, cut, add, value = part
    half, cast = len(part.types), np.dtype(result).type
    return _Accumulator(
        part.types * 2,
        lambda z: cut(cast(z).real) + cut(cast(z).imag),
        lambda a, b: add(a[:half], b[:half]) + add(a[half:], b[half:]),
        lambda state, divisor: complex(value(state[:half], divisor), value(state[half:], divisor)),
    )


def _counting(plain: _Accumulator) -> _Accumulator:
    """With the number of terms last, for a mean that is not told it."""
    types, cut, add, value = plain
    return _Accumulator(
        (*types, "int64"),
        lambda term: cut(term) + (1,),
        lambda a, b: add(a[:-1], b[:-1]) + (a[-1] + b[-1],),
        lambda state, _: value(state[:-1], state[-1]),
    )


def any_order_fold(name: str, result: str, is_mean: bool = False, counting: bool = False, skipna: bool = False) -> Fold:
    """The sum or the mean of values of type `name`, as a real or complex `result`."""
    accumulator = _real(dtypes.real_part(result), is_mean)
    digits: Digits | None = FORMATS[dtypes.working(dtypes.real_part(result))]._replace(skips_nan=skipna)
    if dtypes.kind(result) == "c":
        accumulator, digits = _by_parts(accumulator, result), None
    if is_mean and (counting or skipna):
        accumulator, digits = _counting(accumulator), None

    types, cut, add, value = accumulator
    nothing = (np.int64(0),) * len(types)
    return Fold(
        types,
        Function.of(add),
        tupled=True,
        lift=Function.of((lambda term: cut(term) if term == term else nothing) if skipna else cut),
        read=(dtypes.working(name),),
        finish=Function.of(lambda state, count: (value(state, count),)),
        costly=True,
        at_once=digits,
        results=(result,),
        identity=(0,) * len(types),
        commutative=True,
        lift_initial=Function.of(cut),
    )
