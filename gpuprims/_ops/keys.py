"""The ops behind `lexsort`, `isin`, `group_by` and `unique`'s rows. `numbering.py` joins them up.

Keys are the 1-D arrays `keys`, and then a turn's worth of the columns of `rows`, from `column` on. The rows lie along
the option `axis`.
"""

import math

from .. import _tuning as tuning
from .._algorithms.copy.items import copy
from .._algorithms.groups.members import narrowest_type, sort_members
from .._algorithms.groups.spread import spread
from .._algorithms.keys import by_hashing, by_sorting, by_table, membership, packing
from .._algorithms.segments.problem import Ids, Members
from .._backends.protocol import HOST
from .._model import dtypes
from .._model.sizes import larger, smaller
from .._model.views import View, Views
from .._runtime.call import UNKNOWN, Call
from .._runtime.op import INDICES, INPUT, LENGTH, declare_op
from .held_groups import last_of

_KEYS = {"keys": INPUT, "rows": INPUT, "column": LENGTH}


def _given_keys(call: Call) -> Views:
    views = call.views("keys")
    for slot, view in zip(call.slots("keys"), views, strict=True):
        name = call.arguments[slot].name
        if dtypes.kind(view.type) == "c":
            raise TypeError(f"{name} has type {view.type}; it must hold bool, integers or real floats")
        if len(view.shape) != 1 or view.shape != views[0].shape:
            raise ValueError(f"{name} has shape {view.shape}; keys must be 1-D, and of one length")
    return views


def _rows_first(view: View, axis: int) -> View:
    return view.transposed([axis, *range(axis), *range(axis + 1, len(view.shape))])


def _column(rows: View, number: int) -> View:
    """Columns are numbered in C order."""
    for axis in range(len(rows.shape) - 1, 0, -1):
        place, number = number % rows.shape[axis], number // rows.shape[axis]
        rows = rows.sliced(axis, place, 1)
    return rows.transposed([0])


def _keys_of(call: Call, axis: int) -> Views:
    if not call.has("rows"):
        return _given_keys(call)
    rows, first = _rows_first(call.array("rows"), axis), call.sizes["column"]
    count = int(smaller(math.prod(rows.shape[1:]) - first, tuning.keys.MOST_KEYS))
    columns = tuple(_column(rows, first + number) for number in range(count))
    keys = _given_keys(call) if call.has("keys") else ()
    return keys + columns or (View.number(0, rows.shape[:1]),)  # rows with no columns are all equal


def _packed(call: Call, axis: int) -> packing.Packed:
    """To compile ahead, lengths are tried that no data could give."""
    keys = _keys_of(call, axis)
    return packing.Packed(keys, call.array("layout"), smaller(call.sizes["bits"], packing.most_bits(keys)))


# Packing and sorting


@declare_op(**_KEYS)
def lay_out(call: Call, *, axis: int, descending: int) -> None:
    keys = _keys_of(call, axis)
    call.then(packing.lay_out, keys, descending, *call.targets(("int64",), (packing.layout_size(len(keys)),)))


@declare_op(layout=INPUT)
def count_bits(call: Call) -> None:
    """Waits, and returns an array with no bytes, whose length is the packed keys' width."""
    call.targets(("uint8",), (last_of(call, call.array("layout"), 0), 0))


@declare_op(keys=INPUT, layout=INPUT, order=INPUT)
def sort_items(call: Call) -> None:
    """A GPU is not waited for: it sorts every word that the types could need, and skips the digits that are empty."""
    keys, layout = _given_keys(call), call.array("layout")
    earlier = call.array("order") if call.has("order") else None
    most = packing.most_bits(keys)
    bits = smaller(last_of(call, layout, 0), most) if call.device == HOST and call.library.can_wait else most
    (target,) = call.targets(("int64",), keys[0].shape)
    call.then(by_sorting.sort_items, packing.Packed(keys, layout, bits), earlier, target)


# Numbering by sorting


@declare_op(**_KEYS, layout=INPUT, bits=LENGTH)
def rank_items(call: Call, *, axis: int) -> None:
    """Returns the order, the ranks, and the sorted words if the keys can be read off those."""
    packed = _packed(call, axis)
    shape = packed.keys[0].shape
    order, ranks = (call.result(narrowest_type(shape[0]), shape) for _ in range(2))
    words = call.result(packing.word_type(packed.bits).removeprefix("u"), shape) if packing.can_unpack(packed) else None
    call.returns((order, ranks, words))
    call.then(by_sorting.rank_items, packed, order, ranks, words)


@declare_op(order=INPUT, ranks=INPUT)
def number_by_ranks(call: Call) -> None:
    """Waits for the number of groups. Returns the ids, each group's first item, and the offsets."""
    order, ranks = call.array("order"), call.array("ranks")
    groups = last_of(call, ranks, 1) if ranks.size else 0
    ids, firsts = call.result(narrowest_type(groups), order.shape), call.result(order.type, (groups,))
    offsets = call.result(order.type, (groups if groups is UNKNOWN else groups + 1,))
    call.returns((ids, firsts, offsets))
    call.then(by_sorting.number_items, ranks, Members(offsets, order), ids, firsts)


# Numbering through a table


@declare_op(**_KEYS, layout=INPUT, bits=LENGTH)
def fill_table(call: Call, *, axis: int) -> None:
    packed = _packed(call, axis)
    shape, entries = packed.keys[0].shape, 1 << smaller(packed.bits, tuning.keys.MOST_TABLE_BITS)
    codes, numbers = call.result(narrowest_type(entries - 1, 8), shape), call.result("int32", (entries + 1,))
    witnesses = call.result(narrowest_type(shape[0]), (entries,))
    call.returns((codes, numbers, witnesses))
    call.then(by_table.fill_table, packed, by_table.Table(codes, numbers, witnesses))


@declare_op(**_KEYS, layout=INPUT, bits=LENGTH)
def hash_items(call: Call, *, axis: int) -> None:
    """On the host. Returns each item's code and each code's word; there is no word if too many are distinct."""
    packed = _packed(call, axis)
    size = packed.keys[0].size
    codes, words = call.result("int32", (size,)), call.result("uint64", (by_hashing.most_distinct(size),))
    call.returns((codes, words))
    call.then(by_hashing.hash_items, packed, codes, words, call.count((words,)))


@declare_op(words=INPUT)
def rank_codes(call: Call) -> None:
    words = call.array("words")
    call.then(by_hashing.rank_codes, words, *call.targets(("int32",), (words.size + 1,)))


@declare_op(codes=INPUT, numbers=INPUT, witnesses=INPUT)
def number_by_table(call: Call, *, wants_ids: bool, wants_members: bool) -> None:
    """Waits for the number of groups. Returns the ids, an item of each group, the offsets and the order, if wanted.

    The members give the samples, and then no witnesses are needed.
    """
    codes, numbers = call.array("codes"), call.array("numbers")
    groups, places = last_of(call, numbers, 0), narrowest_type(codes.size)
    samples = call.result(places, (groups,))
    ids = call.result(narrowest_type(groups, 16), codes.shape) if wants_ids or wants_members else None
    if ids:
        call.then(by_table.number_items, codes, numbers, ids)
    if not (ids and wants_members):
        call.returns((ids, samples, None, None))
        return call.then(by_table.find_samples, numbers, call.array("witnesses"), samples)
    offsets, order = call.result(places, (groups if groups is UNKNOWN else groups + 1,)), call.result(places, ids.shape)
    call.returns((ids, samples, offsets, order))
    call.then(sort_members, Ids(ids, groups), Members(offsets, order))
    call.then(lambda plan: spread(plan, offsets.sliced(0, 0, groups), (order,), (samples,)))


# Using the groups


@declare_op(keys=INPUT, places=INDICES)
def take_keys(call: Call) -> None:
    keys, places = _given_keys(call), call.array("places")
    call.then(spread, places, keys, call.targets(call.types("keys"), places.shape, call.is_tuple("keys")))


@declare_op(keys=INPUT, layout=INPUT, words=INPUT, offsets=INDICES)
def unpack_keys(call: Call) -> None:
    """Each group's. The words are read in order, where `take_keys` would fetch a cache line for each key."""
    offsets = call.array("offsets")
    starts = offsets.sliced(0, 0, larger(offsets.size - 1, 0))
    target = call.targets(call.types("keys"), starts.shape, tupled=True)
    call.then(packing.unpack, call.array("layout"), call.array("words"), starts, target)


@declare_op(keys=INPUT)
def copy_keys(call: Call) -> None:
    given = _given_keys(call)
    target = call.targets(call.types("keys"), given[0].shape, call.is_tuple("keys"))
    call.then(copy, *(tuple(view.as_bits() for view in views) for views in (given, target)))


@declare_op(x=INPUT, places=INDICES, ids=INDICES)
def take_distinct(call: Call, *, axis: int, return_index: bool, return_inverse: bool) -> None:
    """The rows of `x` at `places`; then those places, and the ids, as int64."""
    x, places = call.array("x"), call.array("places")
    distinct = call.result(x.type, (*x.shape[:axis], places.size, *x.shape[axis + 1 :]))
    call.then(spread, places, (_rows_first(x, axis),), (_rows_first(distinct, axis),))
    narrow = [call.array(name) for name, is_wanted in (("places", return_index), ("ids", return_inverse)) if is_wanted]
    wide = [call.result("int64", view.shape) for view in narrow]
    for source, target in zip(narrow, wide, strict=True):
        call.then(copy, (source,), (target,))
    call.returns((distinct, *wide))


@declare_op(x=INPUT, values=INPUT)
def isin(call: Call, *, invert: bool) -> None:
    x, values = call.array("x", "biuf"), call.array("values", "biuf")
    call.then(membership.find_members, x, values, bool(invert), *call.targets(("bool",), x.shape))
