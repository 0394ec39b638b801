"""A quantile lies between two of a row's items, and finding those needs no sort. The result is the same by any way.

A very short row is held by one thread. Any other is narrowed down by digits, which `digits.py` explains.
"""

from ... import _tuning as tuning
from ..._model.plan import Plan
from ..topk.in_registers import HeldRow
from . import blocks, cpu, short_rows
from .problem import BATCH, Quantiles


def find_quantiles(plan: Plan, quantiles: Quantiles) -> None:
    longest_held = tuning.topk.LONGEST_IN_REGISTERS if plan.gpu else tuning.quantile.LONGEST_HELD_ON_A_CPU
    batches = [quantiles.rows(first) for first in range(0, len(quantiles.fractions), BATCH)]
    if quantiles.length <= longest_held:
        short_rows.find(plan, batches, HeldRow.of(quantiles.values.type, quantiles.length))
    else:
        (blocks if plan.gpu else cpu).find(plan, batches, quantiles.values.type)
