"""How a tile learns what came before it, in an order that timing cannot change.

Tiles are the leaves of a fixed tree in memory. Each publishes its total; the last of a group of siblings also
publishes the group's, and so on up. What comes before a tile is then its earlier siblings at each level.

A group's total comes a trip through memory later than its tiles'. So a tile adds up a window of the latest groups for
itself, and uses the tree for the older ones, whose totals are there by then.

Every 8-byte status word holds 4 bytes of state and the launch's epoch, so a reader needs no fence, and the memory
needs no clearing between launches.
"""

from collections.abc import Callable
from typing import NamedTuple

from .. import _tuning as tuning
from .._model.dtypes import Types, word_count
from .._model.plan import TICKET_BYTES
from .._model.tiles import TileConfig, TileStatus, level_count, make_level_start
from .folds import State
from .memory import load, make_blank, shifted, store
from .ptx import cuda, device, i32, load_relaxed, make_shared, make_word_codec, pause, shuffle, store_relaxed
from .warp import make_warp_scan, thread_in_line


class LookBack(NamedTuple):
    publish: Callable  # (status, tile, total)
    look_back: Callable  # (status, tile, window) -> the state before the tile, if it is not the first; has a barrier
    look_back_to_head: Callable  # (status, tile, likely): the same, for states that say whether they hold a head


def make_look_back(config: TileConfig, combine: Callable, types: Types) -> LookBack:
    bits, words, nanoseconds = config.radix_bits, word_count(types), tuning.PAUSE_NANOSECONDS
    last_sibling, warps, widest = (1 << bits) - 1, config.threads // 32, config.window
    warp_scan = make_warp_scan(combine, thread_in_line)
    upper_levels = level_count(bits) - 1
    to_words, from_words = make_word_codec(types)
    blank, shared = make_blank(types), make_shared(types, widest + upper_levels)
    level_start = device(make_level_start(bits))

    @device
    def slot_of(status: TileStatus, level: int, node: int) -> int:
        group = i32(level_start(i32(status.tiles), level) + (node >> bits))
        return status.address + TICKET_BYTES + ((group << bits) + (node & last_sibling)) * 8 * words

    @device
    def await_node(slot: int, epoch: int) -> State:
        parts = to_words(blank())
        while True:
            stale = 0
            for place in range(words):
                word = load_relaxed(slot + 8 * place)
                parts, stale = shifted(parts, word), stale | ((word >> 32) ^ epoch)
            if not i32(stale):
                return from_words(parts)
            pause(nanoseconds)

    @device
    def siblings(status: TileStatus, level: int, first: int, count: int) -> State:
        """One warp waits for the first `count` nodes of a group, and combines them."""
        lane = i32(cuda.threadIdx.x & 31)
        state = await_node(slot_of(status, level, i32(first + lane)), status.epoch) if lane < count else blank()
        return shuffle(warp_scan(state, count), count - 1)

    @device
    def publish(status: TileStatus, tile: int, total: State) -> None:
        """The last warp does this, so that the others can look back meanwhile."""
        node, level = tile, i32(0)
        while cuda.threadIdx.x >> 5 == warps - 1 and tile < i32(status.tiles - 1):
            if cuda.threadIdx.x & 31 == 0:
                slot, parts = slot_of(status, level, node), to_words(total)
                for place in range(words):
                    store_relaxed(slot + 8 * place, status.epoch << 32 | parts[place])
            if node & last_sibling != last_sibling:
                break
            total = combine(siblings(status, level, i32(node - last_sibling), last_sibling), total)
            node, level = i32(node >> bits), i32(level + 1)

    @device
    def look_back(status: TileStatus, tile: int, window: int) -> State:
        warp, parts = i32(cuda.threadIdx.x >> 5), shared()
        group = i32(tile >> bits)
        old_groups = i32(max(group - window + 1, 0))

        # Part p is a recent group of tiles, p groups back, or from `window` on, a level of the tree over the old ones.
        part = i32(window + upper_levels - 1 - warp)
        while part >= 0:
            level = i32(max(part - window + 1, 0))
            node = i32(old_groups >> min(level * bits - bits, 31) if level else tile - (part << bits))
            count = i32(node & last_sibling if level or not part else last_sibling + 1)
            if (count > 0) & (node >= 0):
                state = siblings(status, level, i32(node & ~last_sibling), count)
                if cuda.threadIdx.x & 31 == 0:
                    store(parts, part, state)
            part = i32(part - warps)
        cuda.syncthreads()

        # Every thread combines the parts, from the latest back.
        found = tile & last_sibling != 0
        before = load(parts, 0) if found else blank()
        for back in range(1, widest):
            if (back < window) & (back <= group):
                before, found = combine(load(parts, back), before) if found else load(parts, back), True
        node, part = old_groups, i32(window)
        while node:
            if node & last_sibling:
                before, found = combine(load(parts, part), before) if found else load(parts, part), True
            node, part = i32(node >> bits), i32(part + 1)
        return before

    @device
    def look_back_to_head(status: TileStatus, tile: int, likely: int) -> State:
        """Nothing before a head matters, so one in the previous tile spares the wait for all the others."""
        nearest = await_node(slot_of(status, 0, tile - 1), status.epoch) if likely else blank()
        return nearest if nearest[0] else look_back(status, tile, widest)

    return LookBack(publish, look_back, look_back_to_head)
