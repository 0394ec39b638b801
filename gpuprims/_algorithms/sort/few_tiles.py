"""Sorting rows of a few tiles in two launches, where the radix sort would need up to ten.

The network sorts each tile. Then an item's place in the row is the number of items before it in each tile,
which a binary search finds. That is quadratic in the tiles, so it suits only few.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, divide, i32, load, make_repeat, move, shifted
from ..._model.operands import Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..tasks import Task, run_tasks
from . import bitonic
from .problem import SortedRows, Sorting, make_rank


class MergeConfig(NamedTuple):
    key: str
    tile_bits: int


def suits(sorting: Sorting) -> bool:
    searches = sorting.source[0].size * -(-sorting.length // bitonic.longest_row())
    has_few_passes = sorting.bits <= 2 * tuning.sort.DIGIT_BITS
    return searches <= tuning.sort.MOST_MERGE_SEARCHES // (tuning.sort.FEW_PASSES_ADVANTAGE if has_few_passes else 1)


def sort(plan: Plan, sorting: Sorting) -> None:
    tiles = sorting.spare(plan, passes=2)
    bitonic.sort(plan, replace(sorting, target=tiles))
    task, arrays = Task(make_merge, MergeConfig(sorting.key, tuning.sort.BITONIC_BITS)), replace(sorting, source=tiles)
    run_tasks(plan, task, tiles[0].size, 1, arrays.arguments(), divisor(sorting.length))


def make_merge(config: MergeConfig, compiler: Compiler) -> Callable:
    tile_bits, batch, sign = config.tile_bits, tuning.sort.MERGE_BATCH, -(1 << 63)
    rank, repeat = compiler.jit(make_rank(config.key)), make_repeat(batch)

    @compiler.jit
    def count_before(keys: Operand, rows: SortedRows, own: int, first_tile: int) -> int:
        """In a batch of tiles, whose searches go step by step together so that their loads overlap."""
        wanted, counts, last = rank(load(keys, own)[0], rows.order) ^ sign, repeat(i32(0)), i32(rows.length - 1)
        bit = tile_bits
        while bit >= 0:
            for k in range(batch):
                count, start = i32(counts[0] + (1 << bit)), i32(first_tile + k << tile_bits)
                at = i32(start + count - 1)
                other = rank(load(keys, min(at, last))[0], rows.order) ^ sign
                is_before = (other < wanted) | ((other == wanted) & (at < own))
                counts = shifted(counts, count if is_before & (at <= last) & (count <= 1 << tile_bits) else counts[0])
            bit -= 1
        total = 0
        for k in range(batch):
            total += counts[k]
        return total

    @compiler.jit
    def merge(task: int, rows: SortedRows, length: Divisor) -> None:
        row, own = divide(task, length)
        keys, place, tile = at_row(rows.keys, row), 0, 0
        while tile << tile_bits < rows.length:
            place, tile = place + count_before(keys, rows, i32(own), tile), tile + batch
        move(at_row(rows.target, row), place, at_row(rows.source, row), own)

    return merge
