"""Trains a model several times from one seed, and charts its step time and its drift, for training.ipynb."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import matplotlib.pyplot as plt
import torch

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
RUNS, STEPS = 3, 40


class Outcome(NamedTuple):
    step_seconds: float
    drift: list[float]  # after each step, the widest gap between two runs' weights
    first_loss: float
    last_loss: float


@contextlib.contextmanager
def deterministic_mode() -> Iterator[None]:
    """At its best: new memory is not filled."""
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)


def _run(make_model: Callable[[], torch.nn.Module]) -> tuple[float, torch.Tensor, list[float]]:
    """Seconds for each step, the weights after each, and the losses. Calling the model gives its loss."""
    torch.manual_seed(0)
    model, weights, losses = make_model().to(DEVICE), [], []
    optimiser, start = torch.optim.Adam(model.parameters(), 0.01), time.perf_counter()
    for _ in range(STEPS):
        optimiser.zero_grad()
        (loss := model()).backward()
        optimiser.step()
        losses.append(loss.detach())
        weights.append(torch.nn.utils.parameters_to_vector(model.parameters()).detach())
    values = torch.stack(losses).tolist()  # which waits for the GPU
    return (time.perf_counter() - start) / STEPS, torch.stack(weights), values


def train(make_model: Callable[[], torch.nn.Module], mode: Callable = contextlib.nullcontext) -> Outcome:
    """The time is that of the quickest run, since the first also compiles."""
    with mode():
        seconds, weights, losses = zip(*(_run(make_model) for _ in range(RUNS)), strict=True)
    lowest, highest = torch.stack(weights).aminmax(dim=0)
    return Outcome(min(seconds), (highest - lowest).amax(1).tolist(), losses[0][0], losses[0][-1])


def show(outcomes: Mapping[str, Outcome]) -> None:
    _, (times, drifts) = plt.subplots(1, 2, figsize=(10, 3), dpi=90, layout="constrained")
    for number, (name, outcome) in enumerate(outcomes.items()):
        times.bar_label(times.barh(name, 1e3 * outcome.step_seconds), fmt="%.1f", padding=3)
        drifts.plot(outcome.drift, label=name, linestyle=(3 * number, (3, 6)) if not any(outcome.drift) else "-")
        losses = f"{outcome.first_loss:.3f} to {outcome.last_loss:.3f}"
        print(f"{name:<24} loss {losses}, {1e3 * outcome.step_seconds:5.1f} ms a step, drift {outcome.drift[-1]:.1e}")
    times.set(title="milliseconds for each step", xlim=(0, 1.15 * times.get_xlim()[1]))
    times.invert_yaxis()
    drifts.set_yscale("symlog", linthresh=1e-8)
    drifts.set(title=f"widest gap between {RUNS} runs' weights", xlabel="step")
    drifts.legend(frameon=False)
    plt.show()
