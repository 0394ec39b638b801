"""Medians and quantiles of segments and groups, whose lengths choose their methods one by one."""

import itertools

import numpy as np
import pytest
from offline import plan_of
from oracles import awkward, precise, sample
from workload import capturing

import gpuprims
from gpuprims._runtime.arrays.described import Described

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about groups of only NaN


def mixed_offsets(gp, rng):
    """Empty, in tiles of each kind, for a block and for several, at the edges of those, and in a random order."""
    if gp.name == "emulator":
        return np.r_[0, np.cumsum(rng.permutation([0, 0, 1, 2, 8, 9, 33, 128, 129, 255, 256, 600]))]
    edges = [(1 << bits) + odd for bits in range(14) for odd in (0, 1)]
    return np.r_[0, np.cumsum(rng.permutation([0, 0, *edges, *rng.integers(0, 40, 200), 98_303, 98_304, 220_001]))]


def expected(x, offsets, q, skipna=False, method="linear"):
    of = np.nanquantile if skipna else np.quantile
    nothing = np.full(np.shape(q) + x.shape[1:], np.nan)
    parts = (precise(x[start:stop]).astype(np.float64) for start, stop in itertools.pairwise(offsets))
    return np.stack([of(part, q, 0, method=method) if len(part) else nothing for part in parts], np.ndim(q))


def same_values(found, wanted):
    np.testing.assert_array_equal(precise(found), precise(wanted.astype(found.dtype)))


def test_any_mix_of_lengths(gp, rng):
    offsets = mixed_offsets(gp, rng) + 300  # the items before and after belong to no segment
    x = rng.standard_normal(offsets[-1] + 2000).astype(np.float32)
    same_values(gp.segment_reduce(x, offsets, "median", check=False), expected(x, offsets, 0.5))


@pytest.mark.parametrize("count", [3, 17, 50], ids=["a batch", "two", "sorted"])
def test_several_quantiles_of_features_with_gaps(gp, rng, count):
    offsets = mixed_offsets(gp, rng)
    x, q = rng.standard_normal((offsets[-1], 2)).astype(np.float32), (1, 0, *rng.random(count - 2).tolist())
    x[rng.random(len(x)) < 0.3, 1] = np.nan
    groups = gp.Groups.from_offsets(offsets)
    same_values(groups.quantile(x, q, skipna=True), expected(x, offsets, q, skipna=True))
    if gp.name != "emulator":
        same_values(groups.quantile(x, q), expected(x, offsets, q))


@pytest.mark.parametrize("name", ["bool", "int16", "int64", "bfloat16", "float64"])
def test_types(gp, rng, name):
    offsets = mixed_offsets(gp, rng)
    x = sample(rng, offsets[-1], name) if "int" in name else awkward(rng, offsets[-1], name)
    found = gp.Groups.from_offsets(offsets).quantile(x, 0.3, method="nearest", skipna=True)
    same_values(found, expected(x, offsets, 0.3, skipna=True, method="nearest"))


def test_ids_in_any_order_with_some_dropped(gp, rng):
    offsets = mixed_offsets(gp, rng)
    ids = rng.permutation(np.repeat(np.arange(-1, len(offsets) - 1), np.r_[400, np.diff(offsets)]))
    x = rng.integers(0, 20, len(ids)).astype(np.float32)  # with many ties
    wanted = expected(x[np.argsort(ids, kind="stable")], offsets + 400, 0.5)
    options = {"num_groups": len(offsets) - 1, "drop_negative": True}
    same_values(gp.group_reduce(ids, x, "median", fill_value=-1, **options), np.nan_to_num(wanted, nan=-1))
    same_values(gp.Groups(ids, **options).quantile(x, 0.5), wanted)


def test_no_items_and_one_number_for_all(gp):
    same_values(gp.segment_reduce(np.ones(0), [0, 0, 0], "median", fill_value=7), np.array([7, 7]))
    for q in (0.5, (0.3,) * 50):
        same_values(gp.Groups([2, 0, 2]).quantile(4.0, q), np.broadcast_to([4, np.nan, 4], (*np.shape(q), 3)))


@pytest.mark.parametrize("count", [3, 50], ids=["selected", "sorted"])
def test_a_zero_has_no_sign(gp, count):
    x, q = np.float32([-0.0, -0.0, -0.0, 0.0, -0.0, -1, -0.0]), (1,) * count
    found = gp.Groups.from_offsets(np.array([0, 3, 5, 7])).quantile(x, q)
    np.testing.assert_array_equal(found.view(np.uint32), np.zeros((count, 3), np.uint32), strict=True)


def test_garbage_offsets_read_only_the_values_given(gp, rng, monkeypatch):
    if gp.name == "emulator":  # a long segment's result may stay unwritten
        monkeypatch.setattr("emulator.heap.CHECKS_WRITTEN", False)
    x = np.ones(700 if gp.name == "emulator" else 300_000, np.float32)
    for _ in range(3):
        assert gp.segment_reduce(x, rng.integers(-len(x), 2 * len(x), 9), "median", check=False).shape == (8,)


@pytest.mark.gpu
def test_one_graph_serves_any_lengths(torch, rng):
    size, count = 400_000, 1000
    values = rng.standard_normal(size).astype(np.float32)
    x, offsets = torch.tensor(values, device="cuda"), torch.linspace(0, size, count + 1, device="cuda").long()

    def work():
        return gpuprims.segment_reduce(x, offsets, "median", check=False), gpuprims.segment_sort(
            x, offsets, check=False
        )

    work()
    with capturing(torch, graph := torch.cuda.CUDAGraph()):
        medians, ordered = work()
    for skew in (1, 50, 5000):
        cuts = np.r_[0, np.sort(size * rng.random(count - 1) ** skew).astype(int), size]
        offsets.copy_(torch.tensor(cuts))
        graph.replay()
        same_values(medians.cpu().numpy(), expected(values, cuts, 0.5))
        same_values(ordered.cpu().numpy(), np.concatenate([np.sort(part) for part in np.split(values, cuts[1:-1])]))


@pytest.mark.parametrize("call", [gpuprims.segment_sort, lambda *a, **k: gpuprims.segment_reduce(*a, "median", **k)])
def test_the_mean_length_chooses_no_kernel(call):
    x = Described(1 << 26, "float32")
    plans = [plan_of(lambda m=count: call(x, Described(m, "int32"), check=False)) for count in (3, 1 << 12, 1 << 24)]
    assert len({tuple(repr(launch.kernel) for launch in plan.launches) for plan in plans}) == 1
