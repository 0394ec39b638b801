"""Without a GPU, the switch's kernels are made to stand in for those of the CPU."""

from unittest import mock

import pytest

import gpuprims as gp
from gpuprims import _tuning as tuning

SORTING = {"FEWEST_SORTED_ROWS": 1, "FEWEST_SORTED_FEATURES": 1, "FEWEST_SORTED_RESULTS": 1, "SPARSE_ROWS": 99}
WAYS = {"by groups": {}, "by a kept sort": SORTING, "sparse": {"SMALLEST_SPARSE_TARGET": 1, "SPARSE_ROWS": 0}}


@pytest.fixture(autouse=True)
def _on_the_device(request, monkeypatch):
    if "device" in request.fixturenames:
        monkeypatch.setattr(gp.torch, "_DISPATCH_KEY", request.getfixturevalue("device").upper())


@pytest.fixture
def taken(monkeypatch):
    """Watches our gather, which here stands in for PyTorch's from 8 rows on, after a scatter of as many."""
    from gpuprims._interop.torch.switch import gathers

    monkeypatch.setattr(tuning.interop, "FEWEST_GATHERED_ROWS", 8)
    monkeypatch.setattr(tuning.interop, "FEWEST_SORTED_ROWS", 8)
    with mock.patch.object(gathers, "_take", wraps=gathers._take) as seen:
        yield seen


@pytest.fixture(params=WAYS)
def _every_way(request):
    """Small calls take the ways of large ones."""
    with mock.patch.multiple(tuning.interop, MOST_EMBEDDED_BY_PYTORCH=0, **WAYS[request.param]):
        yield


@pytest.fixture
def sorted_anew():
    from gpuprims._interop.torch.switch import sorts

    with (
        mock.patch.multiple(tuning.interop, **SORTING),
        mock.patch.object(sorts, "_sorted", wraps=sorts._sorted) as seen,
    ):
        yield seen
