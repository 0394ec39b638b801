"""How a tile learns what came before it, in an order that timing cannot change.

Tiles are the leaves of a fixed tree on the board. Each publishes its total; the last of a group of siblings also
publishes the group's, and so on up. What comes before a tile is then its earlier siblings at each level.

A group's total comes a trip through memory later than its tiles'. So a tile adds up a window of the latest groups for
itself, and uses the tree for the older ones, whose totals are there by then.

Every 8-byte status word holds 4 bytes of state and the launch's epoch, so a reader needs no fence, and the board
needs no clearing between launches.
"""

from collections.abc import Callable
from typing import NamedTuple

from .._core.dtypes import Types, word_count
from .._jit.memory import load, make_blank, shifted, store
from .._jit.steps import State
from . import tiling, tuning
from .hardware import cuda, device, load_relaxed, make_shared, make_word_codec, pause, shuffle, small, store_relaxed
from .tiling import TICKET_BYTES, TileConfig

Board = tuple[int, int, int, int]  # address, epoch, tiles, last ticket


class LookBack(NamedTuple):
    publish: Callable  # (board, tile, total)
    look_back: Callable  # (board, tile, window) -> the state before the tile, if it is not the first; has a barrier
    look_back_to_head: Callable  # (board, tile, likely): the same, for states tagged with whether they hold a head


def make_look_back(config: TileConfig, combine: Callable, warp_scan: Callable, types: Types) -> LookBack:
    bits, words, nanoseconds = config.radix_bits, word_count(types), tuning.PAUSE_NANOSECONDS
    last_sibling, warps, widest = (1 << bits) - 1, config.threads // 32, config.window
    upper_levels = tiling.level_count(bits) - 1
    to_words, from_words = make_word_codec(types)
    blank, shared = make_blank(types), make_shared(types, widest + upper_levels)
    level_start = device(tiling.make_level_start(bits))

    @device
    def slot_of(board: Board, level: int, node: int) -> int:
        group = small(level_start(small(board[2]), level) + (node >> bits))
        return board[0] + TICKET_BYTES + ((group << bits) + (node & last_sibling)) * 8 * words

    @device
    def await_node(slot: int, epoch: int) -> State:
        parts = to_words(blank())
        while True:
            stale = 0
            for place in range(words):
                word = load_relaxed(slot + 8 * place)
                parts, stale = shifted(parts, word), stale | ((word >> 32) ^ epoch)
            if not small(stale):
                return from_words(parts)
            pause(nanoseconds)

    @device
    def siblings(board: Board, level: int, first: int, count: int) -> State:
        """One warp waits for the first `count` nodes of a group, and combines them."""
        lane = small(cuda.threadIdx.x & 31)
        state = await_node(slot_of(board, level, small(first + lane)), board[1]) if lane < count else blank()
        return shuffle(warp_scan(state, count), count - 1)

    @device
    def publish(board: Board, tile: int, total: State) -> None:
        """The last warp does this, so that the others can look back meanwhile."""
        node, level = tile, small(0)
        while cuda.threadIdx.x >> 5 == warps - 1 and tile < small(board[2] - 1):
            if cuda.threadIdx.x & 31 == 0:
                slot, parts = slot_of(board, level, node), to_words(total)
                for place in range(words):
                    store_relaxed(slot + 8 * place, board[1] << 32 | parts[place])
            if node & last_sibling != last_sibling:
                break
            total = combine(siblings(board, level, small(node - last_sibling), last_sibling), total)
            node, level = small(node >> bits), small(level + 1)

    @device
    def look_back(board: Board, tile: int, window: int) -> State:
        warp, parts = small(cuda.threadIdx.x >> 5), shared()
        group = small(tile >> bits)
        old_groups = small(max(group - window + 1, 0))

        # Part p is a recent group of tiles, p groups back, or from `window` on, a level of the tree over the old ones.
        part = small(window + upper_levels - 1 - warp)
        while part >= 0:
            level = small(max(part - window + 1, 0))
            node = small(old_groups >> min(level * bits - bits, 31) if level else tile - (part << bits))
            count = small(node & last_sibling if level or not part else last_sibling + 1)
            if (count > 0) & (node >= 0):
                state = siblings(board, level, small(node & ~last_sibling), count)
                if cuda.threadIdx.x & 31 == 0:
                    store(parts, part, state)
            part = small(part - warps)
        cuda.syncthreads()

        found = tile & last_sibling != 0
        before = load(parts, 0) if found else blank()
        for back in range(1, widest):
            if (back < window) & (back <= group):
                before, found = combine(load(parts, back), before) if found else load(parts, back), True
        node, part = old_groups, small(window)
        while node:
            if node & last_sibling:
                before, found = combine(load(parts, part), before) if found else load(parts, part), True
            node, part = small(node >> bits), small(part + 1)
        return before

    @device
    def look_back_to_head(board: Board, tile: int, likely: int) -> State:
        """Nothing before a head matters, so one in the previous tile spares the wait for all the others."""
        nearest = await_node(slot_of(board, 0, tile - 1), board[1]) if likely else blank()
        return nearest if nearest[0] else look_back(board, tile, widest)

    return LookBack(publish, look_back, look_back_to_head)
