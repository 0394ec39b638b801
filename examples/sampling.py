"""Top-k and top-p sampling whose tokens depend only on each row's logits and its random number, never on the batch."""

import numpy as np

import gpuprims as gp


def sample(logits, uniforms, k, p):
    """One token for each row. `uniforms` lie in [0, 1). For CuPy arrays, the same lines run on the GPU."""
    best, tokens = gp.topk(logits, k)  # ties go to the lower token
    weights = np.exp(best - best[:, :1])

    # These sums never fall, and never rise at a zero, so a masked token cannot be drawn.
    running = gp.cumsum(weights, 1, monotone=True)
    last_kept = gp.searchsorted(running, p * running[:, -1:])
    kept_total = np.take_along_axis(running, last_kept, 1)
    drawn = np.minimum(gp.searchsorted(running, uniforms[:, None] * kept_total, side="right"), last_kept)
    return np.take_along_axis(tokens, drawn, 1)[:, 0]


def sample_by_numpy(row, uniform, k, p):
    tokens = np.argsort(-row, kind="stable")[:k]
    running = np.exp(row[tokens] - row.max()).cumsum()
    running = running[: np.searchsorted(running, p * running[-1]) + 1]
    return tokens[np.searchsorted(running, uniform * running[-1], side="right")]


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    logits, uniforms = np.round(rng.standard_normal((64, 32_000)), 1), rng.random(64)
    logits[rng.random(logits.shape) < 0.5] = -np.inf
    together = sample(logits, uniforms, k=50, p=0.9).tolist()
    assert together == [sample(logits[[row]], uniforms[[row]], 50, 0.9)[0] for row in range(64)]
    assert together == [sample_by_numpy(*pair, 50, 0.9) for pair in zip(logits, uniforms, strict=True)]
    print(f"tokens {together[:4]}..., the same alone as in a batch; agrees with NumPy")
