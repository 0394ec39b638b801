"""Sorting rows of a few tiles in two launches, where the radix sort would need up to ten.

The network sorts each tile. Then an item's place in the row is the number of items before it in each tile,
which a binary search finds. That is quadratic in the tiles, so it suits only few.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, i32, load_one, make_repeat, move, shifted
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..tasks import Task, run_tasks
from . import bitonic
from .problem import SIGN, SortedRows, Sorting, make_rank


class PlacingConfig(NamedTuple):
    key: str
    tile_bits: int


def suits(sorting: Sorting) -> bool:
    searches = sorting.source[0].size * ceil_div(sorting.length, bitonic.longest_row())
    has_few_passes = sorting.bits <= 2 * tuning.sort.DIGIT_BITS
    return searches <= tuning.sort.MOST_MERGE_SEARCHES // (tuning.sort.FEW_PASSES_ADVANTAGE if has_few_passes else 1)


def sort(plan: Plan, sorting: Sorting) -> None:
    tiles = sorting.spare(plan, passes=2)
    bitonic.sort(plan, replace(sorting, target=tiles))
    task = Task(make_place_item, PlacingConfig(sorting.key, tuning.sort.BITONIC_BITS))
    arrays = replace(sorting, source=tiles)
    run_tasks(plan, task, tiles[0].size, 1, arrays.arguments(), divisor(sorting.length))


def make_place_item(config: PlacingConfig, compiler: Compiler) -> Callable:
    tile_bits = config.tile_bits
    batch = tuning.sort.MERGE_BATCH
    rank = compiler.jit(make_rank(config.key))
    repeat = make_repeat(batch)

    @compiler.jit
    def count_before(keys: Operand, rows: SortedRows, own: int, first_tile: int) -> int:
        """In a batch of tiles, whose searches go step by step together so that their loads overlap."""
        wanted = rank(load_one(keys, own), rows.order) ^ SIGN
        counts = repeat(i32(0))
        last = i32(rows.length - 1)
        bit = tile_bits
        while bit >= 0:
            for k in range(batch):
                count = i32(counts[0] + (1 << bit))
                start = i32((first_tile + k) << tile_bits)
                at = i32(start + count - 1)
                other = rank(load_one(keys, min(at, last)), rows.order) ^ SIGN
                is_before = (other < wanted) | ((other == wanted) & (at < own))
                counts = shifted(counts, count if is_before & (at <= last) & (count <= (1 << tile_bits)) else counts[0])
            bit -= 1
        total = 0
        for k in range(batch):
            total += counts[k]
        return total

    @compiler.jit
    def place_item(task: int, rows: SortedRows, length: Divisor) -> None:
        row, own = divide(task, length)
        keys = at_row(rows.keys, row)
        place = tile = 0
        while (tile << tile_bits) < rows.length:
            place += count_before(keys, rows, i32(own), tile)
            tile += batch
        move(at_row(rows.target, row), place, at_row(rows.source, row), own)

    return place_item
