"""Elements of the arrays in users' own kernels, which may be in any memory."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, errors

from ..._model.dtypes import SIZES, Types
from ..bits import I64, Value
from ..memory import generated
from .instructions import instruction

load_volatile_32 = instruction("ld.volatile.u32 $0, [$1];", "=r,l")
load_volatile_64 = instruction("ld.volatile.u64 $0, [$1];", "=l,l")
compare_and_swap_32 = instruction("atom.cas.b32 $0, [$1], $2, $3;", "=r,l,r,r")
compare_and_swap_64 = instruction("atom.cas.b64 $0, [$1], $2, $3;", "=l,l,l,l")
fetch_add_32 = instruction("atom.add.u32 $0, [$1], $2;", "=r,l,r")
fetch_add_64 = instruction("atom.add.u64 $0, [$1], $2;", "=l,l,l")
fetch_increment = instruction("atom.inc.u32 $0, [$1], $2;", "=r,l,r")
fetch_decrement = instruction("atom.dec.u32 $0, [$1], $2;", "=r,l,r")
# The lanes that are here together with the same 64-bit value; and among such lanes, one's value.
lanes_sharing = instruction("{ .reg .b32 here; activemask.b32 here; match.any.sync.b64 $0, $1, here; }", "=r,l")
broadcast_among = instruction(
    "{ .reg .b32 a, b; mov.b64 {a, b}, $2; shfl.sync.idx.b32 a, a, $3, 31, $1; shfl.sync.idx.b32 b, b, $3, 31, $1;"
    "mov.b64 $0, {a, b}; }",
    "=l,r,l,r",
)


@functools.cache
def make_locate(names: Types, caller: str) -> Any:
    """`locate(array, index)` gives an element's address, its size, and whether its type is a signed integer."""

    def result(array: types.Type, index: types.Type) -> types.Type:
        if not isinstance(array, types.Array) or str(array.dtype) not in names:
            raise errors.TypingError(f"{caller} was given {array}; it takes an array of {' or '.join(names)}")
        if array.ndim != (len(index) if isinstance(index, types.BaseTuple) else 1):
            raise errors.TypingError(f"{caller} was given the index {index}; it needs an integer for each axis")
        return types.UniTuple(types.int64, 3)

    @generated(result)
    def locate(context: Any, builder: ir.IRBuilder, kinds: Any, array: Value, index: Value) -> list[Value]:
        is_tuple = isinstance(kinds[1], types.BaseTuple)
        name = str(kinds[0].dtype)
        given = zip(cgutils.unpack_tuple(builder, index), kinds[1], strict=True) if is_tuple else [(index, kinds[1])]
        places = [context.cast(builder, place, kind, types.int64) for place, kind in given]
        struct = context.make_array(kinds[0])(context, builder, array)
        element = cgutils.get_item_pointer(context, builder, kinds[0], struct, places, wraparound=True)
        return [builder.ptrtoint(element, I64), I64(SIZES[name]), I64(int(name.startswith("int")))]

    return locate


@generated(lambda array, _: array.dtype)
def as_element(context: Any, builder: ir.IRBuilder, kinds: Any, _: Value, number: Value) -> Value:
    """An integer, cast to the array's type."""
    return context.cast(builder, number, types.int64, kinds[0].dtype)
