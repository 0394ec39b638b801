"""Weighted averages of groups."""

import numpy as np
import pytest
from oracles import check, sample


@pytest.mark.parametrize(("groups", "features"), [(5, ()), (5000, (3,))])
def test_as_numpy_has_them(gp, rng, groups, features):
    ids, values, weights = (
        rng.integers(0, 4, 900),
        sample(rng, (900, *features), "float32"),
        sample(rng, 900, "float32"),
    )
    expected = np.full((groups, *features), np.nan)
    expected[:4] = [np.average(values[ids == group].astype(float), 0, weights[ids == group]) for group in range(4)]
    check(gp.group_reduce(ids, values, "average", weights=weights, num_groups=groups), expected, np.float32)


def test_small_integers_do_not_wrap_and_weights_may_cancel(gp):
    values, weights = np.int8([100, 120, 1, 2]), np.int8([100, 100, 3, -3])
    check(gp.segment_reduce(values, [0, 2, 4], "average", weights=weights), [110, np.nan])


def test_a_skipped_value_takes_its_weight_along(gp):
    keywords = {"index": [0, 1, 2, 1], "weights": np.float32([1, 5, 3, 2]), "skipna": True, "fill_value": -1}
    average, mean = gp.Groups([0, 0, 0, 1]).reduce(np.float32([1, np.nan, 2]), ["average", "mean"], **keywords)
    assert (average.tolist(), mean.tolist()) == ([1.75, -1], [3.5, -1])


def test_without_weights_it_is_the_mean(gp):
    check(gp.segment_reduce(np.complex64([1, 2j]), [0, 2], "average"), np.complex64([0.5 + 1j]))
