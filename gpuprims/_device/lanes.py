"""Adding up eight chunks of floats at once on a CPU, a chunk in each lane of a vector.

Each lane adds in just the order that `thread.py` would, in groups of eight. Alone, a chunk is a chain of additions
that wait for each other.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from .._tuning.cpu import LANES
from .bits import I32, I64, Value, numba_type
from .memory import generated

# An 8 x 8 transpose in three rounds. Each mixes rows so far apart, by two shuffles that AVX has instructions for.
_ROUNDS = (
    (1, (0, 8, 1, 9, 4, 12, 5, 13), (2, 10, 3, 11, 6, 14, 7, 15)),
    (2, (0, 1, 8, 9, 4, 5, 12, 13), (2, 3, 10, 11, 6, 7, 14, 15)),
    (4, (0, 1, 2, 3, 8, 9, 10, 11), (4, 5, 6, 7, 12, 13, 14, 15)),
)
_COLUMNS = (0, 2, 1, 3, 4, 6, 5, 7)  # where they leave each column


def _transposed(builder: ir.IRBuilder, rows: list[Value]) -> list[Value]:
    for apart, *masks in _ROUNDS:
        pairs = ((rows[k & ~apart], rows[k | apart], masks[bool(k & apart)]) for k in range(LANES))
        rows = [builder.shuffle_vector(a, b, ir.VectorType(I32, LANES)(list(mask))) for a, b, mask in pairs]
    return [rows[column] for column in _COLUMNS]


def make_add_chunks(name: str, chunk: int) -> Any:
    """`add_chunks(source, first)` gives the sums of the eight dense chunks from item `first` on."""

    @generated(lambda *_: types.UniTuple(numba_type(name), LANES))
    def add_chunks(context: Any, builder: ir.IRBuilder, _: Any, source: list, first: Value) -> list[Value]:
        (array,) = source
        vector = ir.VectorType(context.get_value_type(numba_type(name)), LANES)

        def add_groups(at: Value) -> Value:
            places = (array.pointer(builder.add(at, I64(lane * chunk))) for lane in range(LANES))
            rows = [builder.load(builder.bitcast(place, vector.as_pointer()), align=array.size) for place in places]
            total, *others = _transposed(builder, rows)
            for column in others:
                total = builder.fadd(total, column)
            return total

        totals = cgutils.alloca_once_value(builder, add_groups(first))
        with cgutils.for_range_slice(builder, I64(LANES), I64(chunk), I64(LANES)) as (offset, _):
            builder.store(builder.fadd(builder.load(totals), add_groups(builder.add(first, offset))), totals)
        return [builder.extract_element(builder.load(totals), I32(lane)) for lane in range(LANES)]

    return add_chunks
