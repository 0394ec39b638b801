"""The shared rules under `jax.grad`: first and second derivatives against finite differences."""

from functools import partial

import numpy as np
import pytest

import gpuprims as gp

jax = pytest.importorskip("jax")
jnp, check_grads = jax.numpy, pytest.importorskip("jax.test_util").check_grads

IDS, INDEX = np.int32([3, 0, 3, -1, 1, 3, 0]), np.int32([2, 0, 1, 1, 3, 2, 3])
CUTS, KEYS, KEEP = np.int32([0, 3, 3, 4, 7]), np.int32([1, 1, 2, 2, 2, 1, 5]), np.arange(7) % 3 != 1


def groups(x):
    """Made under the same trace as x."""
    return gp.Groups(IDS + jnp.zeros_like(x, int, shape=7), 5)


def _statistic(op):
    return lambda x, w: groups(x).reduce(x, op, index=INDEX, weights=w, fill_value=0), (4, 2), (7,)


def _along(name, **keywords):
    return partial(getattr(gp, name), axis=0, **keywords), (7, 2)


CASES = {  # a function, and its arguments' shapes
    **{name: _along(name) for name in ("sum", "prod", "mean", "var", "std", "max", "minmax", "logsumexp", "sort")},
    **{name: _along(name, reverse=True) for name in ("cumsum", "cumprod", "cummin", "logcumsumexp")},
    **{f"groups' {op}": _statistic(op) for op in ("add", "mul", "mean", "average", "std", "max", "logaddexp")},
    "where": _along("mean", where=KEEP[:, None]),
    "tuples": (lambda x, y: gp.sum((x, y), 0), (7, 2), (2,)),
    "initial": (lambda x, start: gp.cumsum(x, 0, initial=start, exclusive=True), (7, 2), ()),
    "recurrence": (lambda a, b, h: gp.linear_recurrence(a, b, axis=0, initial=h), (2,), (7, 2), (2,)),
    "packed recurrence": (lambda a, b: gp.linear_recurrence(a, b, axis=0, offsets=CUTS), (7, 2), (7, 2)),
    "group_reduce": (lambda x: gp.group_reduce(IDS, x, ["mean", "var"], num_groups=4, fill_value=0), (7, 2)),
    "segment_sum": (lambda x: gp.jax.segment_sum(x, IDS, 4), (7, 2)),
    "sorted segment_max": (lambda x: gp.jax.segment_max(x, np.sort(IDS), 2, indices_are_sorted=True), (7, 2)),
    "segment_reduce": (lambda x: gp.segment_reduce(x, CUTS), (7, 2)),
    "segment_scan": (lambda x: gp.segment_scan(x, CUTS), (7, 2)),
    "softmax": (lambda x: groups(x).softmax(x), (7, 2)),
    "softmax along an axis": _along("softmax", log=True),
    "in any order": _along("cumsum", any_order=True, initial=1.0),
    "gather and scan": (lambda x: groups(x).scan(groups(x).gather(x)), (5, 2)),
    "runs": (lambda x: gp.sum_by_key(KEYS, gp.scan_by_key(KEYS, x), trim=False).values[:4], (7,)),
    "select": (lambda x: gp.select(x, KEEP, trim=False)[0][:5], (7, 2)),
    "repeat": (lambda x: gp.repeat(x, INDEX, size=12), (7, 2)),
    "topk": (lambda x: gp.topk(x, 2, 0)[0], (7, 2)),
    "sort_by_key": (lambda x: gp.sort_by_key(IDS, x)[1], (7,)),
}


@pytest.mark.parametrize("name", CASES)
def test_derivatives(rng, name):
    function, *shapes = CASES[name]
    with jax.enable_x64():
        check_grads(jax.jit(function), [jnp.asarray(rng.normal(size=shape)) for shape in shapes], 2, ["rev"], eps=1e-6)


def test_complex_derivatives_follow_jax(rng):
    a, b = (jnp.asarray(rng.normal(size=5) + 1j * rng.normal(size=5)) for _ in range(2))

    def plain(a, b):
        return jax.lax.scan(lambda h, step: (step[0] * h + step[1],) * 2, 0j, (a, b))[1]

    ours, theirs = (jax.vjp(function, a, b)[1](a * b) for function in (gp.linear_recurrence, plain))
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def test_what_is_left_out_has_a_gradient_of_zero():
    def spread(x):
        return gp.group_reduce(np.int32([0, 0, -1]), x, "var", num_groups=1).sum()

    assert jax.grad(spread)(jnp.float32([1, 2, np.nan])).tolist() == [-0.5, 0.5, 0]


def test_half_types_keep_their_type():
    found = jax.grad(lambda x: gp.mean(x).astype("float32"))(jnp.ones(4, "bfloat16"))
    assert (found.dtype, found.tolist()) == (jnp.bfloat16, [0.25] * 4)


def test_with_other_transformations():
    def loss(x):
        return gp.cumsum(x * x).sum()

    x = jnp.float32([[1, 2, 3], [4, 5, 6]])
    expected = (2 * x * jnp.float32([3, 2, 1])).tolist()
    assert jax.vmap(jax.grad(loss))(x).tolist() == expected
    assert jax.grad(lambda x: jax.vmap(loss)(x).sum())(x).tolist() == expected
    assert jax.grad(lambda x: jax.lax.map(jax.checkpoint(loss), x).sum())(x).tolist() == expected
    assert jax.jacrev(gp.cumsum)(x[0]).tolist() == np.tri(3).tolist()


def test_a_missing_gradient_raises():
    x = jnp.ones(3)
    with pytest.raises(TypeError, match="no gradient for your own operator"):
        jax.grad(lambda x: gp.reduce(x, lambda a, b: a + b))(x)
    with pytest.raises(TypeError, match="forward-mode"):
        jax.jvp(gp.cumsum, (x,), (x,))
    assert jax.jvp(lambda x: x[gp.argmax(x)], (x,), (x,)) == (1, 1)
    assert jax.grad(lambda x: (x * gp.jax.reduce(jax.lax.stop_gradient(x), lambda a, b: a + b)).sum())(x)[0] == 3


def test_a_recurrences_gradient_is_one_pass_under_vmap_too(rng):
    a, b = (jnp.asarray(rng.normal(size=(3, 6)), "float32") for _ in range(2))
    gradient = jax.grad(lambda a, b: gp.linear_recurrence(a, b).sum(), (0, 1))
    text = jax.jit(jax.vmap(gradient)).lower(a, b).as_text()
    assert (text.count("custom_call @gpuprims"), "stablehlo.while" in text) == (2, False)
    np.testing.assert_array_equal(jax.vmap(gradient)(a, b), gradient(a, b))
