"""Training steps of whole models under `reproducible(strict=True)`, beside PyTorch's default and deterministic modes.

    python benchmarks/whole_models.py [--only PATTERN]

Each model and mode has a process. The eager ones take turns on the GPU, and then the compiled ones, which all compile
at once. That needs tens of GiB of GPU memory; `--only` picks fewer rows.
"""

import argparse
import contextlib
import functools
import itertools
import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any, NamedTuple

import torch
from models import MODELS, Training

import gpuprims as gp

ROUNDS, STEPS = 7, 6


@contextlib.contextmanager
def deterministic() -> Iterator[None]:
    """At its best: new memory is not filled."""
    torch.use_deterministic_algorithms(True)
    torch.utils.deterministic.fill_uninitialized_memory = False
    yield


MODES: dict[str, Any] = {
    "default": contextlib.nullcontext,
    "deterministic": deterministic,
    "strict": functools.partial(gp.torch.reproducible, strict=True),
}


class Case(NamedTuple):
    model: str
    is_compiled: bool

    def __str__(self) -> str:
        return f"{self.model}, {'compiled' if self.is_compiled else 'eager'}"


class Timing(NamedTuple):
    milliseconds: float
    repeats: bool  # whether two runs from one seed ended with the same weights

    def __str__(self) -> str:
        return f"{self.milliseconds:.3g}" + " *" * (not self.repeats)


def milliseconds_of_a_step(training: Training) -> float:
    """The first step is not timed: it wakes the process."""
    training.step()
    torch.cuda.synchronize()
    start = time.perf_counter()
    for _ in range(STEPS):
        training.step()
    torch.cuda.synchronize()
    return 1e3 * (time.perf_counter() - start) / STEPS


def measure(case: Case, mode: str, own_turn: int, between_turns: Any) -> Timing:
    try:
        with MODES[mode]():
            first, second = (Training(MODELS[case.model], "cuda", case.is_compiled) for _ in range(2))
            for _ in range(STEPS):
                first.step()
                second.step()
            repeats, rounds = first.weights() == second.weights(), []
            for _, turn in itertools.product(range(ROUNDS), range(between_turns.parties)):
                between_turns.wait()
                if turn == own_turn:
                    rounds.append(milliseconds_of_a_step(first))
            return Timing(statistics.median(rounds), repeats)
    except BaseException:
        between_turns.abort()
        raise


def measure_together(cases: list[Case]) -> dict[tuple[Case, str], Timing]:
    runs, context = list(itertools.product(cases, MODES)), multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(len(runs), context) as pool:
        between_turns = manager.Barrier(len(runs))
        futures = {run: pool.submit(measure, *run, turn, between_turns) for turn, run in enumerate(runs)}
    if failures := [error for future in futures.values() if (error := future.exception())]:
        raise BaseExceptionGroup("a model failed, which stopped the others", failures)
    return {run: future.result() for run, future in futures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression for the rows")
    pattern = parser.parse_args().only
    os.environ.setdefault("PYTORCH_CUDA_ALLOC_CONF", "expandable_segments:True")  # or new sizes strand memory
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # there is a process for each core as it is
    print(
        f"| ms a step | {' | '.join(MODES)} | to the default | to deterministic |\n| --- |{' ---: |' * 5}", flush=True
    )
    for is_compiled in (False, True):
        cases = [case for model in MODELS if re.search(pattern, str(case := Case(model, is_compiled)))]
        timings = measure_together(cases) if cases else {}
        for case in cases:
            *theirs, ours = row = [timings[case, mode] for mode in MODES]
            ratios = [f"{one.milliseconds / ours.milliseconds:.2f}x" for one in theirs]
            print(f"| {case} | {' | '.join([*map(str, row), *ratios])} |", flush=True)
    print(f"\n{torch.cuda.get_device_name()}, PyTorch {torch.__version__}. * Two runs ended with different weights.")


if __name__ == "__main__":
    main()
