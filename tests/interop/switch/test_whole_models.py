"""`reproducible(strict=True)` around the benchmark's models, and around compiled code."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpuprims as gp

torch = pytest.importorskip("torch")
pytestmark = pytest.mark.gpu

ROOT = Path(__file__).parents[3]
TRAINING = """
import hashlib, sys, gpuprims.torch
from benchmarks.models import MODELS, Training

with gpuprims.torch.reproducible(strict=True):
    training = Training(MODELS[sys.argv[1]], "cuda", sys.argv[2] == "compiled", sys.argv[3] == "autocast")
    losses = [float(training.step()) for _ in range(5 * len(training.batches))]
assert sum(losses[-len(training.batches) :]) < sum(losses[: len(training.batches)]), losses
print(hashlib.sha256(training.weights()).hexdigest())
"""


@pytest.mark.parametrize("precision", ["float32", "autocast"])
@pytest.mark.parametrize("how", ["eager", "compiled"])
@pytest.mark.parametrize("model", ["graph-60k", "experts", "recommender", "convolutions"])
def test_two_processes_end_with_the_same_weights(tmp_path, model, how, precision):
    """Each compiles for itself, and they compete for the GPU."""
    if model.startswith("graph"):
        pytest.importorskip("torch_geometric")
    command, runs = [sys.executable, "-c", TRAINING, model, how, precision], []
    for name in ("first", "second"):
        own = {"TORCHINDUCTOR_CACHE_DIR": str(tmp_path / name), "TORCHINDUCTOR_COMPILE_THREADS": "1"}
        runs.append(subprocess.Popen(command, cwd=ROOT, env=os.environ | own, stdout=subprocess.PIPE))
    first, second = (run.communicate()[0] for run in runs)
    assert [run.returncode for run in runs] == [0, 0]
    assert first == second


def test_an_operator_that_cannot_repeat_is_named():
    images = torch.randn(1, 2, 8, 8, device="cuda", requires_grad=True)
    loss = torch.nn.functional.adaptive_avg_pool2d(images, 3).sum()
    with gp.torch.reproducible(strict=True), pytest.raises(RuntimeError, match="adaptive_avg_pool2d_backward"):
        loss.backward()


def test_code_that_was_compiled_before_reaches_our_kernels():
    @torch.compile
    def layer(values, index):
        return values.new_zeros(100).index_add(0, index, values), values.cumsum(0)

    values, index = torch.randn(1 << 22, device="cuda"), torch.randint(100, (1 << 22,), device="cuda")
    layer(values, index)
    with gp.torch.reproducible(strict=True):
        sums, running = layer(values, index)
    assert torch.equal(sums, gp.group_reduce(index, values, num_groups=100))
    assert torch.equal(running, gp.cumsum(values))


OUT_OF_RANGE = """
import torch, gpuprims.torch
x, index = torch.ones(4, device="cuda"), torch.tensor([0, 1, 2, 4], device="cuda")
with gpuprims.torch.reproducible(strict=True):
    x.index_add(0, index % 4, x)
    torch.cuda.set_sync_debug_mode("error")
    x.index_add(0, index % 4, x)
    torch.cuda.set_sync_debug_mode("default")
    print("no wait", flush=True)
    x.index_add(0, index, x).tolist()
"""


def test_an_index_out_of_range_is_an_assertion():
    """In a process of its own, since that ends its use of the GPU."""
    run = subprocess.run([sys.executable, "-c", OUT_OF_RANGE], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode
    assert "no wait" in run.stdout
    assert "index out of bounds" in run.stderr
