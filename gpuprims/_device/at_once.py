"""Folding many terms at once, for the folds whose combining is mostly lining two states up.

A thread looks over its terms for what they are all measured from: a highest place, a mean or a maximum. A second pass
then needs a few plain operations for each. A GPU holds the terms in registers, and a CPU reads them twice, in vectors.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._model.any_order import BEYOND
from .._model.folds import AtOnce, Digits, Fold
from .._model.operands import Operand
from .._model.rebuild import Compiler, Jit
from .folds import State, compile_fold, compile_transform
from .memory import load, make_blank, make_cast, make_convert, make_from_bits, make_repeat, shifted, whole_units


class Recipe(NamedTuple):
    fold_terms: Callable  # (terms, count) -> state, not yet cast
    padding: float  # a term that counts for nothing


def _digits(digits: Digits, given_at: Callable, jit: Jit) -> Recipe:
    """`_model/any_order.py` explains the state."""
    bits, kept, shift, bias, fraction_bits = digits.bits, digits.kept, digits.shift, digits.bias, digits.fraction_bits
    integer = digits.type.replace("float", "int")
    as_word, as_digit, from_bits = make_cast(integer), make_cast("int32"), make_from_bits(digits.type)
    real, word, unsigned = np.dtype(digits.type).type, np.dtype(integer).type, np.iinfo(integer).max
    no_sums, one_place_down = make_blank(("int32",) * kept), real(2.0**-bits)
    or_zero = jit(lambda term: term if term == term else real(0))
    term_at = jit(lambda terms, k: or_zero(given_at(terms, k))) if digits.skips_nan else given_at

    @jit
    def add_terms(terms: Any, count: int) -> State:
        # Find the highest place. Floats' magnitudes are in the order of their bits.
        largest, sums = as_word(0), no_sums()
        for k in range(count):
            largest = max(largest, as_word(real(term_at(terms, k)).view(word) & unsigned))
        exponent = as_digit(largest >> fraction_bits)
        if exponent > 2 * bias:
            is_above = is_below = False
            for k in range(count):
                is_above |= not term_at(terms, k) < real(math.inf)
                is_below |= not term_at(terms, k) > real(-math.inf)
            return (as_digit(BEYOND), as_digit(is_above), as_digit(is_below)) + sums[2:]
        place = as_digit(np.uint32(max(exponent, 1) + shift) // np.uint32(bits))

        # Scale that place's digit to the units, by two factors, since one might be out of range.
        scale = as_digit(bias + shift - bits * place)
        first_factor = from_bits((bias + (scale >> 1)) << fraction_bits)
        second_factor = from_bits((bias + scale - (scale >> 1)) << fraction_bits)

        # Peel off each digit. Every operation is exact, but on what lies below the last.
        for k in range(count):
            term, unit = term_at(terms, k), real(1)
            rest, sign = abs(term) * first_factor * second_factor, -1 if term < real(0) else 1
            for _ in range(kept):
                digit, peeled = whole_units(rest, unit)
                sums = sums[1:] + (as_digit(sums[0] + sign * digit),)
                rest, unit = rest - peeled, unit * one_place_down
        return (place,) + sums

    return Recipe(add_terms, 0.0)


def _moments(name: str, term_at: Callable, jit: Jit) -> Recipe:
    """Of the terms that are not NaN."""
    real = np.dtype(name).type

    @jit
    def find_moments(terms: Any, count: int) -> State:
        first, numbers, total, squares = real(math.nan), real(0), real(0), real(0)
        for k in range(count):
            term = term_at(terms, k)
            first = first if first == first else term
            if term == term:
                numbers, total = numbers + real(1), total + (term - first)
        mean = total / max(numbers, real(1))
        for k in range(count):
            term = term_at(terms, k)
            if term == term:
                deviation = term - first - mean
                squares += deviation * deviation
        return numbers, first, mean, squares

    return Recipe(find_moments, math.nan)


def _exponentials(name: str, term_at: Callable, jit: Jit) -> Recipe:
    real = np.dtype(name).type

    @jit
    def add_exponentials(terms: Any, count: int) -> State:
        largest, others, ties = term_at(terms, 0), real(0), real(-1)
        for k in range(count):
            largest = max(largest, term_at(terms, k))
        for k in range(count):
            term = term_at(terms, k)
            power = math.exp(term - largest)
            others, ties = (others, ties + real(1)) if term == largest else (others + power, ties)
        return largest, others + ties

    return Recipe(add_exponentials, -math.inf)


def _recipe(fold: Fold, term_at: Callable, jit: Jit) -> Recipe:
    if isinstance(fold.at_once, Digits):
        return _digits(fold.at_once, term_at, jit)
    return (_moments if fold.at_once == AtOnce.MOMENTS else _exponentials)(fold.types[-1], term_at, jit)


def make_fold_at_once(fold: Fold, compiler: Compiler) -> Callable:
    jit, combine, as_state = compiler.jit, compile_fold(fold, compiler).combine, make_convert(fold.state)
    name = fold.at_once.type if isinstance(fold.at_once, Digits) else fold.types[-1]
    transform = compile_transform(fold.transform, compiler) if fold.transform else jit(lambda item: item)
    as_term, blank = make_cast(name), make_blank(fold.state)
    load_term = jit(lambda source, at: as_term(transform(load(source, at))[0]))

    if compiler.on_gpu:
        group = tuning.tasks.at_once(np.dtype(name).itemsize, isinstance(fold.at_once, Digits))
        fold_terms, padding = _recipe(fold, jit(lambda terms, k: terms[k][0]), jit)
        repeat = make_repeat(group)

        @jit
        def fold_group(source: Operand, first: int, count: int, step: int) -> State:
            terms = repeat((as_term(padding),))
            if count >= group:
                for k in range(group):
                    terms = shifted(terms, (load_term(source, first + k * step),))
            else:
                for k in range(group):
                    terms = shifted(terms, (load_term(source, first + k * step) if k < count else as_term(padding),))
            return as_state(fold_terms(terms, group))
    else:
        group = tuning.tasks.CHUNK  # an int32 can add up the digits of so many
        fold_terms, _ = _recipe(fold, jit(lambda terms, k: load_term(terms[0], terms[1] + k)), jit)
        fold_group = jit(lambda source, first, count, _: as_state(fold_terms((source, first), min(count, group))))

    as_count = make_cast("int32" if compiler.on_gpu else "int64")

    @jit
    def fold_at_once(source: Operand, first: int, count: int, step: int) -> State:
        """Of `count` items, `step` apart. On a CPU the step is 1."""
        state, done = blank(), as_count(0)
        while done < count:
            part = fold_group(source, first + done * step, as_count(count - done), step)
            state, done = combine(state, part) if done else part, as_count(done + group)
        return state

    return fold_at_once
