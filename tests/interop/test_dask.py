import time

import numpy as np
import pytest
from oracles import check, intervals, merge_intervals, own_run_start, precise, run_keys, run_starts, same_bits, sample

import gpuprims as gp

da = pytest.importorskip("dask.array")
CHUNKS = (0, 7, 1, 0, 0, 40, 3, 3, 3, 30, 13, 0)  # empty and uneven; 100 in all


@pytest.fixture(params=["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
def lazy(request):
    convert = pytest.importorskip(request.param).asarray

    def make(x, *others):
        if isinstance(x, tuple):
            return tuple(make(array, *others) for array in x)
        return da.from_array(convert(x), (CHUNKS, *(others or [-1] * (x.ndim - 1))), name=False, asarray=False)

    return make


def value(array):
    assert isinstance(array, da.Array)
    result = array.compute()
    assert result.dtype == array.dtype
    return result.get() if hasattr(result, "get") else result


def test_reductions(lazy, rng):
    x, keep = sample(rng, (100, 5), "int16"), rng.random((100, 5)) < 0.3
    chunked = lazy(x, (2, 3))
    for axis in (None, 0, -1):
        check(value(gp.sum(chunked, axis, keepdims=axis == 0)), x.sum(axis, keepdims=axis == 0))
    check(value(gp.min(chunked, 1, where=keep, initial=9)), x.min(1, where=keep, initial=9))
    check(value(gp.sum(chunked, 0, initial=np.arange(5))), x.sum(0) + np.arange(5))
    check(value(gp.sum(chunked, transform=lambda v: v > 0)), (x > 0).sum())
    check(value(gp.sum(chunked[:0], 0)), np.zeros(5, np.int64))
    check(value(gp.sum(gp.select(chunked[:, 0], np.zeros(100, bool)))), np.int64(0))


def test_summaries(lazy, rng):
    x = rng.integers(0, 9, (100, 5)).astype(np.float32)
    chunked = lazy(x, (2, 3))
    check(value(gp.argmax(chunked)), x.argmax())
    check(value(gp.mean(chunked, 0)), precise(x).mean(0), np.float32)
    check(value(gp.var(chunked, ddof=1)), precise(x).var(ddof=1), np.float32)
    assert tuple(map(value, gp.minmax(chunked))) == (0, 8)


def test_order_across_chunks(lazy):
    start, end = intervals((100, 5))
    assert tuple(map(value, gp.reduce(lazy((start, end), (2, 3)), merge_intervals, initial=(-4, 1)))) == (-4, 501)
    start, end = intervals(100)
    first, last = gp.scan(
        lazy((start[::-1], end[::-1])), merge_intervals, exclusive=True, reverse=True, initial=(-4, 1)
    )
    assert (value(first) == -4).all()
    check(value(last), start[::-1])


def test_scans(lazy, rng):
    x = sample(rng, (100, 5), "int64")
    chunked = lazy(x, (2, 3))
    check(value(gp.cumsum(chunked, 1)), x.cumsum(1))
    check(value(gp.cumsum(chunked, 0, include_initial=True, initial=x[0])), np.r_[x[:1], x].cumsum(0))
    check(value(gp.cumsum(lazy(x))), x.cumsum())
    halves = np.full(100, 33, np.float16)
    check(value(gp.cumsum(lazy(halves))), precise(halves).cumsum().astype(np.float16))
    noise = rng.standard_normal(100).astype(np.float32)
    same_bits(value(gp.cumsum(lazy(noise))), value(gp.cumsum(lazy(noise))))


@pytest.mark.parametrize("mean_run", [1, 6, 60, 10**9])
def test_runs_across_chunks(lazy, rng, mean_run):
    keys, (start, end) = run_keys(rng, 100, mean_run).astype(np.float32), intervals(100)
    keys[keys == 1] = np.nan
    runs, starts = gp.reduce_by_key(lazy(keys), lazy((start, end)), merge_intervals), run_starts(keys)
    check(value(runs.keys), keys[starts])
    check(np.stack([*map(value, runs.values)]), np.stack([starts + 1, np.r_[starts[1:], 100] + 1]), np.int32)
    assert value(runs.count) == starts.size
    check(value(gp.scan_by_key(lazy(keys), lazy((start, end)), merge_intervals)[0]), own_run_start(keys) + 1, np.int32)
    options = {"exclusive": True, "reverse": True, "initial": 5}
    check(value(gp.scan_by_key(lazy(keys), lazy(start), **options)), gp.scan_by_key(keys, start, **options))


def test_rows_of_keys_features_and_summaries(lazy, rng):
    keys, x = run_keys(rng, 500, 3).reshape(100, 5), sample(rng, (100, 5), "int64")
    runs, expected = gp.sum_by_key(lazy(keys), lazy(x)), gp.sum_by_key(keys, x)
    check(value(runs.values), expected.values)
    check(value(runs.offsets), expected.offsets)
    keys = keys.ravel()[:100]
    check(value(gp.sum_by_key(lazy(keys), lazy(x)).values), gp.sum_by_key(keys, x).values)
    check(
        value(gp.reduce_by_key(lazy(keys), lazy(x[:, 0]), "argmin").values),
        gp.reduce_by_key(keys, x[:, 0], "argmin").values,
    )


def test_groups(lazy, rng):
    ids, x = rng.integers(0, 60, 100), sample(rng, (100, 2), "float64")
    for op in ("add", "min", "mean"):
        check(value(gp.group_reduce(lazy(ids), lazy(x), op, num_groups=61)), gp.group_reduce(ids, x, op, num_groups=61))
    check(value(gp.bincount(lazy(ids), minlength=70)), np.bincount(ids, minlength=70))
    check(value(gp.bincount(lazy(ids), lazy(x[:, 0]))), np.bincount(ids, x[:, 0]))
    latest = gp.group_reduce(lazy(ids % 7), lazy(np.arange(100)), lambda earlier, later: later)
    check(value(latest), np.array([np.flatnonzero(ids % 7 == group)[-1] for group in range(7)]))


@pytest.mark.parametrize(
    ("op", "keywords"),
    [
        ("count", {}),
        ("count", {"skipna": True, "fill_value": -1}),
        ("std", {"skipna": True, "ddof": 1, "num_groups": 41}),
        ("var", {"fill_value": 0}),
        ("add", {"skipna": True}),
        ("min", {"skipna": True, "fill_value": np.nan}),
        ("argmax", {"skipna": True}),
        (lambda earlier, later: later, {"fill_value": 7}),
    ],
)
def test_groups_with_missing_values(lazy, rng, op, keywords):
    ids, x = rng.integers(0, 20, 100) * 2, rng.normal(size=(100, 2))
    x[rng.random(x.shape) < 0.4] = np.nan
    x[ids == ids[0], 0] = np.nan
    found, expected = (
        value(gp.group_reduce(lazy(ids), lazy(x), op, **keywords)),
        gp.group_reduce(ids, x, op, **keywords),
    )
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    np.testing.assert_allclose(found, expected, rtol=1e-12, atol=1e-15)


def test_select(lazy, rng):
    x, keep = sample(rng, (100, 5), "float32"), rng.random(100) < 0.5
    check(value(gp.select(lazy(x, (2, 3)), keep)), x[keep])
    kept = gp.select(lazy(x[:, 0]), lambda v: v > 1)
    check(value(gp.cumsum(kept, 0)), precise(x[x[:, 0] > 1, 0]).cumsum(), np.float32)


def test_the_checks_and_folds_are_the_plain_calls(lazy, rng):
    ids, x, keep = rng.integers(0, 9, 100), sample(rng, 100, "float32"), rng.random(100) < 0.5
    with pytest.raises(TypeError, match="indices need a signed integer type"):
        gp.group_reduce(lazy(ids), lazy(x), "argmax", dtype="float32")
    with pytest.raises(ValueError, match="initial is given"):
        gp.group_reduce(lazy(ids), lazy(x), "mean", initial=1)
    with pytest.raises(TypeError, match="where has type"):
        gp.sum(lazy(x), where=lazy(x))
    found = gp.group_reduce(lazy(ids), lazy(x), "argmax", dtype="int16", num_groups=10)
    check(value(found), gp.group_reduce(ids, x, "argmax", dtype="int16", num_groups=10))
    mask = da.from_array(keep, 30)
    check(value(gp.mean(x, where=mask)), precise(x).mean(where=keep), np.float32)
    check(value(gp.var(x, where=mask)), precise(x).var(where=keep), np.float32)
    assert [value(one) for one in gp.minmax(x, where=mask, initial=(9, -9))] == [x[keep].min(), x[keep].max()]
    assert np.isnan(value(gp.mean(lazy(x), where=np.zeros(100, bool))))


def test_equal_calls_have_equal_keys():
    x = da.arange(40, chunks=7)
    calls = [gp.sum, gp.prod, gp.cumsum, gp.var, gp.argmax, gp.bincount, lambda x: gp.sum_by_key(x, x).values]
    calls += [lambda x, k=k: gp.scan(x, lambda a, b: a + b + k) for k in (1, 2)]
    calls += [lambda x, k=k: gp.sum(x, initial=k) for k in (1, 2)]
    names = [[call(x).name for call in calls] for _ in range(2)]
    assert names[0] == names[1]
    assert len(set(names[0])) == len(calls)


def test_nothing_is_computed_early_or_by_other_functions():
    def explode(block):
        raise AssertionError("computed")

    x = da.zeros(10, chunks=5).map_blocks(explode, meta=np.zeros(0))
    assert gp.cumsum(x).shape == (10,)
    for refused in (gp.sort, gp.unique, gp.flatnonzero, lambda x: gp.segment_reduce(x, [0, 10])):
        with pytest.raises(TypeError, match="Dask array"):
            refused(x)
    with pytest.raises(TypeError, match="out is not supported"):
        gp.sum(x, out=np.zeros(()))


def test_tasks_grow_with_the_chunks():
    few, many = (len(gp.cumsum(da.ones(10_000, chunks=size)).dask) for size in (100, 10))
    assert many <= 10.1 * few


def test_on_a_cluster_with_too_little_memory_that_loses_a_worker():
    distributed = pytest.importorskip("distributed")
    options = {"threads_per_worker": 1, "memory_limit": "700MB", "host": "127.0.0.1", "dashboard_address": None}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        n = 600_000_000  # 4.8 GB, over three times what the workers have between them
        x = da.arange(n, chunks=2_000_000) % 3
        ends = gp.cumsum(x).map_blocks(lambda block: block[-1:].copy(), chunks=(1,))
        job, doomed = client.compute(ends), next(iter(client.nthreads()))
        deadline = time.monotonic() + 120
        while client.run(lambda dask_worker: dask_worker.state.executed_count)[doomed] < 100:
            assert time.monotonic() < deadline
            time.sleep(0.05)
        assert not job.done()
        client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.close_worker(doomed))
        counts = np.arange(2_000_000, n + 1, 2_000_000)
        check(job.result(240), counts // 3 * 3 + (counts % 3 == 2))
        assert doomed not in client.nthreads()


@pytest.mark.parametrize("keywords", [{"op": "median"}, {"op": ["add"]}, {"weights": np.ones(4)}], ids=str)
def test_what_needs_all_of_a_group_is_refused(keywords):
    with pytest.raises(TypeError, match="not supported with Dask"):
        gp.group_reduce(da.zeros(4, dtype=int), da.ones(4), **keywords)


def test_std_topk_and_histogram(lazy, rng):
    x = rng.integers(0, 9, (100, 5)).astype(np.float32)
    chunked = lazy(x, (2, 3))
    check(value(gp.std(chunked, 0, ddof=1)), precise(x).std(0, ddof=1), np.float32)
    for k, axis, largest in [(10, 0, True), (4, 1, False), (50, None, True), (0, 0, True)]:
        for found, wanted in zip(
            gp.topk(chunked, k, axis, largest=largest), gp.topk(x, k, axis, largest=largest), strict=True
        ):
            check(value(found), wanted)
    for keywords in ({"bins": 4, "range": (1, 7)}, {"bins": [0, 2, 9]}):
        for weights, lazy_weights in ((None, None), (x, chunked)):
            found = gp.histogram(chunked, weights=lazy_weights, **keywords)
            for got, wanted in zip(found, np.histogram(x, weights=weights, **keywords), strict=True):
                check(value(got), wanted)
    with pytest.raises(ValueError, match="pass range"):
        gp.histogram(chunked)


def test_a_histogram_s_narrow_weights_widen(lazy):
    counts, _ = gp.histogram(lazy(np.zeros(100, np.int64)), 1, (0, 1), lazy(np.full(100, 200, np.uint8)))
    check(value(counts), np.uint64([20_000]))
