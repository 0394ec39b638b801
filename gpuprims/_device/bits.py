"""Values as raw bits, in LLVM: the one form in which every type is loaded, stored and shuffled."""

from typing import Any

from llvmlite import ir
from numba import types

from .._model import dtypes

Value = Any  # an LLVM value
I8, I16, I32, I64 = (ir.IntType(width) for width in (8, 16, 32, 64))
F32 = ir.FloatType()


def on_gpu(builder: ir.IRBuilder) -> bool:
    return builder.module.triple.startswith("nvptx")


def numba_type(name: str) -> types.Type:
    """The type that compiled code sees: the half types are float32 there."""
    return types.boolean if name == "bool" else getattr(types, dtypes.working(name))


def tuple_type(names: dtypes.Types) -> types.Type:
    return types.BaseTuple.from_types([numba_type(name) for name in names])


def raw_type(name: str) -> ir.Type:
    size = dtypes.SIZES[name]
    return ir.VectorType(I64, 2) if size == 16 else ir.IntType(8 * size)


def from_raw(context: Any, builder: ir.IRBuilder, raw: Value, name: str) -> Value:
    if name == "bool":
        return builder.icmp_unsigned("!=", raw, I8(0))
    if name == "bfloat16":
        return builder.bitcast(builder.shl(builder.zext(raw, I32), I32(16)), F32)
    if name == "float16":
        return _from_float16(builder, raw)
    value_type = context.get_value_type(numba_type(name))
    if dtypes.kind(name) != "c":
        return builder.bitcast(raw, value_type)
    parts = builder.bitcast(raw, ir.VectorType(value_type.elements[0], 2))
    value = value_type(ir.Undefined)
    for part in range(2):
        value = builder.insert_value(value, builder.extract_element(parts, I32(part)), part)
    return value


def to_raw(builder: ir.IRBuilder, value: Value, name: str) -> Value:
    if name == "bool":
        return builder.zext(value, I8)
    if name == "bfloat16":
        return _to_bfloat16(builder, value)
    if name == "float16":
        return _to_float16(builder, value)
    if dtypes.kind(name) == "c":
        value = vector(builder, [builder.extract_value(value, part) for part in range(2)])
    return builder.bitcast(value, raw_type(name))


def vector(builder: ir.IRBuilder, elements: list[Value]) -> Value:
    packed = ir.VectorType(elements[0].type, len(elements))(ir.Undefined)
    for place, element in enumerate(elements):
        packed = builder.insert_element(packed, element, I32(place))
    return packed


def cast(context: Any, builder: ir.IRBuilder, value: Value, source: types.Type, name: str) -> Value:
    """NumPy's cast, where Numba's differs or is missing."""
    source, target = types.unliteral(source), numba_type(name)
    if isinstance(source, types.Complex) and name == "bool":
        parts = [builder.extract_value(value, part) for part in range(2)]
        return builder.or_(*(builder.fcmp_unordered("!=", part, part.type(0)) for part in parts))
    if isinstance(source, types.Float) and isinstance(target, types.Integer) and name != "uint64":
        # Through int64, so that a value out of range wraps instead of being undefined.
        value = builder.fptosi(value, I64)
        source = types.int64
    if source == types.boolean and target != source:
        value = builder.zext(value, I32)
        source = types.int32
    return context.cast(builder, value, source, target)


def _convert_on_gpu(builder: ir.IRBuilder, text: str, constraints: str, value: Value, result: ir.Type) -> Value:
    return builder.asm(ir.FunctionType(result, [value.type]), text, constraints, [value], side_effect=False)


def _from_float16(builder: ir.IRBuilder, raw: Value) -> Value:
    if on_gpu(builder):
        return _convert_on_gpu(builder, "cvt.f32.f16 $0, $1;", "=f,h", raw, F32)
    # Not every CPU has the instruction. Scaling by 2^112 corrects the exponent, subnormals included.
    wide = builder.zext(raw, I32)
    magnitude = builder.shl(builder.and_(wide, I32(0x7FFF)), I32(13))
    finite = builder.bitcast(builder.fmul(builder.bitcast(magnitude, F32), F32(2.0**112)), I32)
    is_finite = builder.icmp_unsigned("<", magnitude, I32(0x7C00 << 13))
    unsigned = builder.select(is_finite, finite, builder.or_(magnitude, I32(0x7F800000)))
    return builder.bitcast(builder.or_(unsigned, builder.shl(builder.and_(wide, I32(0x8000)), I32(16))), F32)


def _rounded_shift(builder: ir.IRBuilder, bits: Value, shift: int) -> Value:
    """`bits >> shift`, to nearest, ties to even."""
    odd = builder.and_(builder.lshr(bits, I32(shift)), I32(1))
    return builder.lshr(builder.add(builder.add(bits, I32((1 << (shift - 1)) - 1)), odd), I32(shift))


def _to_float16(builder: ir.IRBuilder, value: Value) -> Value:
    if on_gpu(builder):
        return _convert_on_gpu(builder, "cvt.rn.f16.f32 $0, $1;", "=h,f", value, I16)
    bits = builder.bitcast(value, I32)
    magnitude = builder.and_(bits, I32(0x7FFFFFFF))
    half = _rounded_shift(builder, builder.sub(magnitude, I32(112 << 23)), 13)
    # Adding 0.5 leaves a subnormal half, correctly rounded, in the lowest bits.
    subnormal = builder.bitcast(builder.fadd(builder.bitcast(magnitude, F32), F32(0.5)), I32)
    half = builder.select(builder.icmp_unsigned("<", magnitude, I32(113 << 23)), subnormal, half)
    half = builder.select(builder.icmp_unsigned(">=", magnitude, I32(143 << 23)), I32(0x7C00), half)
    half = builder.select(builder.fcmp_unordered("uno", value, value), I32(0x7E00), half)
    return builder.trunc(builder.or_(half, builder.and_(builder.lshr(bits, I32(16)), I32(0x8000))), I16)


def _to_bfloat16(builder: ir.IRBuilder, value: Value) -> Value:
    rounded = _rounded_shift(builder, builder.bitcast(value, I32), 16)
    return builder.trunc(builder.select(builder.fcmp_unordered("uno", value, value), I32(0x7FC0), rounded), I16)
