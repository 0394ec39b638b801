"""Which items are in a set of values: sort the set, and look each item up through a directory of buckets.

The buckets cut the set's range evenly, and the directory says where each one starts. If the range is narrow, each has
one value, and the directory is the answer. Otherwise a binary search goes through one bucket, which for values that
are evenly spread is a probe or two.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    load,
    load_index,
    make_bisect,
    make_load_group,
    make_repeat,
    shifted,
    store,
    store_group,
    store_one,
)
from ..._model import dtypes
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..copy.items import copy
from ..groups.members import narrowest_type
from ..search.sorted import have_no_common_integer
from ..sort.choose import sort_keys
from ..sort.problem import SIGN, infinity_of
from ..tasks import Task, run_tasks
from .ordinals import LARGEST, as_read, make_ordinal


class Directory(NamedTuple):
    values: Operand  # sorted
    size: int
    scale: Operand  # the least and greatest ordinals that can match, and the shift from an ordinal to its bucket
    starts: Operand  # of each bucket among the values, and the end of the last
    buckets: int  # an even number, and at least 4


class LookUpConfig(NamedTuple):
    key: str
    group: int


def _in_type(plan: Plan, view: View, name: str) -> View:
    if view.type == name and view.bits is None:
        return view
    (cast,) = plan.temporary((name,), view.shape)
    copy(plan, (view,), (cast,))
    return cast


def find_members(plan: Plan, x: View, values: View, invert: bool, target: View) -> None:
    if not (x.size and values.size):
        return copy(plan, (View.number(int(invert)),), (target,))

    # Integers are compared as int64, which is exact. If only one side is uint64, no match has the top bit set.
    floor = 0 if have_no_common_integer(x.type, values.type) else SIGN
    if "f" in (dtypes.kind(x.type), dtypes.kind(values.type)):
        key = dtypes.promoted(x.type, values.type)
        x, values = _in_type(plan, x, key), _in_type(plan, values, key)
    else:
        key = "int64"
        x, values = (as_read(_in_type(plan, view, view.type)) for view in (x, values))
    (ordered,) = plan.temporary((values.type,), (values.size,))
    sort_keys(plan, values if values.shape else values.with_axes([0]), ordered, None, descending=False)

    wanted = larger(2 * values.size, tuning.keys.FEWEST_BUCKETS)
    buckets = 2 * (smaller(wanted, x.size // tuning.keys.LOOKUPS_FOR_A_BUCKET) // 2 + 2)
    scale = plan.temporary(("int64",) * 3, ())
    starts = plan.temporary((narrowest_type(values.size),), (buckets + 1,))
    directory = Directory(operand((as_read(ordered),)), values.size, operand(scale), operand(starts), buckets)
    run_tasks(plan, Task(make_find_scale, key), 1, 1, directory, floor)
    run_tasks(plan, Task(make_find_start, key), buckets + 1, 16, directory)

    config = LookUpConfig(key, tuning.keys.GROUP)
    arguments = directory, operand((as_read(x),)), operand((target,)), x.size, int(invert)
    run_tasks(plan, Task(make_look_up, config), ceil_div(x.size, config.group), 2 * config.group, *arguments)


def make_find_scale(key: str, compiler: Compiler) -> Callable:
    ordinal = compiler.jit(make_ordinal(key))
    ceiling = infinity_of(key) if dtypes.kind(key) == "f" else LARGEST  # NaN is above it, and so matches nothing

    @compiler.jit
    def find_scale(_: int, directory: Directory, floor: int) -> None:
        least = max(ordinal(load_index(directory.values, 0)), floor)
        greatest = min(ordinal(load_index(directory.values, directory.size - 1)), ceiling)
        shift = 0  # halves are compared, since their difference cannot overflow
        while (greatest >> (shift + 1)) - (least >> (shift + 1)) >= directory.buckets // 2:
            shift += 1
        store(directory.scale, 0, (least, greatest, shift))

    return find_scale


def make_find_start(key: str, compiler: Compiler) -> Callable:
    ordinal = compiler.jit(make_ordinal(key))

    @compiler.jit
    def is_before(directory: Directory, at: int, bucket: int) -> bool:
        least, greatest, shift = load(directory.scale, 0)
        own = ordinal(load_index(directory.values, at))
        return own < least or (own <= greatest and (own >> shift) - (least >> shift) < bucket)

    bisect = make_bisect(is_before, compiler.jit)

    @compiler.jit
    def find_start(bucket: int, directory: Directory) -> None:
        store_one(directory.starts, bucket, bisect(0, directory.size, directory, bucket))

    return find_start


def make_look_up(config: LookUpConfig, compiler: Compiler) -> Callable:
    jit, group = compiler.jit, config.group
    ordinal, load_group, repeat = jit(make_ordinal(config.key)), make_load_group(group), make_repeat(group)
    bisect = make_bisect(jit(lambda values, at, wanted: ordinal(load_index(values, at)) < wanted), jit)

    @jit
    def has(directory: Directory, scale: tuple, wanted: int) -> bool:
        least, greatest, shift = scale
        if (wanted < least) | (wanted > greatest):
            return False
        bucket = (wanted >> shift) - (least >> shift)
        start, stop = load_index(directory.starts, bucket), load_index(directory.starts, bucket + 1)
        if (start >= stop) | (shift == 0):
            return start < stop
        return ordinal(load_index(directory.values, bisect(start, stop - 1, directory.values, wanted))) == wanted

    @jit
    def look_up(task: int, directory: Directory, x: Operand, target: Operand, size: int, invert: int) -> None:
        first, scale = task * group, load(directory.scale, 0)
        items = load_group(x, first, size - first)
        found = repeat((0,))
        for k in range(group):
            is_member = first + k < size and has(directory, scale, ordinal(items[k][0]))
            found = shifted(found, (1 - invert if is_member else invert,))
        store_group(target, first, size - first, found)

    return look_up
