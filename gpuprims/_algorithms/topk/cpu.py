"""Radix selection on the CPU, a row to each task. `radix_select.py` explains it."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, load_one, make_local, store, store_one
from ..._model.dtypes import SIZES
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..sort.problem import SIGN, make_rank
from .problem import Picking, make_position_of


def pick(plan: Plan, picking: Picking, rows: int, key: str) -> None:
    plan.launch(make_pick_row, key, rows, 4 * picking.candidates.size, picking)


def make_pick_row(key: str, compiler: Compiler) -> Callable:
    width, key_bits = tuning.cpu.DIGIT_BITS, 8 * SIZES[key]
    rank = compiler.jit(make_rank(key))
    position_of = make_position_of(compiler.jit)
    local = make_local(1 << width)
    last_digit = (1 << width) - 1

    @compiler.jit
    def pick_row(row: int, picking: Picking) -> None:
        candidates = picking.candidates
        counts = local()
        keys = at_row(candidates.keys, row)
        order = candidates.order

        # Settle the k-th best rank's digits, until all candidates that start so are wanted.
        prefix = known = 0
        wanted = picking.k
        found = candidates.size
        shift = key_bits - width
        while shift >= 0 and wanted < found:
            for digit in range(last_digit + 1):
                store_one(counts, digit, 0)
            for place in range(candidates.size):
                ranked = rank(load_one(keys, position_of(candidates, row, place)), order)
                digit = (ranked >> shift) & last_digit
                store_one(counts, digit, load_one(counts, digit) + ((ranked & known) == prefix))
            digit = 0
            while load_one(counts, digit) < wanted and digit < last_digit:
                wanted -= load_one(counts, digit)
                digit += 1
            prefix |= digit << shift
            known |= last_digit << shift
            found = load_one(counts, digit)
            shift -= width

        # Keep those that are better, and the first of the equal.
        taken = 0
        for place in range(candidates.size):
            position = position_of(candidates, row, place)
            bits = load_one(keys, position)
            start = rank(bits, order) & known
            if ((start ^ SIGN) < (prefix ^ SIGN) or (start == prefix and wanted > 0)) and taken < picking.k:
                store(at_row(picking.best, row), taken, (bits, position))
                taken += 1
                wanted -= start == prefix

    return pick_row
