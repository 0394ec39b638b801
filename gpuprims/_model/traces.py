"""What planning did with sizes, as data: operations on 64-bit words, and the guards under which they hold."""

import enum
import operator
from collections.abc import Callable, Iterable
from typing import NamedTuple

Term = str | int  # a variable's name, or a constant
Factors = tuple[str, ...]  # names of variables, sorted
Bounds = tuple[int, int]  # both included

UNBOUNDED = -(2**128), 2**128


class Arithmetic(enum.IntEnum):
    ADD = 0
    MULTIPLY = 1
    DIVIDE = 2  # it rounds down, as in Python
    REMAINDER = 3
    SMALLER = 4
    LARGER = 5
    POWER_OF_TWO = 6  # this and the next two read only their left term
    BIT_LENGTH = 7
    RECIPROCAL = 8


class Guard(enum.IntEnum):
    LESS = 9
    NOT_LESS = 10
    EQUAL = 11
    NOT_EQUAL = 12


class Operation(NamedTuple):
    kind: Arithmetic | Guard
    left: Term
    right: Term


class Trace:
    """`sizes.py` fills it."""

    def __init__(self) -> None:
        self.operations: dict[Operation, str] = {}  # in order, each with its result's name. A guard has none
        self.values: dict[str, int] = {}  # in the call that is being planned
        self.bounds: dict[Factors, Bounds] = {}  # of variables, and of products that guards have narrowed

    def add_input(self, name: str, value: int, bounds: Bounds) -> None:
        self.values[name] = value
        self.bounds[name,] = bounds

    def name_of(self, kind: Arithmetic, left: Term, right: Term) -> str:
        """Nothing is computed twice."""
        return self.operations.setdefault(Operation(kind, left, right), f"v{len(self.operations)}")

    def guard(self, kind: Guard, left: Term, right: Term) -> None:
        self.operations.setdefault(Operation(kind, left, right), "")

    def bounds_of(self, factors: Factors) -> Bounds:
        bounds = 1, 1
        for name in factors:
            bounds = corners(operator.mul, bounds, self.bounds[name,])
        low, high = self.bounds.get(factors, bounds)
        return max(low, bounds[0]), min(high, bounds[1])

    def operations_for(self, wanted: Iterable[Term]) -> dict[Operation, str]:
        """The guards, and then the rest of the arithmetic that the wanted variables need. A miss is quicker so."""
        return self._leading_to([""]) | self._leading_to(wanted)

    def _leading_to(self, names: Iterable[Term]) -> dict[Operation, str]:
        needed, kept = set(names), []
        for operation, name in reversed(self.operations.items()):
            if name in needed:
                needed.update((operation.left, operation.right))
                kept.append((operation, name))
        return dict(reversed(kept))


def corners(function: Callable[[int, int], int], first: Bounds, second: Bounds) -> Bounds:
    """The bounds of a function that is monotone in each argument."""
    results = [function(a, b) for a in first for b in second]
    return min(results), max(results)
