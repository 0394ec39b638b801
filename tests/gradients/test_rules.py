"""The rules apart from any framework. NumPy stands in for one."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from gpuprims import _ops
from gpuprims._gradients.arrays import Arrays
from gpuprims._gradients.recording import Given, Recipe, Recording
from gpuprims._gradients.rules import GRADIENTS, Gradient
from gpuprims._runtime.dispatch import dispatch


def placed(shape, indices, values, axis):
    np.put_along_axis(zeros := np.zeros(shape), indices, values, axis)
    return zeros


NUMPY = Arrays(
    is_array=lambda value: isinstance(value, np.ndarray),
    type_of=lambda array: array.dtype.name,
    cast=lambda array, name: array.astype(name),
    constant=lambda number, name, _: np.array(number, name),
    arange=lambda size, _: np.arange(size),
    placed=placed,
    detach=lambda array: array,
    is_last=lambda _: True,
    **{name: getattr(np, name) for name in Arrays._fields if hasattr(np, name) and name not in ("arange", "cast")},
)
X = np.array([[1.0, 2, 3], [5, 0, 4]])
X.flags.writeable = False


def gradient(op, options, x=X):
    """Of the sum of the first result."""
    recording = Recording(Recipe(op, options, [Given("x", "float64", is_wanted=True)]), {})
    results = recording.flattened(dispatch(op, {"x": x}, options, None, None))
    grads = [np.ones_like(results[0]), *[None] * (len(results) - 1)]
    return recording.pull(NUMPY, recording.kept([x], results), grads, (True,))[0].tolist()


def test_rules_serve_another_librarys_arrays():
    of_product = "mul", 0, None, None, False, "auto", False, False
    of_cummax = "max", 0, False, False, False, None, "auto", False, None, False
    assert gradient(_ops.reductions.reduce, of_product) == [[5, 0, 4], [1, 2, 3]]
    assert gradient(_ops.reductions.variance, (0, None, 0, False, False, False)) == [[-2, 1, -0.5], [2, -1, 0.5]]
    assert gradient(_ops.scans.scan, of_cummax) == [[1, 2, 1], [1, 0, 1]]
    assert gradient(_ops.sorting.sort, (0, False, True)) == [[1, 1, 1], [1, 1, 1]]


def test_rules_import_no_framework():
    program = "import sys, gpuprims._gradients; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True, cwd=Path(__file__).parents[2])


@pytest.mark.parametrize(
    ("rule", "error"),
    [
        (Gradient(("x",), lambda saved, _: saved.wehre), AttributeError),
        (Gradient(("x",), lambda saved, _: saved.x), AttributeError),  # it was not kept
        (Gradient(("x",), lambda saved, _: saved.result), AttributeError),
        (Gradient(("x",), lambda saved, _: saved.options.axes), AttributeError),
        (Gradient(("x",), lambda saved, _: saved.wanted["y"]), KeyError),
        (Gradient(("x",), lambda saved, _: saved.shapes["y"]), KeyError),
        (Gradient(("x",), lambda _, grad: {"y": grad}), KeyError),
        (Gradient(("x",), lambda _, grad: {"x": grad}, keeps=("y",)), LookupError),
    ],
)
def test_a_misspelt_name_raises(monkeypatch, rule, error):
    monkeypatch.setitem(GRADIENTS, _ops.reductions.variance, lambda _: rule)
    with pytest.raises(error):
        gradient(_ops.reductions.variance, (0, None, 0, False, False, False))
