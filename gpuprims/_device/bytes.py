"""Copying bytes between uint8 arrays. Each function takes (target, place, source, start, count, the source's size)."""

from collections.abc import Callable

from .._model.operands import Operand
from .._model.rebuild import Jit
from .memory import address_of, make_at, make_load_group, move, store_group, store_one


def make_copy_bytes(jit: Jit) -> Callable:
    @jit
    def copy_bytes(target: Operand, place: int, source: Operand, start: int, count: int, _: int) -> None:
        for k in range(count):
            move(target, place + k, source, start + k)

    return copy_bytes


def _make_store_part(jit: Jit, generic: bool) -> Callable:
    at8, at16, at32, at64 = (make_at(name, generic) for name in ("int8", "int16", "int32", "int64"))

    @jit
    def store_part(address: int, word: int, low: int, high: int) -> None:
        """Bytes `low` up to `high` of an aligned 8-byte word: in growing aligned stores, then shrinking ones."""
        if high - low == 8:
            store_one(at64(address), 0, word)
            return
        if ((low & 1) != 0) & (low + 1 <= high):
            store_one(at8(address + low), 0, word >> (8 * low))
            low += 1
        if ((low & 2) != 0) & (low + 2 <= high):
            store_one(at16(address + low), 0, word >> (8 * low))
            low += 2
        if low + 4 <= high:
            store_one(at32(address + low), 0, word >> (8 * low))
            low += 4
        if low + 2 <= high:
            store_one(at16(address + low), 0, word >> (8 * low))
            low += 2
        if low < high:
            store_one(at8(address + low), 0, word >> (8 * low))

    return store_part


def make_copy_word(jit: Jit, generic: bool = False) -> Callable:
    at64 = make_at("int64", generic)
    load_pair = make_load_group(2)
    store_part = _make_store_part(jit, generic)
    copy_bytes = make_copy_bytes(jit)

    @jit
    def funnel(low: int, high: int, shift: int) -> int:
        return ((low >> shift) & ~(-1 << (64 - shift))) | (high << (64 - shift)) if shift else low

    @jit
    def copy_word(target: Operand, place: int, source: Operand, start: int, count: int, size: int) -> None:
        """For dense arrays, and bytes that lie within one aligned 16-byte word of the target."""
        begin = address_of(source)
        to = address_of(target) + place
        low = to & 15
        origin = begin + start - low  # of the byte that lines up with the start of the target's word
        base, skew = origin & ~15, origin & 15
        if (base < begin) | (base + 32 > begin + size):  # whole words would reach outside the source
            copy_bytes(target, place, source, start, count, size)
            return

        # Two aligned 16-byte loads cover the bytes. Shift them to line up with the target, as two 8-byte halves.
        (a,), (b,) = load_pair(at64(base), 0, 2)
        (c,), (d,) = load_pair(at64(base + 16 if skew + low + count > 16 else base), 0, 2)
        a, b, c = (b, c, d) if skew & 8 else (a, b, c)
        first = funnel(a, b, 8 * (skew & 7))
        second = funnel(b, c, 8 * (skew & 7))
        if count == 16:
            store_group(at64(to & ~15), 0, 2, ((first,), (second,)))
            return
        store_part(to - low, first, min(low, 8), min(low + count, 8))
        store_part(to - low + 8, second, max(low - 8, 0), max(low + count - 8, 0))

    return copy_word
