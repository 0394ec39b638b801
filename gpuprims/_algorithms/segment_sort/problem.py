"""Segments to be sorted, as the kernels see them."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import make_cast
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from ..sort.problem import SIGN, SortedRows, make_rank


class Ragged(NamedTuple):
    rows: SortedRows  # one, of all the items
    spare: Operand  # like the target
    offsets: Operand
    entries: int  # in the offsets
    longest_merged: int


class Owner(NamedTuple):
    """The segment that has some item."""

    after: int  # entries of the offsets
    start: int
    stop: int


class Owners(NamedTuple):
    found: Operand  # that of each stretch's first item, and of the last item of all
    stretches: int
    longest: Operand  # the bits of the merged segments' lengths less one, joined


def threads_for_a_piece() -> int:
    return 1 << (tuning.segment_sort.PIECE_BITS - tuning.segment_sort.MERGED_BITS)


def make_starts_in_spare(jit: Jit) -> Callable:
    @jit
    def starts_in_spare(length: int, run_bits: int) -> bool:
        """Whether a segment whose runs have this size has an odd number of rounds left."""
        is_odd = False
        while length > (1 << run_bits):
            is_odd = not is_odd
            run_bits += 1
        return is_odd

    return starts_in_spare


def make_goes_first(key: str, jit: Jit) -> Callable:
    """`goes_first(earlier item, later item, order)`. Ranks are compared in 32 bits where they fit."""
    rank = jit(make_rank(key))
    sign, signed = (SIGN, make_cast("int64")) if SIZES[key] == 8 else (1 << 31, make_cast("int32"))
    return jit(lambda a, b, order: signed(rank(a[0], order) ^ sign) <= signed(rank(b[0], order) ^ sign))
