"""Turning a function that writes LLVM into one that compiled code can call."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from ..bits import Value
from ..operands import OperandType, unpack


def generated(
    result: Callable[..., types.Type], arity: int | None = None, values: int = 0
) -> Callable[[Callable], Any]:
    """Turns `generate(context, builder, argument_types, *arguments)` into a function that compiled code can call.

    `result` gives the return type from the argument types. Integers arrive as int64, operands as `Lowered` lists.
    The last `values` arguments are data rather than indices, and keep their own types.
    """

    def decorate(generate: Callable) -> Any:
        def lower(context: Any, builder: ir.IRBuilder, signature: Any, given: Any) -> Value:
            arguments = [
                unpack(builder, kind, value) if isinstance(kind, OperandType) else value
                for kind, value in zip(signature.args, given, strict=True)
            ]
            returned = generate(context, builder, signature.args, *arguments)
            if signature.return_type == types.void:
                return context.get_dummy_value()
            if isinstance(returned, list):
                return context.make_tuple(builder, signature.return_type, returned)
            return returned

        def typed(*kinds: types.Type) -> Any:
            indices = kinds[: len(kinds) - values]
            widened = [types.int64 if isinstance(kind, types.Integer) else kind for kind in indices]
            widened += map(types.unliteral, kinds[len(indices) :])
            return result(*widened)(*widened), lower

        # Numba reads the number of arguments off the signature.
        definition = [
            lambda _: typed(),
            lambda _, a: typed(a),
            lambda _, a, b: typed(a, b),
            lambda _, a, b, c: typed(a, b, c),
            lambda _, a, b, c, d: typed(a, b, c, d),
        ][generate.__code__.co_argcount - 3 if arity is None else arity]
        definition.__name__, definition.__doc__ = generate.__name__, generate.__doc__
        return intrinsic(definition)

    return decorate


def nothing(*_: types.Type) -> types.Type:
    return types.void
