"""What becoming a NumPy array would lose: integers' last digits, a mask, or laziness."""

import warnings

import numpy as np
import pytest
from oracles import check

import gpuprims as gp

BIG = 2**60


@pytest.mark.parametrize("call", [gp.group_by, gp.unique, gp.argsort, gp.run_length_encode, gp.argmax])
def test_integers_beside_floats_never_become_equal(call):
    for items in ([BIG + 1, 0.5, BIG + 2], (BIG + 1, float(BIG)), [np.int64(BIG + 1), np.float32(0.5), np.int64(BIG)]):
        with pytest.raises(TypeError, match=f"holds the integer {BIG + 1}"):
            call(items)


def test_keys_beside_floats_are_never_rounded():
    keys, ids = [0.5, BIG + 1], np.array([BIG, BIG + 1])
    calls = [gp.group_by, lambda keys: gp.group_by((ids, keys)), lambda keys: gp.sum_by_key(keys, ids)]
    calls += [lambda keys: gp.searchsorted(ids, keys), lambda keys: gp.searchsorted(keys, ids)]
    calls += [lambda keys: gp.merge(ids, keys), lambda keys: gp.histogram(ids, keys)]
    for call in calls:
        with pytest.raises(TypeError, match=f"holds the integer {BIG + 1}"):
            call(keys)


def test_amounts_beside_floats_are_floats():
    check(gp.sum([BIG + 1, 0.5]), np.float64(BIG))


def test_a_list_of_integers_stays_integers():
    check(gp.cumsum([[1], [2**63 + 1]]), np.uint64([1, 2**63 + 2]))
    check(gp.cumsum([np.uint64(BIG + 1), -2]), np.int64([BIG + 1, BIG - 1]))
    ids = np.uint64([BIG, BIG + 1, 2**63, 2**63 + 1])
    check(gp.searchsorted(ids, [BIG + 1, 2**63 + 1]), np.array([1, 3]))


def test_masks_are_refused():
    masked = np.ma.array([1, 2], mask=[0, 1])
    for value in (masked, np.ma.masked, [masked, masked], [[[1, 2], masked]], (masked.data, masked)):
        with pytest.raises(TypeError, match="masked array"):
            gp.sum(value)


@pytest.mark.parametrize("dtype", ["datetime64[D]", "timedelta64[s]", "int64", "float32"])
def test_masked_keys_are_refused(dtype):
    masked = np.ma.array(np.array([1, 2]).astype(dtype), mask=[0, 1])
    for keys in (masked, ([1, 2], masked)):
        with pytest.raises(TypeError, match="masked array"):
            gp.group_by(keys)


def test_a_lazy_array_in_a_wrapper_warns():
    xarray, da = pytest.importorskip("xarray"), pytest.importorskip("dask.array")
    wrapped = xarray.DataArray(da.arange(6, chunks=4))
    with pytest.warns(UserWarning, match=r"x is a DataArray backed by Dask.*pass x\.data") as caught:
        assert gp.sum(wrapped) == 15
    assert [warning.filename for warning in caught] == [__file__]
    with warnings.catch_warnings(action="error"):
        assert gp.sum(wrapped.data).compute() == gp.sum(wrapped.compute()) == 15
