"""Groups: a few items in registers, as a tuple, which are loaded and stored by the widest instructions that fit."""

import functools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .. import bits
from ..bits import I32, I64, Value
from ..operands import Lowered, OperandType, pointer
from .generating import generated, nothing
from .items import item_of, raws_of


@functools.cache
def make_repeat(width: int) -> Any:
    """`repeat(item)` gives a group of `width` copies. A bare integer becomes an int64, and one in a tuple stays."""

    @generated(lambda item: types.UniTuple(item, width))
    def repeat(_: Any, __: Any, ___: Any, item: Value) -> list[Value]:
        return [item] * width

    return repeat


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

    if not (bits.on_gpu(builder) and array.is_dense and chunk > array.size) or width & (width - 1):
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
        return [item_of(context, builder, source, list(raws)) for raws in zip(*fields, strict=True)]

    return load_group


def _load_rows(array: Lowered, rows: list[Value], start: Value, width: int) -> list[list[Value]]:
    builder = array.builder
    size = array.size * width
    raw = bits.raw_type(array.access.type)
    moved = [array.at_row(row) for row in rows]

    def one_by_one(row: Lowered) -> list[Value]:
        return [row.load(builder.add(start, I64(place))) for place in range(width)]

    if not (bits.on_gpu(builder) and array.is_dense and width > 1 and size >= 4):
        return [one_by_one(row) for row in moved]

    # One test for all rows, so that no branch lies between their loads. Narrow items stay packed until they are used.
    words = ir.VectorType(I32, size // 4)
    addresses = [row.address(start) for row in moved]
    cells = [cgutils.alloca_once(builder, words) for _ in rows]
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
        groups = ([item_of(context, builder, source, list(raws)) for raws in zip(*row, strict=True)] for row in by_row)
        return [context.make_tuple(builder, group_type(kinds[0]), group) for group in groups]

    return load_rows


@generated(nothing)
def store_group(context: Any, builder: Any, kinds: Any, target: list, start: Value, count: Value, group: Value) -> None:
    """Stores the first `count` items of a group."""
    items = cgutils.unpack_tuple(builder, group, len(kinds[3]))
    fields = zip(*(raws_of(context, builder, target, item, kinds[3].dtype) for item in items), strict=True)
    for array, raws in zip(target, fields, strict=True):
        _store_group(array, start, count, raws)
