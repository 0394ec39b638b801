"""Without a GPU, the switch's kernels are made to stand in for those of the CPU."""

from unittest import mock

import pytest

import gpuprims as gp
from gpuprims import _tuning as tuning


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
