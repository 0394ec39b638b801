"""Single instructions.

In constraints, "l" is a 64-bit operand and "r" a 32-bit one, such as an address in shared memory.
"""

import functools
from typing import Any

from llvmlite import ir
from numba import types

from .. import bits
from ..bits import I32, I64, Value
from ..memory import generated, nothing


def assembly(builder: ir.IRBuilder, text: str, constraints: str, *operands: Value) -> Value:
    letters = [letter for letter in constraints.split(",") if letter]
    result = {"=l": I64, "=r": I32}.get(letters[0] if letters else "", ir.VoidType())
    inputs = zip(operands, [letter for letter in letters if "=" not in letter], strict=True)
    values = [builder.trunc(operand, I32) if letter == "r" else operand for operand, letter in inputs]
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.asm(signature, text, ",".join([*letters, "~{memory}"]), values, side_effect=True)


def instruction(text: str, constraints: str = "") -> Any:
    returns = constraints.startswith("=")

    def generate(_: Any, builder: ir.IRBuilder, __: Any, *operands: Value) -> Value:
        result = assembly(builder, text, constraints, *operands)
        return builder.zext(result, I64) if returns else None

    arity = len([letter for letter in constraints.split(",") if letter]) - returns
    return generated(lambda *_: types.int64 if returns else types.void, arity)(generate)


load_relaxed = instruction("ld.relaxed.gpu.global.u64 $0, [$1];", "=l,l")
store_relaxed = instruction("st.relaxed.gpu.global.u64 [$0], $1;", "l,l")
take_ticket = instruction("atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;", "=r,l,r")
opaque = instruction("mov.u32 $0, $1;", "=r,r")  # hides what the compiler knows of a number
sync_warp = instruction("bar.warp.sync 0xffffffff;")
ballot = instruction("{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, -1; }", "=r,r")
flip_bits = instruction("atom.relaxed.cta.shared.xor.b32 $0, [$1], $2;", "=r,r,r")  # returns the old word
add_shared = instruction("atom.relaxed.cta.shared.add.u32 $0, [$1], $2;", "=r,r,r")  # likewise
set_bits = instruction("red.relaxed.gpu.global.or.b64 [$0], $1;", "l,l")
swap_shared = instruction("atom.relaxed.cta.shared.exch.b64 $0, [$1], $2;", "=l,r,l")
claim_shared = instruction("atom.relaxed.cta.shared.cas.b32 $0, [$1], $2, $3;", "=r,r,r,r")  # compares, and swaps
fence_for_gpu = instruction("fence.acq_rel.gpu;")
fence_for_host = instruction("fence.acq_rel.sys;")
pause = instruction("nanosleep.u32 $0;", "r")

# Compute capability 8.0: copies into shared memory that hold no register while they are in flight.
await_copies = instruction("cp.async.wait_all;")

# Compute capability 9.0: bulk copies, whose addresses and sizes are multiples of 16 bytes.
open_arrival = instruction("mbarrier.init.shared::cta.b64 [$0], 1; fence.proxy.async.shared::cta;", "r")
bulk_load = instruction(
    "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$3], $2;"
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];",
    "r,l,r,r",
)
close_arrival = instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", "r")
await_arrival = instruction(
    "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @!done bra AGAIN; }",
    "r,r",
)
prefetch = instruction("cp.async.bulk.prefetch.L2.global [$0], $1;", "l,r")
fence_before_bulk_copy = instruction("fence.proxy.async.shared::cta;")
bulk_store = instruction(
    "cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], $2; cp.async.bulk.commit_group;", "l,r,r"
)
await_bulk_stores = instruction("cp.async.bulk.wait_group.read 0;")


@generated(lambda _: types.int32)
def i32(_: Any, builder: ir.IRBuilder, __: Any, number: Value) -> Value:
    """Numba does all arithmetic in 64 bits, at twice the cost. This lets LLVM undo that for a number that fits 32."""
    return builder.trunc(number, I32)


@functools.cache
def make_same_lanes(width: int) -> Any:
    """`same_lanes(value)` has a bit for each lane whose value, of `width` bits, equals this lane's.

    A vote on each bit takes half the time of the `match` instruction.
    """
    votes = "".join(
        f"and.b32 t, $1, {1 << bit}; setp.ne.u32 p, t, 0;"
        "vote.sync.ballot.b32 t, p, -1; @!p not.b32 t, t; and.b32 m, m, t;"
        for bit in range(width)
    )
    return instruction(f"{{ .reg .pred p; .reg .b32 t, m; mov.b32 m, -1; {votes} mov.b32 $0, m; }}", "=r,r")


@generated(nothing)
def add_atomically(context: Any, builder: ir.IRBuilder, kinds: Any, target: list, index: Value, item: Value) -> None:
    """For one array of integers or real floats, of 4 or 8 bytes."""
    (array,) = target
    name = target[0].access.type
    raw = bits.to_raw(builder, bits.cast(context, builder, builder.extract_value(item, 0), kinds[2][0], name), name)
    space = "shared" if array.access.shared else "global"
    width = 8 * array.size
    kind = "f" if name.startswith("float") else "u"
    letters = ["l", "r"]
    text = f"{{ .reg .b{width} v; mov.b{width} v, $1; red.{space}.add.{kind}{width} [$0], v; }}"
    assembly(builder, text, f"{letters[array.access.shared]},{letters[width == 32]}", array.address(index), raw)


@generated(lambda _: types.int64)
def count_bits(_: Any, builder: ir.IRBuilder, __: Any, mask: Value) -> Value:
    """Of the low 32."""
    return builder.zext(builder.ctpop(builder.trunc(mask, I32)), I64)


@generated(lambda _: types.int64)
def lowest_bit(_: Any, builder: ir.IRBuilder, __: Any, mask: Value) -> Value:
    """Of the low 32, one of which must be set."""
    return builder.zext(builder.cttz(builder.trunc(mask, I32), ir.IntType(1)(1)), I64)
