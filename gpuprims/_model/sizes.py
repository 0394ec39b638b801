"""Planning once for many sizes.

Planners are ordinary code, and run on a `Size` as they would on the integer that it stands for. Meanwhile its `Trace`
records their arithmetic as lines of Python, and each comparison as a guard. For any other sizes that pass the guards,
the planner would take the same branches, so those lines are all of it that needs to run. A use that needs the bare
number (`int`, `range`, hashing, printing) pins the size with a guard of equality.

Most comparisons need no guard. A size is kept as a product, such as `4 * n0 * n1`, whose factors have known bounds.
"""

import math
import operator
import re
from collections import Counter
from collections.abc import Callable
from typing import Any

Factors = tuple[str, ...]  # names of variables, sorted
Bounds = tuple[int, int]  # both included

_FAR = 2**128
_UNBOUNDED = -_FAR, _FAR


class Trace:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.bounds: dict[Factors, Bounds] = {}  # of variables, and of products that guards have narrowed
        self._names: dict[str, str] = {}  # by expression, so that nothing is computed twice

    def input(self, name: str, value: int, least: int = -_FAR) -> Any:
        self.bounds[name,] = least, _FAR
        return Size(self, 1, (name,), value)

    def name_of(self, expression: str) -> str:
        if expression not in self._names:
            self._names[expression] = f"v{len(self._names)}"
            self.lines.append(f"{self._names[expression]} = {expression}")
        return self._names[expression]

    def define(self, expression: str, value: int, bounds: Bounds = _UNBOUNDED) -> Any:
        """A new variable. It is made positive where it can be, as only such factors cancel in comparisons."""
        low, high = bounds
        if low == high:
            return value
        sign = -1 if high <= 0 else 1
        name = self.name_of(expression if sign > 0 else f"-({expression})")
        self.bounds.setdefault((name,), bounds if sign > 0 else (-high, -low))
        return Size(self, sign, (name,), value)

    def guard(self, condition: str, holds: bool) -> bool:
        line = f"if not {condition}: return MISS" if holds else f"if {condition}: return MISS"
        if line not in self.lines:
            self.lines.append(line)
        return holds

    def bounds_of(self, factors: Factors) -> Bounds:
        bounds = 1, 1
        for name in factors:
            bounds = _corners(operator.mul, bounds, self.bounds[name,])
        low, high = self.bounds.get(factors, bounds)
        return max(low, bounds[0]), min(high, bounds[1])

    def lines_for(self, later: list[str]) -> list[str]:
        """The guards, and then the rest of the arithmetic that the `later` lines need. A miss is quicker so."""
        guards = [line for line in self.lines if line.startswith("if ")]
        first = self._with_inputs(guards)
        return first + [line for line in self._with_inputs(later) if line not in first]

    def _with_inputs(self, wanted: list[str]) -> list[str]:
        needed, kept = set(re.findall(r"\bv\d+\b", " ".join(wanted))), []
        for line in reversed(self.lines):
            if line in wanted or line.partition(" ")[0] in needed:
                needed.update(re.findall(r"\bv\d+\b", line))
                kept.append(line)
        return kept[::-1]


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
        total = _corners(operator.add, bounds(self), bounds(other))
        return self.trace.define(f"{text(self)} + {text(other)}", self.value + value, total)

    def __floordiv__(self, other: Any) -> Any:
        return _divided(self, other)

    def __rfloordiv__(self, other: Any) -> Any:
        return _divided(other, self)

    def __mod__(self, other: Any) -> Any:
        return _remainder(self, other)

    def __rmod__(self, other: Any) -> Any:
        return _remainder(other, self)

    def __rlshift__(self, other: Any) -> Any:
        return other * self.trace.define(f"1 << {text(self)}", 1 << self.value, (1, _FAR))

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
        return self.trace.define(f"{text(self)}.bit_length()", self.value.bit_length(), within)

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


def text(number: Any) -> str:
    """A name or a literal, for a line of the trace's Python."""
    if not isinstance(number, Size):
        return str(int(number))
    terms = [*[str(number.scale)] * (number.scale != 1), *number.factors]
    return terms[0] if len(terms) == 1 else number.trace.name_of(" * ".join(terms))


def bounds(number: Any) -> Bounds:
    if not isinstance(number, Size):
        return number, number
    return _corners(operator.mul, (number.scale,) * 2, number.trace.bounds_of(number.factors))


def _corners(function: Callable[[int, int], int], first: Bounds, second: Bounds) -> Bounds:
    results = [function(a, b) for a in first for b in second]
    return min(results), max(results)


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
    within = _corners(operator.floordiv, bounds(number), bounds(divisor)) if divisor > 0 else _UNBOUNDED
    return trace.define(f"{text(number)} // {text(divisor)}", value // under, within)


def _remainder(number: Any, divisor: Any) -> Any:
    if _divides(divisor, number):
        return 0
    within = (0, bounds(divisor)[1] - 1) if divisor > 0 else _UNBOUNDED
    value = value_of(number) % value_of(divisor)
    return _trace_of(number, divisor).define(f"{text(number)} % {text(divisor)}", value, within)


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
    _trace_of(first, second).guard(f"{text(a)} < {text(b)}", holds)
    _narrow(a, *((a_low, b_high - 1) if holds else (b_low, a_high)))
    _narrow(b, *((a_low + 1, b_high) if holds else (b_low, a_high)))
    return holds


def _is_equal(first: Any, second: Any) -> bool:
    holds, (a, b) = value_of(first) == value_of(second), _cancelled(first, second)
    (a_low, a_high), (b_low, b_high) = bounds(a), bounds(b)
    if _parts(a)[:2] == _parts(b)[:2] or a_high < b_low or b_high < a_low or a_low == a_high == b_low == b_high:
        return holds
    _trace_of(first, second).guard(f"{text(a)} == {text(b)}", holds)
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
    a, b, value = text(first), text(second), min(value_of(first), value_of(second))
    within = min(a_low, b_low), min(a_high, b_high)
    return _trace_of(first, second).define(f"{a} if {a} < {b} else {b}", value, within)


def larger(first: Any, second: Any) -> Any:
    (a_low, a_high), (b_low, b_high) = bounds(first), bounds(second)
    if a_high <= b_low or b_high <= a_low:
        return second if a_high <= b_low else first
    a, b, value = text(first), text(second), max(value_of(first), value_of(second))
    within = max(a_low, b_low), max(a_high, b_high)
    return _trace_of(first, second).define(f"{a} if {a} > {b} else {b}", value, within)


def is_between(low: Any, number: Any, high: Any) -> bool:
    """`low < number < high`."""
    holds = value_of(low) < value_of(number) < value_of(high)
    if isinstance(number, Size):
        return number.trace.guard(f"{text(low)} < {text(number)} < {text(high)}", holds)
    return low < number < high
