"""What reductions and scans down columns share: how tiles and their threads divide the array.

The columns are cut into strips of at most a warp's width, and a strip into tiles. In a tile, each band of threads has
a few rows, with a thread for each column. Tiles look back as those of a row do, with a tree for each column. Strips
that are too low to fill a block are stacked in one, which changes no column's order of combining.

A wide array is read straight into registers. A narrow one, such as (n, 4), cannot fill a warp's loads that way, so its
tiles go through shared memory as they lie.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from .. import _tuning as tuning
from .._device.lazy import (
    ColumnStatus,
    Share,
    State,
    Team,
    Tile,
    compile_fold,
    cuda,
    device,
    i32,
    make_await_fetches,
    make_claim,
    make_fetch,
    make_look_back,
    make_scan_few_bands,
    make_scan_many_bands,
)
from .._model.dtypes import Types, size_of, word_count
from .._model.operands import Divisor, Operand, divisor
from .._model.plan import Argument, Factory, Loading, Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.rounding import ceil_div
from .._model.sizes import smaller
from .._model.tiles import StretchConfig, TileConfig, TileStatus, level_count
from .tiling import tile_config, tile_status

_LOW_HALF = 0xFFFFFFFF


class Strips(NamedTuple):
    length: int
    inner: int
    width: Divisor  # of a strip
    bands: Divisor  # in a tile
    depth: int  # rows in a band
    abreast: Divisor  # strips across the inner axes
    number: int  # of strips in all
    stack: int  # strips in a block
    stacks: Divisor


class Place(NamedTuple):
    """Where a thread works."""

    stack: int
    tile: int  # in its strip
    strip: int  # in the stack
    band: int
    column: int  # in the strip
    row: int  # the problem's row, which is its column in memory; negative if there is none
    first: int  # item of that row
    size: int


def chunk_for_one_thread(problem: Problem) -> int:
    """Where tiles do not suit, how many items of a column each thread takes by itself. Else 0."""
    is_narrow = problem.inner < tuning.columns.STRIP_WIDTH
    is_plenty = problem.inner >= tuning.columns.ENOUGH
    groups = tuning.columns.GROUPS_ALONE["narrow" if is_narrow else "plenty" if is_plenty else "wide"]
    longest = groups * StretchConfig.of(problem, tuning.columns.GROUP).group
    if problem.length <= longest:
        return longest
    return tuning.columns.DEEP_BAND * problem.growth if size_of(problem.fold.state) > tuning.columns.WIDEST_STATE else 0


def stretch_config(problem: Problem) -> StretchConfig:
    """Very short columns get a kernel with no loop, whose few registers leave room for many threads."""
    config = StretchConfig.of(problem)
    if problem.length <= config.group:
        return replace(config, group=min(config.group, 4 if problem.length <= 4 else 8), short=True)
    return StretchConfig.of(problem, tuning.columns.GROUP)


def narrow_config(plan: Plan, kind: str, problem: Problem, results: Types = ()) -> TileConfig:
    state = problem.fold.state
    bits = tuning.lookback.COLUMN_RADIX_BITS
    columns = tuning.columns.STRIP_WIDTH
    window = max(tuning.lookback.COLUMN_WINDOW // word_count(state), 1)
    states = tuning.tiles.SHAPES[kind].threads + (window + level_count(bits)) * columns  # of bands and the look-back
    config = tile_config(plan, kind, problem, results, reserved=states * size_of(state))
    return replace(config, radix_bits=bits, window=window, columns=columns)


def wide_config(problem: Problem, items: int, blocks: int) -> TileConfig:
    fold = problem.fold
    threads = tuning.columns.STRIP_THREADS
    bits = tuning.lookback.COLUMN_RADIX_BITS
    return TileConfig(fold, threads, items, (), Loading(), bits, blocks, window=1, columns=tuning.columns.STRIP_WIDTH)


def cut_strips(problem: Problem, config: TileConfig, deepest: int = 0) -> tuple[int, Strips]:
    """Also returns a strip's tiles. A band has `config.items` rows, or a multiple of that up to `deepest`."""
    length, inner = problem.length, problem.inner
    depth = config.items
    abreast = ceil_div(inner, config.columns)
    width = ceil_div(inner, abreast)
    bands = smaller(config.threads // width, ceil_div(length, depth))
    if deepest > depth:
        fewest_tiles = ceil_div(length, bands * deepest)
        depth *= ceil_div(length, fewest_tiles * bands * depth)
        bands = smaller(bands, ceil_div(length, depth))

    # A strip of several tiles fills its blocks, so only whole strips are ever stacked.
    number = problem.outer * abreast
    stack = config.threads // (bands * width)
    tiles = ceil_div(length, bands * depth)
    stacks = ceil_div(number, stack)
    strips = Strips(
        length, inner, divisor(width), divisor(bands), depth, divisor(abreast), number, stack, divisor(stacks)
    )
    return tiles, strips


def launch_tiles(plan: Plan, make: Factory, config: TileConfig, tiles: int, strips: Strips, *rest: Argument) -> None:
    status = tile_status(plan, config, tiles, config.fold.state, strips.stacks.size, config.columns)
    plan.launch(make, config, strips.stacks.size * tiles, config.threads, strips, status, *rest)


def make_place_of(is_narrow: bool = False) -> Callable:
    @device
    def divide(number: int, by: Divisor) -> tuple[int, int]:
        """For a number below 2^31, the top of (number + 1) * reciprocal is exact, and takes two 32-bit products."""
        above = (number + 1) & _LOW_HALF
        low = by.reciprocal & _LOW_HALF
        high = (by.reciprocal >> 32) & _LOW_HALF
        quotient = i32((above * high + ((above * low) >> 32)) >> 32)
        return quotient, i32(number - quotient * i32(by.size))

    @device
    def place_of(ticket: int, strips: Strips) -> Place:
        """Tickets go across all strips before they go down. Past the last, a place is empty."""
        tile, stack = divide(ticket, strips.stacks)
        line, column = divide(cuda.threadIdx.x, strips.width)
        in_stack, band = divide(line, strips.bands)
        strip = stack * i32(strips.stack) + in_stack
        outer, across = (strip, 0) if is_narrow else divide(strip, strips.abreast)
        in_inner = across * i32(strips.width.size) + column
        depth = i32(strips.depth)
        first = (tile * i32(strips.bands.size) + band) * depth
        exists = (in_stack < i32(strips.stack)) & (strip < strips.number) & (in_inner < strips.inner)
        row = outer * strips.inner + in_inner if exists else -1
        size = i32(max(min(strips.length - first, depth), 0) if exists else 0)
        return Place(stack, tile, in_stack, band, column, row, first, size)

    return place_of


def make_load_narrow(config: TileConfig) -> Callable:
    claim = make_claim(config)
    place_of = make_place_of(is_narrow=True)
    fetch = make_fetch(config)
    await_fetches = make_await_fetches(config)

    @device
    def load_narrow(source: Operand, strips: Strips, status: TileStatus, ahead: int) -> tuple[Place, Tile, Share]:
        """Also asks for the items `ahead` of the tile in L2."""
        ticket, arrival = claim(status, 0)
        place = place_of(ticket, strips)
        width = i32(strips.inner)
        height = strips.bands.size * strips.depth
        first_strip = place.stack * strips.stack
        top = place.tile * height
        stacked = min(strips.stack, strips.number - first_strip)
        begin = (first_strip * strips.length + top) * width
        size = i32(stacked * min(height, strips.length - top) * width)
        values = fetch(source, begin, size, arrival, ahead if ahead + size <= (strips.length - top) * width else 0)
        first = i32((place.strip * strips.length + place.first - top) * width + place.column if place.size else 0)
        await_fetches(arrival)
        tile = Tile(place.tile, begin, size, values, 0 if place.first else 1)
        return place, tile, Share(first, place.size, width, place.first, 0)

    return load_narrow


def make_join_bands(config: TileConfig, compiler: Compiler, scanning: bool, is_narrow: bool) -> Callable:
    fold = compile_fold(config.fold, compiler)
    window = config.window
    make_scan_bands = make_scan_many_bands if is_narrow else make_scan_few_bands
    combine = fold.combine
    scan_bands = make_scan_bands(fold.combine, fold.state, config.threads)
    publish, look_back, _ = make_look_back(config, combine, fold.state)

    @device
    def join_bands(own: State, place: Place, strips: Strips, status: TileStatus) -> State:
        """In a scan, the state of the column above this thread's items; else, in a last tile, down to their end."""
        bands = i32(strips.bands.size)
        above, through = scan_bands(own, place.size > 0, place.band, bands, i32(strips.width.size))
        state, has_state = (above, place.band > 0) if scanning else (through, True)

        # And in the strip's earlier tiles.
        if status.address:
            team = Team(place.band if place.row >= 0 else -1, bands, True, place.column)
            tree = status.address + place.stack * status.tree_bytes
            own_status = ColumnStatus(tree, status.epoch, status.tiles, team)
            publish(own_status, place.tile, through)
            needs_earlier = place.tile > 0 if scanning else place.tile == status.tiles - 1
            if needs_earlier:
                earlier = look_back(own_status, place.tile, window)
                state = combine(earlier, state) if has_state & (place.size > 0) else earlier
        return state

    return join_bands
