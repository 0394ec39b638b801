"""A fold as compiled functions. States and items are tuples here, however the user's functions take them."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from .._core.dtypes import Types
from .._core.folds import Fold
from .._core.functions import Function, Jit
from .checks import Target, checked, checked_operator
from .memory import make_blank, make_convert

State = Any  # a tuple of numbers


class Steps(NamedTuple):
    lift: Callable  # (item, position) -> state
    combine: Callable  # (earlier, later) -> state
    finish: Callable  # (state, count) -> item
    conclude: Callable  # (a row's state, its opening item, count) -> item
    convert: Callable  # item -> state, by casting alone
    blank: Callable  # () -> a state that must not be combined


@functools.lru_cache(maxsize=64)
def make_steps(fold: Fold, target: Target) -> Steps:
    jit = target.jit
    combine = _make_combine(fold, target)
    finish = fold.finish.compiled(jit, 2) if fold.finish else jit(lambda state, count: state)
    conclude = _make_conclude(fold, combine, finish, jit)
    if fold.masked:
        combine = _make_masked(combine, jit)
    if fold.segmented:
        combine = make_segmented(combine, ("int64", *fold.types), jit)
    return Steps(_make_lift(fold, target), combine, finish, conclude, make_convert(fold.state), make_blank(fold.state))


def make_segmented(combine: Callable, state: Types, jit: Jit) -> Callable:
    """Combines states that start with a count of run heads (or a flag), and go on with the last run's state."""
    convert = make_convert(state)

    @jit
    def combine_runs(earlier: State, later: State) -> State:
        last_run = later[1:] if later[0] else combine(earlier[1:], later[1:])
        return convert((earlier[0] + later[0],) + last_run)

    return combine_runs


def _make_masked(combine: Callable, jit: Jit) -> Callable:
    @jit
    def combine_present(earlier: State, later: State) -> State:
        if earlier[0] and later[0]:
            return (earlier[0] + later[0],) + combine(earlier[1:], later[1:])
        return earlier if earlier[0] else later

    return combine_present


def _make_combine(fold: Fold, target: Target) -> Callable:
    if isinstance(fold.combine, tuple):
        return _make_fieldwise(fold.combine, fold.types, target.jit)
    convert, function = make_convert(fold.types), checked_operator(target, fold.combine, fold.types, fold.tupled)
    if fold.tupled:
        return target.jit(lambda earlier, later: convert(function(earlier, later)))
    return target.jit(lambda earlier, later: convert((function(earlier[0], later[0]),)))


def _make_fieldwise(functions: tuple[Function, ...], types: Types, jit: Jit) -> Callable:
    convert, first = make_convert(types[:1]), functions[0].compiled(jit, 2)
    if len(types) == 1:
        return jit(lambda earlier, later: convert((first(earlier[0], later[0]),)))
    rest = _make_fieldwise(functions[1:], types[1:], jit)
    return jit(lambda earlier, later: convert((first(earlier[0], later[0]),)) + rest(earlier[1:], later[1:]))


def _make_lift(fold: Fold, target: Target) -> Callable:
    jit, convert = target.jit, make_convert(fold.types)
    if fold.lifted:
        return jit(lambda item, position: item)
    if fold.transform:
        transform = _make_transform(fold, fold.transform, target)
        lift = jit(lambda item, position: convert(transform(item)))
    elif fold.indexed:
        lift = jit(lambda item, position: convert(item + (position,)))
    else:
        lift = jit(lambda item, position: convert(item))
    if not fold.masked:
        return lift
    blank = make_blank(fold.state)
    counted = make_convert(fold.state)
    return jit(lambda item, position: counted((1,) + lift(item[:-1], position)) if item[-1] else blank())


def _make_transform(fold: Fold, transform: Function, target: Target) -> Callable:
    function, returned = checked(target, transform, "transform", fold.read, fold.transform_tupled, 1)
    call = function if fold.transform_tupled else target.jit(lambda item: function(item[0]))
    return call if isinstance(returned, tuple) else target.jit(lambda item: (call(item),))


def _make_conclude(fold: Fold, combine: Callable, finish: Callable, jit: Jit) -> Callable:
    convert, seeded = make_convert(fold.types), fold.seeded

    @jit
    def conclude(state: State, opening: State, count: int) -> State:
        return finish(combine(convert(opening), state) if seeded else state, count)

    @jit
    def conclude_masked(state: State, opening: State, count: int) -> State:
        return conclude(state[1:], opening, state[0]) if state[0] else finish(convert(opening), state[0])

    return conclude_masked if fold.masked else conclude


def make_differ(jit: Jit) -> Callable:
    @jit
    def differ(a: tuple, b: tuple) -> bool:
        """Whether two keys belong to different runs. NaN equals NaN."""
        return (a[0] != b[0]) & ((a[0] == a[0]) | (b[0] == b[0]))

    return differ
