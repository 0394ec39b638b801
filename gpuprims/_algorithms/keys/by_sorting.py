"""Sorting packed keys, a word at a time from the lowest, and numbering the distinct ones by a count of changes."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from ..._device.lazy import load_index, load_one, store_one
from ..._model.axes import Axes
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..copy.items import clear, copy
from ..groups.members import narrowest_type
from ..scan.choose import scan
from ..segments.problem import Members
from ..sort.choose import sort
from ..sort.problem import Sorting
from ..tasks import Task, run_tasks
from .packing import WORD_BITS, Packed, pack, width_of, word_type


class SortedWord(NamedTuple):
    """In sorted order, it is `values[places]`."""

    values: View
    places: View


def _sort_words(plan: Plan, packed: Packed, so_far: View, order: View, highest: View | None = None) -> list[SortedWord]:
    """Sorts the items, stably from the order `so_far`. It gives the words, from the highest.

    `highest` is room for that one, in order.
    """
    count = int(larger(ceil_div(packed.bits, WORD_BITS), 1))
    (arranged,) = plan.temporary((word_type(packed.bits),), order.shape)  # these two serve each word
    ordered = highest or plan.temporary((arranged.type,), order.shape)[0]
    (spare,) = plan.temporary((order.type,), order.shape) if count > 1 else (order,)
    words = []
    for number in range(count):
        bits = larger(smaller(packed.bits - number * WORD_BITS, WORD_BITS), 1)
        arranged, ordered = (View.dense(word_type(bits), order.shape, view.address) for view in (arranged, ordered))

        # Packing reads the keys where they lie, so that only one word has to be gathered.
        (word,) = (arranged,) if count == 1 and so_far.counting else plan.temporary((arranged.type,), order.shape)
        pack(plan, packed, number, word)
        if not so_far.counting:
            arrays = (operand((view.as_bits(),)) for view in (word, so_far, arranged))
            run_tasks(plan, Task(make_gather), order.size, 1, *arrays, number * WORD_BITS, width_of(packed.layout))

        further = order if (count - number) % 2 else spare
        sorting = Sorting.of((word if so_far.counting else arranged, so_far), (ordered, further), 0, descending=False)
        sort(plan, replace(sorting, varying_bits=bits))
        words.append(SortedWord(word, order))
        so_far = further
    return [SortedWord(ordered, View.positions(order.type, order.shape)), *reversed(words[:-1])]


def sort_items(plan: Plan, packed: Packed, earlier: View | None, target: View) -> None:
    """Equal items stay as they are in the order `earlier`. Positions travel in the narrowest type."""
    if not target.size:
        return
    (order,) = plan.temporary((narrowest_type(target.size),), target.shape)
    so_far = View.positions(order.type, order.shape)
    if earlier:
        (so_far,) = plan.temporary((order.type,), order.shape)
        copy(plan, (earlier,), (so_far,))
    _sort_words(plan, packed, so_far, order)
    copy(plan, (order,), (target,))


def rank_items(plan: Plan, packed: Packed, order: View, ranks: View, words: View | None) -> None:
    """`ranks` gets the group of each place in `order`, and `words` its highest word."""
    if not order.size:
        return
    changes = View.scalar(ranks.type).broadcast(ranks.shape, "keys")
    for word in _sort_words(plan, packed, View.positions(order.type, order.shape), order, words):
        arrays = word.values.as_bits(), word.places, changes, ranks
        run_tasks(plan, Task(make_mark), order.size, 1, *(operand((view,)) for view in arrays))
        changes = ranks
    scan(plan, Problem(fold_of("add", (ranks.type,)), Axes((), (0,)), (ranks,), (ranks,), (View.scalar(ranks.type),)))


def number_items(plan: Plan, ranks: View, members: Members, ids: View, firsts: View) -> None:
    """From the ranks and the order, the offsets, each item's group, and each group's first item."""
    if not ranks.size:
        return clear(plan, members.offsets)
    arrays = (operand((view,)) for view in (ranks, members.order, members.offsets, ids, firsts))
    run_tasks(plan, Task(make_number), ranks.size, 1, *arrays, ranks.size)


def make_gather(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def gather(place: int, word: Operand, order: Operand, target: Operand, word_start: int, width: Operand) -> None:
        is_empty = word_start >= load_one(width, 0)
        store_one(target, place, 0 if is_empty else load_index(word, load_index(order, place)))

    return gather


def make_mark(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def mark_change(place: int, word: Operand, places: Operand, earlier: Operand, changes: Operand) -> None:
        """A word is only read where the higher ones have not changed."""
        has_changed = load_one(earlier, place) != 0
        if place > 0 and not has_changed:
            has_changed = load_one(word, load_index(places, place)) != load_one(word, load_index(places, place - 1))
        store_one(changes, place, 1 if has_changed else 0)

    return mark_change


def make_number(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def number_item(
        place: int, ranks: Operand, order: Operand, offsets: Operand, ids: Operand, firsts: Operand, size: int
    ) -> None:
        group, item = load_index(ranks, place), load_index(order, place)
        store_one(ids, item, group)
        if place == 0 or load_index(ranks, place - 1) != group:
            store_one(offsets, group, place)
            store_one(firsts, group, item)
        if place == size - 1:
            store_one(offsets, group + 1, size)

    return number_item
