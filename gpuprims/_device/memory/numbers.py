"""Dividing and casting, in the ways that Numba lacks or does slowly."""

import functools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..._model import ratios, rounding
from ..._model.dtypes import Types
from .. import bits
from ..bits import F32, I32, I64, Value
from ..numba_private import compile_as
from ..operands import quotient_and_remainder
from .generating import generated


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


def _on_floats(builder: ir.IRBuilder, text: str, *operands: Value) -> Value:
    signature, constraints = ir.FunctionType(F32, [F32] * len(operands)), "=f" + ",f" * len(operands)
    return builder.asm(signature, text, constraints, operands, side_effect=False)


def _is_single_on_gpu(builder: ir.IRBuilder, number: Value) -> bool:
    return bits.on_gpu(builder) and number.type == F32


@generated(lambda part, _: part)
def _share_of(_: Any, builder: ir.IRBuilder, __: Any, part: Value, whole: Value) -> Value:
    if not _is_single_on_gpu(builder, part):
        return builder.fdiv(part, whole)
    return builder.fmul(part, _on_floats(builder, "rcp.approx.ftz.f32 $0, $1;", whole))


@generated(lambda total, _: total)
def _per_item(_: Any, builder: ir.IRBuilder, __: Any, total: Value, count: Value) -> Value:
    """One step of correction, by the exact remainder, rounds as a division does. Infinities need none."""
    if not _is_single_on_gpu(builder, total):
        return builder.fdiv(total, count)
    fused = functools.partial(_on_floats, builder, "fma.rn.f32 $0, $1, $2, $3;")
    negated = builder.fsub(F32(-0.0), count)
    rough = _on_floats(builder, "rcp.approx.ftz.f32 $0, $1;", count)
    reciprocal = fused(fused(negated, rough, F32(1)), rough, rough)
    estimate = builder.fmul(total, rough)
    remainder = fused(negated, estimate, total)
    is_inexact = builder.fcmp_ordered("!=", remainder, F32(0))
    return builder.select(is_inexact, fused(remainder, reciprocal, estimate), estimate)


@generated(lambda variance: variance)
def _root_of(_: Any, builder: ir.IRBuilder, __: Any, variance: Value) -> Value:
    """Of a float32, corrected likewise."""
    if not bits.on_gpu(builder):
        return builder.call(builder.module.declare_intrinsic("llvm.sqrt", [F32]), [variance])
    fused = functools.partial(_on_floats, builder, "fma.rn.f32 $0, $1, $2, $3;")
    rough = _on_floats(builder, "rsqrt.approx.f32 $0, $1;", variance)
    estimate = builder.fmul(variance, rough)
    remainder = fused(builder.fsub(F32(-0.0), estimate), estimate, variance)
    root = fused(remainder, builder.fmul(rough, F32(0.5)), estimate)
    return builder.select(builder.fcmp_ordered("==", root, root), root, variance)  # zero and infinity are their own


compile_as(ratios.root_of, _root_of)
compile_as(ratios.share_of, _share_of)
compile_as(ratios.per_item, _per_item)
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


@generated(lambda magnitude, _: types.Tuple((types.int32, magnitude)))
def whole_units(_: Any, builder: ir.IRBuilder, kinds: Any, magnitude: Value, unit: Value) -> list[Value]:
    """How many of a power of two fit in a float, which must be under 2^23; and what they come to.

    A GPU converts slowly. So it adds a number whose last bit is one unit, rounding down, and reads the sum's bits.
    """
    real, width = magnitude.type, kinds[0].bitwidth
    if not bits.on_gpu(builder):
        count = builder.fptosi(builder.fmul(magnitude, builder.fdiv(real(1), unit)), I32)
        return [count, builder.fmul(builder.sitofp(count, real), unit)]
    fraction_bits, constraints = (23, "=f,f,f") if width == 32 else (52, "=d,d,d")
    offset = builder.fmul(unit, real(2.0**fraction_bits))
    signature = ir.FunctionType(real, [real, real])
    total = builder.asm(signature, f"add.rz.f{width} $0, $1, $2;", constraints, [magnitude, offset], side_effect=False)
    count = builder.sub(*(builder.bitcast(number, ir.IntType(width)) for number in (total, offset)))
    return [builder.trunc(count, I32), builder.fsub(total, offset)]


@functools.cache
def make_blank(names: Types) -> Any:
    """`blank()` gives a variable of these types something to hold before it has a value."""

    @generated(lambda: bits.tuple_type(names))
    def blank(context: Any, _: Any, __: Any) -> Value:
        return context.get_constant_null(bits.tuple_type(names))

    return blank
