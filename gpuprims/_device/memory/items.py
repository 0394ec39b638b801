"""Loading and storing one item of an operand, and finding operands in memory."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..._model.dtypes import Types
from ..._model.operands import Access
from .. import bits
from ..bits import I64, Value
from ..operands import Lowered, OperandType, pack
from .generating import generated, nothing


def item_of(context: Any, builder: ir.IRBuilder, arrays: list[Lowered], raws: list[Value]) -> Value:
    names = tuple(array.access.type for array in arrays)
    values = [bits.from_raw(context, builder, raw, name) for raw, name in zip(raws, names, strict=True)]
    return context.make_tuple(builder, bits.tuple_type(names), values)


def raws_of(context: Any, builder: ir.IRBuilder, arrays: list[Lowered], item: Value, kind: types.Type) -> list[Value]:
    raws = []
    for array, value, source in zip(arrays, cgutils.unpack_tuple(builder, item, len(kind)), kind, strict=True):
        name = array.access.type
        raws.append(bits.to_raw(builder, bits.cast(context, builder, value, source, name), name))
    return raws


@generated(lambda source, _: bits.tuple_type(source.names))
def load(context: Any, builder: ir.IRBuilder, _: Any, source: list[Lowered], index: Value) -> Value:
    return item_of(context, builder, source, [array.load(index) for array in source])


@generated(nothing)
def store(context: Any, builder: ir.IRBuilder, kinds: Any, target: list[Lowered], index: Value, item: Value) -> None:
    """Casts each value to its array's type."""
    for array, raw in zip(target, raws_of(context, builder, target, item, kinds[2]), strict=True):
        array.store(index, raw)


@generated(lambda source, _: bits.numba_type(source.names[0]))
def load_one(context: Any, builder: ir.IRBuilder, _: Any, source: list[Lowered], index: Value) -> Value:
    """The first array's value."""
    return bits.from_raw(context, builder, source[0].load(index), source[0].access.type)


@generated(lambda *_: types.int64)
def load_index(context: Any, builder: ir.IRBuilder, _: Any, source: list[Lowered], index: Value) -> Value:
    """The first array's value as an int64, whatever its type of integer."""
    name = source[0].access.type
    value = bits.from_raw(context, builder, source[0].load(index), name)
    return bits.cast(context, builder, value, bits.numba_type(name), "int64")


@generated(nothing, values=1)
def store_one(context: Any, builder: Any, kinds: Any, target: list[Lowered], index: Value, value: Value) -> None:
    """Casts one value to the array's type. If there are several arrays, each gets it."""
    for array in target:
        name = array.access.type
        array.store(index, bits.to_raw(builder, bits.cast(context, builder, value, kinds[2], name), name))


@generated(nothing)
def move(_: Any, __: Any, ___: Any, target: list[Lowered], place: Value, source: list[Lowered], index: Value) -> None:
    """Copies one item's bits between operands of the same types."""
    for written, raw in zip(target, [array.load(index) for array in source], strict=True):
        written.store(place, raw)


@generated(lambda arrays, _: arrays)
def at_row(_: Any, builder: ir.IRBuilder, __: Any, arrays: list[Lowered], row: Value) -> Value:
    return pack(builder, [word for array in arrays for word in array.at_row(row).words])


@generated(lambda _: types.int64)
def address_of(_: Any, __: Any, ___: Any, array: list[Lowered]) -> Value:
    return array[0].words[0]


@functools.cache
def make_at(name: str, generic: bool = False) -> Any:
    """`at(address)` is a dense array of this type."""

    @generated(lambda _: OperandType((Access(name, generic=generic),)))
    def at(_: Any, builder: ir.IRBuilder, __: Any, address: Value) -> Value:
        return pack(builder, [address])

    return at


def make_local(count: int, names: Types = ("int64",)) -> Any:
    """`local()` gives room on a CPU's stack for `count` items."""

    @generated(lambda: OperandType(tuple(map(Access, names))))
    def local(_: Any, builder: Any, __: Any) -> Any:
        rooms = [cgutils.alloca_once(builder, bits.raw_type(name), size=count) for name in names]
        return pack(builder, [builder.ptrtoint(room, I64) for room in rooms])

    return local
