"""A fold as compiled functions. States and items are tuples here, however the user's functions take them."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from .._model.dtypes import Types
from .._model.folds import Fold, Transform
from .._model.functions import Function
from .._model.rebuild import Compiler, Jit
from .checks import checked_operator, checked_transform
from .memory import make_blank, make_convert

State = Any  # a tuple of numbers


class CompiledFold(NamedTuple):
    state: Types
    lift: Callable  # (item, position) -> state
    combine: Callable  # (earlier, later) -> state
    finish: Callable  # (state, count) -> item
    conclude: Callable  # (a row's state, its initial item, count) -> item
    convert: Callable  # item -> state, by casting alone
    blank: Callable  # () -> a state that must not be combined


def compile_fold(fold: Fold, compiler: Compiler) -> CompiledFold:
    """Folds that differ only in what the caller sees of them share their compiled functions."""
    unseen = replace(fold, results=(), gives_tuple=False, identity=None, commutative=False, lift_initial=None)
    return _compile_fold(unseen, compiler)


@functools.lru_cache(maxsize=16)
def _compile_fold(fold: Fold, compiler: Compiler) -> CompiledFold:
    jit, state = compiler.jit, fold.state
    combine = _make_combine(fold, compiler)
    finish = fold.finish.compiled(compiler, 2) if fold.finish else jit(lambda state, count: state)
    conclude = _make_conclude(fold, combine, finish, jit)
    if fold.masked:
        combine = make_masked(combine, jit)
    if fold.heads:
        combine = _make_segmented(combine, state, jit)
    lift = _make_lift(fold, compiler)
    return CompiledFold(state, lift, combine, finish, conclude, make_convert(state), make_blank(state))


def _make_segmented(combine: Callable, state: Types, jit: Jit) -> Callable:
    convert = make_convert(state)

    @jit
    def combine_runs(earlier: State, later: State) -> State:
        """Of states that start with a count of run heads (or a flag), and go on with the last run's state."""
        last_run = later[1:] if later[0] else combine(earlier[1:], later[1:])
        return convert((earlier[0] + later[0],) + last_run)

    return combine_runs


def make_masked(combine: Callable, jit: Jit) -> Callable:
    @jit
    def combine_present(earlier: State, later: State) -> State:
        """Of states that start with how many values they hold."""
        if earlier[0] and later[0]:
            return (earlier[0] + later[0],) + combine(earlier[1:], later[1:])
        return earlier if earlier[0] else later

    return combine_present


def _make_combine(fold: Fold, compiler: Compiler) -> Callable:
    return _compile_operator(fold.combine, fold.types, fold.tupled, compiler)


@functools.lru_cache(maxsize=16)
def _compile_operator(op: Function | tuple[Function, ...], types: Types, tupled: bool, compiler: Compiler) -> Callable:
    if isinstance(op, tuple):
        return _make_fieldwise(op, types, compiler)
    convert = make_convert(types)
    function = checked_operator(compiler, op, types, tupled)
    if tupled:
        return compiler.jit(lambda earlier, later: convert(function(earlier, later)))
    return compiler.jit(lambda earlier, later: convert((function(earlier[0], later[0]),)))


def _make_fieldwise(functions: tuple[Function, ...], types: Types, compiler: Compiler) -> Callable:
    """By halves, which keeps Numba's recursion shallow however many fields there are."""
    if len(types) == 1:
        convert = make_convert(types)
        only = functions[0].compiled(compiler, 2)
        return compiler.jit(lambda earlier, later: convert((only(earlier[0], later[0]),)))
    half = len(types) // 2
    left = _compile_operator(functions[:half], types[:half], False, compiler)
    right = _compile_operator(functions[half:], types[half:], False, compiler)
    return compiler.jit(lambda a, b: left(a[:half], b[:half]) + right(a[half:], b[half:]))


def _make_lift(fold: Fold, compiler: Compiler) -> Callable:
    jit = compiler.jit
    convert = make_convert(fold.types)
    if fold.lifted:
        return jit(lambda item, position: item)
    fields_of = _make_fields_of(fold, compiler)
    if fold.for_nan:
        return _make_skipping_lift(fold, fields_of or jit(lambda item: item), jit)
    if fields_of and fold.indexed:
        lift = jit(lambda item, position: convert(fields_of(item) + (position,)))
    elif fields_of:
        lift = jit(lambda item, position: convert(fields_of(item)))
    elif fold.indexed:
        lift = jit(lambda item, position: convert(item + (position,)))
    else:
        lift = jit(lambda item, position: convert(item))
    if not fold.masked:
        return lift
    blank = make_blank(fold.state)
    counted = make_convert(fold.state)
    return jit(lambda item, position: counted((1,) + lift(item[:-1], position)) if item[-1] else blank())


def _make_skipping_lift(fold: Fold, fields_of: Callable, jit: Jit) -> Callable:
    """A value is tested after the transform, and before the cast, which may be to an integer."""
    for_nan, as_state, blank = fold.for_nan, make_convert(fold.state), make_blank(fold.state)

    @jit
    def lift(item: tuple, position: int) -> State:
        values = fields_of(item)
        return as_state(values) if values[0] == values[0] else as_state(for_nan)

    @jit
    def lift_masked(item: tuple, position: int) -> State:
        if not item[-1]:
            return blank()
        values = fields_of(item[:-1])
        return as_state((1,) + values) if values[0] == values[0] else blank()

    return lift_masked if fold.masked else lift


def _make_fields_of(fold: Fold, compiler: Compiler) -> Callable | None:
    """From an item to its state's fields, not yet cast. None if they are the item's own."""
    if not fold.lift:
        return compile_transform(fold.transform, compiler) if fold.transform else None
    own = compile_transform(Transform(fold.lift, fold.read, fold.lift_tupled, captured=()), compiler)
    if not fold.transform:
        return own
    users = compile_transform(fold.transform, compiler)
    return compiler.jit(lambda item: own(users(item)))


def compile_transform(transform: Transform, compiler: Compiler) -> Callable:
    """As a function of an item, which gives a tuple."""
    jit, values = compiler.jit, len(transform.read)
    function, returned = checked_transform(compiler, transform)
    if transform.captured and transform.tupled:
        call = jit(lambda item: function(item[values:], item[:values]))
    elif transform.captured:
        call = jit(lambda item: function(item[values:], item[0]))
    else:
        call = function if transform.tupled else jit(lambda item: function(item[0]))
    return call if isinstance(returned, tuple) else jit(lambda item: (call(item),))


def _make_conclude(fold: Fold, combine: Callable, finish: Callable, jit: Jit) -> Callable:
    convert = make_convert(fold.types)
    seeded, has_setting = fold.seeded, fold.has_setting

    @jit
    def conclude(state: State, initial: State, count: int) -> State:
        if has_setting:
            return finish(state[:1] + convert(initial)[1:2] + state[2:], count)
        return finish(combine(convert(initial), state) if seeded else state, count)

    @jit
    def conclude_masked(state: State, initial: State, count: int) -> State:
        return conclude(state[1:], initial, state[0]) if state[0] else finish(convert(initial), state[0])

    return conclude_masked if fold.masked else conclude


def make_differ(jit: Jit) -> Callable:
    @jit
    def differ(a: tuple, b: tuple) -> bool:
        """Whether two keys belong to different runs. NaN equals NaN."""
        return (a[0] != b[0]) & ((a[0] == a[0]) | (b[0] == b[0]))

    return differ
