"""What holds for every way of reducing segments and groups, and what each small call costs in launches."""

from typing import NamedTuple
from unittest import mock

import numpy as np
import pytest
from offline import plan_of
from oracles import check, precise, same_bits, sample

import gpuprims as gp
from gpuprims._algorithms.groups import choose
from gpuprims._runtime import families
from gpuprims._runtime.arrays.described import Described


class Case(NamedTuple):
    on_gpu: tuple[tuple[int, ...], int]  # the shape of the ids, and the number of groups
    emulated: tuple[tuple[int, ...], int]
    op: str | list[str] = "add"
    type: str = "float32"
    features: tuple[int, ...] = ()
    deterministic: bool = True
    any_order: bool = False


CASES = {
    "varying bits": Case(((9000,), 50), ((300,), 50), deterministic=False),
    "varying bits, checked as it is read": Case(((9_000_000,), 20_000), ((700,), 300), deterministic=False),
    "bins": Case(((90_000,), 50), ((600,), 50), type="float64"),
    "bins, checked as they are read": Case(((9_000_000,), 50), ((700,), 50), "max"),
    "bins of a list": Case(((90_000,), 50), ((700,), 9), ["std", "count"]),
    "short rows": Case(((900, 20), 9), ((30, 8), 9), "max"),
    "fixed point": Case(((90_000,), 20_000), ((600,), 300)),
    "integers": Case(((9_000_000,), 20_000), ((700,), 300), type="int64"),
    "partitions": Case(((5_000_000,), 90_000), ((1300,), 300), type="float64"),
    "digits": Case(((900_000,), 9000), ((700,), 9), "mean", any_order=True),
    "sparse": Case(((900,), 90_000), ((60,), 900), type="float64"),
    "counting sort": Case(((30_000,), 3000), ((300,), 50), type="float64", features=(9,)),
    "radix sort and tiles": Case(((2_000_000,), 90_000), ((700,), 300), type="float64"),
}


def _drawn(kernels, rng, name):
    """Ids that leave every third group empty, their values, and the call."""
    case = CASES[name]
    shape, groups = case.on_gpu if kernels.name == "gpu" else case.emulated
    ids = rng.integers(0, groups, shape)
    ids[ids % 3 == 1] = 0
    x = sample(rng, shape + case.features, case.type)
    x = x if case.deterministic else np.floor(x)  # so few ones that they add exactly in any order
    given = {"num_groups": groups, "deterministic": case.deterministic, "any_order": case.any_order}
    return ids, groups, lambda **more: kernels.group_reduce(ids, x, case.op, **given, **more)


def test_the_cases_reach_every_way_that_a_gpu_has():
    reached = set()

    def noting(way):
        return way._replace(run=lambda *arguments: reached.add(way) or way.run(*arguments))

    with mock.patch.object(choose, "WAYS", tuple(map(noting, choose.WAYS))):
        for case in (*CASES.values(), Case(((0,), 5), ((0,), 5))):
            (shape, groups), given = case.on_gpu, {"op": case.op, "deterministic": case.deterministic}
            given["any_order"] = case.any_order
            arrays = Described(shape, "int64"), Described(shape + case.features, case.type)
            plan_of(lambda a=arrays, m=groups, k=given: gp.group_reduce(*a, num_groups=m, **k))
    assert reached == {way for way in choose.WAYS if way.on_gpu}


@pytest.mark.parametrize("name", CASES)
def test_every_way_reports_the_first_bad_id_and_then_forgets_it(kernels, rng, name):
    ids, groups, call = _drawn(kernels, rng, name)
    good, expected = ids.copy(), call(check=False)
    for first in (ids.size - 1, 0, int(rng.integers(ids.size))):
        ids.flat[rng.integers(first, ids.size, 40)] = -3
        ids.flat[first] = groups
        with pytest.raises(IndexError, match=f"ids has {groups} at flat position {first};"):
            call()
        ids[:] = good
    same_bits(np.array(call()), np.array(expected))


def test_counting_tells_a_bad_id_from_a_dropped_one_as_it_reads(kernels, rng):
    size = kernels.module("_tuning.validation").FEWEST_WOVEN + 3
    ids = rng.integers(-1, 9, size, np.int32)
    ones = np.ones(size, np.int32)
    check(kernels.group_reduce(ids, ones, num_groups=9, drop_negative=True), np.bincount(ids + 1)[1:])
    ids[-2] = 9
    with pytest.raises(IndexError, match=f"ids has 9 at flat position {size - 2};"):
        kernels.group_reduce(ids, ones, num_groups=9, drop_negative=True)
    with pytest.raises(IndexError, match=f"ids has 9 at flat position {size - 2};"):
        kernels.bincount(abs(ids), size=9)


@pytest.mark.parametrize("name", CASES)
def test_a_fill_changes_only_the_empty_groups(kernels, rng, name):
    ids, groups, call = _drawn(kernels, rng, name)
    is_empty = kernels.bincount(ids, size=groups) == 0
    plain, filled = (found if isinstance(found, list) else [found] for found in (call(), call(fill_value=7)))
    for without, given in zip(plain, filled, strict=True):
        assert (given[is_empty] == 7).all()
        same_bits(given[~is_empty], without[~is_empty])


def _limit_one_launch(kernels, monkeypatch, most):
    for name in ("MOST_VALUES_IN_PIECES", "MOST_LANES_IN_ONE_LAUNCH", "FEW_LANES"):
        monkeypatch.setattr(kernels.module("_tuning.segments"), name, most)


@pytest.mark.parametrize("features", [(), (3,)], ids=str)
@pytest.mark.parametrize("most_small", [0, 1 << 30], ids=["several launches", "one launch"])
def test_offsets_and_indices_are_checked_side_by_side(kernels, rng, monkeypatch, features, most_small):
    _limit_one_launch(kernels, monkeypatch, most_small)
    size = kernels.long // 3
    x, offsets, index = sample(rng, (size, *features), "int64"), np.arange(size + 1), np.arange(size)
    with kernels.pretending():
        offsets[[size // 2, -1]] = -1
        for call in (kernels.segment_reduce, kernels.segment_scan):
            with pytest.raises(ValueError, match=rf"offsets\[{size // 2}\] is -1"):
                call(x, offsets)
        with pytest.raises(ValueError, match=rf"offsets\[{size // 2}\] is -1"):
            kernels.segment_reduce(x, offsets, index=index)
        index[[7, -1]] = size
        with pytest.raises(IndexError, match=f"index has {size} at flat position 7;"):
            kernels.segment_reduce(x, offsets, index=index)
        check(kernels.segment_reduce(x, np.arange(size + 1), index=np.arange(size)[::-1]), x[::-1])


def test_one_launch_and_two_give_rows_the_same_bits(kernels, rng, monkeypatch):
    x = sample(rng, (kernels.long, 2), "float32")
    offsets = np.r_[0, np.sort(rng.integers(0, len(x) // 3, 20)), len(x)]
    results = []
    for most_small in (0, 1 << 30):
        _limit_one_launch(kernels, monkeypatch, most_small)
        with kernels.pretending():
            results.append(kernels.segment_reduce(x, offsets))
    same_bits(*results)


def test_the_counting_sort_is_stable_for_any_spread_of_ids(kernels, rng):
    tuning = kernels.module("_tuning.groups")
    most, columns = tuning.MOST_COUNTED_ITEMS, 1 << tuning.COUNTING_RANGE_BITS
    sizes = (1, 33, tuning.COUNTING_THREADS + 1, most // 3, most, most)
    for size, groups in zip(sizes, (1, columns, tuning.MOST_COUNTED_GROUPS, columns - 1, 3 * columns, 2), strict=True):
        ids = ((groups + 1) * rng.random(size) ** rng.choice([0.2, 1, 5])).astype(np.int64) - 1
        found, keys = kernels.Groups(ids, groups, drop_negative=True), np.where(ids < 0, groups, ids)
        check(found.order, np.argsort(keys, kind="stable"))
        check(found.offsets, np.searchsorted(np.sort(keys), np.arange(groups + 1)))


@pytest.mark.parametrize(
    ("names", "given"),
    [(["std"], ()), (["add"], ("skipna",)), (["mean", "max", "count"], ("skipna", "weights")), (["var"], ("weights",))],
    ids=str,
)
@pytest.mark.parametrize(("batches", "features"), [((), ()), ((2,), (3,))], ids=str)
def test_tables_serve_every_statistic(gp, rng, names, given, batches, features):
    shape, groups = (*batches, gp.long // 2 if gp.name == "cpu" else gp.long // 4), 5
    ids, x = rng.integers(-1, groups, shape), 1000 + sample(rng, shape + features, "float32")
    weights = sample(rng, shape, "float32") if "weights" in given else None
    if "skipna" in given:
        x[rng.random(x.shape) < 0.2] = np.nan
    keywords = {"num_groups": groups, "drop_negative": True, "skipna": "skipna" in given, "weights": weights}
    found = gp.group_reduce(ids, x, names, **keywords)

    items = precise(x if weights is None else x * weights.reshape(shape + (1,) * len(features)))
    ids, axis = ids.reshape(shape + (1,) * len(features)), len(batches)
    oracles = {"add": np.nansum, "count": lambda own, axis: (own == own).sum(axis)}
    for name, result in zip(names, found, strict=True):
        oracle = oracles.get(name) or getattr(np, f"nan{name}")
        expected = [oracle(np.where(ids == group, items, np.nan), axis) for group in range(groups)]
        check(result, np.stack(expected, axis), result.dtype)


@pytest.mark.parametrize("spread", ["even", "skewed", "whole tables"])
def test_partitions_serve_more_groups_than_a_table(kernels, rng, spread):
    tuning = kernels.module("_tuning.groups")
    size, groups = tuning.FEWEST_PARTITIONED + 5, 2 * tuning.BIN_TABLE + 40 * (spread != "whole tables")
    ids = (rng.random(size) ** (40 if spread == "skewed" else 1) * (groups + 1)).astype(np.int64) - 1
    ids[ids // (groups // 2) == (spread == "skewed")] = -1 if spread != "even" else 3  # which empties a partition
    x, weights, kept = sample(rng, size, "float64"), sample(rng, size, "float32"), ids >= 0
    sums, counts = np.bincount(ids[kept], (x * weights)[kept], groups), np.bincount(ids[kept], minlength=groups)
    grouping = {"num_groups": groups, "drop_negative": True}
    check(kernels.group_reduce(ids, x, weights=weights, **grouping), sums)
    found = kernels.Groups(ids, **grouping).reduce(x * weights, ["add", "count"], fill_value=7)
    for result, expected in zip(found, (sums, counts), strict=True):
        check(result, np.where(counts, expected, 7))


def test_exact_sums_take_a_transform_and_weights(kernels, rng):
    (size,), groups = CASES["fixed point"].on_gpu if kernels.name == "gpu" else ((900,), 300)
    ids, (a, b, weights) = rng.integers(0, groups, size), sample(rng, (3, size), "float32")
    found = kernels.group_reduce(ids, (a, b), num_groups=groups, weights=weights, transform=lambda v: v[0] - v[1])
    same_bits(found, kernels.group_reduce(ids, (a - b) * weights, num_groups=groups))
    assert not kernels.group_reduce(ids[:0], a[:0], num_groups=groups, weights=b[:0]).any()


def test_many_counts_are_made_narrow_and_widened(kernels, rng):
    groups = kernels.module("_tuning.groups").FEWEST_NARROWED_COUNTS
    ids = (groups * rng.random(2 * groups) ** 4).astype(np.int64)
    check(kernels.bincount(ids, size=groups), np.bincount(ids, minlength=groups), np.int64)


def test_held_groups_of_many_single_values_go_by_tables_too(gp, rng):
    size = gp.module("_tuning.groups").FEWEST_SORTED_FOR_TABLES
    ids, x = rng.integers(-1, 4, size), sample(rng, size, "float32")
    groups = gp.Groups(ids, 5, drop_negative=True)
    sums, largest = groups.reduce(x, ["add", "max"], fill_value=7)
    check(sums, [*(precise(x[ids == group]).sum() for group in range(4)), 7], np.float32)
    check(largest, [*(x[ids == group].max() for group in range(4)), 7], np.float32)
    check(groups.reduce(x, initial=1), [*(sums[:4] + 1), 1], np.float32)


def _launches(work):
    return len(plan_of(work).launches)


@pytest.mark.parametrize("shape", [(1000,), (30_000,), (1000, 3), (30_000, 64)], ids=str)
@pytest.mark.parametrize("op", ["add", "mean", "argmax", ["std", "last"]], ids=str)
def test_small_checked_calls_take_few_launches(shape, op):
    x, ids, offsets = Described(shape), Described(shape[0], "int64"), Described(shape[0] // 10, "int64")
    assert _launches(lambda: gp.segment_reduce(x, offsets, op, fill_value=0)) == 1
    assert _launches(lambda: gp.segment_reduce(x, offsets, op, fill_value=0, index=ids)) == 1
    if "last" not in op:
        checked = _launches(lambda: gp.group_reduce(ids, x, op, num_groups=shape[0] // 10))
        assert checked == _launches(lambda: gp.group_reduce(ids, x, op, num_groups=shape[0] // 10, check=False)) <= 3


def test_a_check_has_a_launch_of_its_own_where_out_must_be_spared():
    x, offsets = Described((30_000, 64)), Described(101, "int64")
    assert _launches(lambda: gp.segment_reduce(x, offsets, out=Described((100, 64)))) == 2


def test_a_few_plans_serve_a_cpu_when_items_features_and_groups_all_change(rng):
    planned = mock.Mock(wraps=families.trace_program)
    with mock.patch.dict(families.FAMILIES, clear=True), mock.patch.object(families, "trace_program", planned):
        for _ in range(100):
            size, features, groups = rng.integers((100, 9, 2), (4000, 70, 800))
            ids, x = rng.integers(0, groups, size), sample(rng, (size, features), "float32")
            expected = np.zeros((groups, features))
            np.add.at(expected, ids, x)
            check(gp.group_reduce(ids, x, num_groups=groups), expected, np.float32)
    assert 1 <= planned.call_count <= 3
