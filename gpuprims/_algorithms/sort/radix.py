"""Sorting long rows by a one-sweep radix sort.

One launch counts every digit of every key (`digits.py`). Then each pass reads and writes the items once, and puts them
in the order of one digit (`radix_pass.py`).
"""

from dataclasses import replace

from ... import _tuning as tuning
from ..._model.dtypes import size_of
from ..._model.operands import divisor, operand
from ..._model.plan import Plan
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.views import View, Views
from ..copy.items import clear
from ..long_segments import Sought, list_long_segments
from .digits import SUMMARY_WORDS, CountSegments, Digits, RaggedTiles, Starts, TilePlace, count_digits, count_segments
from .problem import Sorting
from .radix_pass import PASS_SHIFT, Chain, PassConfig, make_pass


def _pass_config(plan: Plan, sorting: Sorting, spare: Views, is_ragged: bool) -> PassConfig:
    # Skipping a pass makes the others write to the other array, so the two must be laid out alike.
    digits = _cut_digits(sorting)
    layouts = {replace(sorting, target=views).arguments().target.accesses for views in (spare, sorting.target)}
    digits = digits._replace(skips=digits.skips and len(layouts) == 1)

    types = tuple(view.type for view in sorting.target)
    is_roomy = plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES
    shape = tuning.sort.WIDE_RADIX_SHAPE if is_roomy and size_of(types) > 4 else tuning.sort.RADIX_SHAPE
    items = min(shape.max_bytes // (shape.threads * size_of(types)), shape.max_items)
    return PassConfig(digits, types, shape.threads, items, shape.blocks if is_roomy else 1, is_ragged)


def _cut_digits(sorting: Sorting) -> Digits:
    """As few as will do, of equal width."""
    table_bits = tuning.sort.DIGIT_BITS
    key_bits = int(sorting.bits) - sorting.low_bit
    width = ceil_div(key_bits, ceil_div(key_bits, table_bits))
    width = max(width, min(tuning.sort.NARROWEST_DIGIT, table_bits))
    skips = sorting.key in tuning.sort.SKIPPING_KEYS or (sorting.varying_bits is not None and key_bits >= 32)
    return Digits(sorting.key, table_bits, width, ceil_div(key_bits, width), skips, sorting.low_bit)


def sort(plan: Plan, sorting: Sorting) -> None:
    rows = sorting.row_count
    spare = sorting.spare(plan, _cut_digits(sorting).passes)
    config = _pass_config(plan, sorting, spare, is_ragged=False)
    digits, tiles = config.digits, ceil_div(sorting.length, config.capacity)

    # One launch clears the table of starts, the status words and the summary.
    sizes = (rows * digits.passes) << digits.table_bits, (rows * tiles) << digits.table_bits, SUMMARY_WORDS
    (cleared,) = plan.temporary(("int64",), (sum(sizes),))
    table, status, summary = (cleared.sliced(0, sum(sizes[:k]), sizes[k]) for k in range(3))
    clear(plan, cleared)
    starts = Starts(operand((table,)), operand((summary,)))
    count_digits(plan, sorting, digits, starts)
    chain = Chain(operand((status,)), 0, divisor(tiles), plan.tickets())
    _run_passes(plan, sorting, spare, config, rows * tiles, starts, chain)


def sort_long_segments(plan: Plan, sorting: Sorting, spare: Views, offsets: View, shortest: int) -> None:
    """Of one row, whose other items it leaves alone. Each such segment is then a row, with tiles of its own."""
    config, size = _pass_config(plan, sorting, spare, is_ragged=True), sorting.length
    digits, sought = config.digits, Sought(size, shortest, size, config.capacity)
    found = list_long_segments(plan, offsets, sought)

    count_type = "int32" if size < 2**31 else "int64"
    (table,) = plan.temporary((count_type,), ((sought.most * digits.passes) << digits.table_bits,))
    (summary,) = plan.temporary(("int64",), (SUMMARY_WORDS,))
    clear(plan, table)
    if digits.skips:
        clear(plan, summary)
    starts = Starts(operand((table,)), operand((summary,)))
    status = operand(plan.temporary(("int64",), (sought.most_tiles << digits.table_bits,)))
    tiles = RaggedTiles(found, operand(plan.temporary(("int64",) * len(TilePlace._fields), (sought.most_tiles,))))
    count_segments(plan, sorting, CountSegments(digits, config.capacity), starts, tiles, status)

    # There may be no tile at all, so blocks are few, and each takes tiles until none is left.
    blocks = smaller(sought.most_tiles, plan.chip.multiprocessors * larger(config.blocks, 2))
    _run_passes(plan, sorting, spare, config, blocks, starts, Chain(status, 0, tiles, plan.tickets()))


def _run_passes(
    plan: Plan, sorting: Sorting, spare: Views, config: PassConfig, blocks: int, starts: Starts, chain: Chain
) -> None:
    digits, tile_bytes = config.digits, config.capacity * size_of(config.types)
    planned = sorting.passes(digits.passes, spare, sorting.target)
    swapped = sorting.passes(digits.passes, sorting.target, spare) if digits.skips else planned
    for number, (step, other) in enumerate(zip(planned, swapped, strict=True)):
        stamped = chain._replace(stamp=(number + 1) << PASS_SHIFT)
        arguments = step.arguments(), other.arguments(), number, starts, stamped
        plan.launch(make_pass, config, blocks, config.threads, *arguments, shared=tile_bytes)
