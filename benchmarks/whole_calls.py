"""Times whole calls, the host's part included: training steps, new sizes, the hard cases and the field.

It needs PyTorch and CuPy, and for the training steps PyTorch Geometric.
"""

import argparse
import contextlib
import functools
import importlib.util
import json
import multiprocessing
import os
import random
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import field
import hard_cases
import new_sizes
import torch
import training
from sections import FIELD, HARD_CASES, NEW_SIZES, TRAINING

ROUNDS, ROUND_SECONDS, MOST_CALLS, SLOW_SECONDS = 5, 0.002, 50, 0.02
SIZES_SEEN, SIZE_ROUNDS, SIZES_IN_A_ROUND = 100, 25, 50
STEPS_IN_A_ROUND = 16
BYTES_FOR_A_WORKER = 5 << 30

Seconds = dict[str, float]


def seconds_each(work: Callable, arguments: list[tuple]) -> float:
    torch.cuda.synchronize()
    start = time.perf_counter()
    for some in arguments:
        work(*some)
    torch.cuda.synchronize()
    return (time.perf_counter() - start) / len(arguments)


def timed(works: dict[str, Callable]) -> Seconds:
    """The median of rounds in which the works take turns. A slow one is timed only twice."""
    first = {name: min(seconds_each(work, [()]) for _ in range(2)) for name, work in works.items()}
    rounds: dict[str, list[float]] = {name: [] for name, once in first.items() if once < SLOW_SECONDS}
    for _ in range(ROUNDS):
        for name, times in rounds.items():
            times.append(seconds_each(works[name], [()] * max(1, min(MOST_CALLS, int(ROUND_SECONDS / first[name])))))
    return first | {name: statistics.median(times) for name, times in rounds.items()}


def check(name: str, got: Any, wanted: Any) -> None:
    """Loosely, as PyTorch's own float sums drift. Its bfloat16 sums stall, and are no reference."""
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), name
    if not got.is_floating_point() or name.startswith(("sort", "select", "repeat")):
        assert torch.equal(got, wanted), name
    elif got.dtype != torch.bfloat16:
        got, wanted = (tensor.nan_to_num(0, 0, 0).double() for tensor in (got, wanted))
        assert (got - wanted).norm() <= 1e-3 * wanted.norm() + 1e-3, name


@functools.cache
def hardware() -> tuple[float, float]:
    """The seconds of one small PyTorch call, and of copying a byte in or out."""
    source, target = torch.empty((2, 1 << 28), device="cuda")
    seconds = timed({"call": torch.ones(64, device="cuda").sum, "copy": lambda: target.copy_(source)})
    return seconds["call"], seconds["copy"] / (2 * source.nbytes)


def time_draw(make: Callable[[], field.Draw]) -> tuple[str, Seconds]:
    draw = make()
    result = draw.ours()
    check(draw.name, result, draw.peers["PyTorch"]())
    call, byte = hardware()
    floor = call + byte * sum(tensor.nbytes for tensor in (*draw.inputs, result))
    return draw.name, timed({"gpuprims": draw.ours, **draw.peers}) | {"floor": floor}


def time_sizes(work: str) -> tuple[str, Seconds]:
    """Every call gets tensors that nothing has touched. A host's speed drifts, so the rounds are many and short."""
    (ours, peer), inputs = new_sizes.CALLS[work], new_sizes.make_inputs(work)
    sizes = random.Random(0).sample(range(new_sizes.LEAST, new_sizes.MOST), SIZES_SEEN + SIZE_ROUNDS * SIZES_IN_A_ROUND)

    def seconds_at(call: Callable, some: list[int]) -> float:
        return seconds_each(call, [(inputs(size),) for size in some])

    for call in filter(None, (ours, peer)):
        seconds_at(call, [30_000, *sizes[:SIZES_SEEN]])
    rounds = []
    for first in range(SIZES_SEEN, len(sizes), SIZES_IN_A_ROUND):
        new = sizes[first : first + SIZES_IN_A_ROUND]
        seconds = {"gpuprims": seconds_at(ours, new), "gpuprims, one size": seconds_at(ours, [30_000] * len(new))}
        rounds.append(seconds | ({"PyTorch": seconds_at(peer, new)} if peer else {}))
    # The others are scaled from their ratios to ours within a round.
    own = statistics.median(seconds["gpuprims"] for seconds in rounds)
    return work, {name: own * statistics.median(one[name] / one["gpuprims"] for one in rounds) for name in rounds[0]}


def time_steps(work: str) -> tuple[str, Seconds]:
    """Steps follow each other with no wait, as in a training loop. The first round compiles."""

    def seconds_of(one: training.Work) -> float:
        with one.mode():
            return seconds_each(one.step, [()] * STEPS_IN_A_ROUND)

    works = training.CASES[work]()
    rounds = [{name: seconds_of(one) for name, one in works.items()} for _ in range(1 + ROUNDS)]
    return work, {name: statistics.median(seconds[name] for seconds in rounds[1:]) for name in works}


def trials(seed: str, draws: int) -> Iterator[tuple[str, str, Callable[[], tuple[str, Seconds]]]]:
    """Each one's section, a name by which it can be picked, and what times it."""
    for work in training.CASES if importlib.util.find_spec("torch_geometric") else ():
        yield TRAINING, work, functools.partial(time_steps, work)
    for work in new_sizes.CALLS:
        yield NEW_SIZES, work, functools.partial(time_sizes, work)
    for work in hard_cases.CASES:
        yield HARD_CASES, work, functools.partial(time_draw, functools.partial(hard_cases.drawn, work))
    for number in range(draws):
        family = field.FAMILIES[number % len(field.FAMILIES)].__name__
        yield FIELD, family, functools.partial(time_draw, functools.partial(field.drawn, seed, number))


def warm(trial: Callable) -> None:
    """Fills the caches of kernels. The workers share one GPU, so some trials may not fit."""
    with contextlib.suppress(MemoryError, RuntimeError):
        if trial.func is time_draw:
            draw = trial.args[0]()
            for work in (draw.ours, *draw.peers.values()):
                work()
        elif trial.func is time_steps:
            training.CASES[trial.args[0]]()["gpuprims"]()
        else:
            new_sizes.CALLS[trial.args[0]][0](new_sizes.make_inputs(trial.args[0])(30_000))
    empty_pools()


def empty_pools() -> None:
    torch.cuda.empty_cache()
    field.cupy.get_default_memory_pool().free_all_blocks()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--seed", default="0")
    parser.add_argument("--draws", type=int, default=240)
    parser.add_argument("--only", nargs="*", default=[""], help="parts of the names of sections, families or rows")
    options = parser.parse_args()
    chosen = [
        one for one in trials(options.seed, options.draws) if any(part in f"{one[0]} {one[1]}" for part in options.only)
    ]

    workers = min(os.cpu_count() or 1, max(torch.cuda.mem_get_info()[0] // BYTES_FOR_A_WORKER, 1))
    with multiprocessing.get_context("spawn").Pool(workers) as pool:
        pool.map(warm, [trial for _, _, trial in chosen], chunksize=1)
    rows = []
    for section, _, trial in chosen:
        work, seconds = trial()
        rows.append({"machine": torch.cuda.get_device_name(), "section": section, "work": work, "seconds": seconds})
        options.output.write_text(json.dumps(rows))
        empty_pools()


if __name__ == "__main__":
    main()
