import numpy as np
import pytest
from oracles import (
    TYPES,
    check,
    intervals,
    merge_intervals,
    own_run_start,
    patchy_flags,
    precise,
    run_keys,
    run_starts,
    same_bits,
    sample,
)

from gpuprims._model import dtypes

MEAN_RUNS = (1, 4, 40, 700, 10**9)


def test_sum_by_key_at_every_length(gp, rng):
    for length, mean_run in zip(gp.lengths * 2, MEAN_RUNS * 10, strict=False):
        keys, values = run_keys(rng, length, mean_run), sample(rng, length, "float32")
        runs, starts = gp.sum_by_key(keys, values), run_starts(keys)
        check(runs.keys, keys[starts])
        check(runs.values, np.add.reduceat(precise(values), starts), np.float32)
        check(runs.count, np.int64(starts.size))
        assert runs.offsets is None


def test_reduction_order_coverage_and_padding(gp, rng):
    for mean_run in MEAN_RUNS:
        keys = run_keys(rng, gp.long, mean_run)
        _, (first, last) = gp.reduce_by_key(keys, intervals(gp.long), merge_intervals)
        check(first, run_starts(keys) + 1, np.int32)
        check(last, np.r_[run_starts(keys)[1:], gp.long] + 1, np.int32)


@pytest.mark.parametrize("rows", [1, 3])
def test_tiles_with_few_runs_among_tiles_with_many(gp, rng, rows):
    size = gp.lengths[-1] // 3 * 3
    for _ in range(3):
        keys = np.cumsum(patchy_flags(rng, size), dtype=np.int32).reshape(rows, -1)
        runs, starts = gp.reduce_by_key(keys, intervals(keys.shape), merge_intervals), run_starts(keys)
        check(runs.keys, keys.ravel()[starts])
        check(runs.values[0], starts + 1, np.int32)
        check(runs.values[1], np.r_[starts[1:], size] + 1, np.int32)
        check(runs.offsets, np.searchsorted(starts, np.arange(rows + 1) * keys.shape[1]))


def test_runs_that_end_exactly_at_tile_edges(gp):
    for run in gp.lengths[3:-2]:
        keys = np.arange(4 * run, dtype=np.int32) // run
        check(gp.sum_by_key(keys, np.ones(keys.size, np.float32)).values, np.full(4, run, np.float32))
        check(gp.scan_by_key(keys, np.ones(keys.size, np.float32)), np.arange(4 * run) % run + 1, np.float32)


def test_scan_order_coverage_and_padding(gp, rng):
    for mean_run in MEAN_RUNS:
        keys, (start, end) = run_keys(rng, gp.long, mean_run), intervals(gp.long)
        first, last = gp.scan_by_key(keys, (start, end), merge_intervals)
        check(first, own_run_start(keys) + 1, np.int32)
        check(last, end)


@pytest.mark.parametrize("reverse", [False, True])
def test_exclusive_scan_takes_initial_once_in_each_run(gp, rng, reverse):
    step = -1 if reverse else 1
    for mean_run in (3, 700):
        keys, values = run_keys(rng, gp.long, mean_run), sample(rng, gp.long, "int64")
        before = values.cumsum() - values
        result = gp.scan_by_key(keys[::step].copy(), values[::step].copy(), exclusive=True, reverse=reverse, initial=9)
        check(result[::step], before - before[own_run_start(keys)] + 9)


KEY_TYPES = [name for name in TYPES if dtypes.kind(name) != "c"]


@pytest.mark.parametrize("name", KEY_TYPES)
def test_run_lengths_of_each_key_type(gp, rng, name):
    keys = sample(rng, 5, name)[run_keys(rng, 500 if gp.name == "cpu" else gp.long, 6)]
    found, lengths = gp.run_length_encode(keys)
    same_bits(found, keys[run_starts(keys)])
    check(lengths, np.diff(run_starts(keys), append=keys.size))


@pytest.mark.parametrize("name", ["bool", "int32", "float16", "complex128"])
def test_values_of_other_sizes(gp, rng, name):
    length = 500 if gp.name == "cpu" else gp.long
    keys, values = run_keys(rng, length, 9), sample(rng, length, name)
    wide = precise(values) if dtypes.kind(name) in "fc" else values.astype(np.int64)
    dtype = values.dtype if dtypes.kind(name) in "fc" else np.int64
    check(gp.sum_by_key(keys, values).values, np.add.reduceat(wide, run_starts(keys)), dtype)


def test_each_row_stands_alone(gp, rng):
    for width in (1, 3, 32, 33, gp.long // 3):
        keys = run_keys(rng, gp.long // width * width, 7).reshape(-1, width)
        values, starts = sample(rng, keys.shape, "float32"), run_starts(keys)
        runs = gp.sum_by_key(keys, values)
        check(runs.keys, keys.ravel()[starts])
        check(runs.values, np.add.reduceat(precise(values).ravel(), starts), np.float32)
        check(runs.offsets, np.searchsorted(starts, np.arange(0, keys.size + 1, width)))
        places = np.arange(keys.size) - own_run_start(keys) + 1
        check(gp.scan_by_key(keys, np.ones_like(values)), places.reshape(keys.shape), np.float32)


def test_interleaved_pairs(gp, rng):
    pairs = np.stack([np.sort(rng.integers(0, 6, (gp.long // 8, 8))), rng.integers(0, 99, (gp.long // 8, 8))], axis=-1)
    pairs = pairs.astype(np.float32)
    keys, sums = gp.sum_by_key(pairs[..., 0], pairs[..., 1])
    starts = run_starts(pairs[..., 0])
    check(keys, pairs[..., 0].ravel()[starts])
    check(sums, np.add.reduceat(pairs[..., 1].ravel(), starts))


def test_nan_and_signed_zero_keys(gp):
    keys = np.float32([np.nan, -np.nan, 1, -0.0, 0.0])
    found, lengths = gp.run_length_encode(keys)
    same_bits(found, keys[[0, 2, 3]])
    check(lengths, np.int64([2, 1, 2]))


def test_values_do_not_leak_between_runs(gp):
    keys = np.int32([0, 0, 1, 1])
    check(gp.scan_by_key(keys, np.float32([1, np.nan, 2, 3])), np.float32([1, np.nan, 2, 5]))
    check(gp.sum_by_key(keys, np.float32([1, np.inf, 2, 3])).values, np.float32([np.inf, 5]))
    check(gp.reduce_by_key(keys[1:], np.float32([-3, -1, -2]), "max").values, np.float32([-3, -1]))


def test_scan_over_its_own_keys_or_values(gp):
    keys, ones = np.zeros(gp.long, np.int32), np.ones(gp.long, np.int32)
    gp.scan_by_key(keys, ones, exclusive=True, out=keys)
    check(keys, np.arange(gp.long, dtype=np.int32))
    gp.scan_by_key(keys // 10, ones, exclusive=True, out=ones)
    check(ones, keys % 10)


def test_scan_of_features(gp):
    values = np.arange(8, dtype=np.float32).reshape(4, 2)
    check(gp.scan_by_key(np.int32([5, 5, 6, 6]), values), np.float32([[0, 1], [2, 4], [4, 5], [10, 12]]))


def test_untrimmed(gp):
    runs = gp.sum_by_key(np.int32([4, 4, 4, 9]), np.float32([1, 2, 3, 4]), trim=False)
    assert runs.keys.shape == runs.values.shape == (4,)
    check(runs.values[: runs.count], np.float32([6, 4]))


def test_empty(gp):
    runs = gp.sum_by_key(np.zeros((3, 0), np.int32), np.zeros((3, 0), np.float32))
    assert runs.count == runs.keys.size == runs.values.size == 0
    check(runs.offsets, np.zeros(4, np.int64))
    check(gp.run_length_encode(np.zeros((0, 3), np.int32)).offsets, np.int64([0]))
    check(gp.scan_by_key(np.int32([]), np.float32([])), np.float32([]))
