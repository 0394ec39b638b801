"""Folding many terms of a sum in any order at once. `_model/any_order.py` explains its state.

Term by term, each must find its own place and then be lined up with the total. A thread with a stretch of them finds
the highest place once, and then needs a few float32 or float64 operations for each digit, with no branch.
"""

from collections.abc import Callable

import numpy as np

from .._model.folds import Fold
from .._model.operands import Operand
from .._model.rebuild import Compiler
from .folds import State, compile_fold, compile_transform
from .memory import load, make_blank, make_cast, make_from_bits, truncated

MOST_AT_ONCE = 256  # terms, whose digits an int32 can add up


def adds_at_once(fold: Fold) -> bool:
    return bool(fold.digits) and not (fold.masked or fold.heads)


def make_add_terms(fold: Fold, compiler: Compiler) -> Callable:
    assert fold.digits
    jit, compiled, digits = compiler.jit, compile_fold(fold, compiler), fold.digits
    lift, combine, as_state = compiled.lift, compiled.combine, compiled.convert
    bits, kept, shift, bias, fraction_bits = digits.bits, digits.kept, digits.shift, digits.bias, digits.fraction_bits
    integer = digits.type.replace("float", "int")
    as_float, as_word, as_digit = make_cast(digits.type), make_cast(integer), make_cast("int32")
    from_bits, no_sums = make_from_bits(digits.type), make_blank(("int32",) * kept)
    float_type, word_type, unsigned = np.dtype(digits.type).type, np.dtype(integer).type, np.iinfo(integer).max
    transform = compile_transform(fold.transform, compiler) if fold.transform else jit(lambda item: item)
    radix = float_type(1 << bits)

    @jit
    def one_by_one(source: Operand, first: int, count: int, step: int) -> State:
        state, done = lift(load(source, first), 0), 1
        while done < count:
            state = combine(state, lift(load(source, first + done * step), 0))
            done += 1
        return state

    @jit
    def add_terms(source: Operand, first: int, count: int, step: int) -> State:
        # Find the highest place. Floats' magnitudes are in the order of their bits.
        largest = as_word(0)
        for k in range(count):
            term = float_type(as_float(transform(load(source, first + k * step))[0]))
            largest = max(largest, as_word(term.view(word_type) & unsigned))
        if largest >> fraction_bits > 2 * bias:  # an infinity or a NaN
            return one_by_one(source, first, count, step)
        place = (max(largest >> fraction_bits, 1) + shift) // bits

        # Scale that place's digit to the units, by two factors, since one might be out of range.
        scale = bias + shift - bits * place
        first_factor = from_bits((bias + (scale >> 1)) << fraction_bits)
        second_factor = from_bits((bias + scale - (scale >> 1)) << fraction_bits)

        # Peel off each digit. Every operation is exact, but on what lies below the last.
        sums = no_sums()
        for k in range(count):
            rest = as_float(transform(load(source, first + k * step))[0]) * first_factor * second_factor
            for _ in range(kept):
                digit = truncated(rest)
                sums = sums[1:] + (as_digit(sums[0] + digit),)
                rest = (rest - as_float(digit)) * radix
        return as_state((place,) + sums)

    return add_terms
