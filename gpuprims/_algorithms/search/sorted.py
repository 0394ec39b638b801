"""A binary search for each of many values.

On a GPU the cost is in the probes' loads, which scatter. So where many values search one array, the first probes go
to a tree in shared memory, laid out level by level to spread over its banks. The others go to samples of the array:
every 8th key, every 64th and so on. Three probes in a row then fall within one sector, and the samples fit in
the L2 cache.

A probe past the end reads the last key, which keeps the order, so no array needs padding.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    at_row,
    cuda,
    device,
    divide,
    i32,
    load,
    make_bisect,
    make_convert,
    make_repeat,
    make_shared,
    opaque,
    shifted,
    store,
)
from ..._model import dtypes
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler, Jit
from ..._model.sizes import larger, smaller
from ..._model.views import View
from ..copy.items import clear
from ..tasks import Task, run_tasks


class Comparison(NamedTuple):
    type: str  # to which both sides are cast
    right: bool  # whether equal keys count as before a value

    @classmethod
    def of(cls, keys: str, wanted: str, right: bool) -> "Comparison":
        common = dtypes.working(dtypes.promoted(keys, wanted))
        return cls("int8" if common == "bool" else common, right)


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


def search(plan: Plan, keys: View, wanted: View, target: View, right: bool) -> None:
    """Along the last axis of `keys`. Its other axes are those of `wanted`."""
    last, length = len(keys.shape) - 1, keys.shape[-1]
    if not length or not wanted.size:
        return clear(plan, target)
    comparison, rows = Comparison.of(keys.type, wanted.type, right), keys.size // length
    arrays = Search(operand((keys,), [last], range(last)), length, operand((wanted,)), operand((target,)), wanted.size)
    if (
        not plan.gpu
        or rows > 1
        or wanted.size < larger(tuning.search.FEWEST_FOR_A_TREE, length >> tuning.search.SAMPLE_BITS)
    ):
        return run_tasks(
            plan, Task(make_search_alone, comparison), wanted.size, 32, arrays, divisor(wanted.size // rows)
        )

    bits, step = (length - 1).bit_length(), tuning.search.SAMPLE_BITS
    tree_bits, batch = _tree_shape(comparison)
    (sampled,) = plan.temporary((comparison.type,), (larger((1 << bits) // ((1 << step) - 1), 2),))
    samples = Samples(operand((sampled,)), larger(bits - tree_bits - 1, 0) // step, bits)
    if samples.levels:
        run_tasks(plan, Task(make_sample), 1 << bits - step, 1, arrays.keys, length, samples)
    threads = tuning.search.THREADS
    blocks = smaller(-(-wanted.size // (threads * batch)), plan.chip.multiprocessors * tuning.search.BLOCKS)
    plan.launch(make_search_tree, comparison, blocks, threads, arrays, samples)


def _tree_shape(comparison: Comparison) -> tuple[int, int]:
    """The probes that shared memory serves, and the values that a thread takes at once."""
    is_wide = dtypes.SIZES[comparison.type] == 8
    return tuning.search.TREE_BITS - is_wide, tuning.search.BATCH >> is_wide


def make_is_before(right: bool, jit: Jit) -> Callable:
    """`is_before(key, value)`. NaN comes last."""
    if right:
        return jit(lambda key, value: (key <= value) | (value != value))
    return jit(lambda key, value: (not key >= value) & (key == key))


def make_count_before(comparison: Comparison, jit: Jit) -> Callable:
    convert, is_before = make_convert((comparison.type,)), make_is_before(comparison.right, jit)
    bisect = make_bisect(jit(lambda keys, at, value: is_before(convert(load(keys, at))[0], value)), jit)
    return jit(lambda keys, length, item: bisect(0, length, keys, convert(item)[0]))


def make_search_alone(comparison: Comparison, compiler: Compiler) -> Callable:
    count_before = make_count_before(comparison, compiler.jit)

    @compiler.jit
    def search_alone(at: int, arrays: Search, per_row: Divisor) -> None:
        keys = at_row(arrays.keys, divide(at, per_row)[0])
        store(arrays.target, at, (count_before(keys, arrays.length, load(arrays.wanted, at)),))

    return search_alone


def make_sample(_: None, compiler: Compiler) -> Callable:
    step = tuning.search.SAMPLE_BITS

    @compiler.jit
    def sample(task: int, keys: Operand, length: int, samples: Samples) -> None:
        count = task + 1 << step  # of the keys up to this one
        key, level, first = load(keys, min(count, length) - 1), 1, 0
        while level <= samples.levels and not count & (1 << level * step) - 1:
            store(samples.keys, first + (count >> level * step) - 1, key)
            first, level = first + (1 << samples.bits - level * step), level + 1

    return sample


def make_search_tree(comparison: Comparison, compiler: Compiler) -> Callable:
    (tree_bits, batch), threads, step = _tree_shape(comparison), tuning.search.THREADS, tuning.search.SAMPLE_BITS
    convert, count_before = make_convert((comparison.type,)), make_count_before(comparison, device)
    is_before = device((lambda key, value: key <= value) if comparison.right else (lambda key, value: key < value))
    shared, repeat = make_shared((comparison.type,), 1 << tree_bits), make_repeat(batch)

    @device
    def descend_samples(counts: tuple, values: tuple, arrays: Search, samples: Samples, bit: int) -> tuple:
        """Settles each count's bits from `bit` down."""
        while bit >= 0:
            level, first = min(bit // step, samples.levels), 0
            for below in range(1, level):
                first += 1 << samples.bits - below * step
            for k in range(batch):
                count = counts[0] + (1 << bit)
                if level:
                    (key,) = load(samples.keys, first + (count >> level * step) - 1)
                else:
                    (key,) = convert(load(arrays.keys, min(count, arrays.length) - 1))
                counts = shifted(counts, count if is_before(key, values[k][0]) else counts[0])
            bit -= 1
        return counts

    @cuda.jit(launch_bounds=(threads, tuning.search.BLOCKS))
    def search_tree(arrays: Search, samples: Samples) -> None:
        # Node n of the tree has the children 2n and 2n + 1.
        tree, depth = shared(), i32(min(samples.bits, tree_bits))
        for level in range(depth):
            for node in range(cuda.threadIdx.x, 1 << level, threads):
                count = 2 * node + 1 << samples.bits - 1 - level
                store(tree, (1 << level) + node, convert(load(arrays.keys, min(count, arrays.length) - 1)))
        cuda.syncthreads()

        # A thread takes a few values down together, so that their loads overlap.
        at, (last,) = (
            cuda.blockIdx.x * threads * batch + cuda.threadIdx.x,
            convert(load(arrays.keys, arrays.length - 1)),
        )
        while at < arrays.size:
            values, nodes, counts, level = repeat(convert((0,))), repeat(i32(1)), repeat(at), i32(0)
            for k in range(batch):
                values = shifted(values, convert(load(arrays.wanted, min(at + k * threads, arrays.size - 1))))
            while level < depth:
                for k in range(batch):
                    goes_right = is_before(load(tree, nodes[0])[0], values[k][0])
                    nodes = shifted(nodes, i32(2 * nodes[0] + 1) if goes_right else i32(2 * nodes[0]))
                level = i32(level + 1)
            for k in range(batch):
                counts = shifted(counts, opaque(nodes[k] - (1 << depth)) << samples.bits - depth)
            counts = descend_samples(counts, values, arrays, samples, samples.bits - depth - 1)
            for k in range(batch):
                if at + k * threads < arrays.size:
                    count = arrays.length if is_before(last, values[k][0]) else min(counts[k], arrays.length)
                    if values[k][0] != values[k][0]:  # NaN is left till now, which spares every probe a comparison
                        count = count_before(arrays.keys, arrays.length, values[k])
                    store(arrays.target, at + k * threads, (count,))
            at += cuda.gridDim.x * threads * batch

    return search_tree
