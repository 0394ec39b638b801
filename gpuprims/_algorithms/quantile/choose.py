"""A quantile lies between two of a row's items, and no long row is sorted for those. The result is the same by any way.

A very short row is held by one thread, and short ones are put in order in shared memory. A longer one is narrowed down
by digits, which `digits.py` explains, by a warp, a block or many. Segments are rows whose lengths only the GPU knows:
each way that some could need is launched, and takes those that suit it.
"""

from ... import _tuning as tuning
from ..._model.dtypes import SIZES
from ..._model.plan import Plan
from ..topk.in_registers import HeldRow
from . import blocks, cpu, short_rows, split_rows, tiles
from .problem import Quantiles


def find_quantiles(plan: Plan, quantiles: Quantiles) -> None:
    batches, source, length, settings = quantiles.batches(), quantiles.source, quantiles.length, tuning.quantile
    if length <= (settings.LONGEST_HELD if plan.gpu else settings.LONGEST_HELD_ON_A_CPU) and not source.is_cut:
        return short_rows.find(plan, batches, HeldRow.of(source.key, length))
    if not plan.gpu:
        return cpu.find(plan, batches, source)
    if source.is_cut:
        return _find_in_segments(plan, quantiles)

    # Digits cost more for each quantile and each byte of a key, and the network for each doubling of the length.
    count, is_narrow = len(quantiles.fractions), SIZES[source.key] <= 4
    if count == 1 and is_narrow and settings.SHORTEST_FOR_A_WARP <= length <= settings.LONGEST_FOR_A_WARP:
        blocks.find_in_rows(plan, batches, source.key, threads=32)
    elif length <= 1 << settings.TILE_BITS:
        tiles.find(plan, quantiles, settings.TILE_BITS)
    elif length <= 1 << settings.LARGE_TILE_BITS and count >= settings.FEWEST_FOR_LARGE_TILES:
        tiles.find(plan, quantiles, settings.LARGE_TILE_BITS)
    elif length < split_rows.shortest(source, batches[0]):
        blocks.find_in_rows(plan, batches, source.key, tuning.topk.THREADS)
    else:
        split_rows.find(plan, batches, source, None)


def _find_in_segments(plan: Plan, quantiles: Quantiles) -> None:
    batches, source, offsets = quantiles.batches(), quantiles.source, quantiles.offsets
    shortest_for_a_block, shortest_split = (1 << tuning.quantile.TILE_BITS) + 1, split_rows.shortest(source, batches[0])
    assert offsets
    tiles.find(plan, quantiles, tuning.quantile.TILE_BITS)
    if quantiles.length >= shortest_for_a_block:
        blocks.find_in_segments(plan, batches, source.key, offsets, (shortest_for_a_block, shortest_split - 1))
    if quantiles.length >= shortest_split:
        split_rows.find(plan, batches, source, offsets)
