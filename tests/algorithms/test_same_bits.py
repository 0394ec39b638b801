"""Rounding: how large it is, and that nothing but the arguments changes it."""

import os
import subprocess
import sys

import numpy as np
import pytest
from oracles import packed_field, patchy_flags, run_keys, same_bits


def float_results(gp, keys, x):
    return gp.sum(x), gp.cumsum(x), gp.sum_by_key(keys, x).values, gp.scan_by_key(keys, x)


def data(gp, rng):
    return run_keys(rng, gp.long, gp.long // 5), rng.standard_normal(gp.long).astype(np.float32)


def shifted(x, offset):
    memory = np.zeros(x.size + offset, x.dtype)
    memory[offset:] = x
    return memory[offset:]


def test_every_run_and_alignment(gp, rng):
    keys, x = data(gp, rng)
    expected = float_results(gp, keys, x)
    for offset in range(4):
        for actual, wanted in zip(
            float_results(gp, shifted(keys, 3 - offset), shifted(x, offset)), expected, strict=True
        ):
            same_bits(actual, wanted)
    same_bits(gp.cumsum(packed_field(x)), expected[1])


@pytest.mark.parametrize("asynchronous", [False, True], ids=["sm_75", "sm_80"])
@pytest.mark.parametrize("step", [1, 2])
def test_every_load_path(kernels, rng, asynchronous, step):
    keys, x = data(kernels, rng)
    x = shifted(x.repeat(step), 1)[::step]
    expected = float_results(kernels, keys, x)
    with kernels.loading(asynchronous, bulk=False):
        for actual, wanted in zip(float_results(kernels, keys, x), expected, strict=True):
            same_bits(actual, wanted)


def test_any_number_of_multiprocessors(kernels, rng):
    keys, x = np.cumsum(patchy_flags(rng, kernels.long), dtype=np.int32), data(kernels, rng)[1]
    expected = kernels.sum_by_key(keys, x).values
    for count in (1, 2, 1000):
        with kernels.pretending(multiprocessors=count):
            same_bits(kernels.sum_by_key(keys, x).values, expected)


@pytest.mark.parametrize("axis", [0, 1])
def test_portable_path_along_axes(kernels, rng, axis):
    x = rng.standard_normal((kernels.long // 3, 3)).astype(np.float32)
    expected = kernels.sum(x, axis), kernels.cumsum(x, axis)
    with kernels.loading(asynchronous=False, bulk=False):
        same_bits(kernels.sum(x, axis), expected[0])
        same_bits(kernels.cumsum(x, axis), expected[1])


def test_twenty_million_ones(gp):
    if gp.name == "emulator":
        pytest.skip("too long to emulate")
    n = 20_000_000
    ones, keys = np.ones(n, np.float32), np.zeros(n, np.int32)
    assert gp.sum(ones) == gp.sum(ones, method="recursive") == gp.sum_by_key(keys, ones).values[0] == n
    assert gp.cumsum(ones)[-1] == gp.cumsum(ones, method="blelloch")[-1] == gp.scan_by_key(keys, ones)[-1] == n
    assert gp.group_reduce(keys, ones)[0] == gp.group_reduce(keys, ones, num_groups=1000)[0] == n
    columns = np.ones((n, 2), np.float32)
    assert gp.sum(columns, 0).tolist() == gp.cumsum(columns, 0)[-1].tolist() == [n, n]


def test_any_number_of_cpu_threads():
    program = (
        "import numpy as np, gpuprims as gp, zlib\n"
        "x = np.random.default_rng(0).standard_normal(3_000_000).astype('f4')\n"
        "print([zlib.crc32(r.tobytes()) for r in (gp.sum(x), gp.cumsum(x))])"
    )
    outputs = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"NUMBA_NUM_THREADS": threads})
        for threads in ("1", "2", "5")
    }
    assert len(outputs) == 1


def test_half_types_round_once_and_to_nearest(gp):
    import ml_dtypes

    for dtype in (np.float16, ml_dtypes.bfloat16):
        every = np.arange(0, 1 << 16, 97 if gp.name == "emulator" else 1, dtype=np.uint16).view(dtype)
        pairs = np.stack([every, np.roll(every, 3)], axis=1)
        with np.errstate(all="ignore"):
            expected = (pairs[:, 0].astype(np.float32) + pairs[:, 1].astype(np.float32)).astype(dtype)
            np.testing.assert_array_equal(gp.sum(pairs, 1).astype(np.float32), expected.astype(np.float32))
