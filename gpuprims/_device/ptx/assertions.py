"""CUDA's `assert`. The driver prints its message, and every later call in the process fails."""

from typing import Any

from llvmlite import ir

from ..bits import I8, I32, I64, Value
from ..memory import generated, nothing
from ..operands import GLOBAL

_TEXT = ir.PointerType(I8)


def _text(builder: ir.IRBuilder, text: str) -> Value:
    data = bytearray(text.encode() + b"\0")
    kind = ir.ArrayType(I8, len(data))
    variable = ir.GlobalVariable(builder.module, kind, builder.module.get_unique_name("gpuprims_text"), GLOBAL)
    variable.linkage, variable.global_constant, variable.initializer = "internal", True, ir.Constant(kind, data)
    return builder.addrspacecast(builder.bitcast(variable, ir.PointerType(I8, GLOBAL)), _TEXT)


def make_fail_assertion(message: str) -> Any:
    """`fail()` stops the kernel. A kernel may call it from one place."""

    @generated(nothing, 0)
    def fail(_: Any, builder: ir.IRBuilder, __: Any) -> None:
        # The driver supplies this. It takes a message, a file, a line, a function, and the size of a character.
        signature = ir.FunctionType(ir.VoidType(), [_TEXT, _TEXT, I32, _TEXT, I64])
        place = _text(builder, "gpuprims")
        report = ir.Function(builder.module, signature, "__assertfail")
        builder.call(report, [_text(builder, message), place, I32(0), place, I64(1)])

    return fail
