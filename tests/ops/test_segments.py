import numpy as np
import pytest
from oracles import POISON, check, intervals, merge_intervals, precise, run_keys, run_starts, sample


@pytest.fixture(params=["tiles", "pieces"])
def each_way(request, gp, monkeypatch):
    """As `gp`. Kernels reduce single values in pieces while they are few, and else in tiles; this picks one."""
    if gp.name == "cpu":
        if request.param == "pieces":
            pytest.skip("the CPU has one way")
        yield gp
        return
    monkeypatch.setattr(
        gp.module("_tuning.segments"), "MOST_VALUES_IN_PIECES", 0 if request.param == "tiles" else 1 << 30
    )
    with gp.pretending():
        yield gp


def distributions(rng, length):
    """Offsets that cover `length` items: of every mean length, a power law, mostly empty, and empties in a block."""
    for count in (1, 3, length // 300, length // 30, length // 3, 2 * length):
        yield np.r_[0, np.sort(rng.integers(0, length + 1, count - 1)), length]
    yield np.arange(length + 1)
    yield np.r_[0, np.minimum(np.cumsum(rng.pareto(0.7, length // 8).astype(int)), length), length]
    yield np.r_[0, np.full(length, length // 3), length]


def sums(values, offsets):
    totals = np.concatenate([np.zeros_like(values[:1]), values.cumsum(0)])
    return np.diff(totals[offsets], axis=0)


def starts_of_items(offsets):
    return np.repeat(offsets[:-1], np.diff(offsets))


def test_sums_for_any_distribution(each_way, rng):
    x = sample(rng, each_way.long, "float32")
    for offsets in distributions(rng, each_way.long):
        check(each_way.segment_reduce(x, offsets.astype(np.int32)), sums(precise(x), offsets), np.float32)


def test_sparse_row_sums(gp, rng):
    matrix = pytest.importorskip("scipy.sparse").random(300, 200, 0.02, "csr", np.float32, rng)
    check(gp.segment_reduce(matrix.data, matrix.indptr), matrix.astype(float).sum(1).A1, np.float32)


@pytest.mark.parametrize("width", [(), (3,)], ids=["plain", "features"])
def test_order_coverage_and_padding(gp, rng, width):
    length = gp.long // (2 if width else 1)
    start, end = intervals((length, *width), [0])
    op = gp.Operator(merge_intervals, identity=(-1, -1))
    for offsets in distributions(rng, length):
        first, last = gp.segment_reduce((start, end), offsets, op, check=False)
        empty = np.diff(offsets) == 0
        assert (np.where(empty, -1, offsets[:-1] + 1) == first.T).all()
        assert (np.where(empty, -1, offsets[1:] + 1) == last.T).all()
        first, last = gp.segment_scan((start, end), offsets, op, check=False)
        assert (starts_of_items(offsets) + 1 == first.T).all()
        check(last, end)


def test_ends_exactly_at_tile_edges(each_way):
    gp = each_way
    for run in gp.lengths[3:-2]:
        for offsets in (np.int32([0, run - 1, 3 * run]), np.int32([0, run, run, 2 * run - 2, 3 * run])):
            check(gp.segment_reduce(np.ones(3 * run, np.float32), offsets), np.diff(offsets), np.float32)


def test_items_outside_the_offsets_are_never_combined(each_way):
    gp = each_way
    start, end = intervals(gp.long)
    start[:7] = end[-5:] = POISON
    first, last = gp.segment_reduce((start, end), np.int64([7, 50, gp.long - 5]), merge_intervals)
    check(first, np.int32([8, 51]))
    check(last, np.int32([51, gp.long - 4]))


@pytest.mark.parametrize("width", [(), (2, 2)], ids=["plain", "features"])
def test_reverse_exclusive_scan_in_place(gp, rng, width):
    for offsets in list(distributions(rng, gp.long // 2))[1::3]:
        x = sample(rng, (gp.long // 2, *width), "int64")
        expected = x.cumsum(0)[np.repeat(offsets[1:], np.diff(offsets)) - 1] - x.cumsum(0) + 5
        check(gp.segment_scan(x, offsets, exclusive=True, reverse=True, initial=5, out=x), expected)


def test_small_cases(each_way):
    gp = each_way
    check(gp.segment_reduce(np.ones(3, np.float32), np.int32([0, 0, 2, 3, 3])), np.float32([0, 2, 1, 0]))
    check(gp.segment_reduce(np.float32([-3, -1, -2]), np.int32([0, 2, 3, 3]), "max"), np.float32([-1, -2, -np.inf]))
    check(gp.segment_reduce(np.int8([90, 90]), np.uint64([0, 0, 2]), initial=1), np.int64([1, 181]))
    check(gp.segment_reduce(np.float32([]), np.int32([0, 0])), np.float32([0]))
    check(gp.segment_reduce(np.float32([1]), np.int32([1])), np.float32([]))
    check(gp.segment_scan(np.float32([]), np.int32([0])), np.float32([]))


def test_mean_and_positions(each_way):
    gp = each_way
    x, offsets = np.float32([4, 1, 1, 7, np.nan, 2]), np.int32([0, 3, 3, 6])
    check(gp.segment_reduce(x[:4], np.int32([0, 3, 3, 4]), "mean"), np.float32([2, np.nan, 7]))
    check(gp.segment_reduce(x, offsets, "argmin"), np.int64([1, -1, 4]))
    check(gp.segment_reduce(np.stack([x, -x], 1), offsets, "argmax"), np.int64([[0, 1], [-1, -1], [4, 4]]))


def test_runs_take_summaries_and_features(gp, rng):
    keys, x = np.int32([[1, 1, 2], [2, 2, 2]]), np.float32([[1, 5, 3], [4, 9, 2]])
    check(gp.reduce_by_key(keys, x, "mean").values, np.float32([3, 3, 5]))
    check(gp.reduce_by_key(keys, x, "argmax").values, np.int64([1, 2, 1]))
    keys, x = run_keys(rng, gp.long // 3, 9), sample(rng, (gp.long // 3, 3), "int64")
    found, totals = gp.sum_by_key(keys, x)
    check(found, keys[run_starts(keys)])
    check(totals, np.add.reduceat(x, run_starts(keys)))
    keys, x = np.int32([4, 4, 4, 2, 2]), np.float32([[1, 9], [5, 2], [3, 1], [0, 8], [4, 6]])
    check(gp.reduce_by_key(keys, x, "argmax").values, np.int64([[1, 0], [4, 3]]))
    check(gp.reduce_by_key(keys, x, "mean").values, np.float32([[3, 4], [2, 7]]))


@pytest.mark.parametrize(
    ("offsets", "message"),
    [
        ([0, 3, 2, 1], r"offsets\[2\] is 2; .*less"),
        ([-1, 2, 3, 4], r"offsets\[0\] is -1"),
        ([0, 1, 5, 4], r"offsets\[2\] is 5"),
    ],
)
def test_bad_offsets_leave_out_alone(gp, offsets, message):
    out = np.full(3, 7, np.float32)
    with pytest.raises(ValueError, match=message):
        gp.segment_reduce(np.ones(4, np.float32), np.int32(offsets), out=out)
    assert (out == 7).all()


def test_other_refusals(gp):
    x = np.ones(4, np.float32)
    for offsets, position in (([1, 4], 0), ([0, 2, 3], 2), ([0], 0)):
        with pytest.raises(ValueError, match=rf"offsets\[{position}\].*start at 0 and end at"):
            gp.segment_scan(x, np.int32(offsets))
    with pytest.raises(ValueError, match=r"empty segment.*no identity"):
        gp.segment_reduce(x, np.int32([0, 0, 4]), lambda a, b: a + b, check=False)
    with pytest.raises(ValueError, match="takes none"):
        gp.segment_reduce(x, np.int32([0, 4]), "mean", initial=0)
    with pytest.raises(TypeError, match="offsets has type float32"):
        gp.segment_reduce(x, x)


@pytest.mark.parametrize("width", [(), (3,)], ids=["plain", "features"])
def test_unchecked_garbage_stays_inside_the_arrays(each_way, rng, width):
    gp = each_way
    length = gp.long // 2
    x = np.ones((length, *width), np.float32)
    for spread in (length, 2**31 - 1):
        offsets = rng.integers(-spread // 9, spread, length + 1).astype(np.int32)
        offsets[[0, -1]] = rng.choice([0, 5, -3]), rng.choice([length, 3 * length])
        for function in (gp.segment_reduce, gp.segment_scan):
            memory = np.full((length + 2, *width), 7, np.float32)
            function(x, offsets, out=memory[1:-1], check=False)
            assert (memory[[0, -1]] == 7).all()
