"""Times every case. pytest-benchmark times ours; before each of its rounds, each peer is timed by the same clock."""

import math
import os
import platform
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import block_cases  # noqa: F401 (it adds to CASES)
import cases
import first_calls
import fused_cases  # noqa: F401 (it adds to CASES)
import graph_cases  # noqa: F401 (it adds to CASES)
import irregular_cases  # noqa: F401 (it adds to CASES)
import key_cases  # noqa: F401 (it adds to CASES)
import order_cases  # noqa: F401 (it adds to CASES)
import pytest
import statistics_cases  # noqa: F401 (it adds to CASES)
from trials import CASES, N

import gpuprims as gp

ROUNDS = 7
BATCH_SECONDS = 0.004  # calls are queued back to back for this long, so that starting and stopping hardly count
SLOW_SECONDS = 0.5  # a peer that needs longer for all its rounds is timed once
IDLE = 'extern "C" __global__ void idle() { long long t = clock64(); while (clock64() - t < 2000000); }'
needs_gpu = pytest.mark.skipif(not gp.cuda_available(), reason="no GPU")


def make_gpu_clock(head_start):
    """Seconds on the GPU's own clock. Reading it waits for what is queued.

    With `head_start`, the GPU then idles for a millisecond off the clock, so that the host's first launch is not timed.
    """
    last, seconds = None, 0.0

    def clock():
        nonlocal last, seconds
        now = cases.cupy.cuda.Event()
        now.record()
        now.synchronize()
        seconds += cases.cupy.cuda.get_elapsed_time(last, now) / 1000 if last else 0
        if head_start:
            cases.cupy.RawKernel(IDLE, "idle")((1,), (1,), ())
        last = cases.cupy.cuda.Event()
        last.record()
        return seconds

    return clock


CLOCKS = defaultdict(lambda: make_gpu_clock(True), {cases.HOST: time.perf_counter, cases.SMALL: make_gpu_clock(False)})


def seconds_each(work, calls, clock):
    start = clock()
    for _ in range(calls):
        work()
    return (clock() - start) / calls


def machine():
    if gp.cuda_available():
        return cases.cupy.cuda.runtime.getDeviceProperties(0)["name"].decode()
    return processor()


def processor():
    info = Path("/proc/cpuinfo").read_text().splitlines() if os.path.exists("/proc/cpuinfo") else []
    name = next((line.partition(":")[2].strip() for line in info if line.startswith("model name")), platform.machine())
    return f"{name}, {os.cpu_count()} cores"


def parameter(key):
    on_host = key[0] == cases.HOST
    timer = pytest.mark.benchmark(timer=CLOCKS[key[0]], group=key[0])
    return pytest.param(*key, marks=[timer] if on_host else [timer, needs_gpu], id=key[1])


@pytest.mark.parametrize(("section", "work"), [parameter(key) for key in CASES])
def test_speed(benchmark, section, work):
    clock = CLOCKS[section]
    trial = CASES[section, work]()
    trial.check(trial.ours())
    peers = dict(trial.peers)
    if trial.moved:
        source, target = cases.cupy.ones((2, N), "float32")
        peers["copy"] = lambda: target.data.copy_from_device_async(source.data, source.nbytes)
    for peer in peers.values():
        peer()  # which may compile
    if benchmark.disabled:
        return benchmark(trial.ours)

    first = {name: seconds_each(peer, 1, clock) for name, peer in peers.items()}
    timings = {name: [seconds] if seconds * ROUNDS > SLOW_SECONDS else [] for name, seconds in first.items()}
    quick = [name for name in peers if not timings[name] or section == cases.HOST]

    def batch(seconds):
        return 200 if section == cases.SMALL else math.ceil(BATCH_SECONDS / seconds)

    def time_peers():
        for name in quick:
            timings[name].append(seconds_each(peers[name], batch(first[name]), clock))

    def time_ours():
        for _ in range(calls):
            trial.ours()

    calls = batch(seconds_each(trial.ours, 2, clock))
    benchmark.pedantic(time_ours, setup=time_peers, rounds=ROUNDS)
    medians = {name: statistics.median(seconds) for name, seconds in timings.items()}
    if trial.moved:
        medians["copy"] *= trial.moved / (2 * source.nbytes)  # a copy of as many bytes as the work must move
    medians["gpuprims"] = benchmark.stats["median"] / calls
    benchmark.extra_info.update(machine=machine(), processor=processor(), section=section, work=work, seconds=medians)


@pytest.fixture(autouse=True)
def _empty_pools():
    yield
    if gp.cuda_available():
        cases.cupy.get_default_memory_pool().free_all_blocks()
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()


@needs_gpu
@pytest.mark.parametrize("work", first_calls.CALLS)
def test_first_call(benchmark, tmp_path, work):
    def new_process():
        environment = os.environ | {"GPUPRIMS_CACHE_DIR": str(tmp_path)}
        return float(subprocess.check_output([sys.executable, first_calls.__file__, work], env=environment))

    seconds = {"compiling": new_process(), "from the disk cache": benchmark.pedantic(new_process)}
    benchmark.extra_info.update(
        machine=machine(), processor=processor(), section="First call", work=work, seconds=seconds
    )
