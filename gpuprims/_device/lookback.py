"""How a tile learns what came before it, in an order that timing cannot change.

Tiles are the leaves of a fixed tree in memory. Each publishes its total; the last of a group of siblings also
publishes the group's, and so on up. What comes before a tile is then its earlier siblings at each level. Every row has
a tree of its own, and the trees of neighbouring columns are interleaved.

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
from .._model.tiles import TileConfig, TileStatus, level_count
from .folds import State
from .memory import load, make_blank, make_repeat, shifted, store
from .ptx import cuda, device, i32, load_relaxed, make_shared, make_word_codec, pause, shuffle, store_relaxed
from .warp import make_warp_scan, thread_in_line


class LookBack(NamedTuple):
    publish: Callable  # (status, tile, total)
    look_back: Callable  # (status, tile, window) -> the state before the tile, if it is not the first; has a barrier
    look_back_to_head: Callable  # (status, tile, likely): the same, for states that say whether they hold a head


class Team(NamedTuple):
    """The threads that add up a group of siblings: a warp, or down columns, one thread of each column."""

    number: int  # negative for a thread in none
    among: int  # how many teams the block has
    writes: bool  # whether this thread stores what its team found
    column: int


class ColumnStatus(NamedTuple):
    """A `TileStatus` as one thread of a tile of columns sees it."""

    address: int
    epoch: int
    tiles: int
    team: Team


def make_look_back(config: TileConfig, combine: Callable, types: Types) -> LookBack:
    """With `config.columns`, its functions take a `ColumnStatus`."""
    bits = config.radix_bits
    words = word_count(types)
    width = config.columns or 1
    warps = config.threads // 32
    last_sibling = (1 << bits) - 1
    widest = config.window
    upper_levels = level_count(bits) - 1
    to_words, _ = make_word_codec(types)
    blank = make_blank(types)
    shared = make_shared(types, (widest + upper_levels) * width)
    node_bytes = 8 * words * width
    if config.columns:
        team_of = device(lambda status: status.team)
        siblings = _make_column_siblings(config, combine, types)
    else:
        team_of = device(lambda _: Team(cuda.threadIdx.x >> 5, warps, (cuda.threadIdx.x & 31) == 0, 0))
        await_node, siblings = _make_warp_siblings(combine, types)

    @device
    def slot_of(status: TileStatus, team: Team, level: int, node: int) -> int:
        """The leaves come first. Twice a level's size is room for it and all those above."""
        tiles = i32(status.tiles)
        start = tiles + 2 * i32((tiles >> bits) - (tiles >> min(bits * level, 31))) if level else 0
        return status.address + TICKET_BYTES + (start + node) * node_bytes + 8 * team.column

    @device
    def publish(status: TileStatus, tile: int, total: State) -> None:
        """The last team does this, so that the others can look back meanwhile."""
        team = team_of(status)
        node, level = tile, i32(0)
        while team.number == team.among - 1 and tile < i32(status.tiles - 1):
            slot = slot_of(status, team, level, node)
            parts = to_words(total)
            if team.writes:
                for place in range(words):
                    store_relaxed(slot + 8 * place * width, (status.epoch << 32) | parts[place])
            if (node & last_sibling) != last_sibling:
                break
            total = combine(siblings(slot - last_sibling * node_bytes, last_sibling, status.epoch), total)
            node, level = i32(node >> bits), i32(level + 1)

    @device
    def look_back(status: TileStatus, tile: int, window: int) -> State:
        team = team_of(status)
        parts = shared()
        group = i32(tile >> bits)
        old_groups = i32(max(group - window + 1, 0))
        column = team.column

        # Part p is a recent group of tiles, p groups back, or from `window` on, a level of the tree over the old ones.
        part = i32(window + upper_levels - 1 - team.number if team.number >= 0 else -1)
        while part >= 0:
            level = i32(max(part - window + 1, 0))
            node = i32(old_groups >> min(level * bits - bits, 31) if level else tile - (part << bits))
            count = i32(node & last_sibling if level or not part else last_sibling + 1)
            if (count > 0) & (node >= 0):
                state = siblings(slot_of(status, team, level, i32(node & ~last_sibling)), count, status.epoch)
                if team.writes:
                    store(parts, i32(part * width + column), state)
            part = i32(part - team.among)
        cuda.syncthreads()
        if team.number < 0:
            return blank()

        # Every thread combines the parts, from the latest back.
        found = (tile & last_sibling) != 0
        before = load(parts, column) if found else blank()
        for back in range(1, widest):
            if (back < window) & (back <= group):
                state = load(parts, i32(back * width + column))
                before = combine(state, before) if found else state
                found = True
        node, part = old_groups, i32(window)
        while node:
            if node & last_sibling:
                state = load(parts, i32(part * width + column))
                before = combine(state, before) if found else state
                found = True
            node, part = i32(node >> bits), i32(part + 1)
        return before

    @device
    def look_back_to_head(status: TileStatus, tile: int, likely: int) -> State:
        """Nothing before a head matters, so one in the previous tile spares the wait for all the others."""
        nearest = await_node(slot_of(status, team_of(status), 0, tile - 1), status.epoch) if likely else blank()
        holds_head = nearest[0]
        return nearest if holds_head else look_back(status, tile, widest)

    return LookBack(publish, look_back, look_back_to_head)


def _make_warp_siblings(combine: Callable, types: Types) -> tuple[Callable, Callable]:
    words = word_count(types)
    to_words, from_words = make_word_codec(types)
    blank = make_blank(types)
    warp_scan = make_warp_scan(combine, thread_in_line)
    nanoseconds = tuning.lookback.PAUSE_NANOSECONDS

    @device
    def await_node(slot: int, epoch: int) -> State:
        parts = to_words(blank())
        while True:
            stale = 0
            for place in range(words):
                word = load_relaxed(slot + 8 * place)
                parts = shifted(parts, word)
                stale |= (word >> 32) ^ epoch
            if not i32(stale):
                return from_words(parts)
            pause(nanoseconds)

    @device
    def siblings(slot: int, count: int, epoch: int) -> State:
        """A warp waits for `count` nodes from `slot` on, one for each lane, and combines them."""
        lane = i32(cuda.threadIdx.x & 31)
        state = await_node(slot + 8 * words * lane, epoch) if lane < count else blank()
        return shuffle(warp_scan(state, count), count - 1)

    return await_node, siblings


def _make_column_siblings(config: TileConfig, combine: Callable, types: Types) -> Callable:
    words = word_count(types)
    to_words, from_words = make_word_codec(types)
    blank = make_blank(types)
    batch = min(tuning.tasks.group_of_bytes(words, tuning.lookback.STATUS_WORDS_AT_ONCE), 1 << config.radix_bits)
    repeat = make_repeat(batch)
    step = 8 * config.columns
    nanoseconds = tuning.lookback.PAUSE_NANOSECONDS

    @device
    def siblings(slot: int, count: int, epoch: int) -> State:
        """One thread waits for `count` nodes from `slot` on, several at a time, and combines them."""
        total, left = blank(), count
        while left > 0:
            nodes = repeat(blank())
            parts = to_words(blank())
            stale = 0
            for k in range(batch):
                for place in range(words):
                    word = load_relaxed(slot + (k * words + place) * step) if k < left else epoch << 32
                    parts = shifted(parts, word)
                    stale |= (word >> 32) ^ epoch
                nodes = shifted(nodes, from_words(parts))
            if i32(stale):
                pause(nanoseconds)
                continue
            for k in range(batch):
                if k < left:
                    total = combine(total, nodes[k]) if k or left < count else nodes[k]
            slot += batch * words * step
            left = i32(left - batch)
        return total

    return siblings
