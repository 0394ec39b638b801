"""A quantile lies between two of a row's items, and no long row is sorted for those. The result is the same by any way.

A very short row is held by one thread, and short ones are put in order in shared memory. A longer one is narrowed down
by digits, which `digits.py` explains, by one block or by many. Segments are rows whose lengths only the GPU knows: each
way that some could need is launched, and takes those that suit it.
"""

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..topk.in_registers import HeldRow
from . import blocks, cpu, short_rows, split_rows, tiles
from .problem import Quantiles


def find_quantiles(plan: Plan, quantiles: Quantiles) -> None:
    batches, source, length = quantiles.batches(), quantiles.source, quantiles.length
    longest_held = tuning.quantile.LONGEST_HELD if plan.gpu else tuning.quantile.LONGEST_HELD_ON_A_CPU
    if length <= longest_held and not source.is_cut:
        return short_rows.find(plan, batches, HeldRow.of(source.key, length))
    if not plan.gpu:
        return cpu.find(plan, batches, source)

    longest_in_tiles, shortest_split = 1 << tuning.quantile.TILE_BITS, split_rows.shortest(source, batches[0])
    if source.is_cut or length <= longest_in_tiles:
        tiles.find(plan, batches, source)
    if length > longest_in_tiles and (source.is_cut or length < shortest_split):
        blocks.find(plan, batches, source, quantiles.offsets, (longest_in_tiles + 1, shortest_split - 1))
    if length >= shortest_split:
        split_rows.find(plan, batches, source, quantiles.offsets)
