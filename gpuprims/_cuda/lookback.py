"""How a tile learns what came before it, in an order that timing cannot change.

Tiles are the leaves of a fixed tree on the board. Each publishes its total; the last of a group of siblings also
publishes the group's, and so on up. What comes before a tile is then its earlier siblings at each level.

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

Board = tuple[int, int]  # address, epoch


class LookBack(NamedTuple):
    publish: Callable  # (board, tile, total)
    look_back: Callable  # (board, tile) -> the state before the tile, if it is not the first; has a barrier
    look_back_to_head: Callable  # the same, for states tagged with whether they hold a head


def make_look_back(config: TileConfig, combine: Callable, warp_scan: Callable, types: Types) -> LookBack:
    bits, words, nanoseconds = config.radix_bits, word_count(types), tuning.PAUSE_NANOSECONDS
    last_sibling, last_warp = (1 << bits) - 1, config.threads // 32 - 1
    readers = min(max(last_warp, 1), 4)
    to_words, from_words = make_word_codec(types)
    blank, shared = make_blank(types), make_shared(types, tiling.level_count(bits))
    level_start = device(tiling.make_level_start(bits))

    @device
    def slot_of(board: Board, level: int, node: int) -> int:
        group = small(level_start(cuda.gridDim.x, level) + (node >> bits))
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
    def earlier_siblings(board: Board, level: int, node: int) -> State:
        """One warp waits for the nodes before `node` in its group, and combines them."""
        lane, count = small(cuda.threadIdx.x & 31), small(node & last_sibling)
        state = await_node(slot_of(board, level, small(node - count + lane)), board[1]) if lane < count else blank()
        return shuffle(warp_scan(state, count), count - 1)

    @device
    def publish(board: Board, tile: int, total: State) -> None:
        """The last warp does this, so that the others can look back meanwhile."""
        node, level = tile, small(0)
        while cuda.threadIdx.x >> 5 == last_warp and tile < cuda.gridDim.x - 1:
            if cuda.threadIdx.x & 31 == 0:
                slot, parts = slot_of(board, level, node), to_words(total)
                for place in range(words):
                    store_relaxed(slot + 8 * place, board[1] << 32 | parts[place])
            if node & last_sibling != last_sibling:
                break
            total = combine(earlier_siblings(board, level, node), total)
            node, level = small(node >> bits), small(level + 1)

    @device
    def look_back(board: Board, tile: int) -> State:
        by_level, level = shared(), small(cuda.threadIdx.x >> 5)
        node = small(tile >> level * bits if level < readers else 0)
        while node:
            if node & last_sibling:
                state = earlier_siblings(board, level, node)
                if cuda.threadIdx.x & 31 == 0:
                    store(by_level, level, state)
            node, level = small(node >> readers * bits), small(level + readers)
        cuda.syncthreads()

        before, found, node, level = blank(), False, tile, small(0)
        while node:
            if node & last_sibling:
                state = load(by_level, level)
                before, found = combine(state, before) if found else state, True
            node, level = small(node >> bits), small(level + 1)
        return before

    @device
    def look_back_to_head(board: Board, tile: int) -> State:
        """Nothing before a head matters, so one in the previous tile spares the wait for all the others."""
        nearest = await_node(slot_of(board, 0, tile - 1), board[1])
        return nearest if nearest[0] else look_back(board, tile)

    return LookBack(publish, look_back, look_back_to_head)
