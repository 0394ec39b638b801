"""Radix selection on the CPU, a row to each task. `radix_select.py` explains it."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import at_row, load, make_local, store
from ..._model.dtypes import SIZES
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..sort.problem import make_rank
from .problem import SIGN, Picking, make_position_of


def pick(plan: Plan, picking: Picking, rows: int, key: str) -> None:
    plan.launch(make_pick_row, key, rows, 4 * picking.candidates.size, picking)


def make_pick_row(key: str, compiler: Compiler) -> Callable:
    width, key_bits = tuning.cpu.DIGIT_BITS, 8 * SIZES[key]
    rank, position_of, local = compiler.jit(make_rank(key)), make_position_of(compiler.jit), make_local(1 << width)
    last_digit = (1 << width) - 1

    @compiler.jit
    def pick_row(row: int, picking: Picking) -> None:
        candidates, counts = picking.candidates, local()
        keys, order = at_row(candidates.keys, row), candidates.order

        # Settle the k-th best rank's digits, until all candidates that start so are wanted.
        prefix, known, wanted, found, shift = 0, 0, picking.k, candidates.size, key_bits - width
        while shift >= 0 and wanted < found:
            for digit in range(last_digit + 1):
                store(counts, digit, (0,))
            for place in range(candidates.size):
                ranked = rank(load(keys, position_of(candidates, row, place))[0], order)
                digit = ranked >> shift & last_digit
                store(counts, digit, (load(counts, digit)[0] + (ranked & known == prefix),))
            digit = 0
            while load(counts, digit)[0] < wanted and digit < last_digit:
                wanted, digit = wanted - load(counts, digit)[0], digit + 1
            prefix, known = prefix | digit << shift, known | last_digit << shift
            found, shift = load(counts, digit)[0], shift - width

        taken = 0
        for place in range(candidates.size):
            position = position_of(candidates, row, place)
            (bits,) = load(keys, position)
            start = rank(bits, order) & known
            if (start ^ SIGN < prefix ^ SIGN or (start == prefix and wanted > 0)) and taken < picking.k:
                store(at_row(picking.best, row), taken, (bits, position))
                taken, wanted = taken + 1, wanted - (start == prefix)

    return pick_row
