"""Atomic updates for your own `@cuda.jit` kernels, on arrays in global or shared memory."""

from collections.abc import Callable
from typing import Any

from ._device import ptx
from ._device.block import thread_in_block
from ._device.memory import make_cast
from ._device.ptx import count_bits, device, lowest_bit, make_locate
from ._model.aliases import DType, OperatorLike
from ._model.dtypes import SIZES, kind
from ._ops.user_values import values_for

__all__ = ["dec_wrap", "inc_wrap", "make_update", "reserve"]

_INTEGERS = tuple(name for name in SIZES if kind(name) in "iu")
_LOWEST = -(1 << 63)
_as_int64 = make_cast("int64")


def _make_swap_loop(change: Callable) -> Callable:
    """`loop(address, size, argument)` replaces an element's bits by `change(bits, argument)`, and returns the old ones.

    It compares bits, not values, so NaN cannot hang it and -0.0 is not lost. A narrow element goes through its word.
    """

    @device
    def loop(address: int, size: int, argument: Any) -> int:
        word_address = address & ~3
        shift = 8 * (address & 3)
        mask = (1 << (8 * size)) - 1 if size < 8 else -1
        word = ptx.load_volatile_64(address) if size == 8 else ptx.load_volatile_32(word_address)
        while True:
            old = (word >> shift) & mask
            wanted = (word & ~(mask << shift)) | ((change(old, argument) & mask) << shift)
            if wanted == word:
                return old
            if size == 8:
                seen = ptx.compare_and_swap_64(address, word, wanted)
            else:
                seen = ptx.compare_and_swap_32(word_address, word, wanted)
            if seen == word:
                return old
            word = seen

    return loop


def make_update(op: OperatorLike, dtype: DType) -> Callable:
    """A device function `f(array, index, value) -> old` that stores `op(old, value)`. `dtype` is the array's."""
    values = values_for(op, dtype)
    if isinstance(dtype, tuple) or SIZES[values.stored[0]] > 8:
        raise TypeError(f"dtype is {dtype}; an atomic update takes one type of 1, 2, 4 or 8 bytes")
    combine, wrap = values.combine, values.wrap
    locate = make_locate(values.stored, "this atomic update")
    to_words, from_words = ptx.make_word_codec(values.stored)
    if SIZES[values.stored[0]] == 8:
        decode = device(lambda bits: from_words((bits, bits >> 32)))
        join = device(lambda words: _as_int64(words[0] | (words[1] << 32)))
    else:
        decode = device(lambda bits: from_words((bits,)))
        join = device(lambda words: words[0])
    loop = _make_swap_loop(device(lambda bits, value: join(to_words(combine(decode(bits), value)))))

    @device
    def update(array: Any, index: Any, value: Any) -> Any:
        address, size, _ = locate(array, index)
        return decode(loop(address, size, wrap(value)))[0]

    return update


@device
def _order(bits: int, size: int, signed: int) -> int:
    """An int64 that compares as the integer with these low bits does."""
    top = _as_int64(bits << (64 - 8 * size))
    return top if signed else top ^ _LOWEST


@device
def _increased(old: int, given: tuple) -> int:
    limit, size, signed = given
    return 0 if _order(old, size, signed) >= _order(limit, size, signed) else old + 1


@device
def _decreased(old: int, given: tuple) -> int:
    limit, size, signed = given
    return limit if old == 0 or _order(old, size, signed) > _order(limit, size, signed) else old - 1


def _make_wrapping(name: str, change: Callable, instruction: Callable) -> Callable:
    locate = make_locate(_INTEGERS, name)
    loop = _make_swap_loop(change)

    @device
    def wrapping(array: Any, index: Any, limit: int) -> int:
        address, size, signed = locate(array, index)
        bits = _as_int64(limit)
        old = instruction(address, bits) if size == 4 and not signed else loop(address, size, (bits, size, signed))
        return ptx.as_element(array, old)

    return wrapping


_increase = _make_wrapping("inc_wrap", _increased, ptx.fetch_increment)
_decrease = _make_wrapping("dec_wrap", _decreased, ptx.fetch_decrement)


@device
def inc_wrap(array: Any, index: Any, limit: int) -> int:
    """Store 0 if `old >= limit`, else `old + 1`, and return `old`. For uint32 it is one instruction."""
    return _increase(array, index, limit)


@device
def dec_wrap(array: Any, index: Any, limit: int) -> int:
    """Store `limit` if `old == 0 or old > limit`, else `old - 1`, and return `old`."""
    return _decrease(array, index, limit)


_locate_counter = make_locate(_INTEGERS, "reserve")


@device
def _taken(old: int, given: tuple[int, int]) -> int:
    wanted, room = given
    return max(min(old + wanted, room), old)


_take_slots = _make_swap_loop(_taken)


@device
def reserve(counter: Any, index: Any, capacity: int) -> int:
    """A unique slot below `capacity`, or -1 once they are all taken. `counter[index]` ends at the number given out.

    Lanes of a warp that share a counter make one atomic between them.
    """
    address, size, signed = _locate_counter(counter, index)
    room = _as_int64(capacity)
    room = min(room, (1 << (8 * size - signed)) - 1) if size < 8 else room
    lanes = ptx.lanes_sharing(address)
    lane = thread_in_block() & 31
    leader = lowest_bit(lanes)
    wanted = count_bits(lanes)
    first = 0
    if lane == leader:
        if size < 4 or (size == 4 and room >= (1 << 31)):  # overshooting, even briefly, could wrap the counter
            first = _take_slots(address, size, (wanted, room))
        else:
            first = ptx.fetch_add_64(address, wanted) if size == 8 else ptx.fetch_add_32(address, wanted)
            excess = min(first + wanted - room, wanted)
            if excess > 0:  # giving these back never takes the counter below the capacity
                ptx.fetch_add_64(address, -excess) if size == 8 else ptx.fetch_add_32(address, -excess)
    slot = ptx.broadcast_among(lanes, first, leader) + count_bits(lanes & ((1 << lane) - 1))
    return slot if slot < room else -1
