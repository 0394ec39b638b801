import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import gpuprims as gp
from gpuprims._backends import building, cache
from gpuprims._model.plan import Kernel

PROGRAM = """
import sys, numpy as np, gpuprims as gp
x = np.float32([1, 2, 3])
print(gp.reduce(x, lambda a, b: a + b, transform=lambda v: v * v, device=sys.argv[1]), 'numba' in sys.modules)
"""


def fetch(description, build):
    return building.fetch(building.Recipe(description, "a test", build))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(tmp_path))
    return tmp_path


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_a_second_process_does_not_even_import_numba(folder, device):
    outputs = [subprocess.check_output([sys.executable, "-c", PROGRAM, device], text=True) for _ in range(2)]
    assert outputs == ["14.0 True\n", "14.0 False\n"]


def test_a_small_call_from_the_cache_asks_nothing_of_the_machine(monkeypatch):
    monkeypatch.delenv("GPUPRIMS_COMPILE_JOBS")
    gp.cumsum([1.0, 2.0])
    program = "import sys, gpuprims as gp; gp.cumsum([1.0, 2.0]); print({'joblib', 'psutil'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize("damage", [lambda entry: entry[:-1], lambda entry: b"", lambda entry: entry[:-1] + b"?"])
def test_a_damaged_entry_is_a_miss(folder, damage):
    assert fetch("kernel", lambda: b"first") == fetch("kernel", lambda: b"unused") == b"first"
    (entry,) = folder.iterdir()
    entry.write_bytes(damage(entry.read_bytes()))
    assert fetch("kernel", lambda: b"second") == fetch("kernel", lambda: b"unused") == b"second"


def test_a_folder_that_cannot_be_made_is_a_miss(folder, monkeypatch):
    (folder / "file").touch()
    monkeypatch.setenv("GPUPRIMS_CACHE_DIR", str(folder / "file" / "cache"))
    assert fetch("kernel", lambda: b"built") == b"built"
    gp.clear_cache()


def test_eight_processes_fill_one_cache_and_survive_its_damage(cache_with_the_runner):
    before = set(cache_with_the_runner.iterdir())

    def results(count):
        processes = [
            subprocess.Popen([sys.executable, "-c", PROGRAM, "cpu"], stdout=subprocess.PIPE) for _ in range(count)
        ]
        return {process.communicate()[0] for process in processes}

    assert {output.split()[0] for output in results(8)} == {b"14.0"}
    assert results(1) == {b"14.0 False\n"}
    truncated, corrupt = set(cache_with_the_runner.iterdir()) - before
    truncated.write_bytes(truncated.read_bytes()[:-3])
    corrupt.write_bytes(corrupt.read_bytes().swapcase())
    assert results(1) == {b"14.0 True\n"}


def test_threads_that_want_one_kernel_build_it_once(folder):
    builds, kernel = [], Kernel(fetch, None, ())
    toolchain = building.Toolchain("a test", "", lambda one: builds.append(one) or time.sleep(0.05) or b"code", bytes)
    with ThreadPoolExecutor(8) as pool:
        loaded = list(pool.map(lambda _: building.load([kernel], toolchain, lambda *_: threading.Event())[0], range(8)))
    assert builds == [kernel]
    assert len(set(loaded)) == 1


def test_the_entries_unused_for_longest_make_way(folder, monkeypatch):
    monkeypatch.setenv("GPUPRIMS_CACHE_MB", "1")
    (folder / "notes.txt").write_bytes(bytes(2_000_000))
    for name in ("a", "b", "c", "a", "d"):
        fetch(name, lambda: bytes(300_000))
        time.sleep(0.02)  # a tick of the file system's clock
    assert [name for name in "abcd" if cache.read(name)] == ["a", "c", "d"]
    assert (folder / "notes.txt").exists()


@pytest.mark.parametrize("variable", ["GPUPRIMS_CACHE_MB", "GPUPRIMS_COMPILE_JOBS"])
def test_a_bad_setting_is_named(folder, monkeypatch, variable):
    monkeypatch.setenv(variable, "plenty")
    with pytest.raises(ValueError, match=f"{variable} is 'plenty'"):
        fetch("kernel", lambda: b"built")


def test_a_read_only_cache_still_serves(folder, monkeypatch):
    def refuse(*_):
        raise PermissionError  # as file modes would, for anyone but root

    fetch("old", lambda: b"kept")
    monkeypatch.setattr(type(folder), "write_bytes", refuse)
    assert (fetch("old", lambda: b"unused"), fetch("new", lambda: b"built")) == (b"kept", b"built")
    assert len(os.listdir(folder)) == 1


def test_clearing_spares_other_files(folder):
    fetch("kernel", lambda: b"built")
    (folder / "notes.txt").touch()
    gp.clear_cache()
    assert os.listdir(folder) == ["notes.txt"]


def test_each_build_of_a_frozen_app_has_entries_of_its_own(folder, monkeypatch):
    monkeypatch.setattr(cache, "environment", cache.environment.__wrapped__)
    monkeypatch.setattr(sys, "frozen", True, raising=False)
    monkeypatch.setattr(sys, "executable", str(folder / "app"))
    (folder / "app").touch()
    assert fetch("kernel", lambda: b"old") == fetch("kernel", lambda: b"unused") == b"old"
    os.utime(folder / "app", (0, 0))
    assert fetch("kernel", lambda: b"new") == b"new"
