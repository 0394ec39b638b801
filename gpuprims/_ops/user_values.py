"""Users' operators and values as the building blocks need them: compiled, and as tuples."""

from collections.abc import Callable
from typing import NamedTuple

from .._backends import guard
from .._backends.cuda import kernels
from .._device.folds import compile_fold
from .._device.memory import make_convert
from .._device.ptx import device
from .._model import dtypes, operators
from .._model.aliases import DType, OperatorLike
from .._model.dtypes import Types
from .._model.folds import Fold

_ANY_CAPABILITY = (7, 5)  # typing does not depend on it


class Values(NamedTuple):
    stored: Types
    types: Types  # in which they are combined
    combine: Callable
    wrap: Callable  # a user's value -> a state
    unwrap: Callable
    identity: tuple | None


def values_for(op: OperatorLike, dtype: DType) -> Values:
    resolved, tupled = operators.resolve(op), isinstance(dtype, tuple)
    stored = tuple(dtypes.name_of(one, "dtype") for one in (dtype if tupled else (dtype,)))
    fold = resolved if isinstance(resolved, Fold) else operators.fold_of(resolved, stored, tupled)
    identity = fold.identity and tuple(
        dtypes.as_scalar(value, name, "the operator's identity")
        for value, name in zip(fold.identity, fold.types, strict=True)
    )
    # Compiled now, so that a faulty operator is reported here, and briefly.
    with guard.uninterrupted(), kernels.compiler(_ANY_CAPABILITY) as compiler:
        combine, convert = compile_fold(fold, compiler).combine, make_convert(fold.types)
    if tupled:
        wrap, unwrap = device(lambda value: convert(value)), device(lambda state: state)
    else:
        wrap, unwrap = device(lambda value: convert((value,))), device(lambda state: state[0])
    return Values(stored, fold.types, combine, wrap, unwrap, identity)


def make_initial(values: Values, exclusive: bool) -> Callable:
    """`initial()` is what the first thread of an exclusive scan gets."""
    if exclusive and values.identity is None:
        raise ValueError("exclusive is True, and the operator has no identity for the first thread; give it one")
    identity, convert = values.identity or (0,) * len(values.types), make_convert(values.types)
    return device(lambda: convert(identity))
