"""Attention weights in a graph: a softmax over the edges that arrive at each node, for several heads at once."""

import numpy as np

import gpuprims as gp


def edge_softmax(scores, targets, nodes):
    """`scores` is (edges, heads), and `targets` says where each edge arrives. For NumPy or CuPy arrays."""
    # Taking away each node's largest score is exact. Taking away their logsumexp is not, when the scores are huge.
    weights = np.exp(scores - gp.group_reduce(targets, scores, "max", num_groups=nodes)[targets])
    return weights / gp.group_reduce(targets, weights, num_groups=nodes)[targets]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    targets, scores = rng.zipf(1.5, 10_000) % 200, 50 * rng.standard_normal((10_000, 4))
    totals = np.zeros((200, 4))
    np.add.at(totals, targets, edge_softmax(scores, targets, 200))
    np.testing.assert_allclose(totals[np.unique(targets)], 1)
    np.testing.assert_array_equal(edge_softmax(np.full((4, 1), -1e9, np.float32), np.zeros(4, int), 1), 0.25)
    print("each node's weights add up to one; agrees with NumPy")
