import os
import subprocess
import sys

import pytest

import gpuprims as gp
from gpuprims._core import cache

PROGRAM = """
import sys, numpy as np, gpuprims as gp
x = np.float32([1, 2, 3])
print(gp.reduce(x, lambda a, b: a + b, transform=lambda v: v * v, device=sys.argv[1]), 'numba' in sys.modules)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_second_process_does_not_even_import_numba(folder, device):
    outputs = [subprocess.check_output([sys.executable, "-c", PROGRAM, device], text=True) for _ in range(2)]
    assert outputs == ["14.0 True\n", "14.0 False\n"]


@pytest.mark.parametrize("damage", [lambda entry: entry[:-1], lambda entry: b"", lambda entry: entry[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(folder, damage):
    assert cache.fetch("kernel", lambda: b"first") == cache.fetch("kernel", lambda: b"unused") == b"first"
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.fetch("kernel", lambda: b"second") == cache.fetch("kernel", lambda: b"unused") == b"second"


def test_a_folder_that_cannot_be_made_is_a_miss(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(folder / "file" / "cache"))
    assert cache.fetch("kernel", lambda: b"built") == b"built"
    gp.clear_cache()


def test_clearing_spares_other_files(folder):
    cache.fetch("kernel", lambda: b"built")
    (folder / "notes.txt").touch()
    gp.clear_cache()
    assert os.listdir(folder) == ["notes.txt"]
