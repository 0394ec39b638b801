"""Reading and writing operands from compiled code.

An item is a tuple, with one value from each of an operand's arrays. `load_one`, `load_index` and `store_one` spare the
tuple where there is one array.
"""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from .._model import rounding
from .._model.dtypes import Types
from .._model.operands import Access
from . import bits
from .bits import I32, I64, Value
from .numba_private import compile_as
from .operands import Lowered, OperandType, pack, pointer, quotient_and_remainder, unpack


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


def _item(context: Any, builder: ir.IRBuilder, arrays: list[Lowered], raws: list[Value]) -> Value:
    names = tuple(array.access.type for array in arrays)
    values = [bits.from_raw(context, builder, raw, name) for raw, name in zip(raws, names, strict=True)]
    return context.make_tuple(builder, bits.tuple_type(names), values)


def _raws(context: Any, builder: ir.IRBuilder, arrays: list[Lowered], item: Value, kind: types.Type) -> list[Value]:
    raws = []
    for array, value, source in zip(arrays, cgutils.unpack_tuple(builder, item, len(kind)), kind, strict=True):
        name = array.access.type
        raws.append(bits.to_raw(builder, bits.cast(context, builder, value, source, name), name))
    return raws


@generated(lambda source, _: bits.tuple_type(source.names))
def load(context: Any, builder: ir.IRBuilder, _: Any, source: list[Lowered], index: Value) -> Value:
    return _item(context, builder, source, [array.load(index) for array in source])


@generated(nothing)
def store(context: Any, builder: ir.IRBuilder, kinds: Any, target: list[Lowered], index: Value, item: Value) -> None:
    """Casts each value to its array's type."""
    for array, raw in zip(target, _raws(context, builder, target, item, kinds[2]), strict=True):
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


def make_local(count: int) -> Any:
    """`local()` gives room on a CPU's stack for `count` int64."""

    @generated(lambda: OperandType((Access("int64"),)))
    def local(_: Any, builder: Any, __: Any) -> Any:
        return pack(builder, [builder.ptrtoint(cgutils.alloca_once(builder, I64, size=count), I64)])

    return local


@generated(lambda *_: types.UniTuple(types.int64, 2))
def divide(_: Any, builder: ir.IRBuilder, __: Any, number: Value, divisor: Value) -> list[Value]:
    """`divmod` by a `Divisor`."""
    return quotient_and_remainder(builder, number, builder.extract_value(divisor, 0), builder.extract_value(divisor, 1))


@generated(lambda *_: types.int64)
def _ceil_div(_: Any, builder: ir.IRBuilder, __: Any, number: Value, divisor: Value) -> Value:
    """In compiled code neither may be negative."""
    return builder.udiv(builder.add(number, builder.sub(divisor, I64(1))), divisor)


@generated(lambda *_: types.int64)
def _round_up(_: Any, builder: ir.IRBuilder, __: Any, number: Value, multiple: Value) -> Value:
    """Likewise."""
    above = builder.add(number, builder.sub(multiple, I64(1)))
    return builder.sub(above, builder.urem(above, multiple))


@generated(lambda *_: types.int64)
def _ceil_shift(_: Any, builder: ir.IRBuilder, __: Any, number: Value, shift: Value) -> Value:
    return builder.neg(builder.ashr(builder.neg(number), shift))


compile_as(rounding.ceil_div, _ceil_div)
compile_as(rounding.round_up, _round_up)
compile_as(rounding.ceil_shift, _ceil_shift)


@functools.cache
def make_cast(name: str) -> Any:
    """`cast(value)` casts one value to this type."""

    @generated(lambda _: bits.numba_type(name), values=1)
    def cast(context: Any, builder: ir.IRBuilder, kinds: Any, value: Value) -> Value:
        return bits.cast(context, builder, value, kinds[0], name)

    return cast


@functools.cache
def make_convert(names: Types) -> Any:
    """`convert(values)` casts a tuple to these types."""

    @generated(lambda _: bits.tuple_type(names))
    def convert(context: Any, builder: ir.IRBuilder, kinds: Any, item: Value) -> list[Value]:
        fields = zip(cgutils.unpack_tuple(builder, item, len(names)), kinds[0], names, strict=True)
        return [bits.cast(context, builder, *field) for field in fields]

    return convert


@functools.cache
def make_from_bits(name: str) -> Any:
    """`from_bits(integer)` is the real number of this type that has those bits."""

    @generated(lambda _: bits.numba_type(name))
    def from_bits(context: Any, builder: ir.IRBuilder, _: Any, integer: Value) -> Value:
        return bits.from_raw(context, builder, builder.trunc(integer, bits.raw_type(name)), name)

    return from_bits


@generated(lambda _: types.int32)
def truncated(_: Any, builder: ir.IRBuilder, __: Any, number: Value) -> Value:
    """A float that is known to fit an int32, as one. A cast goes through 64 bits, which a GPU does slowly."""
    return builder.fptosi(number, I32)


@functools.cache
def make_blank(names: Types) -> Any:
    """`blank()` gives a variable of these types something to hold before it has a value."""

    @generated(lambda: bits.tuple_type(names))
    def blank(context: Any, _: Any, __: Any) -> Value:
        return context.get_constant_null(bits.tuple_type(names))

    return blank


@generated(lambda group, _: group)
def shifted(_: Any, builder: ir.IRBuilder, kinds: Any, group: Value, item: Value) -> list[Value]:
    """The group without its first item, and with `item` last.

    Tuples cannot be assigned to, and arrays would leave the registers. So an unrolled loop fills a tuple by shifting.
    """
    return [*cgutils.unpack_tuple(builder, group, len(kinds[0]))[1:], item]


def _each_way(array: Lowered, start: Value, count: Value, width: int, wide: Callable, narrow: Callable) -> None:
    """Generates `wide(pointer, first, items)` for a whole, aligned group, else `narrow(place, array, index)`."""
    builder, chunk = array.builder, min(16, array.size * width)

    def one_by_one() -> None:
        moved, at = array.from_item(start)
        for place in range(width):
            with builder.if_then(builder.icmp_signed("<", I64(place), count), likely=True):
                narrow(place, moved, at)
            moved, at = moved.from_item(builder.add(at, I64(1)))  # adding a stride is cheaper than multiplying it

    if not (bits.on_gpu(builder) and array.is_dense and chunk > array.size):
        return one_by_one()
    address, items = array.address(start), chunk // array.size
    aligned = builder.icmp_unsigned("==", builder.and_(address, I64(chunk - 1)), I64(0))
    with builder.if_else(builder.and_(aligned, builder.icmp_signed(">=", count, I64(width)))) as (whole, ragged):
        with whole:
            for first in range(0, width, items):
                place = builder.add(address, I64(first * array.size))
                packed = ir.VectorType(bits.raw_type(array.access.type), items)
                wide(pointer(builder, place, packed, array.access.shared, array.access.generic), first, items)
        with ragged:
            one_by_one()


def _load_group(array: Lowered, start: Value, count: Value, width: int) -> list[Value]:
    builder = array.builder
    cells = [cgutils.alloca_once(builder, bits.raw_type(array.access.type), zfill=True) for _ in range(width)]

    def wide(place: Value, first: int, items: int) -> None:
        loaded = builder.load(place, align=items * array.size)
        for lane in range(items):
            builder.store(builder.extract_element(loaded, I32(lane)), cells[first + lane])

    _each_way(array, start, count, width, wide, lambda place, moved, at: builder.store(moved.load(at), cells[place]))
    return [builder.load(cell) for cell in cells]


def _store_group(array: Lowered, start: Value, count: Value, raws: tuple[Value, ...]) -> None:
    def wide(place: Value, first: int, items: int) -> None:
        packed = bits.vector(array.builder, list(raws[first : first + items]))
        array.builder.store(packed, place, align=items * array.size)

    _each_way(array, start, count, len(raws), wide, lambda place, moved, at: moved.store(at, raws[place]))


@functools.cache
def make_load_group(width: int) -> Any:
    """`load_group(source, start, count)` gives `width` items, loaded together; those from `count` on are blank."""

    @generated(lambda source, *_: types.UniTuple(bits.tuple_type(source.names), width))
    def load_group(
        context: Any, builder: Any, _: Any, source: list[Lowered], start: Value, count: Value
    ) -> list[Value]:
        fields = [_load_group(array, start, count, width) for array in source]
        return [_item(context, builder, source, list(raws)) for raws in zip(*fields, strict=True)]

    return load_group


def _load_rows(array: Lowered, rows: list[Value], start: Value, width: int) -> list[list[Value]]:
    builder, size, raw = array.builder, array.size * width, bits.raw_type(array.access.type)
    moved = [array.at_row(row) for row in rows]

    def one_by_one(row: Lowered) -> list[Value]:
        return [row.load(builder.add(start, I64(place))) for place in range(width)]

    if not (bits.on_gpu(builder) and array.is_dense and width > 1 and size >= 4):
        return [one_by_one(row) for row in moved]

    # One test for all rows, so that no branch lies between their loads. Narrow items stay packed until they are used.
    words = ir.VectorType(I32, size // 4)
    addresses, cells = [row.address(start) for row in moved], [cgutils.alloca_once(builder, words) for _ in rows]
    misfit = builder.and_(functools.reduce(builder.or_, addresses), I64(size - 1))
    with builder.if_else(builder.icmp_unsigned("==", misfit, I64(0)), likely=True) as (aligned, otherwise):
        with aligned:
            for address, cell in zip(addresses, cells, strict=True):
                builder.store(builder.load(pointer(builder, address, words), align=size), cell)
        with otherwise:
            for row, cell in zip(moved, cells, strict=True):
                builder.store(builder.bitcast(bits.vector(builder, one_by_one(row)), words), cell)
    groups = [builder.bitcast(builder.load(cell), ir.VectorType(raw, width)) for cell in cells]
    return [[builder.extract_element(group, I32(place)) for place in range(width)] for group in groups]


@functools.cache
def make_load_rows(width: int) -> Any:
    """`load_rows(source, rows, start)` gives a group of `width` items from each of a tuple of rows, loaded together."""

    def group_type(source: OperandType) -> types.Type:
        return types.UniTuple(bits.tuple_type(source.names), width)

    @generated(lambda source, rows, _: types.UniTuple(group_type(source), len(rows)))
    def load_rows(context: Any, builder: Any, kinds: Any, source: list[Lowered], rows: Value, start: Value) -> list:
        numbers = cgutils.unpack_tuple(builder, rows, len(kinds[1]))
        by_row = zip(*(_load_rows(array, numbers, start, width) for array in source), strict=True)
        groups = ([_item(context, builder, source, list(raws)) for raws in zip(*row, strict=True)] for row in by_row)
        return [context.make_tuple(builder, group_type(kinds[0]), group) for group in groups]

    return load_rows


@generated(nothing)
def store_group(context: Any, builder: Any, kinds: Any, target: list, start: Value, count: Value, group: Value) -> None:
    """Stores the first `count` items of a group."""
    items = cgutils.unpack_tuple(builder, group, len(kinds[3]))
    fields = zip(*(_raws(context, builder, target, item, kinds[3].dtype) for item in items), strict=True)
    for array, raws in zip(target, fields, strict=True):
        _store_group(array, start, count, raws)


@functools.cache
def make_repeat(width: int) -> Any:
    """`repeat(item)` gives a group of `width` copies. A bare integer becomes an int64, and one in a tuple stays."""

    @generated(lambda item: types.UniTuple(item, width))
    def repeat(_: Any, __: Any, ___: Any, item: Value) -> list[Value]:
        return [item] * width

    return repeat
