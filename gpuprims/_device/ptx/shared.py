"""Operands in shared memory, and copies to and from them.

Each place that calls one of the functions that make room has memory of its own.
"""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types

from ..._model.dtypes import SIZES, Types, size_of
from ..._model.operands import Access
from ..._model.tiles import overlay
from ..bits import I8, I32, I64, Value
from ..memory import generated, nothing
from ..operands import SHARED, Lowered, OperandType, pack, pointer
from .instructions import assembly

_serial = itertools.count()


def _reserve(builder: ir.IRBuilder, size: int, alignment: int) -> Value:
    memory = ir.GlobalVariable(builder.module, ir.ArrayType(I8, size), f"gpuprims_shared_{next(_serial)}", SHARED)
    memory.linkage, memory.align = "internal", alignment
    memory.initializer = memory.value_type(ir.Undefined)
    return builder.ptrtoint(memory, I64)


def _shared_type(names: Types) -> OperandType:
    return OperandType(tuple(Access(name, shared=True) for name in names))


def make_shared(names: Types, count: int) -> Any:
    """`shared()` gives an operand with room for `count` items."""

    @generated(lambda: _shared_type(names))
    def shared(_: Any, builder: ir.IRBuilder, __: Any) -> Value:
        return pack(builder, [_reserve(builder, count * SIZES[name], 16) for name in names])

    return shared


def make_large_shared(names: Types, count: int) -> Any:
    """Like `make_shared`, in the memory that the launch asks for, which may pass 48 KiB. A kernel has one at most."""

    @generated(lambda: _shared_type(names))
    def shared(_: Any, builder: ir.IRBuilder, __: Any) -> Value:
        memory = ir.GlobalVariable(builder.module, ir.ArrayType(I8, 0), "gpuprims_large_shared", SHARED)
        memory.linkage, memory.align = "external", 16
        starts = (count * size_of(names[:place]) for place in range(len(names)))
        return pack(builder, [builder.add(builder.ptrtoint(memory, I64), I64(start)) for start in starts])

    return shared


def make_shared_over(names: Types, count: int) -> Any:
    """`shared_over(tile)` is like `shared()`, but item i lies over the tile's item i wherever sizes match."""

    @generated(lambda _: _shared_type(names))
    def shared_over(_: Any, builder: ir.IRBuilder, __: Any, tile: list[Lowered]) -> Value:
        stored = [array for array in tile if not array.is_scalar]
        places = zip(names, overlay(tuple(array.access.type for array in stored), names), strict=True)
        return pack(
            builder, [_reserve(builder, count * SIZES[n], 128) if p is None else stored[p].words[0] for n, p in places]
        )

    return shared_over


def make_mirror(count: int) -> Any:
    """`mirror(source, begin)` is room for `count` items from `begin` on, dense ones at their offset from 16."""

    def result(source: OperandType, _: Any) -> OperandType:
        return OperandType(tuple(a if a.is_scalar else Access(a.type, shared=True) for a in source.accesses))

    @generated(result)
    def mirror(_: Any, builder: ir.IRBuilder, __: Any, source: list[Lowered], begin: Value) -> Value:
        words = []
        for array in source:
            if array.is_scalar:
                words += array.words
                continue
            offset = builder.and_(array.address(begin), I64(15)) if array.is_dense else I64(0)
            words.append(builder.add(_reserve(builder, count * array.size + 16, 128), offset))
        return pack(builder, words)

    return mirror


@functools.cache
def make_retyped(name: str) -> Any:
    """`retyped(array)` is the same dense memory as another type."""

    @generated(lambda array: OperandType((array.accesses[0]._replace(type=name),)))
    def retyped(_: Any, builder: ir.IRBuilder, __: Any, array: list[Lowered]) -> Value:
        return pack(builder, array[0].words)

    return retyped


@generated(lambda shared, _: shared)
def advanced(_: Any, builder: ir.IRBuilder, __: Any, shared: list[Lowered], count: Value) -> Value:
    """The same shared arrays from item `count` on."""
    moved = (a.words if a.is_scalar else [builder.add(a.words[0], builder.mul(count, I64(a.size)))] for a in shared)
    return pack(builder, list(itertools.chain(*moved)))


@generated(lambda tile, *_: types.UniTuple(types.UniTuple(types.int64, 3), len(tile.accesses)))
def spans(
    _: Any, builder: ir.IRBuilder, __: Any, tile: list[Lowered], array: list[Lowered], begin: Value
) -> list[Value]:
    """For each array: its address in the tile, that of item `begin`, and the item size, or 0 if it is not dense."""
    return [
        pack(builder, [near.words[0], far.address(begin), I64(far.size)] if far.is_dense else [I64(0)] * 3)
        for near, far in zip(tile, array, strict=True)
    ]


def _copy_in(builder: ir.IRBuilder, target: Value, source: Value, size: int) -> None:
    cache = "cg" if size == 16 else "ca"
    assembly(builder, f"cp.async.{cache}.shared.global [$0], [$1], {size};", "r,l", target, source)


@functools.cache
def make_gather(asynchronous: bool) -> Any:
    """`gather(tile, place, source, index)` copies one item of each array that is not dense."""

    @generated(nothing)
    def gather(_: Any, builder: Any, __: Any, tile: list[Lowered], place: Value, source: list, index: Value) -> None:
        for near, far in zip(tile, source, strict=True):
            if far.is_dense or far.is_scalar:
                continue
            if asynchronous and far.access.aligned and far.size >= 4:
                _copy_in(builder, near.address(place), far.address(index), far.size)
            else:
                near.store(place, far.load(index))

    return gather


@functools.cache
def make_copy(size: int, inward: bool, asynchronous: bool = False) -> Callable:
    """`copy(target, source)` moves `size` aligned bytes into shared memory, or out of it."""
    word = ir.VectorType(I32, 4) if size == 16 else ir.IntType(8 * size)

    @generated(nothing)
    def copy(_: Any, builder: ir.IRBuilder, __: Any, target: Value, source: Value) -> None:
        if asynchronous:
            return _copy_in(builder, target, source, size)
        value = builder.load(pointer(builder, source, word, shared=not inward), align=size)
        builder.store(value, pointer(builder, target, word, shared=inward), align=size)

    return copy
