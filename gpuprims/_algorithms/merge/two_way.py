"""Merging two sorted arrays along the merge path.

A binary search finds how many of the first d results come from each array, and so cuts the work into equal tiles. A
block stages its part of both, and each thread cuts again in the same way, and merges its few items one by one.

Cuts are clamped to follow each other, so arrays that are not sorted give no stray access.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    Merged,
    Merging,
    Run,
    address_of,
    advanced,
    cuda,
    device,
    i32,
    load,
    load_one,
    make_await_fetches,
    make_bisect,
    make_blank,
    make_claim,
    make_fetch,
    make_flush,
    make_from_bits,
    make_merge_some,
    make_shared_over,
    make_taken_from_first,
    store,
    store_one,
)
from ..._model.axes import Axes
from ..._model.dtypes import SIZES
from ..._model.operands import Operand, operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rebuild import Compiler, Jit
from ..._model.rounding import ceil_div
from ..._model.tiles import INDEPENDENT, TileConfig
from ..._model.views import View, Views
from ..copy.items import copy
from ..search.sorted import make_is_before
from ..tasks import Task, run_tasks
from ..tiling import tile_config


class Pair(NamedTuple):
    first: Operand
    second: Operand
    first_size: int
    second_size: int


class ChunkConfig(NamedTuple):
    key: str
    indexed: bool


class MergeConfig(NamedTuple):
    key: str
    indexed: bool
    tile: TileConfig


def merge(plan: Plan, first: View, second: View, target: Views) -> None:
    """`target` takes the keys, and if it has a second array, their places in the two arrays laid end to end."""
    key = target[0].type
    size = target[0].size
    written = operand(tuple(view.as_bits() for view in target))
    if not size:
        return
    first, second = (_as_type(plan, view, key).as_bits() for view in (first, second))
    pair = Pair(operand((first,)), operand((second,)), first.size, second.size)
    indexed = len(target) > 1
    if not plan.gpu:
        span = tuning.cpu.MERGE_CHUNK
        task = Task(make_merge_chunk, ChunkConfig(key, indexed))
        return run_tasks(plan, task, ceil_div(size, span), span, pair, written)

    staged = Problem(fold_of("add", ("int32",)), Axes((), ()), (first, second), (), ())
    tile = tile_config(plan, "merge", staged, (key, key, "int64") if indexed else ())
    tiles = ceil_div(size, tile.capacity)
    cuts = operand(plan.temporary(("int64",), (tiles + 1,)))
    run_tasks(plan, Task(make_cut, key), tiles + 1, 32, pair, tile.capacity, cuts)
    plan.launch(make_merge_tile, MergeConfig(key, indexed, tile), tiles, tile.threads, pair, cuts, written)


def _as_type(plan: Plan, view: View, name: str) -> View:
    if view.type == name:
        return view
    (cast,) = plan.temporary((name,), view.shape)
    copy(plan, (view,), (cast,))
    return cast


def _make_goes_first(key: str, jit: Jit) -> Callable:
    """Keys travel as their bits, and are compared as numbers, which takes fewer instructions than ranking them."""
    from_bits = make_from_bits("uint8" if key == "bool" else key)
    is_before = make_is_before(True, jit)
    return jit(lambda one, other, _: is_before(from_bits(one[0]), from_bits(other[0])))


def _make_result(indexed: bool, jit: Jit) -> Callable:
    """`result(merged, shifts)`: the shifts take places in each run to places in the two arrays."""
    if indexed:
        return jit(lambda merged, shifts: merged.item + (merged.place + (shifts[0] if merged.is_first else shifts[1]),))
    return jit(lambda merged, _: merged.item)


def make_cut(key: str, compiler: Compiler) -> Callable:
    jit = compiler.jit
    goes_first = _make_goes_first(key, compiler.jit)
    taken_from_first = make_taken_from_first(Merging(goes_first), jit)

    @jit
    def is_taken(pair: Pair, number: int, sought: tuple[int, int]) -> bool:
        """Whether so many results have all of this span of the first array."""
        results, span = sought
        left = (number + 1) * span - 1
        right = results - (number + 1) * span
        return right >= pair.second_size or goes_first(load(pair.first, left), load(pair.second, right), 0)

    spans_taken = make_bisect(is_taken, jit)

    @jit
    def cut(tile: int, pair: Pair, span: int, cuts: Operand) -> None:
        """Whole spans are counted first, as all the cuts then probe the same few items, which stay cached."""
        results = min(tile * span, pair.first_size + pair.second_size)
        start = span * spans_taken(0, min(results, pair.first_size) // span, pair, (results, span))
        first = Run(pair.first, start, min(start + span, pair.first_size))
        second = Run(pair.second, 0, pair.second_size)
        store_one(cuts, tile, taken_from_first(first, second, results - start, 0))

    return cut


def make_merge_chunk(config: ChunkConfig, compiler: Compiler) -> Callable:
    key, indexed = config
    jit = compiler.jit
    span = tuning.cpu.MERGE_CHUNK
    goes_first = _make_goes_first(key, jit)
    result = _make_result(indexed, jit)
    taken_from_first = make_taken_from_first(Merging(goes_first), jit)

    @jit
    def merge_chunk(chunk: int, pair: Pair, target: Operand) -> None:
        """On the CPU."""
        first = Run(pair.first, 0, pair.first_size)
        second = Run(pair.second, 0, pair.second_size)
        left = taken_from_first(first, second, chunk * span, 0)
        for at in range(chunk * span, min(chunk * span + span, first.stop + second.stop)):
            right = at - left
            is_first = right == second.stop or (
                left < first.stop and goes_first(load(pair.first, left), load(pair.second, right), 0)
            )
            item = load(pair.first, left) if is_first else load(pair.second, right)
            store(target, at, result(Merged(item, is_first, left if is_first else right), (0, first.stop)))
            left += 1 if is_first else 0

    return merge_chunk


def make_merge_tile(config: MergeConfig, compiler: Compiler) -> Callable:
    key, indexed, tile = config
    item_size = SIZES[config.key]
    items, capacity = tile.items, tile.capacity
    stored = (f"int{8 * item_size}",)
    claim = make_claim(tile)
    await_fetches = make_await_fetches(tile)
    flush = make_flush(tile)
    fetch_first, fetch_second = make_fetch(tile), make_fetch(tile)
    blank = make_blank(stored)
    merge_some = make_merge_some(Merging(_make_goes_first(key, device), "int32"), items, device)
    shared_over = make_shared_over(stored + ("int64",) * indexed, capacity)
    result = _make_result(indexed, device)

    @cuda.jit(launch_bounds=tile.bounds)
    def merge_tile(pair: Pair, cuts: Operand, target: Operand) -> None:
        # Find this tile's part of each array, clamped in case they are not sorted, and stage both.
        number, arrival = claim(INDEPENDENT, 0)
        begin = number * capacity
        left = load_one(cuts, number)
        left_stop = load_one(cuts, number + 1)
        size = i32(min(capacity, pair.first_size + pair.second_size - begin))
        right = begin - left
        least = max(right + size - pair.second_size, 0)
        most = min(pair.first_size - left, size)
        from_first = i32(min(max(left_stop - left, least), most))
        first = Run(fetch_first(pair.first, left, from_first, arrival, 0), i32(0), from_first)
        from_second = i32(size - from_first)
        second = Run(fetch_second(pair.second, right, from_second, arrival, 0), i32(0), from_second)
        await_fetches(arrival)

        # Results wait in registers until every thread has read, and then take the first part's place.
        merged = merge_some(first, second, i32(min(cuda.threadIdx.x * items, size)), 0, blank())
        misalignment = (address_of(first.items) & 15) // item_size
        results = shared_over(advanced(first.items, -misalignment))
        cuda.syncthreads()
        for k in range(items):
            store(results, cuda.threadIdx.x * items + k, result(merged[k], (left, pair.first_size + right)))
        flush(target, begin, size, results)

    return merge_tile
