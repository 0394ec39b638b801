"""What a kernel computes, apart from how: values are lifted to states, combined, and finished."""

import enum
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .dtypes import Types
from .functions import Function


@dataclass(frozen=True)
class Transform:
    """A user's function of each item that is read. The item ends with the floats that the function captures."""

    function: Function
    read: Types  # of the values that it is given
    tupled: bool  # whether it takes them as a tuple
    captured: Types


class Digits(NamedTuple):
    """How a sum in any order cuts its terms: see `any_order.py`."""

    type: str  # of the terms
    bits: int  # in a place
    kept: int  # places
    skips_nan: bool = False

    @property
    def fraction_bits(self) -> int:
        return 23 if self.type == "float32" else 52

    @property
    def bias(self) -> int:
        return 127 if self.type == "float32" else 1023

    @property
    def shift(self) -> int:
        """Added to a biased exponent, so that a place starts at 2^-10, and holds most of the usual values."""
        return (10 - self.bias) % self.bits


class AtOnce(enum.Enum):
    """States, beside `Digits`, that `_device/at_once.py` can make from many terms at once."""

    MOMENTS = enum.auto()  # of a variance that skips NaN
    EXPONENTIALS = enum.auto()


@dataclass(frozen=True)
class Fold:
    """Plain, hashable data, which `_device/folds.py` compiles. Its repr is part of a kernel's name in the cache."""

    types: Types  # of the values that `combine` sees
    combine: Function | tuple[Function, ...]  # one for the whole state, or one for each field
    tupled: bool = False  # whether a single `combine` takes tuples
    lift: Function | None = None  # value -> state, where a cast will not do
    read: Types = ()  # of the values that `lift` sees
    lift_tupled: bool = False
    transform: Transform | None = None  # it comes before all else
    indexed: bool = False  # each value's position becomes the last field
    takes_weight: bool = False  # among `Statistics`, it is given a value and its weight, rather than their product
    masked: bool = False  # the last input is a mask, and the state starts with how many values passed it
    heads: str = ""  # the type of a count of run heads in front of the state; a head discards what came before
    seeded: bool = False  # the initial value is combined in, rather than only standing for an empty result
    finish: Function | None = None  # (state, count) -> results
    has_setting: bool = False  # `finish` finds the identity's second field in place of the state's, so that can vary
    lifted: bool = False  # the inputs are states already
    costly: bool = False  # combining takes longer than moving the values
    for_nan: tuple = ()  # if NaN is skipped, the state that one is lifted to; in a masked fold it is masked out
    at_once: Digits | AtOnce | None = None  # what its state is, if a thread can fold many real terms at once

    # What the caller sees of it. These are not in the repr, since they change no kernel.
    results: Types = field(default=(), repr=False)
    gives_tuple: bool = field(default=False, repr=False)
    identity: tuple | None = field(default=None, repr=False)
    commutative: bool = field(default=False, repr=False)
    lift_initial: Function | None = field(default=None, repr=False)  # if `initial` is a value, and not yet a state

    @property
    def state(self) -> Types:
        return (self.heads,) * bool(self.heads) + ("int64",) * self.masked + self.types

    @property
    def folds_at_once(self) -> bool:
        return bool(self.at_once) and not (self.masked or self.heads)

    def over_states(self) -> "Fold":
        """The same fold, continued from partial results."""
        # Leaving `lifted` off where it changes nothing lets a plain sum's levels share one kernel.
        lifted = self.state != self.types
        plain = replace(self, lift=None, read=(), lift_tupled=False, transform=None, at_once=None, lift_initial=None)
        return replace(plain, indexed=False, for_nan=(), lifted=lifted)

    def unfinished(self) -> "Fold":
        """The same fold, giving partial results."""
        bare = replace(self, seeded=False, finish=None, has_setting=False, lift_initial=None)
        return replace(bare, results=self.state, gives_tuple=True)

    def segmented(self, heads: str = "int64") -> "Fold":
        """The fold of partial results that starts again at each run head. With "bool" it only notes if there is one."""
        return replace(self.unfinished(), heads=heads)


@dataclass(frozen=True)
class Statistics:
    """Folds that one pass over the same items computes together. `_device/statistics.py` compiles them."""

    folds: tuple[Fold, ...]
    product: str = ""  # the type of a weight times a value, if there are weights
    skips_nan: bool = False
    counter: str = ""  # the type of a count of values in front of the state, which skipping needs
    lifted: bool = False  # the items are states already
    transform: Transform | None = None  # it comes before the weights
    neutral: tuple = ()  # with a counter, a state for no items that can be combined like any other, if there is one

    @property
    def state(self) -> Types:
        return (self.counter,) * bool(self.counter) + tuple(name for fold in self.folds for name in fold.state)
