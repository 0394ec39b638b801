"""Any state as so many 32-bit words, which is how it is shuffled and published."""

import functools
import itertools
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from ..._model.dtypes import Types, word_count
from .. import bits
from ..bits import I32, I64, Value
from ..memory import generated
from .instructions import assembly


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
        own = list(itertools.islice(remaining, word_count([name])))
        raw_type = bits.raw_type(name)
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
        words = [assembly(builder, text, "=r,r,r", word, lane) for word in _to_words(builder, state, names)]
        return _from_words(context, builder, words, names)

    return generated(lambda state, _: state)(shuffle)


shuffle = _shuffle("shfl.sync.idx.b32 $0, $1, $2, 31, 0xffffffff;")
shuffle_up = _shuffle("shfl.sync.up.b32 $0, $1, $2, 0, 0xffffffff;")
