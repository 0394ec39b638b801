"""Sums in any order, held bit for bit to the definition that the docs give."""

import functools
import math
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from oracles import same_bits

import gpuprims
from gpuprims._model import dtypes

_PAGE = (Path(__file__).parents[2] / "docs" / "accuracy.md").read_text()
exec(re.search(r"```python\n(from fractions.*?)```", _PAGE, re.DOTALL)[1], _DEFINED := {})

# Significant bits, and the exponent of the smallest subnormal number.
_PRECISION = {"float16": (11, -24), "bfloat16": (8, -133), "float32": (24, -149), "float64": (53, -1074)}
KINDS = ["usual", "wide", "cancelling", "subnormal", "huge", "ties"]


def exact_total(terms, name):
    return _DEFINED["exact_total"](terms, *((23, 5) if name == "float64" else (20, 4)))


def nearest(total, digits, lowest):
    exponent = abs(total.numerator).bit_length() - total.denominator.bit_length()
    exponent -= abs(total) < Fraction(2) ** exponent
    unit = Fraction(2) ** max(exponent + 1 - digits, lowest)
    return round(total / unit) * unit


def defined(terms, name=None, is_mean=False):
    name, terms = name or terms.dtype.name, terms.astype(np.float64).ravel().tolist()
    if not all(map(math.isfinite, terms)):
        special = sum(term for term in terms if not math.isfinite(term))
        return dtypes.numpy_dtype(name).type(special if special == special else math.nan)
    total = exact_total(terms, name)
    if is_mean:
        total = nearest(nearest(total, 53, -2000) / len(terms), 53, -2000)
    total = nearest(total, *_PRECISION[name])
    with np.errstate(over="ignore"):
        return dtypes.numpy_dtype(name).type(
            float(total) if abs(total) < 2**1024 else math.inf if total > 0 else -math.inf
        )


def terms_of(rng, size, name, kind="wide"):
    digits, lowest = _PRECISION[name]
    highest = 15 if name == "float16" else 1023 if name == "float64" else 127
    start = rng.integers(lowest, highest - 20)
    exponents = {
        "usual": (-3, 3), "wide": (start, min(start + 130, highest - 20) + 1), "cancelling": (lowest, highest),
        "subnormal": (lowest, lowest + digits + 2), "huge": (highest - 1, highest), "ties": (-digits - 2, 1),
    }[kind]  # fmt: skip
    significands = rng.choice([-1.0, 1.0], size) * (1 if kind == "ties" else 1 + rng.random(size))
    terms = np.ldexp(significands, rng.integers(*exponents, size)).astype(dtypes.numpy_dtype(name))
    if kind in ("cancelling", "huge"):
        terms[size // 2 : size // 2 * 2 - 1] = -terms[: size // 2][1:]
    return terms


@pytest.mark.parametrize("name", _PRECISION)
def test_sums_and_prefixes_are_as_defined(gp, rng, name):
    for kind in KINDS:
        rows = np.stack([terms_of(rng, 13, name, kind) for _ in range(40)])
        expected = np.array([[defined(row[: stop + 1]) for stop in range(13)] for row in rows])
        same_bits(gp.cumsum(rows, 1, any_order=True), expected)
        same_bits(gp.sum(rows, 1, any_order=True), expected[:, -1])
        long = terms_of(rng, min(gp.long, 5001), name, kind)
        same_bits(gp.sum(rng.permutation(long), any_order=True), defined(long))


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_the_definition_is_near_the_true_sum(rng, name):
    for kind in KINDS:
        terms = terms_of(rng, 500, name, kind).astype(np.float64).tolist()
        bound = len(terms) * Fraction(max(map(abs, terms))) / 2 ** (92 if name == "float64" else 60)
        assert abs(exact_total(terms, name) - sum(map(Fraction, terms))) <= bound
    x = rng.standard_normal(100_000).astype(name)
    assert gpuprims.sum(x, any_order=True) == x.dtype.type(math.fsum(x.tolist()))


def _sorted_ids(rows):
    return np.repeat(np.arange(len(rows)), rows.shape[1])


def _by_shuffled_ids(gp, rows, groups=None, **keywords):
    order = np.random.default_rng(0).permutation(rows.size)
    return gp.group_reduce(_sorted_ids(rows)[order], rows.ravel()[order], num_groups=groups, **keywords)[: len(rows)]


def _offsets(rows):
    return np.arange(len(rows) + 1) * rows.shape[1]


# Each sums the rows of a matrix.
WAYS = {
    "rows": lambda gp, rows, **k: gp.sum(rows, 1, **k),
    "recursive": lambda gp, rows, **k: gp.sum(rows, 1, method="recursive", **k),
    "columns": lambda gp, rows, **k: gp.sum(rows.T.copy(), 0, **k),
    "wide columns": lambda gp, rows, **k: gp.sum(np.tile(rows.T, 12), 0, **k)[: len(rows)],
    "masked": lambda gp, rows, **k: gp.sum(np.repeat(rows, 2, 1), 1, where=np.arange(2 * rows.shape[1]) % 2 == 0, **k),
    "skipna": lambda gp, rows, **k: gp.sum(np.insert(rows, [0, 9], np.nan, 1), 1, skipna=True, **k),
    "initial": lambda gp, rows, **k: gp.sum(rows[:, 1:], 1, initial=rows[:, 0], **k),
    "transformed": lambda gp, rows, **k: gp.sum(-rows, 1, transform=lambda v: -v, **k),
    "scan": lambda gp, rows, **k: gp.cumsum(rows, 1, reverse=True, **k)[:, 0],
    "scan with initial": lambda gp, rows, **k: gp.cumsum(rows[:, 1:], 1, initial=rows[:, 0], **k)[:, -1],
    "blelloch": lambda gp, rows, **k: gp.cumsum(rows, 1, method="blelloch", **k)[:, -1],
    "scan of columns": lambda gp, rows, **k: gp.cumsum(np.tile(rows.T, 12), 0, **k)[-1, : len(rows)],
    "runs": lambda gp, rows, **k: gp.sum_by_key(_sorted_ids(rows), rows.ravel(), **k).values,
    "runs with features": lambda gp, rows, **k: gp.sum_by_key(np.zeros(rows.shape[1], int), rows.T, **k).values[0],
    "segments": lambda gp, rows, **k: gp.segment_reduce(rows.ravel(), _offsets(rows), **k),
    "few groups": _by_shuffled_ids,
    "many groups": functools.partial(_by_shuffled_ids, groups=5000, deterministic=False),
    "held groups": lambda gp, rows, **k: gp.Groups(_sorted_ids(rows)).reduce(rows.ravel(), ["add", "count"], **k)[0],
}  # fmt: skip


@pytest.mark.parametrize("way", WAYS)
def test_every_way_gives_the_same_bits(gp, rng, way):
    length = 20_001 if gp.name == "gpu" else 3001 if gp.name == "cpu" else 301
    rows = np.stack([terms_of(rng, length, "float32", kind) for kind in ("usual", "wide", "cancelling")])
    same_bits(WAYS[way](gp, rows, any_order=True), np.array(list(map(defined, rows))))


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_means(gp, rng, name):
    rows = np.stack([terms_of(rng, 51, name, kind) for kind in KINDS] + [np.full(51, np.finfo(name).max)])
    expected = np.array([defined(row, is_mean=True) for row in rows])
    same_bits(gp.mean(rows, 1, any_order=True), expected)
    same_bits(gp.mean(np.insert(rows, 3, np.nan, 1), 1, skipna=True, any_order=True), expected)
    same_bits(_by_shuffled_ids(gp, rows, op="mean", any_order=True), expected)
    assert np.isnan(gp.mean(rows[:, :0], 1, any_order=True)).all()


@pytest.mark.parametrize("name", ["float32", "float64"])
def test_groups_of_many_terms_are_as_defined(kernels, rng, name):
    """These go by atomics. In the last rows, only a term that cancels shows how high the places start."""
    rows = np.stack([terms_of(rng, 400, name, kind) for kind in (*KINDS, *["usual"] * 4)])
    rows[-4:, :2] = (np.inf, 1), (-np.inf, -np.inf), (np.inf, -np.inf), (2.0**100, -(2.0**100))
    same_bits(_by_shuffled_ids(kernels, rows, any_order=True), np.array(list(map(defined, rows))))
    with_gaps = np.vstack([np.insert(rows, 3, np.nan, 1), np.full((1, 401), np.nan, name)])
    means = _by_shuffled_ids(kernels, with_gaps, op="mean", skipna=True, fill_value=7, any_order=True)
    same_bits(means, np.array([*(defined(row, is_mean=True) for row in rows), 7], name))


def test_limbs_carry_out_of_shared_memory(kernels):
    x = np.full(kernels.long * (3 if kernels.name == "emulator" else 30), 1023.999, np.float32)
    found = kernels.group_reduce(np.zeros(len(x), np.int8), x, num_groups=1, initial=0.5, any_order=True)
    same_bits(found, gpuprims.sum(x, initial=0.5, any_order=True))


def test_infinities_nan_and_zeros(gp):
    inf, nan, top = np.inf, np.nan, np.finfo(np.float32).max
    rows = np.float32(
        [[1, inf, top], [-inf, 1, -inf], [inf, 0, -inf], [-nan, 1, 2], [-0.0] * 3, [top, top, -top], [top] * 3]
    )
    expected = np.float32([inf, -inf, nan, nan, 0, top, inf])
    same_bits(gp.sum(rows, 1, any_order=True), expected)
    same_bits(gp.cumsum(rows, 1, any_order=True)[:, -1], expected)
    same_bits(gp.sum(rows[:, :0], 1, any_order=True), np.zeros(len(rows), np.float32))


def test_a_scan_may_include_its_initial_value(gp):
    x = np.float32([1, -(2**40)])
    assert gp.cumsum(x, initial=2**40, include_initial=True, any_order=True).tolist() == [2**40, 2**40, 1]
    same_bits(gp.cumsum(x[:0], include_initial=True, any_order=True), np.float32([0]))


def test_complex_numbers_and_integers(gp, rng):
    real, imaginary = (terms_of(rng, 300, "float32") for _ in range(2))
    same_bits(gp.sum(real + 1j * imaginary, any_order=True), np.float32([defined(real), defined(imaginary)]))
    assert gp.sum(np.int64([2**62, 1, -(2**62)]), any_order=True) == 1


def test_more_terms_than_32_bits_count():
    """Doubling a state stands for as many terms again. Each of this term's digits is nearly as large as any can be."""
    from gpuprims._model.any_order import any_order_fold

    for name, next_place in (("float32", 2**10), ("float64", 2**13)):
        fold, term = any_order_fold(name, name), np.nextafter(*np.array([next_place, 0], name))
        state = fold.lift(term)
        for _ in range(40):
            state = fold.combine(state, state)
        assert fold.finish(state, 0) == (float(term) * 2**40,)


def test_what_it_refuses():
    x = np.float32([1, 2])
    with pytest.raises(ValueError, match="any_order is set and op is 'max'"):
        gpuprims.max(x, any_order=True)
    with pytest.raises(ValueError, match="any_order is set and op is 'var'"):
        gpuprims.group_reduce([0, 0], x, ["add", "var"], any_order=True)
    with pytest.raises(TypeError, match="it takes single values"):
        gpuprims.sum((x, x), any_order=True)
    for function in (gpuprims.sum, gpuprims.mean, gpuprims.cumsum):
        with pytest.raises(ValueError, match=r"the limit is 2\^40"):
            function(np.broadcast_to(x[0], 2**40 + 1), any_order=True)


def _lazy_results(x, ids):
    return (
        gpuprims.sum(x, initial=0.1, any_order=True),
        gpuprims.mean(x, where=ids > 0, any_order=True),
        gpuprims.cumsum(x, initial=0.1, exclusive=True, any_order=True),
        gpuprims.cumsum(x, include_initial=True, reverse=True, any_order=True),
        gpuprims.sum_by_key(ids // 4, x, any_order=True).values,
        gpuprims.group_reduce(ids, x, num_groups=6, initial=0.1, any_order=True),
        gpuprims.group_reduce(ids, x, "mean", num_groups=6, any_order=True),
    )


@pytest.mark.parametrize("home", ["numpy", pytest.param("cupy", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("is_cluster", [False, True], ids=["threads", "cluster"])
def test_dask_chunks_change_nothing(rng, home, is_cluster):
    da, distributed, xp = (pytest.importorskip(name) for name in ("dask.array", "distributed", home))
    x, ids = terms_of(rng, 1000, "float32", "usual") * 1000, rng.integers(0, 5, 1000)
    expected = _lazy_results(x, ids)

    def check():
        for chunks in (1000, 77, ((1, 0, 600, 399),)):
            lazy = _lazy_results(*(da.from_array(xp.asarray(array), chunks) for array in (x, ids)))
            for found, wanted in zip(da.compute(*lazy), expected, strict=True):
                same_bits(found.get() if hasattr(found, "get") else found, wanted)

    if not is_cluster:
        return check()
    with distributed.Client(n_workers=2, threads_per_worker=1, dashboard_address=None, host="127.0.0.1"):
        check()


def test_gradients(torch, rng):
    x = torch.ones(50, requires_grad=True)
    grad = torch.from_numpy(terms_of(rng, 50, "float32", "usual"))
    gpuprims.cumsum(x, any_order=True).backward(grad)
    same_bits(x.grad, np.array([defined(grad.numpy()[first:]) for first in range(50)]))
    assert torch.autograd.grad(gpuprims.mean(x, any_order=True), x)[0].tolist() == [np.float32(1 / 50)] * 50
