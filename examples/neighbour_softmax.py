"""Attention in a graph: each node mixes its neighbours' features by a softmax over its edges, for several heads."""

import numpy as np

import gpuprims as gp


def attend(arriving, sources, scores, features):
    """`scores` is (edges, heads) and `features` (nodes, heads, width). No array has a row of features for each edge."""
    return arriving.reduce(features, index=sources, weights=arriving.softmax(scores))


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    targets, sources = rng.zipf(1.5, 10_000) % 200, rng.integers(0, 200, 10_000)
    scores, features = 50 * rng.standard_normal((10_000, 4)), rng.random((200, 4, 8))
    arriving = gp.Groups(targets, 200)  # sorted once, for every layer and step
    mixed = attend(arriving, sources, scores, features)

    for node in np.unique(targets):
        own = targets == node
        weights = np.exp(scores[own] - scores[own].max(0))
        expected = np.einsum("eh,ehw->hw", weights / weights.sum(0), features[sources[own]])
        np.testing.assert_allclose(mixed[node], expected)
    print("attention over 10,000 edges agrees with NumPy")
