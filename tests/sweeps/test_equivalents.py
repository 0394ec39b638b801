"""Runs each row of docs/equivalents.md: the call on the left, and ours on the right."""

import math
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import workload

import gpuprims as gp

PAGE = (Path(__file__).parents[2] / "docs" / "equivalents.md").read_text()
LABELLED = "pandas, xarray and bottleneck"


def rows_of(heading):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"^\| `([^`]+)`[^|]*\| `([^`]+)`([^|]*)\|$", section, flags=re.MULTILINE)


def names(shape, convert=np.asarray):
    rng = np.random.default_rng(0)
    arrays = {
        "x": rng.standard_normal(shape), "out": np.ones((4, *shape[1:])),
        "totals": rng.standard_normal((3, *shape[1:])),
        "ids": np.array([0, 0, 1, 2, 3, 3]), "mask": np.array([1, 0, 0, 1, 1, 0], bool),
        "keys": np.array([5, 5, 2, 2, 2, 5]), "counts": np.array([1, 0, 2, 3, 0, 1]),
        "offsets": np.array([0, 1, 4, 6]), "lengths": np.array([1, 3, 2]),
    }  # fmt: skip
    return {"np": np, "gp": gp, "n": 4, "a": 0.5} | {name: convert(array) for name, array in arrays.items()}


def flat(result):
    return list(result) if isinstance(result, tuple | list | gp.Runs) else [result]


def evaluated(code, scope):
    if code.startswith(("out +=", "np.add.at")):
        exec(code, scope)
        return scope["out"]
    return eval(code, scope)


def compare(theirs, ours, note, extra, convert=np.asarray):
    for shape in [(6,)] if "1-D" in note else [(6,), (6, 3)]:
        wanted, got = (flat(evaluated(code, names(shape, convert) | extra)) for code in (theirs, ours))
        for want, have in zip(wanted, got, strict=True):
            assert np.shape(want) == np.shape(have)
            np.testing.assert_allclose(have, want, rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize(("theirs", "ours", "note"), rows_of("NumPy and CuPy"))
def test_numpy(theirs, ours, note):
    if "cumulative_sum" in theirs and not hasattr(np, "cumulative_sum"):
        pytest.skip("it came with NumPy 2.1")
    import scipy.signal
    import scipy.special

    compare(theirs, ours, note, {"scipy": scipy, "math": math})


@pytest.mark.parametrize(("theirs", "ours", "_"), rows_of(LABELLED))
def test_labelled_arrays(rng, theirs, ours, _):
    x, dates = rng.random((9, 2)), np.cumsum(rng.integers(0, 3, 9)).astype("M8[D]")
    x[4, 0] = np.nan
    scope = {"x": x, "dates": dates, "frame": pytest.importorskip("pandas").DataFrame(x, dates)}
    scope["cube"] = pytest.importorskip("xarray").DataArray(x, dims=("time", "place"))
    if theirs.startswith("bottleneck"):
        scope["bottleneck"] = pytest.importorskip("bottleneck")
    compare(theirs, ours, "1-D", scope)


KEEP_THEIR_NAMES = re.findall(r"`(\w+)`", PAGE.partition("## NumPy and CuPy")[2].partition("keep their names")[0])


class AsNumPy:
    """Stands in for the package in the example calls, and drops the keywords that only choose how we work."""

    def __getattr__(self, name):
        def call(*arguments, method=None, check=None, trim=True, size=None, **keywords):
            keywords |= {"minlength": size} if size else {"kind": "stable"} if name == "argsort" else {}
            result = getattr(np, name)(*arguments, **keywords)
            return result if trim else (result, len(result))

        return call


@pytest.mark.parametrize(
    "name", [one.name for one in workload.RECORDED if one.function in KEEP_THEIR_NAMES and "monotone" not in one.name]
)
def test_functions_that_keep_their_names(name, monkeypatch):
    call, data = workload.BY_NAME[name].call, workload.moved(workload.inputs(rows=60), np.asarray)
    found = workload.listed(call(data))
    monkeypatch.setattr(workload, "gp", AsNumPy())
    for have, want in zip(found, workload.listed(call(data)), strict=True):
        have, want = (one.array[: one.length] if isinstance(one, workload.Valid) else one for one in (have, want))
        assert (have.dtype, have.shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(have, want, rtol=1e-5, atol=1e-4)  # NumPy's float32 sums run from left to right


@pytest.mark.parametrize(("theirs", "ours", "note"), rows_of("PyTorch"))
def test_pytorch(torch, theirs, ours, note):
    compare(theirs, ours, note, {"torch": torch}, torch.tensor)


@pytest.mark.parametrize(("theirs", "ours", "note"), rows_of("torch_scatter"))
def test_torch_scatter(torch, theirs, ours, note):
    """Against loops that do what that package documents."""

    def each(function):
        return lambda x, ids, *_, **__: torch.stack([function(x[ids == group]) for group in range(4)])

    def largest(x, ids, _):
        return each(lambda rows: rows.amax(0))(x, ids), each(lambda at: at[x[at].argmax(0)])(torch.arange(6), ids)

    loops = {
        "scatter": each(lambda rows: rows.sum(0)),
        "scatter_mean": each(lambda rows: rows.mean(0)),
        "scatter_max": largest,
        "scatter_logsumexp": each(lambda rows: rows.logsumexp(0)),
        "scatter_softmax": lambda x, ids, _: torch.cat([x[ids == group].softmax(0) for group in range(4)]),
        "segment_csr": lambda x, at, reduce: torch.stack([rows.amin(0) for rows in x.tensor_split(at[1:-1])]),
        "gather_csr": lambda totals, at: totals.repeat_interleave(at.diff(), 0),
    }
    compare(theirs, ours, note, loops, torch.tensor)
    if "softmax" in theirs:
        scope = {"gp": gp, "x": torch.full((4,), -1e9), "ids": torch.zeros(4, dtype=torch.int64)}
        assert eval(ours, scope).tolist() == [0.25] * 4


@pytest.mark.exhaustive
@pytest.mark.parametrize(("theirs", "ours", "note"), rows_of("JAX"))
def test_jax(theirs, ours, note):
    jax = pytest.importorskip("jax")
    traced = f"jax.jit(lambda x: {ours})(x)"
    with jax.enable_x64():
        compare(theirs, traced, note, {"jax": jax, "jnp": jax.numpy, "gpj": gp.jax}, jax.numpy.asarray)


# What CUB's functions give for x = 3 -1 4 1 -5 9, by their documentation.
CUB = {
    "DeviceReduce::Reduce": 11,
    "DeviceReduce::TransformReduce": 23,
    "DeviceReduce::ReduceByKey": [[5, 2, 5], [2, 0, 9]],
    "DeviceScan::InclusiveScan": [3, 2, 6, 7, 2, 11],
    "DeviceScan::ExclusiveScan": [0, 3, 2, 6, 7, 2],
    "DeviceScan::InclusiveScanByKey": [3, 2, 4, 5, 0, 9],
    "DeviceRunLengthEncode::Encode": [[5, 2, 5], [2, 3, 1]],
    "DeviceSegmentedReduce::Reduce": [3, 4, 4],
    "DeviceSegmentedScan::InclusiveSegmentedScan": [3, -1, 3, 4, -5, 4],
    "DeviceSelect::Flagged": [3, 1, -5],
    "DeviceSelect::If": [3, 4, 1, 9],
    "DeviceSelect::Unique": [5, 2, 5],
    "DeviceHistogram::HistogramEven": [2, 1, 1, 2],
    "DeviceRadixSort::SortKeys": [2, 2, 2, 5, 5, 5],
    "DeviceRadixSort::SortPairsDescending": [[5, 5, 5, 2, 2, 2], [3, -1, 9, 4, 1, -5]],
    "DeviceSegmentedSort::StableSortKeys": [3, -1, 1, 4, -5, 9],
    "DeviceMerge::MergeKeys": [0, 0, 0, 1, 1, 2, 3, 3, 4, 6],
    "DeviceTopK::MaxKeys": [9, 4],
    "DeviceHistogram::HistogramRange": [2, 4],
    "DeviceMemcpy::Batched": [5, 6, 7, 8, 2, 3],
}


@pytest.mark.parametrize(("theirs", "ours", "_"), [row for row in rows_of("CUB") if row[0].startswith("Device")])
def test_cub(theirs, ours, _):
    copying = SimpleNamespace(
        source=np.arange(9, dtype="u1"), target=np.zeros(6, "u1"), starts=[5, 6, 2], places=[0, 1, 4]
    )
    result = eval(ours, names((6,)) | vars(copying) | {"x": np.array([3, -1, 4, 1, -5, 9]), "op": "add", "f": abs})
    if isinstance(result, gp.Runs):
        result = [array[: result.count] for array in result]
    elif "trim=False" in ours:
        result = result[0][: result[1]]
    assert np.array(result).tolist() == CUB[theirs]


def test_no_row_is_missed():
    headings = "NumPy and CuPy", LABELLED, "PyTorch", "torch_scatter", "JAX", "CUB"
    tables = sum(len(rows_of(heading)) for heading in headings)
    assert tables == len(re.findall(r"^\| `", PAGE, flags=re.MULTILINE))


def test_the_differences_that_the_rows_state():
    assert gp.sum(np.uint8([200]), transform=lambda v: v * v) == 40_000
    assert np.isnan(gp.reduce(np.zeros(0), "fmax"))
    assert gp.segment_reduce([1, 2, 3], [0, 2]).tolist() == [3]
    assert gp.run_length_encode([[1, 1], [1, 1]]).values.tolist() == [2, 2]
