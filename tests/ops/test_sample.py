"""Drawing tokens from logits."""

import math

import numpy as np
import pytest
from oracles import same_bits

import gpuprims
from gpuprims._model import dtypes


def distribution(row, temperature=1.0, top_k=0, top_p=1.0):
    """Each token's probability, found by sorting."""
    row = row.astype(np.float64)
    order = np.argsort(-row, kind="stable")[: top_k or None]
    weights = np.exp((row[order] - row.max()) / temperature)
    kept = np.searchsorted(weights.cumsum(), top_p * weights.sum()) + 1
    probabilities = np.zeros(len(row))
    probabilities[order[:kept]] = weights[:kept] / weights[:kept].sum()
    return probabilities


def logits_of(rng, shape, name="float32"):
    """With many ties, and some masked."""
    logits = np.round(2 * rng.standard_normal(shape), 1)
    logits[..., 1:][rng.random(shape)[..., 1:] < 0.2] = -np.inf
    return logits.astype(dtypes.numpy_dtype(name))


@pytest.mark.parametrize("name", ["float32", "bfloat16", "float16", "float64"])
def test_each_token_is_a_kept_one_with_its_probability(gp, rng, name):
    rows = 6 if gp.name == "emulator" else 60
    for length in (1, 37, 150) if gp.name == "emulator" else (1, 37, 1025, 128_256):
        logits, seeds = logits_of(rng, (rows, length), name), rng.integers(-(2**63), 2**63, rows)
        settings = {
            "temperature": rng.uniform(0.3, 2, rows),
            "top_k": rng.choice([0, 1, 5, 30, 10**9], rows),
            "top_p": rng.choice([1, 0.913, 0.377, 1e-9], rows),
        }
        tokens, log_probabilities = gp.sample(logits, seeds, **settings)
        assert (tokens.dtype, log_probabilities.dtype) == (np.int64, np.float32)
        expected = [
            distribution(logits[row], *(one[row] for one in settings.values()))[tokens[row]] for row in range(rows)
        ]
        np.testing.assert_allclose(np.exp(log_probabilities), expected, rtol=1e-4)
        same_bits(tokens, gpuprims.sample(logits, seeds, **settings)[0])  # on any device


@pytest.mark.parametrize("settings", [{}, {"temperature": 3.0, "top_k": 12}, {"top_k": 20, "top_p": 0.9}], ids=str)
def test_the_distribution(rng, settings):
    """By a chi-square, with consecutive seeds. The bound is five deviations above its mean."""
    row, draws = logits_of(rng, 40) / 2, 100_000
    tokens, _ = gpuprims.sample(np.broadcast_to(row, (draws, 40)), np.arange(draws), **settings)
    seen, expected = np.bincount(tokens, minlength=40), draws * distribution(row, **settings)
    assert not seen[expected == 0].any()
    seen, expected = seen[expected > 0], expected[expected > 0]
    assert ((seen - expected) ** 2 / expected).sum() < len(seen) + 5 * math.sqrt(2 * len(seen))


@pytest.mark.parametrize("name", ["int64", "int32", "uint8"])
def test_a_seed_means_the_same_in_any_type(gp, name):
    """Among 256 equal logits, the token is the first byte of SplitMix64's first number."""
    tokens, _ = gp.sample(np.zeros((2, 256), np.float32), np.array([0, 1], name))
    assert tokens.tolist() == [0xE2, 0x91]


def test_a_token_ignores_its_batch_its_layout_and_padding(gp, rng):
    logits, seeds = logits_of(rng, (2, 3, 50)), rng.integers(0, 99, (2, 3))
    together = gp.sample(logits, seeds, top_p=0.8)
    padded = np.asfortranarray(np.pad(logits, [(0, 0), (0, 0), (0, 30)], constant_values=-np.inf))
    for found, expected in zip(gp.sample(padded, seeds, top_p=0.8), together, strict=True):
        same_bits(found, expected)
    assert gp.sample(logits[1, 2], int(seeds[1, 2]), top_p=0.8) == (together[0][1, 2], together[1][1, 2])


@pytest.mark.parametrize("settings", [{"top_k": 3}, {"top_p": 0.5}, {"top_k": 4, "top_p": 0.51}], ids=str)
def test_ties_at_the_cut_go_by_position(gp, settings):
    row = np.float32([-np.inf, 0, -0.0, -np.inf, 0, 0, 0, 0])
    tokens, log_probabilities = gp.sample(np.tile(row, (24, 1)), np.arange(24), **settings)
    assert set(tokens.tolist()) == {1, 2, 4}
    np.testing.assert_allclose(log_probabilities, -math.log(3), rtol=1e-6)


def test_tiny_and_huge_temperatures(gp):
    logits, seeds = np.tile(np.float32([1, 3, -np.inf, 3, 2.9999998]), (24, 1)), np.arange(24)
    for temperature, kept in [(0.0, {1}), (1e-300, {1, 3}), (1e300, {0, 1, 3, 4}), (math.inf, {0, 1, 3, 4})]:
        tokens, log_probabilities = gp.sample(logits, seeds, temperature=temperature)
        assert set(tokens.tolist()) == kept
        np.testing.assert_allclose(log_probabilities, -math.log(len(kept)), rtol=1e-6)


@pytest.mark.parametrize("settings", [{"top_p": 0.9}, {"top_k": 0.6}], ids=str)
def test_more_ties_than_can_be_gathered(gp, settings):
    length = 200 if gp.name == "emulator" else 20_000
    settings = {name: int(value * length) if name == "top_k" else value for name, value in settings.items()}
    row = np.float32(np.arange(length) % 2) * 1e-3
    tokens, log_probabilities = gp.sample(np.tile(row, (4, 1)), np.arange(4), **settings)
    np.testing.assert_allclose(np.exp(log_probabilities), distribution(row, **settings)[tokens], rtol=1e-4)


def test_bad_rows_give_minus_one(gp):
    inf, nan = np.inf, np.nan
    logits = np.float32([[0, nan], [-inf, -inf], *[[0, inf]] * 6])
    settings = {"temperature": [1, 0, -1, nan, 1, 1, 1, 1], "top_k": [0, 0, 0, 0, -1, 0, 0, 0]}
    tokens, log_probabilities = gp.sample(logits, np.arange(8), top_p=[1, 1, 1, 1, 1, 0, 1.5, 1], **settings)
    assert tokens.tolist() == [-1] * 7 + [1]
    np.testing.assert_array_equal(log_probabilities, [nan] * 7 + [0])
    assert gp.sample(logits[:0], np.arange(0))[0].shape == (0,)


@pytest.mark.parametrize(
    ("keywords", "error", "message"),
    [
        ({"temperature": -1}, ValueError, "temperature is -1"),
        ({"temperature": np.float32("nan")}, ValueError, "temperature is .*nan"),
        ({"top_k": -2}, ValueError, "top_k is -2"),
        ({"top_k": 2.5}, TypeError, "top_k has type float64"),
        ({"top_p": 0}, ValueError, "top_p is 0"),
        ({"top_p": [1.0] * 3}, ValueError, r"top_p has shape \(3,\)"),
        ({"seeds": 5}, ValueError, "one for each row"),
        ({"seeds": [0.5, 1]}, TypeError, "seeds has type float64"),
        ({"logits": np.ones((2, 0))}, ValueError, "must have from 1"),
        ({"logits": np.ones((2, 3), int)}, TypeError, "real floats"),
    ],
)
def test_what_it_refuses(keywords, error, message):
    with pytest.raises(error, match=message):
        gpuprims.sample(**{"logits": np.ones((2, 3)), "seeds": [1, 2]} | keywords)
