"""A binary search for each of many values.

On a GPU the cost is in the probes' loads, which scatter. So where many values search one array, the first probes go
to a tree in shared memory, laid out level by level to spread over its banks. The others go to samples of the array:
every 8th key, every 64th and so on. Three probes in a row then fall within one sector, and the samples fit in
the L2 cache.

A probe past the end reads the last key, which keeps the order, so no array needs padding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    cuda,
    device,
    divide,
    i32,
    load_one,
    make_bisect,
    make_cast,
    make_repeat,
    make_shared,
    opaque,
    shifted,
    store_one,
)
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..copy.items import clear
from ..tasks import Task, run_tasks


class Comparison(NamedTuple):
    type: str  # to which both sides are cast
    right: bool  # whether equal keys count as before a value
    may_wrap: bool = False  # whether a value may not fit that type

    @classmethod
    def of(cls, keys: str, wanted: str, right: bool) -> "Comparison":
        if have_no_common_integer(keys, wanted):
            return cls(dtypes.widened(keys), right, may_wrap=True)
        common = dtypes.working(dtypes.promoted(keys, wanted))
        return cls("int8" if common == "bool" else common, right)


def have_no_common_integer(first: str, second: str) -> bool:
    """Whether these are uint64 and a signed type, which NumPy would round to float64."""
    return "uint64" in (first, second) and "i" in (dtypes.kind(first), dtypes.kind(second))


class Search(NamedTuple):
    keys: Operand
    length: int
    wanted: Operand
    target: Operand
    size: int  # of the last two


class Samples(NamedTuple):
    """Level l, from 1 on, has the last of every 8^l keys. They lie end to end."""

    keys: Operand
    levels: int
    bits: int  # a search has so many probes, besides one of the last key


class TreeShape(NamedTuple):
    bits: int  # the probes that shared memory serves
    batch: int  # the values that a thread takes at once

    @classmethod
    def of(cls, comparison: Comparison) -> "TreeShape":
        is_wide = dtypes.SIZES[comparison.type] == 8
        return cls(tuning.search.TREE_BITS - is_wide, tuning.search.BATCH >> is_wide)


def search(plan: Plan, keys: View, wanted: View, target: View, right: bool) -> None:
    """Along the last axis of `keys`. Its other axes are those of `wanted`."""
    last, length = len(keys.shape) - 1, keys.shape[-1]
    if not length or not wanted.size:
        return clear(plan, target)
    comparison = Comparison.of(keys.type, wanted.type, right)
    arrays = Search(operand((keys,), [last], range(last)), length, operand((wanted,)), operand((target,)), wanted.size)
    rows = keys.size // length
    enough_for_a_tree = larger(tuning.search.FEWEST_FOR_A_TREE, length >> tuning.search.SAMPLE_BITS)
    if plan.gpu and rows == 1 and wanted.size >= enough_for_a_tree:
        return _search_through_tree(plan, comparison, arrays)
    run_tasks(plan, Task(make_search_alone, comparison), wanted.size, 32, arrays, divisor(wanted.size // rows))


def _search_through_tree(plan: Plan, comparison: Comparison, arrays: Search) -> None:
    shape, step, threads = TreeShape.of(comparison), tuning.search.SAMPLE_BITS, tuning.search.THREADS
    bits = (arrays.length - 1).bit_length()

    # Sample the keys, for the probes that lie between the tree and the array itself.
    levels = larger(bits - shape.bits - 1, 0) // step
    room = larger((1 << bits) // ((1 << step) - 1), 2)  # the sum of all the levels' lengths
    samples = Samples(operand(plan.temporary((comparison.type,), (room,))), levels, bits)
    if levels:
        run_tasks(plan, Task(make_sample), 1 << (bits - step), 1, arrays.keys, arrays.length, samples)

    # Each block builds a tree, so there are no more blocks than can run at once.
    blocks = smaller(ceil_div(arrays.size, threads * shape.batch), plan.chip.multiprocessors * tuning.search.BLOCKS)
    plan.launch(make_search_tree, comparison, blocks, threads, arrays, samples)


def make_is_before(right: bool, jit: Jit) -> Callable:
    """`is_before(key, value)`. NaN comes last."""
    if right:
        return jit(lambda key, value: (key <= value) | (value != value))
    return jit(lambda key, value: (not key >= value) & (key == key))


def make_wraps(comparison: Comparison, jit: Jit) -> Callable:
    """`wraps(value)`: whether it is negative beside unsigned keys, or 2^63 or more beside signed ones."""
    signed = make_cast("int64")
    return jit((lambda value: signed(value) < 0) if comparison.may_wrap else (lambda value: False))


def make_count_before(comparison: Comparison, jit: Jit) -> Callable:
    """`count_before(keys, length, value)`, by a plain binary search."""
    cast, is_before = make_cast(comparison.type), make_is_before(comparison.right, jit)
    bisect = make_bisect(jit(lambda keys, at, value: is_before(cast(load_one(keys, at)), value)), jit)
    wraps, are_keys_signed = make_wraps(comparison, jit), comparison.type == "int64"

    @jit
    def count_before(keys: Operand, length: int, value: Any) -> int:
        if wraps(value):
            return length if are_keys_signed else 0
        return bisect(0, length, keys, cast(value))

    return count_before


def make_search_alone(comparison: Comparison, compiler: Compiler) -> Callable:
    count_before = make_count_before(comparison, compiler.jit)

    @compiler.jit
    def search_alone(at: int, arrays: Search, per_row: Divisor) -> None:
        row, _ = divide(at, per_row)
        count = count_before(at_row(arrays.keys, row), arrays.length, load_one(arrays.wanted, at))
        store_one(arrays.target, at, count)

    return search_alone


def make_sample(_: None, compiler: Compiler) -> Callable:
    step = tuning.search.SAMPLE_BITS

    @compiler.jit
    def sample(task: int, keys: Operand, length: int, samples: Samples) -> None:
        """Copies one key to each level that has it."""
        count = (task + 1) << step  # of the keys up to this one
        key = load_one(keys, min(count, length) - 1)
        level, level_start = 1, 0
        while level <= samples.levels and (count & ((1 << (level * step)) - 1)) == 0:
            store_one(samples.keys, level_start + (count >> (level * step)) - 1, key)
            level_start += 1 << (samples.bits - level * step)
            level += 1

    return sample


def make_search_tree(comparison: Comparison, compiler: Compiler) -> Callable:
    """A value's result is the count of keys before it, and each probe settles one bit of that, from the top."""
    tree_bits, batch = TreeShape.of(comparison)
    threads, step = tuning.search.THREADS, tuning.search.SAMPLE_BITS
    cast, count_before = make_cast(comparison.type), make_count_before(comparison, device)
    is_before = device((lambda key, value: key <= value) if comparison.right else (lambda key, value: key < value))
    wraps = make_wraps(comparison, device)
    shared, repeat = make_shared((comparison.type,), 1 << tree_bits), make_repeat(batch)

    @device
    def last_of(count: int, arrays: Search) -> Any:
        """The last of the first `count` keys."""
        return cast(load_one(arrays.keys, min(count, arrays.length) - 1))

    @device
    def build_tree(tree: Operand, depth: int, arrays: Search, bits: int) -> None:
        """Node n has the children 2n and 2n + 1."""
        for level in range(depth):
            for node in range(cuda.threadIdx.x, 1 << level, threads):
                count = (2 * node + 1) << (bits - 1 - level)
                store_one(tree, (1 << level) + node, last_of(count, arrays))

    @device
    def descend_tree(values: tuple, tree: Operand, depth: int, bits: int) -> tuple:
        """Each value's count, with its top `depth` bits settled."""
        nodes, level = repeat(i32(1)), i32(0)
        while level < depth:
            for k in range(batch):
                goes_right = is_before(load_one(tree, nodes[0]), values[k][0])
                nodes = shifted(nodes, i32(2 * nodes[0] + 1) if goes_right else i32(2 * nodes[0]))
            level = i32(level + 1)
        counts = repeat(0)
        for k in range(batch):
            counts = shifted(counts, opaque(nodes[k] - (1 << depth)) << (bits - depth))
        return counts

    @device
    def descend_samples(counts: tuple, values: tuple, arrays: Search, samples: Samples, bit: int) -> tuple:
        """Settles each count's bits from `bit` down. Level 0 is the array itself."""
        while bit >= 0:
            level = min(bit // step, samples.levels)
            level_start = 0
            for below in range(1, level):
                level_start += 1 << (samples.bits - below * step)
            for k in range(batch):
                count = counts[0] + (1 << bit)
                if level:
                    key = load_one(samples.keys, level_start + (count >> (level * step)) - 1)
                else:
                    key = last_of(count, arrays)
                counts = shifted(counts, count if is_before(key, values[k][0]) else counts[0])
            bit -= 1
        return counts

    @cuda.jit(launch_bounds=(threads, tuning.search.BLOCKS))
    def search_tree(arrays: Search, samples: Samples) -> None:
        tree, depth = shared(), i32(min(samples.bits, tree_bits))
        build_tree(tree, depth, arrays, samples.bits)
        cuda.syncthreads()

        at = cuda.blockIdx.x * threads * batch + cuda.threadIdx.x
        last = cast(load_one(arrays.keys, arrays.length - 1))
        while at < arrays.size:
            # A thread takes a few values down together, so that their loads overlap.
            values = repeat((cast(0),))
            for k in range(batch):
                value = cast(load_one(arrays.wanted, min(at + k * threads, arrays.size - 1)))
                values = shifted(values, (value,))
            counts = descend_tree(values, tree, depth, samples.bits)
            counts = descend_samples(counts, values, arrays, samples, samples.bits - depth - 1)

            # One probe of the last key finishes. Odd values are left till now, which spares every probe a test.
            for k in range(batch):
                if at + k * threads < arrays.size:
                    (value,) = values[k]
                    count = arrays.length if is_before(last, value) else min(counts[k], arrays.length)
                    if (value != value) | wraps(value):
                        count = count_before(arrays.keys, arrays.length, value)
                    store_one(arrays.target, at + k * threads, count)
            at += cuda.gridDim.x * threads * batch

    return search_tree
