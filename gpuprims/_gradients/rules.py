"""The table of gradients, and what a rule is given."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._model.aliases import Array
from .._model.views import Shape
from .._runtime.op import Op
from .arrays import Arrays

RESULT = "result"  # in `keeps`: the differentiable results
POSITIONS = "positions"  # in `keeps`: the op's last result, which says where its values came from


class Saved:
    """What the gradient of one result is worked out from.

    Each of the op's arguments is an attribute, which is None if the call left it out. Of a tuple, it is the member that
    goes with this result. A name that is misspelt, or was not kept, raises; so does a misspelt key of these dicts.
    """

    xp: Arrays
    options: Any  # the op's named tuple
    member: int  # this result's place among the differentiable ones
    wanted: dict[str, bool]  # for each argument, whether it needs a gradient
    shapes: dict[str, Shape]  # of each argument, kept or not. A number's is (), and so is that of one left out
    result: Array
    positions: Array

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"a gradient reads {name!r}, which is not an argument of its op or is not in its `keeps`")


Gradients = dict[str, Array]  # by argument. The framework sums each to its argument's shape, and casts it


class Gradient(NamedTuple):
    of: tuple[str, ...]  # arguments
    pull: Callable[[Saved, Array], Gradients]  # the result's gradient arrives with no fewer digits than theirs need
    keeps: tuple[str, ...] = ()  # what `pull` reads. Numbers, and arrays of integers or bool, are always kept
    place: int | None = None  # of the differentiable results, if they are one member of what the op returns
    ignores: tuple[str, ...] = ()  # float arguments on which the results depend only in steps


class Asked(NamedTuple):
    """What chooses a gradient."""

    options: Any
    wanted: dict[str, bool]
    types: dict[str, str]  # of the arrays, by name: "x", or for a member of a tuple "x[0]"


class Lack(NamedTuple):
    """Why a call has no gradient."""

    what: str  # it follows "has no gradient"
    cure: str


Choice = Callable[[Asked], Gradient | Lack]
GRADIENTS: dict[Op, Choice] = {}


def gradient_of(*ops: Op) -> Callable[[Choice], Choice]:
    def register(choose: Choice) -> Choice:
        GRADIENTS.update(dict.fromkeys(ops, choose))
        return choose

    return register


def stepwise(*names: str) -> Gradient:
    """Of results that do not change with these arguments, except in steps."""
    return Gradient((), lambda *_: {}, ignores=names)


def lack_of(op: Any, having: tuple[str, ...]) -> Lack:
    named = f"op={op!r}" if isinstance(op, str) else "your own operator"
    return Lack(f"for {named}", f"use one that has ({', '.join(having)}), or give the call a custom gradient")
