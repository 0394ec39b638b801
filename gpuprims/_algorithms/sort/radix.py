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
from ..copy.items import clear
from .digits import SUMMARY_WORDS, Digits, count_digits
from .problem import Sorting
from .radix_pass import PASS_SHIFT, Chain, PassConfig, Starts, make_pass


def _pass_config(plan: Plan, sorting: Sorting, digits: Digits) -> PassConfig:
    types = tuple(view.type for view in sorting.target)
    is_roomy = plan.chip.shared_bytes >= tuning.sort.ROOMY_SHARED_BYTES
    shape = tuning.sort.WIDE_RADIX_SHAPE if is_roomy and size_of(types) > 4 else tuning.sort.RADIX_SHAPE
    items = min(shape.max_bytes // (shape.threads * size_of(types)), shape.max_items)
    return PassConfig(digits, types, shape.threads, items, shape.blocks if is_roomy else 1)


def _cut_digits(sorting: Sorting) -> Digits:
    """As few as will do, of equal width."""
    table_bits = tuning.sort.DIGIT_BITS
    key_bits = int(sorting.bits) - sorting.low_bit
    width = ceil_div(key_bits, ceil_div(key_bits, table_bits))
    width = max(width, min(tuning.sort.NARROWEST_DIGIT, table_bits))
    skips = sorting.key in tuning.sort.SKIPPING_KEYS or (sorting.varying_bits is not None and key_bits >= 32)
    return Digits(sorting.key, table_bits, width, ceil_div(key_bits, width), skips, sorting.low_bit)


def sort(plan: Plan, sorting: Sorting) -> None:
    digits = _cut_digits(sorting)
    bits, passes = digits.table_bits, digits.passes
    rows = sorting.row_count
    spare = sorting.spare(plan, passes)

    # Skipping a pass makes the others write to the other array, so the two must be laid out alike.
    layouts = {replace(sorting, target=views).arguments().target.accesses for views in (spare, sorting.target)}
    digits = digits._replace(skips=digits.skips and len(layouts) == 1)
    config = _pass_config(plan, sorting, digits)
    capacity = config.threads * config.items
    tiles = ceil_div(sorting.length, capacity)

    # One launch clears the table of starts, the status words and the summary.
    sizes = (rows * passes) << bits, (rows * tiles) << bits, SUMMARY_WORDS
    (cleared,) = plan.temporary(("int64",), (sum(sizes),))
    table, status, summary = (cleared.sliced(0, sum(sizes[:k]), sizes[k]) for k in range(3))
    clear(plan, cleared)
    count_digits(plan, sorting, digits, table, summary)

    planned = sorting.passes(passes, spare, sorting.target)
    swapped = sorting.passes(passes, sorting.target, spare) if digits.skips else planned
    starts = Starts(operand((table,)), operand((summary,)))
    tile_bytes = capacity * size_of(config.types)
    tickets = plan.tickets()
    for number, (step, other) in enumerate(zip(planned, swapped, strict=True)):
        chain = Chain(operand((status,)), (number + 1) << PASS_SHIFT, divisor(tiles), tickets)
        arguments = step.arguments(), other.arguments(), number, starts, chain
        plan.launch(make_pass, config, rows * tiles, config.threads, *arguments, shared=tile_bytes)
