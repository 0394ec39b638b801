"""What Numba's CUDA target lacks: single instructions, shuffles of any type, and operands in shared memory."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, errors

from .._core.dtypes import SIZES, Types, word_count
from .._core.operands import Access
from .._jit import bits
from .._jit.bits import I8, I32, I64, Value
from .._jit.checks import Target
from .._jit.columns import SHARED, Column, ColumnsType, pack, pointer
from .._jit.memory import generated, nothing
from .runtime.numba_cuda import cuda
from .tiling import overlay

device = cuda.jit(device=True, forceinline=True)
COMPILER = Target(device, lambda function, arguments: function.compile_device(arguments).signature.return_type)


# Instructions. In constraints, "l" is a 64-bit operand and "r" a 32-bit one, such as an address in shared memory.


def _asm(builder: ir.IRBuilder, text: str, constraints: str, *operands: Value) -> Value:
    letters = [letter for letter in constraints.split(",") if letter]
    result = {"=l": I64, "=r": I32}.get(letters[0] if letters else "", ir.VoidType())
    inputs = zip(operands, [letter for letter in letters if "=" not in letter], strict=True)
    values = [builder.trunc(operand, I32) if letter == "r" else operand for operand, letter in inputs]
    signature = ir.FunctionType(result, [value.type for value in values])
    return builder.asm(signature, text, ",".join([*letters, "~{memory}"]), values, side_effect=True)


def _instruction(text: str, constraints: str = "") -> Any:
    returns = constraints.startswith("=")

    def instruction(_: Any, builder: ir.IRBuilder, __: Any, *operands: Value) -> Value:
        result = _asm(builder, text, constraints, *operands)
        return builder.zext(result, I64) if returns else None

    arity = len([letter for letter in constraints.split(",") if letter]) - returns
    return generated(lambda *_: types.int64 if returns else types.void, arity)(instruction)


load_relaxed = _instruction("ld.relaxed.gpu.global.u64 $0, [$1];", "=l,l")
store_relaxed = _instruction("st.relaxed.gpu.global.u64 [$0], $1;", "l,l")
take_ticket = _instruction("atom.relaxed.gpu.global.inc.u32 $0, [$1], $2;", "=r,l,r")
opaque = _instruction("mov.u32 $0, $1;", "=r,r")  # hides what the compiler knows of a number
sync_warp = _instruction("bar.warp.sync 0xffffffff;")
ballot = _instruction("{ .reg .pred p; setp.ne.u32 p, $1, 0; vote.sync.ballot.b32 $0, p, -1; }", "=r,r")
flip_bits = _instruction("atom.relaxed.cta.shared.xor.b32 $0, [$1], $2;", "=r,r,r")  # returns the old word
pause = _instruction("nanosleep.u32 $0;", "r")

# Compute capability 8.0: copies into shared memory that hold no register while they are in flight.
await_copies = _instruction("cp.async.wait_all;")

# Compute capability 9.0: bulk copies, whose addresses and sizes are multiples of 16 bytes.
open_arrival = _instruction("mbarrier.init.shared::cta.b64 [$0], 1; fence.proxy.async.shared::cta;", "r")
bulk_load = _instruction(
    "mbarrier.expect_tx.relaxed.cta.shared::cta.b64 [$3], $2;"
    "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1], $2, [$3];",
    "r,l,r,r",
)
close_arrival = _instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", "r")
await_arrival = _instruction(
    "{ .reg .pred done; AGAIN: mbarrier.try_wait.parity.shared::cta.b64 done, [$0], $1; @!done bra AGAIN; }",
    "r,r",
)
prefetch = _instruction("cp.async.bulk.prefetch.L2.global [$0], $1;", "l,r")
fence_before_bulk_copy = _instruction("fence.proxy.async.shared::cta;")
bulk_store = _instruction(
    "cp.async.bulk.global.shared::cta.bulk_group [$0], [$1], $2; cp.async.bulk.commit_group;", "l,r,r"
)
await_bulk_stores = _instruction("cp.async.bulk.wait_group.read 0;")


@generated(lambda _: types.int32)
def small(_: Any, builder: ir.IRBuilder, __: Any, number: Value) -> Value:
    """Numba does all arithmetic in 64 bits, at twice the cost. This lets LLVM undo that for a number that fits 32."""
    return builder.trunc(number, I32)


@functools.cache
def make_retyped(name: str) -> Any:
    """`retyped(array)` is the same dense memory as another type."""

    @generated(lambda array: ColumnsType((array.accesses[0]._replace(type=name),)))
    def retyped(_: Any, builder: ir.IRBuilder, __: Any, array: list[Column]) -> Value:
        return pack(builder, array[0].words)

    return retyped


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
    return _instruction(f"{{ .reg .pred p; .reg .b32 t, m; mov.b32 m, -1; {votes} mov.b32 $0, m; }}", "=r,r")


@generated(nothing)
def add_atomically(context: Any, builder: ir.IRBuilder, kinds: Any, target: list, index: Value, item: Value) -> None:
    """For one array of integers or real floats, of 4 or 8 bytes."""
    (column,), name = target, target[0].access.type
    raw = bits.to_raw(builder, bits.cast(context, builder, builder.extract_value(item, 0), kinds[2][0], name), name)
    space, width = "shared" if column.access.shared else "global", 8 * column.size
    kind, letters = "f" if name.startswith("float") else "u", ["l", "r"]
    text = f"{{ .reg .b{width} v; mov.b{width} v, $1; red.{space}.add.{kind}{width} [$0], v; }}"
    _asm(builder, text, f"{letters[column.access.shared]},{letters[width == 32]}", column.address(index), raw)


@generated(lambda _: types.int64)
def count_bits(_: Any, builder: ir.IRBuilder, __: Any, mask: Value) -> Value:
    """Of the low 32."""
    return builder.zext(builder.ctpop(builder.trunc(mask, I32)), I64)


@generated(lambda _: types.int64)
def lowest_bit(_: Any, builder: ir.IRBuilder, __: Any, mask: Value) -> Value:
    """Of the low 32, one of which must be set."""
    return builder.zext(builder.cttz(builder.trunc(mask, I32), ir.IntType(1)(1)), I64)


# Any state is so many 32-bit words.


def _names(state: types.BaseTuple) -> Types:
    return tuple(str(types.unliteral(kind)) for kind in state)


def _to_words(builder: ir.IRBuilder, state: Value, names: Types) -> list[Value]:
    words = []
    for value, name in zip(cgutils.unpack_tuple(builder, state, len(names)), names, strict=True):
        raw, count = bits.to_raw(builder, value, name), word_count([name])
        if count == 1:
            words.append(builder.zext(raw, I32))
        else:
            parts = builder.bitcast(raw, ir.VectorType(I32, count))
            words += [builder.extract_element(parts, I32(part)) for part in range(count)]
    return words


def _from_words(context: Any, builder: ir.IRBuilder, words: list[Value], names: Types) -> list[Value]:
    values, remaining = [], iter(words)
    for name in names:
        own, raw_type = list(itertools.islice(remaining, word_count([name]))), bits.raw_type(name)
        raw = builder.trunc(own[0], raw_type) if len(own) == 1 else builder.bitcast(bits.vector(builder, own), raw_type)
        values.append(bits.from_raw(context, builder, raw, name))
    return values


@functools.cache
def make_word_codec(names: Types) -> tuple[Any, Any]:
    """`to_words(state)` and `from_words(words)`."""

    @generated(lambda _: types.UniTuple(types.int64, word_count(names)))
    def to_words(_: Any, builder: ir.IRBuilder, __: Any, state: Value) -> list[Value]:
        return [builder.zext(word, I64) for word in _to_words(builder, state, names)]

    @generated(lambda _: bits.tuple_type(names))
    def from_words(context: Any, builder: ir.IRBuilder, kinds: Any, words: Value) -> list[Value]:
        narrow = [builder.trunc(word, I32) for word in cgutils.unpack_tuple(builder, words, len(kinds[0]))]
        return _from_words(context, builder, narrow, names)

    return to_words, from_words


def _shuffle(text: str) -> Any:
    def shuffle(context: Any, builder: ir.IRBuilder, kinds: Any, state: Value, lane: Value) -> list[Value]:
        names = _names(kinds[0])
        words = [_asm(builder, text, "=r,r,r", word, lane) for word in _to_words(builder, state, names)]
        return _from_words(context, builder, words, names)

    return generated(lambda state, _: state)(shuffle)


shuffle = _shuffle("shfl.sync.idx.b32 $0, $1, $2, 31, 0xffffffff;")
shuffle_up = _shuffle("shfl.sync.up.b32 $0, $1, $2, 0, 0xffffffff;")


# Shared memory. Each place where one of these functions is called has memory of its own.

_serial = itertools.count()


def _reserve(builder: ir.IRBuilder, size: int, alignment: int) -> Value:
    memory = ir.GlobalVariable(builder.module, ir.ArrayType(I8, size), f"gpuprims_shared_{next(_serial)}", SHARED)
    memory.linkage, memory.align, memory.initializer = "internal", alignment, memory.value_type(ir.Undefined)
    return builder.ptrtoint(memory, I64)


def _shared_type(names: Types) -> ColumnsType:
    return ColumnsType(tuple(Access(name, shared=True) for name in names))


def make_shared(names: Types, count: int) -> Any:
    """`shared()` gives an operand with room for `count` items."""

    @generated(lambda: _shared_type(names))
    def shared(_: Any, builder: ir.IRBuilder, __: Any) -> Value:
        return pack(builder, [_reserve(builder, count * SIZES[name], 16) for name in names])

    return shared


def make_shared_over(names: Types, count: int) -> Any:
    """`shared_over(tile)` is like `shared()`, but item i lies over the tile's item i wherever sizes match."""

    @generated(lambda _: _shared_type(names))
    def shared_over(_: Any, builder: ir.IRBuilder, __: Any, tile: list[Column]) -> Value:
        stored = [column for column in tile if not column.is_scalar]
        places = zip(names, overlay(tuple(column.access.type for column in stored), names), strict=True)
        return pack(
            builder, [_reserve(builder, count * SIZES[n], 128) if p is None else stored[p].words[0] for n, p in places]
        )

    return shared_over


def make_mirror(count: int) -> Any:
    """`mirror(source, begin)` is room for `count` items from `begin` on, dense ones at their offset from 16."""

    def result(source: ColumnsType, _: Any) -> ColumnsType:
        return ColumnsType(tuple(a if a.is_scalar else Access(a.type, shared=True) for a in source.accesses))

    @generated(result)
    def mirror(_: Any, builder: ir.IRBuilder, __: Any, source: list[Column], begin: Value) -> Value:
        words = []
        for column in source:
            if column.is_scalar:
                words += column.words
                continue
            offset = builder.and_(column.address(begin), I64(15)) if column.is_dense else I64(0)
            words.append(builder.add(_reserve(builder, count * column.size + 16, 128), offset))
        return pack(builder, words)

    return mirror


@generated(lambda shared, _: shared)
def advanced(_: Any, builder: ir.IRBuilder, __: Any, shared: list[Column], count: Value) -> Value:
    """The same shared arrays from item `count` on."""
    return pack(builder, [builder.add(column.words[0], builder.mul(count, I64(column.size))) for column in shared])


@generated(lambda tile, *_: types.UniTuple(types.UniTuple(types.int64, 3), len(tile.accesses)))
def spans(_: Any, builder: ir.IRBuilder, __: Any, tile: list[Column], array: list[Column], begin: Value) -> list[Value]:
    """For each array: its address in the tile, that of item `begin`, and the item size, or 0 if it is not dense."""
    return [
        pack(builder, [near.words[0], far.address(begin), I64(far.size)] if far.is_dense else [I64(0)] * 3)
        for near, far in zip(tile, array, strict=True)
    ]


def _copy_in(builder: ir.IRBuilder, target: Value, source: Value, size: int) -> None:
    cache = "cg" if size == 16 else "ca"
    _asm(builder, f"cp.async.{cache}.shared.global [$0], [$1], {size};", "r,l", target, source)


@functools.cache
def make_gather(asynchronous: bool) -> Any:
    """`gather(tile, place, source, index)` copies one item of each array that is not dense."""

    @generated(nothing)
    def gather(_: Any, builder: Any, __: Any, tile: list[Column], place: Value, source: list, index: Value) -> None:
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


# For users' own kernels, whose arrays may be in any memory.

load_volatile_32 = _instruction("ld.volatile.u32 $0, [$1];", "=r,l")
load_volatile_64 = _instruction("ld.volatile.u64 $0, [$1];", "=l,l")
compare_and_swap_32 = _instruction("atom.cas.b32 $0, [$1], $2, $3;", "=r,l,r,r")
compare_and_swap_64 = _instruction("atom.cas.b64 $0, [$1], $2, $3;", "=l,l,l,l")
fetch_add_32 = _instruction("atom.add.u32 $0, [$1], $2;", "=r,l,r")
fetch_add_64 = _instruction("atom.add.u64 $0, [$1], $2;", "=l,l,l")
fetch_increment = _instruction("atom.inc.u32 $0, [$1], $2;", "=r,l,r")
fetch_decrement = _instruction("atom.dec.u32 $0, [$1], $2;", "=r,l,r")
# The lanes that are here together with the same 64-bit value; and among such lanes, one's value.
lanes_sharing = _instruction("{ .reg .b32 here; activemask.b32 here; match.any.sync.b64 $0, $1, here; }", "=r,l")
broadcast_among = _instruction(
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
        is_tuple, name = isinstance(kinds[1], types.BaseTuple), str(kinds[0].dtype)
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
