"""Packing each item's keys into one long number, whose order is theirs, with the first key in the highest bits.

A key's field holds its distance from the least key, less the trailing zeros that all have. The number is cut into
words of 64 bits, and a field may lie across a cut. The layout stays on the device, so nothing here waits.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    load,
    load_index,
    load_one,
    make_load_group,
    make_repeat,
    shifted,
    store,
    store_group,
    store_one,
)
from ..._model.axes import Axes
from ..._model.dtypes import Types, kind, size_of
from ..._model.folds import Fold
from ..._model.functions import Function
from ..._model.operands import Operand, operand
from ..._model.operators import function_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.views import View, Views
from ..copy.items import clear
from ..reduce.choose import reduce
from ..sort.problem import SIGN
from ..tasks import Task, run_tasks
from .ordinals import LARGEST, as_read, make_ordinal

WORD_BITS = 64
_RANGE = ("int64",) * 3  # of a key's ordinals: the least, the greatest, and the bits that any has set


class Field(NamedTuple):
    """It holds `((ordinal ^ flip) - least) >> zeros`."""

    flip: int
    least: int
    zeros: int
    start: int  # its lowest bit's place in the number
    width: int


class Packed(NamedTuple):
    keys: Views  # 1-D
    layout: View  # each member of `Field` for all keys in turn, and last the number's width
    bits: int  # at least that width


class Marks(NamedTuple):
    """An entry for each word that could be."""

    are_seen: Operand  # zeros at first
    witnesses: Operand  # an item that has the word. Which one may change from run to run


class PackConfig(NamedTuple):
    keys: Types
    group: int  # items that are loaded at once
    stretch: int  # items in a task
    marks: bool


def layout_size(keys: int) -> int:
    return len(Field._fields) * keys + 1


def most_bits(keys: Views) -> int:
    """That keys of these types can need."""
    return sum(1 if key.type == "bool" else 8 * size_of([key.type]) for key in keys)


def word_type(bits: int) -> str:
    """The narrowest that holds so many."""
    return next((f"uint{room}" for room in (8, 16, 32) if bits <= room), "uint64")


def width_of(layout: View) -> Operand:
    return operand((layout.sliced(0, layout.size - 1, 1),))


def _fields(layout: View, keys: int) -> Operand:
    return operand(tuple(layout.sliced(0, member * keys, keys) for member in range(len(Field._fields))))


def _range_fold(key: str) -> Fold:
    ordinal = make_ordinal(key)
    combine = tuple(function_of(op, "int64") for op in ("min", "max", "or"))
    thrice = Function.of(lambda bits: (ordinal(bits), ordinal(bits), ordinal(bits)))
    return Fold(_RANGE, combine, lift=thrice, read=("int64",), commutative=True)


def lay_out(plan: Plan, keys: Views, descending: int, layout: View) -> None:
    """Finds the keys' ranges, and gives each its field. Key k is descending if bit k of `descending` is set."""
    if not keys[0].size:
        return clear(plan, layout)
    ranges, blank = plan.temporary(_RANGE, (len(keys),)), tuple(map(View.scalar, _RANGE))
    for number, key in enumerate(keys):
        own = tuple(view.sliced(0, number, 1) for view in ranges)
        reduce(plan, Problem(_range_fold(key.type), Axes((), (0,)), (as_read(key),), own, blank))
    found = _fields(layout, len(keys)), width_of(layout)
    run_tasks(plan, Task(make_lay_out), 1, 1, operand(ranges), len(keys), descending, *found)


def pack(plan: Plan, packed: Packed, word: int, target: View, marks: Marks | None = None) -> None:
    """Word 0 is the lowest. It can also mark the words that occur."""
    group = (
        tuning.keys.BYTES_PACKED if plan.gpu and len(packed.keys) == 1 and target.type == "int8" else tuning.keys.GROUP
    )
    stretch = group if plan.gpu else tuning.keys.CPU_STRETCH
    config = PackConfig(tuple(key.type for key in packed.keys), group, stretch, marks is not None)
    arrays = operand(tuple(map(as_read, packed.keys))), _fields(packed.layout, len(packed.keys))
    arguments = *arrays, word * WORD_BITS, operand((target.as_bits(),)), target.size, marks or 0
    run_tasks(plan, Task(make_pack, config), ceil_div(target.size, config.stretch), config.stretch, *arguments)


def can_unpack(packed: Packed) -> bool:
    """Equal floats may differ in their bits, so a word cannot give one back."""
    return all(key.type != "uint64" and kind(key.type) != "f" for key in packed.keys) and packed.bits <= WORD_BITS


def unpack(plan: Plan, layout: View, words: View, places: View, keys: Views) -> None:
    """The keys in the words at these places."""
    arrays = _fields(layout, len(keys)), operand((words.as_bits(),)), operand((places,)), operand(keys)
    run_tasks(plan, Task(make_unpack, len(keys)), keys[0].size, len(keys), *arrays)


def make_lay_out(_: None, compiler: Compiler) -> Callable:
    @compiler.jit
    def lay_out_fields(_: int, ranges: Operand, keys: int, descending: int, fields: Operand, total: Operand) -> None:
        start = 0
        for key in range(keys - 1, -1, -1):
            least, greatest, any_set = load(ranges, key)
            flip, zeros, width = 0, 0, 0
            if (descending >> key) & 1:
                flip, least, greatest = -1, ~greatest, ~least
            while zeros < WORD_BITS - 1 and not (any_set >> zeros) & 1:
                zeros += 1
            if least < 0 and greatest > LARGEST + least:  # distances would overflow, so the ordinal is made unsigned
                flip, least, width = flip ^ SIGN, 0, WORD_BITS - zeros
            else:
                while (greatest - least) >> (zeros + width):
                    width += 1
            store(fields, key, (flip, least, zeros, start, width))
            start += width
        store_one(total, 0, start)

    return lay_out_fields


def _make_cut(jit: Jit) -> Callable:
    @jit
    def cut(fields: Operand, key: int, word_start: int) -> tuple:
        """A key's part of one word is `((((ordinal ^ flip) - least) >> right) & mask) << left`."""
        field = Field(*load(fields, key))
        first = max(field.start, word_start)
        width = min(field.start + field.width, word_start + WORD_BITS) - first
        mask = 0 if width <= 0 else -1 if width == WORD_BITS else ~(-1 << width)
        right = min(field.zeros + first - field.start, WORD_BITS - 1)
        left = min(first - word_start, WORD_BITS - 1)
        return field.flip, field.least, right, mask, left

    return cut


def _make_join(keys: Types, jit: Jit) -> Callable:
    """`join(item, cuts)` is the word. The keys differ in type, so each has a function, which calls the one before."""
    if not keys:
        return jit(lambda item, cuts: 0)
    join_earlier, ordinal, key = _make_join(keys[:-1], jit), jit(make_ordinal(keys[-1])), len(keys) - 1

    @jit
    def join(item: tuple, cuts: tuple) -> int:
        flip, least, right, mask, left = cuts[key]
        distance = (ordinal(item[key]) ^ flip) - least
        return join_earlier(item, cuts) | (((distance >> right) & mask) << left)

    return join


def _make_mark(config: PackConfig, jit: Jit) -> Callable:
    group = config.group
    if not config.marks:
        return jit(lambda marks, words, target, first, count: None)

    @jit
    def mark(marks: Marks, words: tuple, target: Operand, first: int, count: int) -> None:
        """Threads may race, and any may win. Looking first keeps a common word's line shared between the caches."""
        are_seen = 1  # with no store between them, these looks are in flight together
        for k in range(group):
            are_seen &= load_one(marks.are_seen, words[k][0])
        for at in range(first, first if are_seen else first + min(count, group)):
            if not load_one(marks.are_seen, load_one(target, at)):
                store_one(marks.are_seen, load_one(target, at), 1)
                store_one(marks.witnesses, load_one(target, at), at)

    return mark


def make_pack(config: PackConfig, compiler: Compiler) -> Callable:
    keys, group, stretch = len(config.keys), config.group, config.stretch
    cut, join, mark = _make_cut(compiler.jit), _make_join(config.keys, compiler.jit), _make_mark(config, compiler.jit)
    load_group, for_items, for_keys = make_load_group(group), make_repeat(group), make_repeat(keys)

    @compiler.jit
    def pack_items(
        task: int, source: Operand, fields: Operand, word_start: int, target: Operand, size: int, marks: Marks
    ) -> None:
        cuts = for_keys((0, 0, 0, 0, 0))
        for key in range(keys):
            cuts = shifted(cuts, cut(fields, key, word_start))
        highest = Field(*load(fields, 0))
        is_empty = word_start >= highest.start + highest.width  # then no key is read

        for turn in range(stretch // group):
            first = task * stretch + turn * group
            count = 0 if is_empty else size - first
            items = load_group(source, first, count)
            words = for_items((0,))
            for k in range(group):
                words = shifted(words, (join(items[k], cuts) if k < count else 0,))
            store_group(target, first, size - first, words)
            mark(marks, words, target, first, size - first)

    return pack_items


def make_unpack(count: int, compiler: Compiler) -> Callable:
    for_keys = make_repeat(count)

    @compiler.jit
    def unpack_item(task: int, fields: Operand, words: Operand, places: Operand, target: Operand) -> None:
        word, keys = load_index(words, load_index(places, task)), for_keys(0)
        for key in range(count):
            field = Field(*load(fields, key))
            mask = -1 if field.width == WORD_BITS else ~(-1 << field.width)
            distance = ((word >> min(field.start, WORD_BITS - 1)) & mask) << field.zeros
            keys = shifted(keys, (distance + field.least) ^ field.flip)
        store(target, task, keys)

    return unpack_item
