"""One differentiated call, apart from any framework: what to keep of it, and how to pull gradients back through it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .._model import dtypes
from .._model.aliases import Array
from .._model.views import Shape
from .._runtime.call import mapped
from .._runtime.op import Op
from .arrays import Arrays
from .rules import GRADIENTS, POSITIONS, RESULT, Asked, Gradient, Lack, Saved, stepwise

_UNKNOWN = Lack("for this function", "give the call a custom gradient")
_TRANSFORMED = Lack("through transform=", "apply that function to the array before the call")


class Given(NamedTuple):
    """An argument, or a member of one."""

    name: str  # "x", or "x[0]"
    type: str | None  # None for a number
    is_wanted: bool = False

    @property
    def parameter(self) -> str:
        return self.name.partition("[")[0]

    @property
    def member(self) -> int | None:
        place = self.name.partition("[")[2]
        return int(place[:-1]) if place else None

    @property
    def is_inexact(self) -> bool:
        return self.type is not None and dtypes.kind(self.type) in "fc"


class _Pull(NamedTuple):
    """How `Saved` is filled for one result. Places count among the arrays."""

    fields: dict[str, Any]  # those that are the same for every call
    numbers: tuple[tuple[str, str], ...]  # (parameter, name)
    kept: tuple[tuple[str, int], ...]  # (parameter, place)
    places: dict[str, int]  # by parameter
    tuples: tuple[tuple[str, tuple[int, ...]], ...]  # (parameter, the places of all its members)
    precision: str | None  # the real type that holds every wanted gradient. None if none is wanted


class Recipe:
    """All that follows from a call's options and types. A training loop works it out once.

    With `may_want_more`, what is kept serves the gradient of any float argument.
    """

    def __init__(self, op: Op, options: tuple, given: Sequence[Given], may_want_more: bool = False) -> None:
        self.op, self.options = op, op.Options(*options)
        self.arrays = [one for one in given if one.type]
        self._numbers = [one for one in given if not one.type]
        self.no_shapes: dict[str, Shape] = dict.fromkeys(op.roles, ())
        self._pulls: dict[tuple, _Pull] = {}

        possible = [one for one in self.arrays if one.is_wanted or (may_want_more and one.is_inexact)]
        asked = Asked(self.options, self._wanted(possible), {one.name: one.type for one in given if one.type})
        chosen = GRADIENTS[op](asked) if op in GRADIENTS else _UNKNOWN
        chosen = _TRANSFORMED if getattr(self.options, "transform", None) else chosen
        self._lack = chosen if isinstance(chosen, Lack) else None
        self.gradient = chosen if isinstance(chosen, Gradient) else stepwise()
        for name in {*self.gradient.of, *self.gradient.keeps, *self.gradient.ignores} - {RESULT, POSITIONS}:
            op.role_of(name)  # it raises for a misspelt one
        keeps = self.gradient.keeps
        self.unread = [at for at, one in enumerate(self.arrays) if one.is_inexact and one.parameter not in keeps]

        wanted = [one for one in self.arrays if one.is_wanted]
        self.refusal = self._refusal(wanted)  # it applies only if some result is a float
        self.is_recorded = not self.refusal and any(one.parameter in self.gradient.of for one in wanted)

    def _wanted(self, wanted: list[Given]) -> dict[str, bool]:
        return dict.fromkeys(self.op.roles, False) | {one.parameter: True for one in wanted}

    def _refusal(self, wanted: list[Given]) -> str | None:
        for one in wanted:
            if one.parameter not in self.gradient.of + self.gradient.ignores:
                lack = self._lack or Lack("for that argument", "bring it in outside the call")
                return refusal(one.name, lack)
        return None

    def pull_for(self, member: int, needs: tuple[bool, ...]) -> _Pull:
        if known := self._pulls.get((member, needs)):
            return known
        own = {at: one for at, one in enumerate(self.arrays) if one.member in (None, member)}
        numbers = [one for one in self._numbers if one.member in (None, member)]
        wanted = [one for at, one in own.items() if needs[at] and one.parameter not in self.gradient.ignores]
        if message := self._refusal(wanted):
            raise TypeError(message)
        precision = None
        for name in (dtypes.real_part(one.type) for one in wanted if one.type):
            precision = dtypes.promoted(precision or name, name)

        absent = self.op.roles.keys() - {one.parameter for one in (*own.values(), *numbers)}
        fields = {"options": self.options, "member": member, "wanted": self._wanted(wanted)}
        known = self._pulls[member, needs] = _Pull(
            fields=dict.fromkeys(absent) | fields,
            numbers=tuple((one.parameter, one.name) for one in numbers),
            kept=tuple((one.parameter, at) for at, one in own.items() if at not in self.unread),
            places={one.parameter: at for at, one in own.items()},
            tuples=tuple((one.parameter, self._places_of(one)) for one in own.values() if one.member is not None),
            precision=precision,
        )
        return known

    def _places_of(self, member: Given) -> tuple[int, ...]:
        return tuple(at for at, one in enumerate(self.arrays) if one.parameter == member.parameter)


def refusal(name: str, lack: Lack) -> str:
    return f"{name} requires grad, and gpuprims has no gradient {lack.what}; {lack.cure}"


class Recording:
    """It holds no array, so that the framework alone decides how long they live.

    Arrays are in the order of `recipe.arrays`, and results in that of `flattened`.
    """

    __slots__ = ("differentiable", "layout", "numbers", "recipe", "shapes")

    def __init__(self, recipe: Recipe, numbers: dict[str, Any]) -> None:
        self.recipe, self.numbers = recipe, numbers

    def flattened(self, returned: Any) -> tuple[Array, ...]:
        """Notes how the results are nested, and which of them the gradient is for."""
        self.layout: Any = 0
        self.differentiable: Sequence[int] = (0,)
        if type(returned) is not tuple:
            return (returned,)
        flat: list[Array] = []
        self.layout, place = _numbered(returned, flat), self.recipe.gradient.place
        if len(flat) > 1:
            self.differentiable = leaves(self.layout if place is None else self.layout[place])
        return tuple(flat)

    def nested(self, results: Sequence[Array]) -> Any:
        return mapped(results.__getitem__, self.layout) if self.layout else results[0]

    def kept(self, arrays: Sequence[Array], results: Sequence[Array]) -> list[Array | None]:
        """What `pull` needs: the arrays, with None for those that it does not read, and then any results."""
        self.shapes = [array.shape for array in arrays]
        kept = list(arrays)
        for at in self.recipe.unread:
            kept[at] = None
        keeps = self.recipe.gradient.keeps
        if RESULT in keeps:
            kept += [results[place] for place in self.differentiable]
        if POSITIONS in keeps:
            kept.append(results[-1])
        return kept

    def pull(
        self, xp: Arrays, kept: Sequence[Array | None], grads: Sequence[Array | None], needs: tuple[bool, ...]
    ) -> list[Array | None]:
        """From a gradient or None for each result, one for each array. `needs` says which arrays want one."""
        recipe = self.recipe
        totals: list[Any] = [None] * len(needs)
        for member, place in enumerate(self.differentiable):
            grad, pull = grads[place], recipe.pull_for(member, needs)
            if grad is None or pull.precision is None:
                continue
            if (name := xp.type_of(grad)) != pull.precision:
                grad = xp.cast(grad, dtypes.promoted(name, pull.precision))

            saved = self._saved(xp, pull, kept)
            for parameter, found in recipe.gradient.pull(saved, grad).items():
                if saved.wanted[parameter]:
                    at = pull.places[parameter]
                    if dtypes.kind(xp.type_of(found)) == "c" and dtypes.kind(recipe.arrays[at].type or "") != "c":
                        found = found.real
                    totals[at] = found if totals[at] is None else totals[at] + found
        return totals

    def _saved(self, xp: Arrays, pull: _Pull, kept: Sequence[Array | None]) -> Saved:
        saved, keeps = Saved(), self.recipe.gradient.keeps
        saved.__dict__ = fields = pull.fields.copy()
        saved.xp = xp
        saved.shapes = shapes = self.recipe.no_shapes.copy()
        for parameter, name in pull.numbers:
            fields[parameter] = self.numbers[name]
        for parameter, at in pull.kept:
            fields[parameter] = kept[at]
        for parameter, at in pull.places.items():
            shapes[parameter] = self.shapes[at]
        for parameter, places in pull.tuples:  # their members broadcast together
            shapes[parameter] = xp.broadcast_shapes(*(self.shapes[at] for at in places))
            if parameter in fields:
                fields[parameter] = xp.broadcast_to(fields[parameter], shapes[parameter])
        if RESULT in keeps:
            saved.result = kept[len(self.shapes) + saved.member]
        if POSITIONS in keeps:
            saved.positions = kept[-1]
        return saved


def _numbered(nested: Any, flat: list[Array]) -> Any:
    """Moves each array to the end of `flat`, and leaves its place there."""
    if type(nested) is tuple:
        return tuple([None if member is None else _numbered(member, flat) for member in nested])
    flat.append(nested)
    return len(flat) - 1


def leaves(nested: Any) -> list:
    found: list = []
    mapped(found.append, nested)
    return found
