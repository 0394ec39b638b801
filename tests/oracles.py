"""Test data, and right answers found the slow way."""

import numpy as np

from gpuprims._model import dtypes

TYPES = tuple(dtypes.SIZES)
REALS = tuple(name for name in TYPES if dtypes.kind(name) != "c")
UFUNCS = {
    "add": np.add, "mul": np.multiply, "min": np.minimum, "max": np.maximum, "fmin": np.fmin, "fmax": np.fmax,
    "and": np.bitwise_and, "or": np.bitwise_or, "xor": np.bitwise_xor, "logaddexp": np.logaddexp,
}  # fmt: skip
# One rounding for the half types; a few, as befits a tree, for the others.
_ERROR = {"float16": 6e-4, "bfloat16": 4e-3, "float32": 1e-6, "complex64": 1e-6, "float64": 1e-13, "complex128": 1e-13}
POISON = -(10**9)


def sample(rng, shape, name):
    """Integers over their whole range; floats in [0.5, 1.5), so that sums do not cancel."""
    dtype, kind = dtypes.numpy_dtype(name), dtypes.kind(name)
    if kind == "b":
        return rng.random(shape) < 0.5
    if kind in "iu":
        return rng.integers(*dtypes.limits(name), shape, dtype, endpoint=True)
    return (rng.random(shape) + 0.5 + (1j * rng.random(shape) if kind == "c" else 0)).astype(dtype)


def precise(x):
    """NumPy's own float16 and float32 running sums stall, so references are taken in double precision."""
    return x.astype({"f": np.float64, "c": np.complex128}.get(dtypes.kind(x.dtype.name), x.dtype))


def check(actual, expected, dtype=None, roundings=1):
    """Integers must be equal. `roundings` scales the error of floats, for operators that round more than sums do."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert actual.dtype == (expected.dtype if dtype is None else dtype)
    assert actual.shape == expected.shape
    if actual.dtype.name in _ERROR:
        np.testing.assert_allclose(
            precise(actual), precise(expected), rtol=roundings * _ERROR[actual.dtype.name], atol=0
        )
    else:
        np.testing.assert_array_equal(actual, expected)


def same_bits(actual, expected):
    assert np.asarray(actual).tobytes() == np.asarray(expected).tobytes()


def merge_intervals(left, right):
    """Joins adjacent intervals and poisons any other pair, so it checks order, coverage and padding at once."""
    return (left[0], right[1]) if left[1] == right[0] else (POISON, POISON + 1)


def intervals(shape, axes=None):
    """(start, end) for each item, counting from 1 in C order over `axes`."""
    shape = (shape,) if isinstance(shape, int) else shape
    own = [size if axes is None or axis in axes else 1 for axis, size in enumerate(shape)]
    start = np.broadcast_to(np.arange(1, np.prod(own) + 1, dtype=np.int32).reshape(own), shape).copy()
    return start, start + 1


def run_keys(rng, length, mean_run):
    return np.cumsum(rng.random(length) < 1 / mean_run, dtype=np.int32) % 5


def patchy_flags(rng, length):
    """Stretches of a few tiles in which none, a few, about as many as can be parked, or all are set."""
    shares = rng.choice([0, 0.01, 1 / 15, 1 / 4, 1], 12 + length // 9000)
    return rng.random(length) < shares[np.arange(length) * shares.size // length]


def run_starts(keys):
    """Flat positions; each row of the last axis starts a run."""
    heads = np.ones(keys.shape, bool)
    earlier, later = keys[..., :-1], keys[..., 1:]
    heads[..., 1:] = (earlier != later) & ((earlier == earlier) | (later == later))
    return np.flatnonzero(heads)


def own_run_start(keys):
    """For each item, flat, where its run starts."""
    starts = run_starts(keys)
    return np.repeat(starts, np.diff(starts, append=keys.size))


def layouts(x):
    """The values of an array of two or more axes, laid out in every awkward way."""
    yield "C", x
    yield "Fortran", np.asfortranarray(x)
    yield "reversed", np.flip(np.flip(x).copy())
    wide = np.zeros([2 * size + 1 for size in x.shape], x.dtype)
    inside = wide[(slice(1, None, 2),) * x.ndim]
    inside[...] = x
    yield "sliced", inside


def packed_field(x):
    """The same values at odd addresses, as a field of a structured array."""
    records = np.zeros(x.shape, [("flag", np.uint8), ("value", x.dtype)])
    records["value"] = x
    return records["value"]


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(precise(x), axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(np.argsort(np.flip(precise(x), axis), axis, kind="stable"), axis)


def awkward(rng, shape, name):
    """Few distinct values, so that stability shows; for floats, both zeros, both NaNs and both infinities."""
    pool = sample(rng, 40, name)
    if dtypes.kind(name) == "f":
        pool[:20] *= -1
        pool[:7] = 0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, 1e-40
    return pool[rng.integers(0, 40, shape)]
