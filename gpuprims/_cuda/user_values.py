"""Users' operators and values as the building blocks need them: compiled, and as tuples."""

from collections.abc import Callable
from typing import Any, NamedTuple

from .._core import dtypes, operators
from .._core.dtypes import Types
from .._jit.memory import make_convert
from .._jit.steps import make_steps
from .hardware import device
from .runtime import kernels

_ANY_CAPABILITY = (7, 5)  # typing does not depend on it


class Values(NamedTuple):
    stored: Types
    types: Types  # in which they are combined
    combine: Callable
    wrap: Callable  # a user's value -> a state
    unwrap: Callable
    identity: tuple | None


def values_for(op: Any, dtype: Any) -> Values:
    op, tupled = operators.resolve(op), isinstance(dtype, tuple)
    stored = tuple(dtypes.name_of(one, "dtype") for one in (dtype if tupled else (dtype,)))
    types = tuple(map(dtypes.working, stored))
    fold, identity = operators.fold_of(op, types, tupled)
    if identity is not None:
        identity = tuple(
            dtypes.as_scalar(v, n, "the operator's identity") for v, n in zip(identity, types, strict=True)
        )
    with kernels.compiler(_ANY_CAPABILITY) as compiler:  # so that a faulty operator is reported here, and briefly
        combine, convert = make_steps(fold, compiler).combine, make_convert(types)
    if tupled:
        return Values(
            stored, types, combine, device(lambda value: convert(value)), device(lambda state: state), identity
        )
    return Values(
        stored, types, combine, device(lambda value: convert((value,))), device(lambda state: state[0]), identity
    )


def make_opening(values: Values, exclusive: bool) -> Callable:
    """`opening()` is what the first thread of an exclusive scan gets."""
    if exclusive and values.identity is None:
        raise ValueError("exclusive is True, and the operator has no identity for the first thread; give it one")
    identity, convert = values.identity or (0,) * len(values.types), make_convert(values.types)
    return device(lambda: convert(identity))
