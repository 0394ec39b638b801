"""Cutting work into tiles: the host's half of what the tile kernels share."""

from collections.abc import Callable
from dataclasses import dataclass

from .._core.dtypes import SIZES, Types, size_of, word_count
from .._core.folds import Fold
from .._core.operands import Operand, divisor, operand
from .._core.plan import Plan
from .._core.problems import Problem, stored_types
from .._core.views import View, Views, Word
from . import tuning
from .tuning import Loading

Board = tuple[Word | int, ...]  # address, epoch, tiles, last ticket
TICKET_BYTES = 256  # a board starts with the ticket counter, on a line of its own
NO_BOARD = (0, 0, 1, 0)  # for launches whose tiles are independent


@dataclass(frozen=True)
class TileConfig:
    """Specialises a tile kernel."""

    fold: Fold
    threads: int
    items: int  # consecutive ones, for each thread
    results: Types  # what is written to shared memory for each item
    loading: Loading
    radix_bits: int
    blocks: int
    window: int
    key: str = ""  # the keys' type, if there are keys
    heads: str = ""  # what starts a new run inside the array: "rows", "keys" (and rows), "marks" or nothing
    exclusive: bool = False

    @property
    def segmented(self) -> bool:
        return bool(self.heads)

    @property
    def keyed(self) -> bool:
        return bool(self.key)

    @property
    def bounds(self) -> tuple[int, int]:
        return self.threads, self.blocks

    @property
    def capacity(self) -> int:
        return self.threads * self.items

    @property
    def parking(self) -> int:
        """Room for the results of a tile that has few, until they are written."""
        return max(self.capacity // tuning.PARKED_SHARE, 1)


def overlay(stored: Types, results: Types) -> list[int | None]:
    """For each result, an input of the same size whose place in shared memory it takes, if one is left."""
    free = list(range(len(stored)))
    places: list[int | None] = []
    for name in results:
        places.append(next((place for place in free if SIZES[stored[place]] == SIZES[name]), None))
        free = [place for place in free if place != places[-1]]
    return places


def tile_config(plan: Plan, kind: str, problem: Problem, results: Types = (), heads: str = "") -> TileConfig:
    stored = stored_types(problem.source)
    apart = [name for name, place in zip(results, overlay(stored, results), strict=True) if place is None]
    item_bytes = max(size_of([*stored, *stored_types(problem.keys), *apart]), 1)
    shape = (tuning.SHAPES | tuning.WIDE_SHAPES if item_bytes > 4 else tuning.SHAPES)[kind]
    threads = shape.threads
    while threads > 32 and 3 * threads * item_bytes > shape.max_bytes:
        threads //= 2
    items = min(shape.max_bytes // (threads * item_bytes), shape.max_items)
    if not items:
        raise TypeError(f"one item takes {item_bytes} bytes; the GPU's limit is {shape.max_bytes // threads}")
    items -= 1 - items % 2
    loading, key = plan.backend.loading, problem.keys[0].type if problem.keys else ""
    blocks = shape.blocks if loading.bulk and word_count(problem.fold.state) <= 2 and not problem.fold.finish else 1
    # Each group in the window is more for a warp to wait for, and for every thread to combine.
    window = max(shape.window * threads // shape.threads // word_count(problem.fold.state), 1)
    window = 1 if problem.fold.costly or items < tuning.FEWEST_ITEMS_FOR_A_WINDOW else window
    shared = problem.fold, threads, items, results, loading, tuning.RADIX_BITS
    return TileConfig(*shared, blocks, window, key, heads, problem.exclusive)


def counter_type(size: int) -> str:
    return "int32" if size <= tuning.MOST_ITEMS_FOR_32_BIT_COUNTS else "int64"


def level_count(radix_bits: int) -> int:
    """Enough for the largest grid."""
    return -(-31 // radix_bits)


def make_level_start(radix_bits: int) -> Callable[[int, int], int]:
    """Where a level's groups of siblings start. The top comes first, and twice a level's size bounds all above it."""
    levels = level_count(radix_bits)
    return lambda tiles, level: 2 * (tiles >> radix_bits * (level + 2)) + levels - level


def board_for(plan: Plan, config: TileConfig, tiles: int, state: Types, tickets: int = 0) -> Board:
    """Room for the look-back tree. By default each tile has one ticket."""
    if tiles == 1:
        return NO_BOARD
    groups = make_level_start(config.radix_bits)(tiles, 0) + (tiles >> config.radix_bits) + 1
    size = TICKET_BYTES + (groups * word_count(state) * 8 << config.radix_bits)
    return *plan.status_board(size), tiles, (tickets or tiles) - 1


def lasting_blocks(plan: Plan, config: TileConfig, kind: str, tiles: int, state: Types) -> tuple[int, Board]:
    """For blocks that take tile after tile: how many fill the GPU, and their board."""
    blocks = min(tiles, plan.backend.multiprocessors * tuning.SHAPES[kind].blocks)
    # Every block but the one with the last tile takes a ticket too many.
    return blocks, board_for(plan, config, tiles, state, tiles + blocks - 1)


def prefetch_distance(kind: str, read: Views) -> int:
    """In items. A multiple of 16 keeps every array's alignment."""
    return tuning.PREFETCH_BYTES.get(kind, 0) // max(size_of(stored_types(read)), 1) // 16 * 16


def flat_arguments(kind: str, problem: Problem, span: int) -> tuple[Operand, Operand, tuple, tuple]:
    """What `open_tile` takes before the board: source, keys, extent and row length. Tiles are `span` items apart."""
    row_heads = sum(1 << place for place in range(0, 32, problem.length))
    keys = problem.flat(problem.keys) if problem.keys else operand((View.scalar("int32"),))
    extent = problem.rows * problem.length, span, prefetch_distance(kind, problem.source + problem.keys)
    return problem.flat(problem.source), keys, extent, (*divisor(problem.length), row_heads)
