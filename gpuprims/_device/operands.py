"""Operands inside compiled code: their Numba type, and the LLVM that finds their items."""

import hashlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.extending import models, register_model

from .._model.dtypes import SIZES, Types
from .._model.operands import COUNTING, DENSE, Access, Accesses, walk_words
from .._model.plan import Parameter, Record
from .bits import I8, I64, Value, on_gpu, raw_type, vector

GLOBAL, SHARED = 1, 3  # NVVM's address spaces


class OperandType(types.Type):
    """An operand's words. Its accesses are in the type, so `load` and `store` need no other specialising."""

    def __init__(self, accesses: Accesses) -> None:
        self.accesses = accesses
        self.dtype = types.int64
        self.count = sum(access.words for access in accesses)
        super().__init__(f"Operand_{hashlib.sha256(repr(accesses).encode()).hexdigest()[:12]}")

    def __len__(self) -> int:
        return self.count

    @property
    def names(self) -> Types:
        return tuple(access.type for access in self.accesses)


register_model(OperandType)(models.UniTupleModel)


def parameter_type(parameter: Parameter) -> types.Type:
    if isinstance(parameter, Record):
        return types.BaseTuple.from_types([parameter_type(field) for field in parameter.fields], parameter.kind)
    return types.int64 if parameter is None else OperandType(parameter)


def quotient_and_remainder(builder: ir.IRBuilder, number: Value, size: Value, reciprocal: Value) -> list[Value]:
    """Multiplying by the reciprocal is short by at most one, for any number below 2^63."""
    if on_gpu(builder):
        signature = ir.FunctionType(I64, [I64, I64])
        quotient = builder.asm(signature, "mul.hi.u64 $0, $1, $2;", "=l,l,l", [number, reciprocal], side_effect=False)
    else:
        wide = ir.IntType(128)
        product = builder.mul(builder.zext(number, wide), builder.zext(reciprocal, wide))
        quotient = builder.trunc(builder.lshr(product, wide(64)), I64)
    remainder = builder.sub(number, builder.mul(quotient, size))
    short = builder.icmp_unsigned(">=", remainder, size)
    return [
        builder.add(quotient, builder.zext(short, I64)),
        builder.select(short, builder.sub(remainder, size), remainder),
    ]


def pointer(
    builder: ir.IRBuilder, address: Value, pointee: ir.Type, shared: bool = False, generic: bool = False
) -> Value:
    space = SHARED if shared else GLOBAL if on_gpu(builder) and not generic else 0
    return builder.inttoptr(address, ir.PointerType(pointee, space))


class Lowered(NamedTuple):
    """One array of an operand, as LLVM values."""

    builder: ir.IRBuilder
    access: Access
    words: list[Value]

    @property
    def size(self) -> int:
        return SIZES[self.access.type]

    @property
    def is_dense(self) -> bool:
        return self.access.item_rank == DENSE

    @property
    def is_scalar(self) -> bool:
        return self.access.is_scalar

    def _walk(self, words: list[Value], number: Value) -> Value:
        builder, offset = self.builder, I64(0)
        for at in range(0, len(words) - 1, 3):
            number, place = quotient_and_remainder(builder, number, words[at], words[at + 1])
            offset = builder.add(offset, builder.mul(place, words[at + 2]))
        return builder.add(offset, builder.mul(number, words[-1]))

    def at_row(self, row: Value) -> "Lowered":
        if not self.access.row_rank:
            return self
        offset = self._walk(self.words[1 : 1 + walk_words(self.access.row_rank)], row)
        return self._replace(words=[self.builder.add(self.words[0], offset), *self.words[1:]])

    def from_item(self, index: Value) -> tuple["Lowered", Value]:
        """The same place, with as much of the index as possible moved into the address."""
        if self.access.item_rank not in (DENSE, 1):
            return self, index
        return self._replace(words=[self.address(index), *self.words[1:]]), I64(0)

    def pointer(self, index: Value) -> Value:
        builder = self.builder
        raw = raw_type(self.access.type)
        if self.is_dense:
            return builder.gep(
                pointer(builder, self.words[0], raw, self.access.shared, self.access.generic), [index], inbounds=True
            )
        offset = self._walk(self.words[1 + walk_words(self.access.row_rank) :], index)
        place = builder.gep(pointer(builder, self.words[0], I8), [offset], inbounds=True)
        return builder.bitcast(place, ir.PointerType(raw, place.type.addrspace))

    def address(self, index: Value) -> Value:
        return self.builder.ptrtoint(self.pointer(index), I64)

    def load(self, index: Value) -> Value:
        if self.access.item_rank == COUNTING:
            return self.builder.trunc(index, raw_type(self.access.type))
        if not self.is_scalar:
            return self.builder.load(self.pointer(index), align=self.size if self.access.aligned else 1)
        if self.size == 16:
            return vector(self.builder, self.words)
        return self.builder.trunc(self.words[0], raw_type(self.access.type))

    def store(self, index: Value, raw: Value) -> None:
        self.builder.store(raw, self.pointer(index), align=self.size if self.access.aligned else 1)


def unpack(builder: ir.IRBuilder, kind: OperandType, value: Value) -> list[Lowered]:
    words = (builder.extract_value(value, place) for place in range(kind.count))
    return [Lowered(builder, access, [next(words) for _ in range(access.words)]) for access in kind.accesses]


def pack(builder: ir.IRBuilder, words: Sequence[Value]) -> Any:
    packed = ir.ArrayType(I64, len(words))(ir.Undefined)
    for place, word in enumerate(words):
        packed = builder.insert_value(packed, word, place)
    return packed
