"""Copying many ranges of bytes, balanced whatever their lengths.

Ranges are cut into pieces at the target's 16-byte boundaries (on the CPU, at larger ones). A scan numbers the pieces,
and each task finds its range by a search that a table of hints keeps short.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._core.functions import Function
from .._core.operands import DENSE, Columns, operand
from .._core.plan import Plan, Task
from .._core.views import View, Views
from .offsets import running_total

_HINT_BITS = 6  # one hint for every 64 pieces
BAD_INDEX, BAD_OFFSETS = -1, -2


def copy_ranges(plan: Plan, source: View, target: View, ranges: Views) -> None:
    """`ranges` is (source starts, target starts, lengths). What lies outside either array is left out."""
    count, bits = ranges[0].size, plan.backend.piece_bits
    if not (count and source.size and target.size):
        return
    arrays = operand((source,)), operand((target,))
    is_dense = all(array.accesses[0].item_rank == DENSE for array in arrays)
    # Each range also carries the two sizes, and the address from which the target's boundaries follow.
    numbers = (View.scalar("int64", (word, 0)) for word in (source.size, target.size, target.address))
    described = (*ranges, *(view.broadcast((count,), "lengths") for view in numbers))
    (ends,) = plan.temporary(("int64",), (count,))
    running_total(plan, described, ends, count=_make_count_pieces(bits))

    pieces = min((target.size >> bits) + 2 * count, count * ((source.size >> bits) + 2))
    (hints,) = plan.temporary(("int64",), ((pieces >> _HINT_BITS) + 2,))
    tables = operand((ends,)), operand((hints,)), count
    plan.each(Task(make_hint), hints.size, 32, *tables)
    task = Task(make_copy_piece, (bits, is_dense))
    plan.each(task, pieces, 1 + target.size // pieces, *tables, operand(described), *arrays)


def string_ranges(plan: Plan, data: View, offsets: View, indices: View) -> Views:
    """The chosen strings' starts and lengths. A bad index has the length BAD_INDEX, and bad offsets BAD_OFFSETS."""
    ranges = plan.temporary(("int64", "int64"), indices.shape)
    sizes = offsets.size - 1, data.size
    plan.each(Task(make_find_string), indices.size, 4, operand((offsets,)), operand((indices,)), operand(ranges), sizes)
    return ranges


def _trimmed(described: tuple) -> tuple:
    start, place, length = np.int64(described[0]), np.int64(described[1]), np.int64(described[2])
    if (start < 0) | (place < 0) | (length < 0):
        return start, place, 0
    return start, place, max(min(length, min(described[3] - start, described[4] - place)), 0)


def _make_count_pieces(bits: int) -> Callable:
    def count_pieces(described: tuple) -> int:
        _, place, length = _trimmed(described)
        first = described[5] + place
        return ((first + length - 1) >> bits) - (first >> bits) + 1 if length else 0

    return count_pieces


def make_hint(_: None, compiler: Any) -> Callable:
    from .._jit.memory import store
    from .._jit.searches import make_find_owner

    find_owner = make_find_owner(compiler.jit)

    @compiler.jit
    def hint(number: int, ends: Columns, hints: Columns, count: int) -> None:
        store(hints, number, (find_owner(ends, number << _HINT_BITS, 0, count),))

    return hint


def make_copy_piece(config: tuple[int, bool], compiler: Any) -> Callable:
    from .._jit.bytes import make_copy_bytes, make_copy_word
    from .._jit.memory import load
    from .._jit.searches import make_find_owner

    (bits, is_dense), jit = config, compiler.jit
    find_owner, trimmed = make_find_owner(jit), Function.of(_trimmed).compiled(jit, 1)
    copy = make_copy_word(jit) if is_dense and bits == 4 else make_copy_bytes(jit)

    @jit
    def copy_piece(
        piece: int, ends: Columns, hints: Columns, count: int, ranges: Columns, source: Columns, target: Columns
    ) -> None:
        number = find_owner(ends, piece, load(hints, piece >> _HINT_BITS)[0], load(hints, (piece >> _HINT_BITS) + 1)[0])
        if number == count:
            return
        described, before = load(ranges, number), load(ends, number - 1)[0] if number else 0
        start, place, length = trimmed(described)
        low = (piece - before << bits) - (described[5] + place & (1 << bits) - 1)
        low, high = max(low, 0), min(low + (1 << bits), length)
        if low < high:
            copy(target, place + low, source, start + low, high - low, described[3])

    return copy_piece


def make_find_string(_: None, compiler: Any) -> Callable:
    from .._jit.memory import load, make_convert, store

    convert = make_convert(("int64",))

    @compiler.jit
    def find_string(at: int, offsets: Columns, indices: Columns, ranges: Columns, sizes: tuple) -> None:
        (rows, size), given = sizes, load(indices, at)
        (row,) = convert(given)
        row += rows if given[0] < 0 else 0
        if (row < 0) | (row >= rows):
            store(ranges, at, (0, BAD_INDEX))
            return
        (start,), (stop,) = convert(load(offsets, row)), convert(load(offsets, row + 1))
        store(ranges, at, (start, stop - start if (start >= 0) & (start <= stop) & (stop <= size) else BAD_OFFSETS))

    return find_string
