"""Cutting work into tiles: the host's half of what the tile kernels share."""

from .. import _tuning as tuning
from .._model.dtypes import Types, size_of, word_count
from .._model.operands import divisor, operand
from .._model.plan import TICKET_BYTES, Plan
from .._model.problem import Problem
from .._model.rounding import round_up
from .._model.sizes import smaller
from .._model.tiles import INDEPENDENT, FlatInput, TileConfig, TileStatus, overlay
from .._model.views import View, Views, stored_types

BLOCK_BYTES = 46 << 10  # of the 48 KiB of shared memory that a kernel can declare; the rest is for small things


def tile_config(
    plan: Plan, kind: str, problem: Problem, results: Types = (), heads: str = "", reserved: int = 0
) -> TileConfig:
    """The largest tile of this kind that the problem's items allow, beside so many bytes of other shared memory."""
    fold, loading = problem.fold, plan.chip.loading
    item_bytes = staged_bytes(problem.source, results, problem.keys)
    shape = (tuning.tiles.SHAPES | tuning.tiles.WIDE_SHAPES if item_bytes > 4 else tuning.tiles.SHAPES)[kind]
    threads, items = _fitted(shape, item_bytes, min(shape.max_bytes, BLOCK_BYTES - reserved))

    if kind == "reduce" and fold.folds_at_once:
        is_huge = problem.length >= tuning.tiles.FEWEST_FOR_TWICE_AS_MANY
        threads, items = shape.threads, tuning.tiles.AT_ONCE_ITEMS * (2 if is_huge else 1)

    # Registers are capped only where the kernel is known to fit.
    words = word_count(fold.state)
    blocks = min(shape.blocks, tuning.tiles.FINISHING_BLOCKS) if fold.finish else shape.blocks
    blocks = blocks if loading.bulk and words <= 2 and not (fold.finish and heads) else 1
    if fold.folds_at_once and not heads and plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES:
        blocks = tuning.tiles.AT_ONCE_BLOCKS

    # Each group in the window is more for a warp to wait for, and for every thread to combine.
    window = max(shape.window * threads // shape.threads // words, 1)
    window = 1 if fold.costly or items < tuning.lookback.FEWEST_ITEMS_FOR_A_WINDOW else window
    key = problem.keys[0].type if problem.keys else ""
    bits = tuning.lookback.RADIX_BITS
    return TileConfig(fold, threads, items, results, loading, bits, blocks, window, key, heads, problem.exclusive)


def staged_bytes(source: Views, results: Types, keys: Views = ()) -> int:
    """Of shared memory, for each item. Results lie over the values where they can."""
    stored = stored_types(source)
    apart = [name for name, place in zip(results, overlay(stored, results), strict=True) if place is None]
    return max(size_of([*stored, *stored_types(keys), *apart]), 1)


def _fitted(shape: tuning.tiles.TileShape, item_bytes: int, room: int) -> tuple[int, int]:
    """Threads, and an odd number of items for each, that fit so many bytes."""
    threads = shape.threads
    while threads > 32 and 3 * threads * item_bytes > room:
        threads //= 2
    items = min(room // (threads * item_bytes), shape.max_items)
    if not items:
        raise TypeError(f"one item takes {item_bytes} bytes; the GPU's limit is {room // threads}")
    return threads, items if items % 2 else items - 1


def counter_type(size: int) -> str:
    return "int32" if size <= tuning.tiles.MOST_ITEMS_FOR_32_BIT_COUNTS else "int64"


def tile_status(
    plan: Plan, config: TileConfig, tiles: int, state: Types, trees: int = 1, width: int = 1, spare_tickets: int = 0
) -> TileStatus:
    """Room for the look-back's trees, each over so many tiles, with `width` states in a node."""
    if tiles == 1:
        return INDEPENDENT
    tree_bytes = (tiles + 2 * (tiles >> config.radix_bits)) * width * word_count(state) * 8
    address, epoch = plan.status(TICKET_BYTES + trees * tree_bytes)
    return TileStatus(address, epoch, tiles, trees * tiles + spare_tickets - 1, tree_bytes)


def persistent_blocks(plan: Plan, config: TileConfig, kind: str, tiles: int, state: Types) -> tuple[int, TileStatus]:
    """For blocks that take tile after tile: how many fill the GPU, and their status."""
    blocks = smaller(tiles, plan.chip.multiprocessors * tuning.tiles.SHAPES[kind].blocks)
    # Every block but the one with the last tile takes a ticket too many.
    return blocks, tile_status(plan, config, tiles, state, spare_tickets=blocks - 1)


def prefetch_distance(kind: str, read: Views) -> int:
    """In items. A multiple of 16 keeps every array's alignment."""
    return tuning.tiles.PREFETCH_BYTES.get(kind, 0) // max(size_of(stored_types(read)), 1) // 16 * 16


def flat_input(problem: Problem, span: int, prefetch: int = 0) -> FlatInput:
    step = problem.length
    # The sum of 1 + 2^step + 4^step..., in a closed form that traced sizes can follow.
    row_heads = ((1 << round_up(32, step)) - 1) // ((1 << step) - 1) if step < 32 else 1
    keys = problem.flat(problem.keys) if problem.keys else operand((View.scalar("int32"),))
    size = problem.rows * problem.length
    return FlatInput(problem.flat(problem.source), keys, size, span, prefetch, divisor(problem.length), row_heads)
