"""Copying many ranges of bytes, balanced whatever their lengths.

Ranges are cut into pieces at the target's 16-byte boundaries (on the CPU, at larger ones). A scan numbers the pieces,
and each task finds its range by a search that a table of hints keeps short.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ... import _tuning as tuning
from ..._device.lazy import (
    load,
    load_index,
    load_one,
    make_copy_bytes,
    make_copy_word,
    make_find_owner,
    store,
    store_one,
)
from ..._model.functions import Function
from ..._model.operands import DENSE, Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from ..._model.views import View, Views
from ..scan.totals import running_total
from ..tasks import Task, run_tasks
from .items import clear

BAD_INDEX, BAD_OFFSETS = -1, -2


class Pieces(NamedTuple):
    ends: Operand  # of each range's pieces
    hints: Operand  # the range that has the first piece of each hint's stretch
    ranges: int


class RangeConfig(NamedTuple):
    bits: int  # of a piece's size
    is_dense: bool


class Range(NamedTuple):
    """One range within both arrays."""

    start: Any  # in the source
    place: Any  # in the target
    length: Any
    address: int  # of that place
    source_size: int


def copy_ranges(plan: Plan, source: View, target: View, ranges: Views) -> None:
    """`ranges` is (source starts, target starts, lengths). What lies outside either array is left out."""
    count = ranges[0].size
    bits = tuning.copy.PIECE_BITS if plan.gpu else tuning.cpu.PIECE_BITS
    if not (count and source.size and target.size):
        return
    arrays = operand((source,)), operand((target,))
    is_dense = all(array.accesses[0].item_rank == DENSE for array in arrays)
    # Each range also carries the two sizes, and the address from which the target's boundaries follow.
    described = (*ranges, *(View.number(word, (count,)) for word in (source.size, target.size, target.address)))
    (ends,) = plan.temporary(("int64",), (count,))
    running_total(plan, described, ends, count=_make_count_pieces(bits))

    most = smaller((target.size >> bits) + 2 * count, count * ((source.size >> bits) + 2))
    (hints,) = plan.temporary(("int64",), ((most >> tuning.copy.HINT_BITS) + 2,))
    pieces = Pieces(operand((ends,)), operand((hints,)), count)
    run_tasks(plan, Task(make_hint), hints.size, 32, pieces)
    task = Task(make_copy_piece, RangeConfig(bits, is_dense))
    run_tasks(plan, task, most, 1 + target.size // most, pieces, operand(described), *arrays)


def string_ranges(plan: Plan, data: View, offsets: View, indices: View) -> Views:
    """The chosen strings' starts and lengths. A bad index has the length BAD_INDEX, and bad offsets BAD_OFFSETS."""
    ranges = plan.temporary(("int64", "int64"), indices.shape)
    arrays = operand((offsets,)), operand((indices,)), operand(ranges)
    run_tasks(plan, Task(make_find_string), indices.size, 4, *arrays, offsets.size - 1, data.size)
    return ranges


def take_strings(plan: Plan, data: View, offsets: View, indices: View, taken: View, taken_offsets: View) -> None:
    starts, lengths = string_ranges(plan, data, offsets, indices)
    clear(plan, taken_offsets.sliced(0, 0, 1))
    running_total(plan, (lengths,), taken_offsets.sliced(0, 1, indices.size))
    copy_ranges(plan, data, taken, (starts, taken_offsets.sliced(0, 0, indices.size), lengths))


def _trimmed(described: tuple) -> Range:
    given_start, given_place, given_length, source_size, target_size, target_address = described
    start = np.int64(given_start)
    place = np.int64(given_place)
    length = np.int64(given_length)
    if (start < 0) | (place < 0) | (length < 0):
        length = np.int64(0)
    else:
        length = max(min(length, min(source_size - start, target_size - place)), np.int64(0))
    return Range(start, place, length, target_address + place, source_size)


def _make_count_pieces(bits: int) -> Callable:
    def count_pieces(described: tuple) -> int:
        whole = _trimmed(described)
        return ((whole.address + whole.length - 1) >> bits) - (whole.address >> bits) + 1 if whole.length else 0

    return count_pieces


def make_hint(_: None, compiler: Compiler) -> Callable:
    find_owner = make_find_owner(compiler.jit)
    hint_bits = tuning.copy.HINT_BITS

    @compiler.jit
    def hint(number: int, pieces: Pieces) -> None:
        store_one(pieces.hints, number, find_owner(0, pieces.ranges, pieces.ends, number << hint_bits))

    return hint


def make_copy_piece(config: RangeConfig, compiler: Compiler) -> Callable:
    jit = compiler.jit
    bits = config.bits
    hint_bits = tuning.copy.HINT_BITS
    find_owner = make_find_owner(jit)
    trimmed = Function.of(_trimmed).compiled(compiler, 1)
    copy = make_copy_word(jit) if config.is_dense and bits == 4 else make_copy_bytes(jit)

    @jit
    def copy_piece(piece: int, pieces: Pieces, ranges: Operand, source: Operand, target: Operand) -> None:
        earliest = load_one(pieces.hints, piece >> hint_bits)
        latest = load_one(pieces.hints, (piece >> hint_bits) + 1)
        number = find_owner(earliest, latest, pieces.ends, piece)
        if number == pieces.ranges:
            return
        whole = trimmed(load(ranges, number))
        before = load_one(pieces.ends, number - 1) if number else 0
        low = ((piece - before) << bits) - (whole.address & ((1 << bits) - 1))
        low, high = max(low, 0), min(low + (1 << bits), whole.length)
        if low < high:
            copy(target, whole.place + low, source, whole.start + low, high - low, whole.source_size)

    return copy_piece


def make_find_string(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def find_string(at: int, offsets: Operand, indices: Operand, ranges: Operand, rows: int, size: int) -> None:
        row = load_index(indices, at)
        row += rows if load_one(indices, at) < 0 else 0  # as given, since a huge uint64 widens to a negative
        if (row < 0) | (row >= rows):
            store(ranges, at, (0, BAD_INDEX))
            return
        start = load_index(offsets, row)
        stop = load_index(offsets, row + 1)
        store(ranges, at, (start, stop - start if (start >= 0) & (start <= stop) & (stop <= size) else BAD_OFFSETS))

    return find_string
