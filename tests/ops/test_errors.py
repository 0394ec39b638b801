"""Checks are made once, above both backends, so the CPU stands for both."""

import numpy as np
import pytest
from numpy.exceptions import AxisError

import gpuprims as gp

X, KEYS = np.arange(6, dtype=np.float32).reshape(2, 3), np.zeros(3, np.int32)
READ_ONLY = np.broadcast_to(np.zeros(6, np.float32), 6)
SELF_OVERLAPPING = np.lib.stride_tricks.as_strided(np.zeros(1, np.float32), (6,), (0,))

CASES = [
    (lambda: gp.sum(None), TypeError, "x is None"),
    (lambda: gp.sum("abc"), TypeError, "x has type"),
    (lambda: gp.sum({1: 2}), TypeError, "x is of type dict"),
    (lambda: gp.sum([[1], [2, 3]]), TypeError, "x is a list"),
    (lambda: gp.sum(np.zeros(2, "datetime64[s]")), TypeError, "datetime64.*supported types"),
    (lambda: gp.sum(np.ma.array([1, 2], mask=[0, 1])), TypeError, "masked array.*filled"),
    (lambda: gp.reduce(X, "plus"), ValueError, "op is 'plus'.*add"),
    (lambda: gp.reduce(X, 3), TypeError, "op is 3"),
    (lambda: gp.reduce(X, np.subtract), TypeError, "subtract"),
    (lambda: gp.reduce(X, "xor"), TypeError, "bitwise.*float32"),
    (lambda: gp.reduce(X + 1j, "logaddexp"), TypeError, "complex64"),
    (lambda: gp.reduce(X, transform=3), TypeError, "transform is 3"),
    (lambda: gp.reduce((X, KEYS[:2])), ValueError, "broadcast together"),
    (lambda: gp.reduce((X, None)), TypeError, r"x\[1\] is None"),
    (lambda: gp.reduce((X, X), initial=0), TypeError, "initial.*tuple of 2"),
    (lambda: gp.reduce(X, gp.Operator(max, identity=(0, 0))), TypeError, "identity"),
    (lambda: gp.Operator("add"), TypeError, "fn is 'add'"),
    (lambda: gp.sum(X, method="blelloch"), ValueError, "method is 'blelloch'.*'recursive'"),
    (lambda: gp.cumsum(X, method="recursive"), ValueError, "method is 'recursive'.*'blelloch'"),
    (lambda: gp.sum(X, 2), AxisError, "axis 2"),
    (lambda: gp.cumsum(X, -3), AxisError, "axis -3"),
    (lambda: gp.sum(X, (0, -2)), ValueError, "twice"),
    (lambda: gp.sum(X, [0]), TypeError, r"axis is \[0\]"),
    (lambda: gp.sum(X, 1.0), TypeError, "axis is 1.0"),
    (lambda: gp.cumsum(X, (0, 1)), TypeError, "axis is"),
    (lambda: gp.linear_recurrence(X, X, axis=None), TypeError, "axis is None"),
    (lambda: gp.sum(X, dtype="nonsense"), TypeError, "dtype"),
    (lambda: gp.sum(X + 1j, dtype=float), TypeError, "imaginary"),
    (lambda: gp.sum(X, where=X), TypeError, "where has type float32"),
    (lambda: gp.sum(X, where=np.ones(2, bool)), ValueError, r"where has shape \(2,\)"),
    (lambda: gp.sum(X, 1, initial=np.zeros(3)), ValueError, r"initial has shape \(3,\)"),
    (lambda: gp.sum(KEYS, initial=0.5), ValueError, "initial is 0.5"),
    (lambda: gp.sum(KEYS, initial=2**70), ValueError, "initial is"),
    (lambda: gp.min(KEYS, initial=np.inf), ValueError, "initial is inf"),
    (lambda: gp.sum(X, initial=1j), TypeError, "initial is the complex"),
    (lambda: gp.sum(KEYS, initial=np.array(0.5)), TypeError, "initial has type float64"),
    (lambda: gp.cumsum(X, exclusive=True, include_initial=True), ValueError, "both"),
    (lambda: gp.cumsum(X, out=np.zeros(6, int)), TypeError, "out has type int64"),
    (lambda: gp.cumsum(KEYS, dtype=float, out=np.zeros(3, int)), TypeError, "out has type int64"),
    (lambda: gp.cumsum(X, out=READ_ONLY), ValueError, "out .*writable"),
    (lambda: gp.cumsum(X, out=SELF_OVERLAPPING), ValueError, "share memory"),
    (lambda: gp.cumsum(X, out=[0.0] * 6), TypeError, "out is a list"),
    (lambda: gp.sum(X, out=0.0), TypeError, "out is a float"),
    (lambda: gp.argmax(X, out=np.zeros((), float)), TypeError, "integer"),
    (lambda: gp.mean(KEYS, out=np.zeros((), int)), TypeError, "out has type int64"),
    (lambda: gp.var(X, ddof="1"), TypeError, "ddof"),
    (lambda: gp.sum_by_key(KEYS, X), ValueError, r"values has shape \(2, 3\).*\(3,\)"),
    (lambda: gp.scan_by_key(X, KEYS), ValueError, "shape of keys"),
    (lambda: gp.sum_by_key(X + 1j, X), TypeError, "keys has type complex64"),
    (lambda: gp.run_length_encode(5), ValueError, "keys is a scalar"),
    (lambda: gp.sum(X, device="gpu"), ValueError, "device is 'gpu'"),
    (lambda: gp.sum(X, stream=1), ValueError, "stream is 1"),
    (lambda: gp.cumsum(np.broadcast_to(np.float32(1), 2**55)), MemoryError, None),
]


@pytest.mark.parametrize(("call", "error", "message"), CASES)
def test_bad_input(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_a_wrong_shape_writes_nothing(gp):
    out = np.full(5, 7, np.float32)
    with pytest.raises(ValueError, match=r"out has shape \(5,\); the result has shape \(6,\)"):
        gp.cumsum(X, out=out)
    assert (out == 7).all()


@pytest.mark.skipif(gp.cuda_available(), reason="there is a GPU")
def test_asking_for_a_gpu_that_is_not_there():
    for device in ("cuda", "cuda:0"):
        with pytest.raises(gp.NoDeviceError, match="NVIDIA driver"):
            gp.sum(X, device=device)
