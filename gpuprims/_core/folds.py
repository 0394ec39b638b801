"""What a kernel computes, apart from how: values are lifted to states, combined, and finished."""

from dataclasses import dataclass, replace

from .dtypes import Types
from .functions import Function


@dataclass(frozen=True)
class Fold:
    """Plain, hashable data. `_jit.steps` turns it into compiled functions."""

    types: Types  # of the values that `combine` sees
    combine: Function | tuple[Function, ...]  # one for the whole state, or one for each field
    tupled: bool = False  # whether a single `combine` takes tuples
    transform: Function | None = None  # applied to what is read
    read: Types = ()  # of the values that `transform` sees
    transform_tupled: bool = False
    indexed: bool = False  # each value's position becomes the last field
    masked: bool = False  # the last input is a mask, and the state starts with how many values passed it
    segmented: bool = False  # the state starts with a count of run heads, and a head discards what came before
    seeded: bool = False  # the opening value is combined in, rather than only standing for an empty result
    finish: Function | None = None  # (state, count) -> results
    lifted: bool = False  # the inputs are states already
    costly: bool = False  # combining takes longer than moving the values

    @property
    def state(self) -> Types:
        return ("int64", *self.types) if self.masked or self.segmented else self.types

    def over_states(self) -> "Fold":
        """The same fold, continued from partial results."""
        # Leaving `lifted` off where it changes nothing lets a plain sum's levels share one kernel.
        lifted = self.masked or self.segmented
        return replace(self, transform=None, read=(), transform_tupled=False, indexed=False, lifted=lifted)

    def unfinished(self) -> "Fold":
        """The same fold, giving partial results."""
        return replace(self, seeded=False, finish=None)
