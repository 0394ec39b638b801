"""A bitonic network over a tile in shared memory, whose rows are padded to a power of two.

What is sorted is each key's rank joined to its place in the row, so no two entries are equal and the sort is stable.
Keys that nothing follows, and that their ranks give back, need no place: those bare entries are half the size.
A run that must descend is held mirrored, so every comparison goes upwards. Shared memory's bandwidth is then the limit.
So a thread holds 16 entries at a time, which takes it through four stages.
"""

from collections.abc import Callable
from typing import NamedTuple

from ..._device.lazy import (
    advanced,
    cuda,
    device,
    i32,
    load,
    make_cast,
    make_convert,
    make_repeat,
    make_retyped,
    opaque,
    shifted,
    store,
    store_one,
    sync_warp,
)
from ..._model.dtypes import SIZES
from ..._model.operands import Operand
from .problem import SIGN

PLACE_BITS = 13
RANK_BITS = {"int32": 31 - PLACE_BITS, "int64": 63 - PLACE_BITS, "float64": 52 - PLACE_BITS, "pair": 64}  # by entry
ENTRY_TYPES = {
    "bare": ("int32",),
    "wide bare": ("int64",),
    "int32": ("int32",),
    "int64": ("int64",),
    "float64": ("int64",),
    "pair": ("int64", "int16"),
}


class Network(NamedTuple):
    entry: str  # "pair" is a rank and a place apart. "float64" is an int64 that is compared as a subnormal float
    tile_bits: int
    held_bits: int  # a thread holds 2^held_bits entries

    @property
    def held(self) -> int:
        return 1 << self.held_bits

    @property
    def threads(self) -> int:
        return 1 << (self.tile_bits - self.held_bits)


def bare_entry(key: str) -> str:
    return "wide bare" if SIZES[key] > 4 else "bare"


def _make_ordered(entry: str) -> Callable:
    if entry in ("int32", "bare"):
        return device(lambda x, y: ((min(x[0], y[0]),), (max(x[0], y[0]),)))
    is_pair, is_float = entry == "pair", entry == "float64"

    @device
    def ordered(x: tuple, y: tuple) -> tuple:
        swaps = x[0] > y[0]
        if is_pair:
            swaps |= (x[0] == y[0]) & (x[1] > y[1])
        first = y if swaps else x
        if is_float:  # these add exactly, and in units that would otherwise be idle
            return first, (x[0] + y[0] - first[0],)
        return first, x if swaps else y

    return ordered


def _make_mirrored(entry: str) -> Callable:
    """`mirrored(entry)` has the opposite order."""
    as_entry = make_convert(ENTRY_TYPES[entry])
    if entry == "pair":
        return device(lambda x: as_entry((~x[0], ~x[1])))
    return device((lambda x: (-x[0],)) if entry == "float64" else (lambda x: as_entry((~x[0],))))


def _make_turn_runs(network: Network) -> Callable:
    bits, count, mirrored = network.held_bits, network.held, _make_mirrored(network.entry)

    @device
    def turns(place: int, level: int, row_bits: int) -> bool:
        """A run descends if the level's bit of its places is set, so it turns where the next bit differs."""
        in_row = i32(place & ((1 << row_bits) - 1))
        return i32(i32(in_row ^ (in_row >> 1)) & i32(1 << level)) != 0

    @device
    def turn_runs(held: tuple, first_place: int, level: int, row_bits: int) -> tuple:
        """Readies a thread's consecutive entries for the next level. After the first few levels they are of one run."""
        if level < bits:
            hidden = i32(opaque(first_place))  # or every exchange would get these places ready
            for k in range(count):
                held = shifted(held, mirrored(held[0]) if turns(hidden | k, level, row_bits) else held[0])
        elif turns(first_place, level, row_bits):
            for _ in range(count):
                held = shifted(held, mirrored(held[0]))
        return held

    return turn_runs


def _make_exchange(network: Network) -> Callable:
    bits, count = network.held_bits, network.held
    ordered, repeat = _make_ordered(network.entry), make_repeat(count)
    turn_runs = _make_turn_runs(network)

    @device
    def exchange(entries: Operand, low_bit: int, level: int, last_level: int, row_bits: int, length: int) -> None:
        """Does those stages of these levels that compare across the `bits` bits of a place from `low_bit` up."""
        thread = cuda.threadIdx.x
        step = i32(1 << low_bit)
        base = i32(((thread >> low_bit) << (low_bit + bits)) | (thread & (step - 1)))
        has_items = i32(base & ((1 << row_bits) - (1 << last_level))) < length  # or its run is all padding
        if (low_bit > 0) & (not has_items):
            return
        first = advanced(entries, i32(base + (base >> bits)))  # a place in 17 is left empty, for the banks
        gap = i32(step + (step >> bits))
        held, at = repeat(load(first, 0)), first
        for _ in range(count):
            held, at = shifted(held, load(at, 0)), advanced(at, gap)
        while level <= last_level:
            for stage in range(bits):
                bit = count >> (stage + 1)
                if has_items & (i32(bit * step) < i32(1 << level)):
                    before = held
                    for k in range(count):
                        low = k & ~bit
                        pair = ordered(before[low], before[low | bit])
                        held = shifted(held, pair[1] if k & bit else pair[0])
            if (low_bit == 0) & (level < row_bits):
                held = turn_runs(held, base, level, row_bits)
            level = i32(level + 1)
        for k in range(count):
            store(first, 0, held[k])
            first = advanced(first, gap)

    return exchange


def make_sort_tile(network: Network) -> Callable:
    bits, count, threads = network.held_bits, network.held, network.threads
    is_pair = network.entry == "pair"
    is_float = network.entry == "float64"
    is_bare, is_wide = network.entry == "bare", network.entry in ("pair", "wide bare")
    returned_bits = -1 if network.entry.endswith("bare") else (1 << PLACE_BITS) - 1
    as_returned = make_cast("int64" if network.entry == "wide bare" else "int32")
    highest = ~SIGN if is_wide else 2**31 - 1 if is_bare else (1 << (RANK_BITS[network.entry] + PLACE_BITS)) - 1
    mirroring = SIGN if is_float else -1
    # If a thread's bits do not divide the tile's, the top exchange overlaps the next. Stages may be repeated.
    top_bit, overlaps = network.tile_bits - bits, network.tile_bits % bits > 0
    exchange = _make_exchange(network)
    repeat = make_repeat(count)
    as_floats = make_retyped("float64")

    @device
    def sort_tile(entries: Operand, ranks: tuple, row_bits: int, length: int) -> tuple:
        """Thread t has items t, t + threads and so on. For each of those places, says which place's item goes there.

        Bare entries are their ranks less half their range, and are returned themselves.
        """
        for k in range(count):
            at = i32(k * threads + cuda.threadIdx.x)
            place = i32(at & ((1 << row_bits) - 1))
            padded = i32(at + (at >> bits))
            mirror = mirroring if place & 2 else 0  # in the first level, every other pair descends
            entry = ranks[k] ^ SIGN if is_wide else ranks[k] - 2**31 if is_bare else (ranks[k] << PLACE_BITS) | place
            entry = (entry if place < length else highest) ^ mirror
            if is_pair:
                store(entries, padded, (entry, place ^ mirror))
            else:
                store_one(entries, padded, entry)
        cuda.syncthreads()

        # Level l merges sorted runs into ones of 2^l, from its top bit down. The first levels need only one exchange.
        level, last_level = i32(1), i32(min(bits, row_bits))
        while level <= row_bits:
            low_bit = i32((level - 1) & -bits)
            while low_bit >= 0:
                within = i32(min(low_bit, top_bit)) if overlaps else low_bit
                exchange(as_floats(entries) if is_float else entries, within, level, last_level, row_bits, length)
                # While `low_bit` is at most 5, each warp keeps to entries of its own.
                if (low_bit if low_bit else last_level & -bits) > 5:
                    cuda.syncthreads()
                else:
                    sync_warp()
                low_bit = i32(low_bit - bits)
            level = last_level = i32(last_level + 1)
        cuda.syncthreads()

        origins = repeat(as_returned(0))
        for k in range(count):
            at = i32(k * threads + cuda.threadIdx.x)
            origins = shifted(origins, as_returned(load(entries, at + (at >> bits))[-1] & returned_bits))
        return origins

    return sort_tile
