"""Sorting and numbering by several keys. Each takes several ops, since one waits for a length that another finds."""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from .. import _tuning as tuning
from .._algorithms.keys import by_hashing, by_table
from .._backends.protocol import HOST
from .._model import dtypes
from .._model.aliases import Array, Arrays, Device, Stream
from .._runtime.arguments import read_one
from .._runtime.arrays import library_of
from .._runtime.arrays.host import NUMPY
from .._runtime.dispatch import dispatch, element_type
from .._runtime.op import Op
from .._runtime.overrides import is_overridden, override_for
from . import groups, held_groups
from . import keys as ops
from .labels import as_numbers, with_labels
from .options import one_axis


class Place(NamedTuple):
    """Where a call runs."""

    device: Device
    stream: Stream

    def run(self, op: Op, arguments: dict[str, Any], *options: Any) -> Any:
        return dispatch(op, arguments, options, self.device, self.stream)

    def is_host(self, array: Array) -> bool:
        if is_overridden(array):
            return False
        return str(self.device) in ("None", "cpu") and read_one(array, "x")[1].device == HOST


class Wanted(NamedTuple):
    """What a table can leave out. Sorting gives it all."""

    ids: bool = True
    members: bool = True


class Numbering(NamedTuple):
    ids: Array
    samples: Array  # an item of each group, which is its first if there are members
    offsets: Array
    order: Array
    packed: dict[str, Array] | None = None  # the layout and the sorted words, if the last turn's keys can be unpacked


class Grouping(NamedTuple):
    offsets: Array
    order: Array
    ids: Array
    keys: Arrays  # of each group, as numbers
    labels: tuple  # for each key, what its numbers stand for


def as_array(value: Any, argument: str) -> Array:
    """Converts a list or a table once, for all the ops that will read it."""
    override_for(ops.lay_out, {argument: value})  # it refuses lazy arrays
    is_ready = hasattr(value, "shape") and (is_overridden(value) or library_of(value, argument) is not NUMPY)
    return value if is_ready or type(value) is np.ndarray else read_one(value, argument)[0].array


def shape_of(array: Array) -> tuple:
    return tuple(getattr(array, "shape", ()))


def _turns(count: int) -> range:
    return range(0, max(count, 1), tuning.keys.MOST_KEYS)


def sort_items(keys: tuple, descending: tuple[bool, ...], place: Place) -> Array:
    """The stable order of the items. The first key counts most."""
    order = None
    for first in reversed(_turns(len(keys))):
        turn = slice(first, first + tuning.keys.MOST_KEYS)
        flips = sum(is_descending << key for key, is_descending in enumerate(descending[turn]))
        layout = place.run(ops.lay_out, {"keys": keys[turn]}, 0, flips)
        order = place.run(ops.sort_items, {"keys": keys[turn], "layout": layout, "order": order})
    return order


def _laid_out(keys: dict[str, Any], axis: int, place: Place) -> dict[str, Any]:
    """The arguments that say how these keys are packed."""
    layout = place.run(ops.lay_out, keys, axis, 0)
    return keys | {"layout": layout, "bits": place.run(ops.count_bits, {"layout": layout}).shape[0]}


def _without_sorting(packed: dict[str, Any], axis: int, size: int, wanted: Wanted, place: Place) -> Numbering | None:
    """Narrow keys are their own codes in a table. On the host, wide ones get codes if few are distinct."""
    if by_table.suits(packed["bits"], size):
        table = dict(zip(by_table.Table._fields, place.run(ops.fill_table, packed, axis), strict=True))
        return Numbering(*place.run(ops.number_by_table, table, *wanted))
    if not (by_hashing.suits(packed["bits"], size) and place.is_host(packed["layout"])):
        return None
    codes, words = place.run(ops.hash_items, packed, axis)
    if not words.shape[0]:
        return None
    table = {"codes": codes, "numbers": place.run(ops.rank_codes, {"words": words})}
    return Numbering(*place.run(ops.number_by_table, table, *Wanted()))


def _by_sorting(packed: dict[str, Any], axis: int, place: Place) -> Numbering:
    order, ranks, words = place.run(ops.rank_items, packed, axis)
    ids, firsts, offsets = place.run(ops.number_by_ranks, {"order": order, "ranks": ranks})
    return Numbering(
        ids, firsts, offsets, order, None if words is None else {"layout": packed["layout"], "words": words}
    )


def _number(turns: Iterable[dict[str, Any]], axis: int, size: int, wanted: Wanted, place: Place) -> Numbering:
    """The ids that one turn of keys gives are the next turn's first key."""
    earlier: tuple = ()
    for turn in turns:
        packed = _laid_out(turn | {"keys": earlier + turn["keys"] if earlier else turn["keys"] or None}, axis, place)
        found = _without_sorting(packed, axis, size, wanted, place) or _by_sorting(packed, axis, place)
        if found.samples.shape[0] == size:  # no further key can divide them
            break
        earlier = (found.ids,)
    return found


def check_keys(keys: tuple, names: list[str]) -> int:
    """Their length. An op checks those that it is given, but some may be left to a later turn, or to none."""
    for key, name in zip(keys, names, strict=True):
        if dtypes.kind(element := element_type(key, name)) == "c":
            raise TypeError(f"{name} has type {element}; it must hold bool, integers or real floats")
        if len(shape := shape_of(key)) != 1 or shape[0] != keys[0].shape[0]:
            raise ValueError(f"{name} has shape {shape}; keys must be 1-D, and of one length")
    return keys[0].shape[0]


def group(keys: Arrays, device: Device, stream: Stream) -> Grouping:
    is_tuple = isinstance(keys, tuple) and not all(key is None or np.isscalar(key) for key in keys)
    names = [f"keys[{number}]" for number in range(len(keys))] if is_tuple else ["keys"]
    numbers, labels = zip(*map(as_numbers, keys if is_tuple else [keys], names), strict=True)
    arrays, place = tuple(map(as_array, numbers, names)), Place(device, stream)
    size = check_keys(arrays, names)
    turns = [{"keys": arrays[first : first + tuning.keys.MOST_KEYS]} for first in _turns(len(arrays))]
    found = _number(turns, 0, size, Wanted(), place)
    if found.packed and len(turns) == 1:
        distinct = list(place.run(ops.unpack_keys, turns[0] | found.packed | {"offsets": found.offsets}))
    else:
        distinct = [key for turn in turns for key in place.run(ops.take_keys, turn | {"places": found.samples})]
    return Grouping(found.offsets, found.order, found.ids, tuple(distinct) if is_tuple else distinct[0], labels)


def labelled(numbers: Arrays, labels: tuple) -> Arrays:
    """New arrays of the keys that a grouping's numbers stand for."""
    keys = dispatch(ops.copy_keys, {"keys": numbers}, (), None, None)
    return tuple(map(with_labels, keys, labels)) if isinstance(keys, tuple) else with_labels(keys, labels[0])


class Extras(NamedTuple):
    """What `unique` is asked for."""

    firsts: bool
    inverse: bool
    counts: bool


def _distinct(x: Array, axis: int, found: Numbering, extras: Extras, place: Place) -> Arrays:
    arguments = {"x": x, "places": found.samples, "ids": found.ids if extras.inverse else None}
    results = place.run(ops.take_distinct, arguments, axis, extras.firsts, extras.inverse)
    if extras.counts and found.offsets is None:
        counted = {"ids": found.ids, "minlength": 0, "size": found.samples.shape[0]}
        results += (place.run(groups.bincount, counted, False),)
    elif extras.counts:
        results += (place.run(held_groups.attribute, {"offsets": found.offsets, "size": x.shape[axis]}, "counts"),)
    return results if any(extras) else results[0]


def distinct_rows(x: Array, axis: int, extras: Extras, place: Place) -> Arrays:
    x = as_array(x, "x")
    if (kind := dtypes.kind(element := element_type(x, "x"))) == "c":
        raise TypeError(f"x has type {element}; it must hold bool, integers or real floats")
    shape = shape_of(x)
    axis = one_axis(axis, len(shape))
    turns = _turns(math.prod(shape[:axis] + shape[axis + 1 :]))
    # Equal floats may differ in their bits, so not just any sample will do.
    wanted = Wanted(ids=extras.inverse or extras.counts or len(turns) > 1, members=extras.firsts or kind == "f")
    found = _number(({"keys": (), "rows": x, "column": first} for first in turns), axis, shape[axis], wanted, place)
    return _distinct(x, axis, found, extras, place)


def distinct_by_table(x: Array, extras: Extras, place: Place) -> Arrays | None:
    """Of many integers that can be numbered without sorting. For anything else it gives None."""
    shape = shape_of(x)
    if len(shape) != 1 or type(shape[0]) is not int or shape[0] < tuning.keys.FEWEST_FOR_UNIQUE:  # it may be lazy
        return None
    x = as_array(x, "x")
    if dtypes.kind(element_type(x, "x")) not in "biu":
        return None
    if shape[0] < tuning.keys.FEWEST_FOR_UNIQUE_ON_GPU and not place.is_host(x):
        return None
    wanted = Wanted(ids=extras.inverse or extras.counts, members=extras.firsts)
    found = _without_sorting(_laid_out({"keys": x}, 0, place), 0, shape[0], wanted, place)
    return None if found is None else _distinct(x, 0, found, extras, place)
