"""Planning once for many sizes.

Planners are ordinary code, and run on a `Size` as they would on the integer that it stands for. Meanwhile its `Trace`
records their arithmetic as operations, and each comparison as a guard. For any other sizes that pass the guards, the
planner would take the same branches, so those operations are all of it that needs to run. A use that needs the bare
number (`int`, `range`, hashing, printing) pins the size with a guard of equality.

Most comparisons need no guard. A size is kept as a product, such as `4 * n0 * n1`, whose factors have known bounds.
"""

import math
import operator
from collections import Counter
from typing import Any

from .traces import UNBOUNDED, Arithmetic, Bounds, Factors, Guard, Term, Trace, corners

_WORD = 2**63  # operations run on 64-bit words, so a number this large pins the sizes that it is made of


def traced(trace: Trace, name: str, value: int, least: int = -_WORD) -> Any:
    """A size that is one of the trace's inputs."""
    trace.add_input(name, value, (least, _WORD))
    return Size(trace, 1, (name,), value)


class Size:
    """An integer that may differ at the next call: `scale` times some variables, which now comes to `value`."""

    def __init__(self, trace: Trace, scale: int, factors: Factors, value: int) -> None:
        self.trace, self.scale, self.factors, self.value = trace, scale, factors, value

    def _product(self, scale: int, factors: Factors, value: int) -> Any:
        return Size(self.trace, scale, tuple(sorted(factors)), value) if scale else 0

    def __mul__(self, other: Any) -> Any:
        if not isinstance(other, Size | int):
            return NotImplemented
        scale, factors, value = _parts(other)
        return self._product(self.scale * scale, self.factors + factors, self.value * value)

    def __add__(self, other: Any) -> Any:
        scale, factors, value = _parts(other)
        if factors == self.factors or not scale:
            return self._product(self.scale + scale, self.factors, self.value + value)
        total = corners(operator.add, bounds(self), bounds(other))
        return _define(Arithmetic.ADD, self, other, self.value + value, total)

    def __floordiv__(self, other: Any) -> Any:
        return _divided(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _divided(other, self)

    def __mod__(self, other: Any) -> Any:
        return _remainder(self, other)

    def __rmod__(self, other: Any) -> Any:
        return _remainder(other, self)

    def __rlshift__(self, other: Any) -> Any:
        return other * _define(Arithmetic.POWER_OF_TWO, self, 0, 1 << self.value, (1, _WORD))

    def __lshift__(self, other: Any) -> Any:
        return self * (1 << other)

    def __rshift__(self, other: Any) -> Any:
        return self // (1 << other)

    def __rrshift__(self, other: Any) -> Any:
        return other // (1 << self)

    def __neg__(self) -> Any:
        return self * -1

    def __sub__(self, other: Any) -> Any:
        return self + -other

    def __rsub__(self, other: Any) -> Any:
        return -self + other

    def __abs__(self) -> Any:
        return self if self >= 0 else -self

    __radd__, __rmul__ = __add__, __mul__

    def bit_length(self) -> Any:
        low, high = bounds(self)
        within = max(low, 0).bit_length(), max(high, -low).bit_length()
        return _define(Arithmetic.BIT_LENGTH, self, 0, self.value.bit_length(), within)

    def __lt__(self, other: Any) -> bool:
        return _is_less(self, other)

    def __gt__(self, other: Any) -> bool:
        return _is_less(other, self)

    def __le__(self, other: Any) -> bool:
        return not _is_less(other, self)

    def __ge__(self, other: Any) -> bool:
        return not _is_less(self, other)

    def __eq__(self, other: Any) -> bool:
        return _is_equal(self, other) if isinstance(other, Size | int) else NotImplemented

    def __bool__(self) -> bool:
        return not _is_equal(self, 0)

    def __index__(self) -> int:
        _is_equal(self, self.value)
        return self.value

    def __hash__(self) -> int:
        return hash(int(self))

    def __repr__(self) -> str:
        return repr(int(self))


def _parts(number: Any) -> tuple[int, Factors, int]:
    return (number.scale, number.factors, number.value) if isinstance(number, Size) else (number, (), number)


def value_of(number: Any) -> int:
    """What it is now, with no guard."""
    return _parts(number)[2]


def term_of(number: Any) -> Term:
    """The variable or the constant that stands for it in the trace."""
    if not isinstance(number, Size):
        return int(number)
    product: Term = number.scale
    for factor in number.factors:
        product = factor if product == 1 else number.trace.name_of(Arithmetic.MULTIPLY, product, factor)
    return product


def _fits(number: Any) -> bool:
    """Whether it is now a word, and so is each product on the way to it."""
    scale, factors, _ = _parts(number)
    return abs(scale) * math.prod(abs(number.trace.values[name]) or 1 for name in factors) < _WORD


def _pin(*numbers: Any) -> None:
    for number in numbers:
        for name in _parts(number)[1]:
            number.trace.guard(Guard.EQUAL, name, number.trace.values[name])


def _define(operation: Arithmetic, left: Any, right: Any, value: int, within: Bounds) -> Any:
    """A new variable. It is made positive where it can be, as only such factors cancel in comparisons."""
    trace, (low, high) = _trace_of(left, right), within
    if low == high:
        return value
    if not all(map(_fits, (left, right, value))):
        _pin(left, right)
        return value
    name, sign = trace.name_of(operation, term_of(left), term_of(right)), 1
    if high <= 0:
        name, sign, within = trace.name_of(Arithmetic.MULTIPLY, -1, name), -1, (-high, -low)
    trace.values[name] = sign * value
    trace.bounds.setdefault((name,), within)
    return Size(trace, sign, (name,), value)


def _guard(guard: Guard, left: Any, right: Any) -> None:
    if _fits(left) and _fits(right):
        _trace_of(left, right).guard(guard, term_of(left), term_of(right))
    else:
        _pin(left, right)


def bounds(number: Any) -> Bounds:
    if not isinstance(number, Size):
        return number, number
    return corners(operator.mul, (number.scale,) * 2, number.trace.bounds_of(number.factors))


def _trace_of(*numbers: Any) -> Trace:
    return next(number.trace for number in numbers if isinstance(number, Size))


def _divides(divisor: Any, number: Any) -> bool:
    (scale, factors, _), (by, among, _) = _parts(number), _parts(divisor)
    return not scale % by and Counter(among) <= Counter(factors)


def _divided(number: Any, divisor: Any) -> Any:
    (scale, factors, value), (by, among, under) = _parts(number), _parts(divisor)
    trace = _trace_of(number, divisor)
    if _divides(divisor, number):
        left = tuple(sorted((Counter(factors) - Counter(among)).elements()))
        return Size(trace, scale // by, left, value // under) if left else value // under
    within = corners(operator.floordiv, bounds(number), bounds(divisor)) if divisor > 0 else UNBOUNDED
    return _define(Arithmetic.DIVIDE, number, divisor, value // under, within)


def _remainder(number: Any, divisor: Any) -> Any:
    if _divides(divisor, number):
        return 0
    within = (0, bounds(divisor)[1] - 1) if divisor > 0 else UNBOUNDED
    value = value_of(number) % value_of(divisor)
    return _define(Arithmetic.REMAINDER, number, divisor, value, within)


def _cancelled(first: Any, second: Any) -> tuple[Any, Any]:
    """Both divided by the positive factors that they share."""
    trace, (a, of_a, _), (b, of_b, _) = _trace_of(first, second), _parts(first), _parts(second)
    shared = Counter(name for name in of_a if trace.bounds[name,][0] > 0) & Counter(of_b)
    by = math.gcd(a, b)

    def rest(scale: int, factors: Factors) -> Any:
        left = tuple(sorted((Counter(factors) - shared).elements()))
        return Size(trace, scale // by, left, 0) if left else scale // by  # its value is not needed

    return rest(a, of_a), rest(b, of_b)


def _narrow(number: Any, low: int, high: int) -> None:
    """Notes that a guard has put a size between these."""
    if isinstance(number, Size):
        scale, known = abs(number.scale), number.trace.bounds_of(number.factors)
        low, high = (low, high) if number.scale > 0 else (-high, -low)
        low, high, known_by = max(known[0], -(-low // scale)), min(known[1], high // scale), number.trace.bounds
        known_by[number.factors] = low, high
        if all(known_by[name,][0] > 0 for name in number.factors):  # then none of them is more than their product
            known_by.update({(name,): (known_by[name,][0], min(known_by[name,][1], high)) for name in number.factors})


def _is_less(first: Any, second: Any) -> bool:
    holds, (a, b) = value_of(first) < value_of(second), _cancelled(first, second)
    for (a_low, a_high), (b_low, b_high) in (map(bounds, (first, second)), map(bounds, (a, b))):
        if a_high < b_low or a_low >= b_high:
            return holds
    _guard(Guard.LESS if holds else Guard.NOT_LESS, a, b)
    _narrow(a, *((a_low, b_high - 1) if holds else (b_low, a_high)))
    _narrow(b, *((a_low + 1, b_high) if holds else (b_low, a_high)))
    return holds


def _is_equal(first: Any, second: Any) -> bool:
    holds, (a, b) = value_of(first) == value_of(second), _cancelled(first, second)
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if _parts(a)[:2] == _parts(b)[:2] or a_high < b_low or b_high < a_low or a_low == a_high == b_low == b_high:
        return holds
    _guard(Guard.EQUAL if holds else Guard.NOT_EQUAL, a, b)
    if holds:
        _narrow(a, b_low, b_high)
    elif b_low == b_high:
        _narrow(a, a_low + (a_low == b_low), a_high - (a_high == b_low))
    return holds


# `min`, `max` and chained comparisons would split the sizes between two traces. These keep them in one.


def smaller(first: Any, second: Any) -> Any:
    (a_low, a_high), (b_low, b_high) = bounds(first), bounds(second)
    if a_high <= b_low or b_high <= a_low:
        return first if a_high <= b_low else second
    value = min(value_of(first), value_of(second))
    within = min(a_low, b_low), min(a_high, b_high)
    return _define(Arithmetic.SMALLER, first, second, value, within)


def larger(first: Any, second: Any) -> Any:
    (a_low, a_high), (b_low, b_high) = bounds(first), bounds(second)
    if a_high <= b_low or b_high <= a_low:
        return second if a_high <= b_low else first
    value = max(value_of(first), value_of(second))
    within = max(a_low, b_low), max(a_high, b_high)
    return _define(Arithmetic.LARGER, first, second, value, within)


def is_between(low: Any, number: Any, high: Any) -> bool:
    """`low < number < high`."""
    return smaller(number - low, high - number) > 0


def reciprocal(size: Any) -> Any:
    """`(2**64 - 1) // size` as a signed word, which is -1 for a size of 1. So it is for 0, by which nothing divides."""
    value = (2**64 - 1) // value_of(size) if value_of(size) > 1 else -1
    return _define(Arithmetic.RECIPROCAL, size, 0, value, (-1, _WORD)) if isinstance(size, Size) else value
