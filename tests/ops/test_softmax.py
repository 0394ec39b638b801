"""The softmax along an axis."""

import numpy as np
import pytest
from oracles import check, precise, same_bits

import gpuprims


def log_softmax(x, axis):
    gaps = precise(x) - precise(x).max(axis, keepdims=True)
    return gaps - np.log(np.exp(gaps).sum(axis, keepdims=True))


@pytest.mark.parametrize("layout", ["long rows", "short rows", "columns", "transposed"])
def test_each_layout(gp, rng, layout):
    shape, axis = {"long rows": ((2, gp.long), -1), "short rows": ((50, 7), 1)}.get(layout, ((3, 40, 5), 1))
    x = rng.standard_normal(shape, np.float32) + 1000
    x = x.T if layout == "transposed" else x
    check(gp.softmax(x, axis), np.exp(log_softmax(x, axis)), np.float32)
    check(gp.softmax(x, axis, log=True), log_softmax(x, axis), np.float32)


def test_rows_of_every_size_of_team(gp, rng):
    for length in (1, 4, 5, 33, 128, 129, 256, 257) if gp.name == "emulator" else (1, 16, 17, 512, 513, 2049, 16_384):
        x = rng.standard_normal((3, length), np.float32)
        check(gp.softmax(x), np.exp(log_softmax(x, 1)), np.float32)


@pytest.mark.parametrize("log", [False, True])
def test_extremes_in_long_rows(gp, log):
    x = np.full((4, 300 if gp.name == "emulator" else 20_000), -np.inf, np.float32)
    x[1, 77], x[2, 77], x[3, [5, 77]] = np.inf, np.nan, (0, -20)
    found = gp.softmax(x, log=log)
    assert np.isnan(found[:3]).all()
    np.testing.assert_allclose(found[3, 4:6], [-np.inf, -np.exp(-20)] if log else [0, 1], rtol=1e-6)


@pytest.mark.parametrize("log", [False, True])
def test_extremes_are_as_in_groups(gp, log):
    inf = np.inf
    x = np.float32([[0, -inf, 0], [-inf] * 3, [inf, 1, 2], [np.nan, 1, 2], [-3e38, 3e38, 0]])
    in_groups = gpuprims.Groups(np.arange(x.size) // 3).softmax(x.ravel(), log=log)
    check(gp.softmax(x, log=log), in_groups.reshape(x.shape))
    assert gp.softmax(x)[[0, 4]].tolist() == [[0.5, 0, 0.5], [0, 1, 0]]


def test_types(gp):
    expected = np.exp(log_softmax(np.float64([1, 2, 3]), 0))
    check(gp.softmax(np.int8([1, 2, 3])), expected)
    check(gp.softmax(np.float16([1, 2, 3])), expected, np.float16)
    check(gp.softmax(np.float16([1, 2, 3]), dtype="float32"), expected, np.float32)


def test_in_place_alone_and_empty(gp, rng):
    x = rng.standard_normal((9, 700), np.float32)
    alone = gp.softmax(x[4])
    assert gp.softmax(x, out=x) is x
    same_bits(x[4], alone)
    assert gp.softmax(x[:, :0]).shape == (9, 0)


def test_what_it_refuses():
    for keywords, error, message in [
        ({"axis": None}, TypeError, "axis is None; it must be an integer"),
        ({"axis": 1}, np.exceptions.AxisError, "out of bounds"),
        ({"dtype": int}, TypeError, "a softmax gives real floats"),
    ]:
        with pytest.raises(error, match=message):
            gpuprims.softmax([1.0], **keywords)
    with pytest.raises(TypeError, match="complex128"):
        gpuprims.softmax([1j])


@pytest.mark.parametrize("log", [False, True])
def test_derivatives_are_pytorchs(torch, device, log):
    theirs = torch.log_softmax if log else torch.softmax
    x = torch.randn(3, 5, dtype=torch.float64, device=device, requires_grad=True)
    assert torch.autograd.gradgradcheck(lambda x: gpuprims.softmax(x, 0, log=log), x)
    for given in (x, x.half()):
        grad = torch.randn_like(given)
        (found,) = torch.autograd.grad(gpuprims.softmax(given, log=log), given, grad)
        (expected,) = torch.autograd.grad(theirs(given.double(), -1), given, grad.double())
        torch.testing.assert_close(found, expected)
