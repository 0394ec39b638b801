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
from .._model.dtypes import Types, size_of, word_count
from .._model.operands import Divisor, Operand, divisor
from .._model.plan import Loading, Plan
from .._model.problem import Problem
from .._model.rebuild import Compiler
from .._model.sizes import smaller
from .._model.tiles import StretchConfig, TileConfig, TileStatus, level_count
from .tiling import tile_config, tile_status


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
    is_narrow, is_plenty = problem.inner < tuning.STRIP_WIDTH, problem.inner >= tuning.ENOUGH_COLUMNS
    longest = tuning.LONGEST_ALONE["narrow" if is_narrow else "plenty" if is_plenty else "wide"]
    if problem.length <= longest:
        return longest
    return tuning.DEEP_BAND * problem.growth if size_of(problem.fold.state) > tuning.WIDEST_COLUMN_STATE else 0


def stretch_config(problem: Problem) -> StretchConfig:
    """Very short columns get a kernel with no loop, whose few registers leave room for many threads."""
    config = StretchConfig.of(problem)
    if problem.length <= config.group:
        return replace(config, group=min(config.group, 4 if problem.length <= 4 else 8), short=True)
    return StretchConfig.of(problem, tuning.COLUMN_GROUP)


def _window(state: Types) -> int:
    return max(tuning.COLUMN_WINDOW // word_count(state), 1)


def narrow_config(plan: Plan, kind: str, problem: Problem, results: Types = ()) -> TileConfig:
    state, bits, columns = problem.fold.state, tuning.COLUMN_RADIX_BITS, tuning.STRIP_WIDTH
    states = tuning.SHAPES[kind].threads + (_window(state) + level_count(bits)) * columns  # of bands and the look-back
    config = tile_config(plan, kind, problem, results, reserved=states * size_of(state))
    return replace(config, radix_bits=bits, window=_window(state), columns=columns)


def wide_config(problem: Problem, items: int, blocks: int) -> TileConfig:
    fold, threads, bits = problem.fold, tuning.STRIP_THREADS, tuning.COLUMN_RADIX_BITS
    return TileConfig(
        fold, threads, items, (), Loading(), bits, blocks, _window(fold.state), columns=tuning.STRIP_WIDTH
    )


def cut_strips(plan: Plan, problem: Problem, config: TileConfig, deepest: int = 0) -> tuple[int, Strips, TileStatus]:
    """Also returns the number of blocks. A band has `config.items` rows, or a multiple of that up to `deepest`."""
    length, inner, depth = problem.length, problem.inner, config.items
    abreast = -(-inner // config.columns)
    width = -(-inner // abreast)
    bands = smaller(config.threads // width, -(-length // depth))
    if deepest > depth:
        depth *= -(-length // (-(-length // (bands * deepest)) * bands * depth))
        bands = smaller(bands, -(-length // depth))

    # A strip of several tiles fills its blocks, so only whole strips are ever stacked.
    number, stack, tiles = problem.outer * abreast, config.threads // (bands * width), -(-length // (bands * depth))
    stacks = -(-number // stack)
    strips = Strips(
        length, inner, divisor(width), divisor(bands), depth, divisor(abreast), number, stack, divisor(stacks)
    )
    return stacks * tiles, strips, tile_status(plan, config, tiles, problem.fold.state, stacks, config.columns)


def make_claim_place(config: TileConfig) -> Callable:
    from .._device.memory import divide
    from .._device.ptx import cuda, device, i32
    from .._device.staging import Arrival, make_claim

    claim = make_claim(config)

    @device
    def claim_place(strips: Strips, status: TileStatus) -> tuple[Place, Arrival]:
        """Tickets go across all strips before they go down."""
        ticket, arrival = claim(status, 0)
        tile, stack = divide(ticket, strips.stacks)
        line, column = divide(cuda.threadIdx.x, strips.width)
        in_stack, band = divide(line, strips.bands)
        strip = stack * strips.stack + in_stack
        outer, across = divide(strip, strips.abreast)
        in_inner, first = across * strips.width.size + column, (tile * strips.bands.size + band) * strips.depth
        exists = (in_stack < strips.stack) & (strip < strips.number) & (in_inner < strips.inner)
        row = outer * strips.inner + in_inner if exists else -1
        size = i32(max(min(strips.length - first, strips.depth), 0) if exists else 0)
        return Place(i32(stack), i32(tile), i32(in_stack), i32(band), i32(column), row, first, size), arrival

    return claim_place


def make_load_narrow(config: TileConfig) -> Callable:
    from .._device.ptx import device, i32
    from .._device.staging import make_await_fetches, make_fetch
    from .._device.tile import Share, Tile

    claim_place, fetch, await_fetches = make_claim_place(config), make_fetch(config), make_await_fetches(config)

    @device
    def load_narrow(source: Operand, strips: Strips, status: TileStatus, ahead: int) -> tuple[Place, Tile, Share]:
        """Also asks for the items `ahead` of the tile in L2."""
        place, arrival = claim_place(strips, status)
        width, height, first_strip = i32(strips.inner), strips.bands.size * strips.depth, place.stack * strips.stack
        top, stacked = place.tile * height, min(strips.stack, strips.number - first_strip)
        begin, size = (
            (first_strip * strips.length + top) * width,
            i32(stacked * min(height, strips.length - top) * width),
        )
        values = fetch(source, begin, size, arrival, ahead if ahead + size <= (strips.length - top) * width else 0)
        first = i32((place.strip * strips.length + place.first - top) * width + place.column if place.size else 0)
        await_fetches(arrival)
        tile = Tile(place.tile, begin, size, values, 0 if place.first else 1)
        return place, tile, Share(first, place.size, width, place.first, 0)

    return load_narrow


def make_join_bands(config: TileConfig, compiler: Compiler, scanning: bool) -> Callable:
    from .._device.block import make_column_scan
    from .._device.folds import State, compile_fold
    from .._device.lookback import ColumnStatus, Team, make_look_back
    from .._device.memory import load
    from .._device.ptx import cuda, device, i32

    fold, window = compile_fold(config.fold, compiler), config.window
    combine, column_scan = fold.combine, make_column_scan(fold.combine, fold.state, config.threads)
    publish, look_back, _ = make_look_back(config, combine, fold.state)

    @device
    def join_bands(own: State, place: Place, strips: Strips, status: TileStatus) -> State:
        """In a scan, the state of the column above this thread's items; else, in a last tile, down to their end."""
        thread, width, bands = cuda.threadIdx.x, i32(strips.width.size), i32(strips.bands.size)
        states = column_scan(own, place.size > 0, place.band, bands, width)
        has_state = place.band > 0 or not scanning
        state = load(states, thread - width if scanning and has_state else thread)

        # And in the strip's earlier tiles.
        if status.address:
            team = Team(place.band if place.row >= 0 else -1, bands, True, place.column)
            own_status = ColumnStatus(
                status.address + place.stack * status.tree_bytes, status.epoch, status.tiles, team
            )
            publish(own_status, place.tile, load(states, thread))
            if place.tile > 0 if scanning else place.tile == status.tiles - 1:
                earlier = look_back(own_status, place.tile, window)
                state = combine(earlier, state) if has_state & (place.size > 0) else earlier
        return state

    return join_bands
