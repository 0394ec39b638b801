"""Codes for wide keys of which few are distinct, such as dates or sparse ids, on the CPU, whose sort is slow.

A hash table gives each new word the next code, and only the distinct words are sorted. The rest is `by_table.py`'s.
"""

from collections.abc import Callable

import numpy as np

from ... import _tuning as tuning
from ..._device.lazy import load_index, store_one
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import larger, smaller
from ..._model.views import View, Views
from ..copy.items import clear, copy
from ..sort.choose import sort_positions
from .packing import WORD_BITS, Packed, pack

_GOLDEN = 0x9E3779B97F4A7C15  # 2^64 over the golden ratio: a product's top bits depend on all of the word


def suits(bits: int, size: int) -> bool:
    return bits <= WORD_BITS and size >= tuning.keys.FEWEST_HASHED


def most_distinct(size: int) -> int:
    return larger(smaller(size // tuning.keys.ITEMS_FOR_A_HASHED_KEY, tuning.keys.MOST_HASHED_KEYS), 1)


def hash_items(plan: Plan, packed: Packed, codes: View, distinct: View, count: Views) -> None:
    """If `distinct` has too little room, or the words collide too often, it gives up with a count of 0."""
    slot_bits = distinct.size.bit_length() + 1
    (words,), (slots,) = plan.temporary(("int64",), codes.shape), plan.temporary(("int32",), (1 << slot_bits,))
    pack(plan, packed, 0, words)
    clear(plan, slots)
    arrays = operand((words,)), operand((slots,)), operand((codes,)), operand((distinct.as_bits(),)), operand(count)
    plan.launch(make_hash, tuning.keys.MOST_PROBES, 1, codes.size, *arrays, codes.size, distinct.size, slot_bits)


def rank_codes(plan: Plan, distinct: View, numbers: View) -> None:
    """As `Table.numbers`. Sorting a permutation inverts it."""
    (order,) = plan.temporary((numbers.type,), distinct.shape)
    sort_positions(plan, distinct, order, 0, descending=False)
    sort_positions(plan, order, numbers.sliced(0, 0, distinct.size), 0, descending=False)
    copy(plan, (View.number(distinct.size),), (numbers.sliced(0, distinct.size, 1),))


def make_hash(most_probes: int, compiler: Compiler) -> Callable:
    @compiler.jit
    def find_slot(word: int, slots: Operand, distinct: Operand, slot_bits: int) -> int:
        """The word's own, or else an empty one, or else -1. A slot holds a code plus one."""
        slot = int(np.int64((np.uint64(word) * np.uint64(_GOLDEN)) >> np.uint64(WORD_BITS - slot_bits)))
        for _ in range(most_probes):
            held = load_index(slots, slot)
            if not held or load_index(distinct, held - 1) == word:
                return slot
            slot = (slot + 1) & ((1 << slot_bits) - 1)
        return -1

    @compiler.jit
    def hash_words(
        _: int, words: Operand, slots: Operand, codes: Operand, distinct: Operand, count: Operand, size: int, room: int,
        slot_bits: int,
    ) -> None:  # fmt: skip
        found = 0
        for item in range(size):
            word = load_index(words, item)
            slot = find_slot(word, slots, distinct, slot_bits)
            if slot < 0 or (found == room and not load_index(slots, slot)):
                found = 0
                break
            if not load_index(slots, slot):
                store_one(distinct, found, word)
                found += 1
                store_one(slots, slot, found)
            store_one(codes, item, load_index(slots, slot) - 1)
        store_one(count, 0, found)

    return hash_words
