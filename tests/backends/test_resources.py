"""Workers and threads keep within a container's limits."""

import builtins
import io
import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from gpuprims._backends import building, resources
from gpuprims._backends.cpu import runtime

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="containers are Linux's")


@pytest.fixture
def container(monkeypatch, tmp_path):
    """On a host of 64 cores, by default with 100 GB to spare. The program itself holds 1 GB."""

    def enter(quota="max", memory="max", spare=100 * 10**9):
        resources.usable_cores()  # loads the library before files are made up
        resources.usable_cores.cache_clear()
        cpu_max, real_open, exists = "/sys/fs/cgroup/cpu.max", open, os.path.exists

        def opened(path, *arguments, **keywords):
            return io.StringIO(f"{quota} 100000\n") if path == cpu_max else real_open(path, *arguments, **keywords)

        (tmp_path / "memory.max").write_text(f"{memory}\n")
        monkeypatch.setattr(resources, "MEMORY_LIMITS", [tmp_path / "memory.max", tmp_path / "absent"])
        monkeypatch.setattr(builtins, "open", opened)
        monkeypatch.setattr(os.path, "exists", lambda path: path == cpu_max or exists(path))
        monkeypatch.setattr(os, "cpu_count", lambda: 64)
        monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
        monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=spare))
        monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=10**9))

    for variable in ("GPUPRIMS_COMPILE_JOBS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(variable, raising=False)
    yield enter
    resources.usable_cores.cache_clear()


@pytest.mark.parametrize(
    ("limits", "jobs", "threads"),
    [
        ({}, 16, 64),
        ({"quota": 200_000}, 2, 2),
        ({"quota": 50_000}, 1, 1),
        ({"memory": 3 * 10**9}, 4, 64),
        ({"memory": 10**9}, 1, 64),
        ({"spare": 16 * 10**8}, 3, 64),
    ],
    ids=str,
)
def test_limits_are_kept(container, limits, jobs, threads):
    container(**limits)
    assert (building.default_jobs(), runtime.thread_count()) == (jobs, threads)


def test_settings_come_before_limits(container, monkeypatch):
    container(quota=100_000, memory=10**9)
    monkeypatch.setenv("GPUPRIMS_COMPILE_JOBS", "5")
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert (building.default_jobs(), runtime.thread_count()) == (5, 3)
