"""What the threads of a block do with a tile in shared memory, of which each owns a few consecutive items."""

from collections.abc import Callable
from typing import NamedTuple

from .._model.dtypes import Types
from .._model.operands import Operand
from .._model.rounding import ceil_div
from .._model.tiles import FlatInput, TileConfig, TileStatus
from .at_once import make_fold_at_once
from .block import make_block_scan
from .folds import State, compile_fold, make_differ
from .memory import divide, load, make_blank, make_repeat, shifted, store
from .ptx import COMPILER, advanced, count_bits, cuda, device, i32, lowest_bit, make_shared_over, opaque
from .staging import Arrival, make_await_fetches, make_claim, make_fetch


class Tile(NamedTuple):
    number: int
    begin: int  # its first item's place in the array
    size: int
    values: Operand  # in shared memory
    heads: int  # a bit for each of this thread's items that starts a run or a row


class Share(NamedTuple):
    """One thread's items of a tile."""

    first: int
    size: int
    step: int  # from one item to the next
    position: int  # of the first, in its row
    owners: int  # how many threads have any


class ClosedRuns(NamedTuple):
    states: Operand  # at the last item of each run, the state of all its items in this tile; readable after a barrier
    heads_before: int  # this thread's
    total: State  # the tile's number of heads, and then the state of its last run


def make_share(items: int) -> Callable:
    reciprocal = ceil_div(1 << 32, items)  # dividing by `items` is multiplying by this, and a shift

    @device
    def share_of(owner: int, begin: int, size: int) -> Share:
        """Of `size` items from `begin` on."""
        first, left = i32(owner * items), i32(size - owner * items)
        own = i32(items if left > items else left if left > 0 else 0)
        return Share(first, own, 1, begin + first, i32(((size + items - 1) * reciprocal) >> 32))

    return share_of


def make_load_tile(config: TileConfig) -> Callable:
    share_of = make_share(config.items)
    claim = make_claim(config)
    await_fetches = make_await_fetches(config)
    fetch_values, fetch_keys = make_fetch(config), make_fetch(config)
    differ = make_differ(device)
    keyed = bool(config.key)
    segmented = config.segmented
    items = config.items

    @device
    def key_heads(count: int, keys: Operand, first: int, previous: tuple) -> int:
        heads = 0
        for k in range(count):
            key = load(keys, first + k)
            heads |= 1 << k if differ(previous, key) else 0
            previous = key
        return heads

    @device
    def load_tile(source: FlatInput, status: TileStatus, turn: int) -> tuple[Tile, Share, Operand]:
        """This block's next tile after `turn` others, this thread's share, and the keys. Past the end it is empty."""
        number, arrival = claim(status, turn)
        begin = min(number * source.span, source.size)
        size = i32(source.span if begin + source.span < source.size else source.size - begin)
        ahead = source.prefetch if begin + source.prefetch + size <= source.size else 0
        values = fetch_values(source.values, begin, size, arrival, ahead)
        keys = fetch_keys(source.keys, begin, size, arrival, ahead) if keyed else source.keys
        key_before = load(source.keys, begin - 1 if begin else 0)

        # While the tile is on its way, find the items that start a row.
        share = share_of(cuda.threadIdx.x, begin, size)
        heads = 1 if share.position == 0 else 0
        if segmented:
            _, place = divide(share.position, source.row_length)
            to_next_row = source.row_length.size - place if place else 0
            owned = ((1 << share.size) - 1) & 0x7FFFFFFF  # the constant tells the compiler that 32 bits will do
            heads = (source.row_heads << to_next_row) & owned if to_next_row < share.size else 0
        await_fetches(arrival)

        # And those whose key differs from the one before.
        if keyed:
            if share.size:
                previous = load(keys, share.first - 1) if share.first else key_before
                if share.size == items:
                    heads |= key_heads(items, keys, share.first, previous)
                else:
                    heads |= key_heads(opaque(share.size), keys, share.first, previous)
        return Tile(number, begin, size, values, heads), share, keys

    return load_tile


# A loop over a share is called in two places: with a constant count for the usual, whole share, which the compiler
# unrolls, and with an `opaque` count for the rest, which it leaves rolled.


def make_fold_share(config: TileConfig, keep: bool = False) -> Callable:
    if config.fold.folds_at_once and not (keep or config.segmented):
        fold_at_once = make_fold_at_once(config.fold, COMPILER)
        return device(lambda tile, share, _: fold_at_once(tile.values, share.first, share.size, share.step))
    fold = compile_fold(config.fold, COMPILER)
    items = config.items
    lift, combine, blank = fold.lift, fold.combine, fold.blank

    @device
    def fold_items(count: int, tile: Tile, share: Share, kept: Operand) -> State:
        state = blank()
        for k in range(count):
            item = lift(load(tile.values, share.first + k * share.step), share.position + k)
            state = item if (k == 0) | ((tile.heads >> k) & 1) else combine(state, item)
            if keep:
                store(kept, share.first + k * share.step, state)
        return state

    @device
    def fold_share(tile: Tile, share: Share, kept: Operand) -> State:
        """The state of this thread's last run. With `keep`, the running state at each item is left in `kept`."""
        if share.size == items:
            return fold_items(items, tile, share, kept)
        return fold_items(opaque(share.size), tile, share, kept)

    return fold_share


def _make_reduce_at_once(config: TileConfig) -> Callable:
    """These folds commute and have work to hide their loads behind. So nothing is staged, and a tile can be large."""
    fold, threads = compile_fold(config.fold, COMPILER), config.threads
    fold_at_once, block_scan = (
        make_fold_at_once(config.fold, COMPILER),
        make_block_scan(fold.combine, fold.state, threads),
    )

    @device
    def reduce_tile(row: Operand, begin: int, size: int, _: Arrival) -> State:
        thread = cuda.threadIdx.x
        own = fold_at_once(row, begin + thread, i32(ceil_div(max(size - thread, 0), threads)), threads)
        return block_scan(own, min(size, threads))[1]

    return reduce_tile


def make_reduce_tile(config: TileConfig) -> Callable:
    if config.fold.folds_at_once:
        return _make_reduce_at_once(config)
    fold = compile_fold(config.fold, COMPILER)
    fetch = make_fetch(config)
    await_fetches = make_await_fetches(config)
    share_of = make_share(config.items)
    fold_share = make_fold_share(config)
    block_scan = make_block_scan(fold.combine, fold.state, config.threads)

    @device
    def reduce_tile(row: Operand, begin: int, size: int, arrival: Arrival) -> State:
        """The total of `size` items from `begin` on, for every thread."""
        tile = Tile(0, begin, size, fetch(row, begin, size, arrival, 0), 0)
        await_fetches(arrival)
        share = share_of(cuda.threadIdx.x, begin, size)
        _, total = block_scan(fold_share(tile, share, tile.values), share.owners)
        return total

    return reduce_tile


def make_scan_share(config: TileConfig) -> Callable:
    fold = compile_fold(config.fold, COMPILER)
    items = config.items
    lift, combine, finish, convert = fold.lift, fold.combine, fold.finish, fold.convert
    seeded = config.fold.seeded
    exclusive = config.exclusive
    chained = config.fold.costly
    unrolls = not config.fold.at_once  # or its code would outgrow the instruction cache

    @device
    def scan_items(
        count: int, tile: Tile, share: Share, results: Operand, before: State, initial: Operand, row: int
    ) -> None:
        # Items are summed among themselves and only then added to `before`, which may be far larger. That takes two
        # steps for each item, so a costly operator goes straight on from the item before.
        has_before = True
        if seeded:
            if not tile.heads & 1:
                before = combine(convert(load(initial, row)), before)
        running = previous = before
        for k in range(count):
            item = lift(load(tile.values, share.first + k * share.step), 0)
            if (tile.heads >> k) & 1:
                before = previous = convert(load(initial, row))
                running, has_before = item, seeded
            else:
                running = combine(running, item) if k and not chained else item
            current = combine(before, running) if has_before else running
            store(results, share.first + k * share.step, finish(previous if exclusive else current, 0))
            previous = current
            if chained:
                before, has_before = current, True

    @device
    def scan_share(tile: Tile, share: Share, results: Operand, before: State, initial: Operand, row: int) -> None:
        """Writes this thread's results, given the state `before` its first item, and its row."""
        if unrolls and share.size == items:
            scan_items(items, tile, share, results, before, initial, row)
        else:
            scan_items(opaque(share.size), tile, share, results, before, initial, row)

    return scan_share


def make_close_runs(config: TileConfig) -> Callable:
    combine = compile_fold(config.fold, COMPILER).combine
    runs = compile_fold(config.fold.segmented("int32"), COMPILER)
    fold_share = make_fold_share(config, keep=True)
    with_heads = runs.convert
    block_scan = make_block_scan(runs.combine, runs.state, config.threads)
    shared_over = make_shared_over(config.results, config.capacity)

    @device
    def close_runs(tile: Tile, share: Share) -> ClosedRuns:
        """Each thread folds its items, and a block scan brings it the start of a run that earlier threads began."""
        thread = cuda.threadIdx.x
        states = shared_over(tile.values)
        last_run = fold_share(tile, share, states)
        before, total = block_scan(with_heads((count_bits(tile.heads),) + last_run), share.owners)
        continued = lowest_bit(tile.heads | (1 << share.size))  # items of a run that an earlier thread began
        heads_before, open_run = before[0], before[1:]
        if (thread > 0) & (continued > 0):
            end = share.first + continued - 1
            store(states, end, combine(open_run, load(states, end)))
        heads = heads_before if thread else 0
        return ClosedRuns(states, heads, total)

    return close_runs


def make_pack(items: int, types: Types) -> Callable:
    repeat, blank = make_repeat(items), make_blank(types)

    @device
    def pack(tile: Operand, first: int, chosen: int, rank: int) -> None:
        """Moves this thread's chosen items, counted from `first`, to the tile's places from `rank` on."""
        source = advanced(tile, first)
        target = advanced(tile, rank)
        held = repeat(blank())
        if chosen:
            for k in range(items):
                held = shifted(held, load(source, k) if (chosen >> k) & 1 else blank())
        cuda.syncthreads()
        if chosen:
            for k in range(items):
                if (chosen >> k) & 1:
                    store(target, 0, held[k])
                    target = advanced(target, 1)

    return pack
