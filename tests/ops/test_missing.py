"""`skipna` along axes, against NumPy's `nan` functions."""

import numpy as np
import pytest
from oracles import check, precise, same_bits, sample

import gpuprims

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, about rows of only NaN


def with_gaps(rng, shape, name="float32"):
    """Its rows have no NaN, a few, most or only NaN, in turn."""
    x = sample(rng, shape, name)
    x[rng.random(shape) < np.resize([0.2, 1, 0, 0.97], shape[0])[:, None]] = np.nan
    return x


def along_each_way(gp, rng):
    """Long rows, short rows and columns. Only the CPU, whose kernel is one for all rows, has short ones."""
    yield with_gaps(rng, (4, gp.long)), 1
    yield with_gaps(rng, (40, 21)).T.copy(), 0
    if gp.name == "cpu":
        yield with_gaps(rng, (9, 5)), 1


@pytest.mark.parametrize("name", ["sum", "max", "mean", "std"])
def test_reductions(gp, rng, name):
    for x, axis in along_each_way(gp, rng):
        expected = getattr(np, f"nan{name}")(precise(x), axis)
        check(getattr(gp, name)(x, axis, skipna=True), expected, np.float32, roundings=3)


def test_the_position_among_only_nan_is_minus_one(gp, rng):
    for x, axis in along_each_way(gp, rng):
        expected = np.where(np.isnan(x).all(axis), -1, np.where(np.isnan(x), np.inf, x).argmin(axis))
        check(gp.argmin(x, axis, skipna=True), expected)
    assert gp.argmin(np.float32([[np.nan, np.inf, np.inf]]), 1, skipna=True) == [1]


def test_scans(gp, rng):
    for x, axis in along_each_way(gp, rng):
        check(gp.cumsum(x, axis, skipna=True), np.nancumsum(precise(x), axis), np.float32)
    x = with_gaps(rng, (4, 30))
    check(gp.cummax(x, 1, skipna=True), np.fmax.accumulate(x, 1))


def test_scans_that_start_again(gp):
    x = np.float32([np.nan, 1, 2, np.nan, 4])
    check(gp.segment_scan(x, [0, 2, 5], skipna=True), np.float32([0, 1, 2, 2, 6]))
    check(gp.Groups([0, 1, 0, 1, 0]).scan(x, skipna=True), np.float32([0, 1, 2, 1, 6]))


def test_the_gradient_of_a_scan_that_starts_again(torch):
    x = torch.tensor([np.nan, 1, 2, np.nan, 4], requires_grad=True)
    gpuprims.segment_scan(x, torch.tensor([0, 2, 5]), skipna=True).sum().backward()
    assert x.grad.tolist() == [0, 1, 3, 0, 1]


def test_a_nan_that_the_sum_makes_is_not_skipped(gp):
    x = np.zeros((1, gp.long), np.float32)
    x[0, :3] = np.inf, np.nan, -np.inf
    assert np.isnan(gp.sum(x, 1, skipna=True))
    assert np.isnan(gp.std(x, 1, skipna=True))
    assert np.isnan(gp.cumsum(x, 1, skipna=True)[0, 2:]).all()


def test_the_other_functions(rng):
    x = with_gaps(rng, (8, 300), "float64")
    check(gpuprims.prod(x, 1, skipna=True), np.nanprod(x, 1))
    check(gpuprims.cumprod(x, 1, skipna=True), np.nancumprod(x, 1))
    check(gpuprims.minmax(x, 1, skipna=True), (np.nanmin(x, 1), np.nanmax(x, 1)))
    check(gpuprims.var(x + 1e9, 1, ddof=1, skipna=True), np.nanvar((x + 1e9) - 1e9, 1, ddof=1))
    check(gpuprims.reduce(x, "logaddexp", axis=1, skipna=True), np.log(np.nansum(np.exp(x), 1)))
    rising = gpuprims.cumsum(x, 1, monotone=True, skipna=True)
    same_bits(rising, gpuprims.cumsum(np.nan_to_num(x), 1, monotone=True))


def test_with_where_transform_and_types(rng):
    x, where = with_gaps(rng, (8, 300), "float64"), rng.random(300) < 0.5
    check(gpuprims.mean(x, 1, where=where, skipna=True), np.nanmean(x, 1, where=where))
    check(gpuprims.var(x, 1, where=where, skipna=True), np.nanvar(x, 1, where=where))
    check(gpuprims.sum(x, 1, transform=lambda v: np.sqrt(v - 1), skipna=True), np.nansum(np.sqrt(x - 1), 1))
    check(gpuprims.sum(x, 1, dtype=np.int64, skipna=True), np.nansum(x, 1, dtype=np.int64))
    check(gpuprims.mean(x * (1 + 2j), 1, skipna=True), np.nanmean(x * (1 + 2j), 1))
    assert gpuprims.max([3, 4], skipna=True) == 4


def test_your_own_operator_never_sees_a_nan(gp):
    x = np.float32([[np.nan, 1, np.nan, 2, np.nan], [np.nan] * 5])
    check(gp.reduce(x, lambda _, later: later, axis=1, initial=7, skipna=True), np.float32([2, 7]))


def test_what_is_refused():
    x = np.ones(3)
    with pytest.raises(ValueError, match="skipna; pass initial"):
        gpuprims.reduce(x, lambda a, b: a + b, skipna=True)
    with pytest.raises(TypeError, match="named operators"):
        gpuprims.scan(x, lambda a, b: a + b, skipna=True)
    with pytest.raises(TypeError, match="single values"):
        gpuprims.sum((x, x), skipna=True)


@pytest.mark.parametrize("name", ["sum", "prod", "max", "minmax", "mean", "std", "cumsum", "cumprod", "cummin"])
def test_a_skipped_value_has_no_gradient_and_changes_no_other(torch, name):
    function = getattr(gpuprims, name)
    x = torch.tensor([np.nan, 3, 2, np.nan, 5, 1.5], dtype=torch.float64, requires_grad=True)
    is_number = ~x.isnan()
    numbers = x.detach()[is_number].requires_grad_()
    skipping, plain = function(x, skipna=True), function(numbers)
    if name == "minmax":
        skipping, plain = skipping[0] - skipping[1], plain[0] - plain[1]
    (skipping[is_number] if skipping.ndim else skipping).sum().backward()
    plain.sum().backward()
    check(x.grad[is_number].numpy(), numbers.grad.numpy())
    assert x.grad[~is_number].tolist() == [0, 0]
