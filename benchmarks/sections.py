"""The sections of whole calls, and how the field is summed up."""

import statistics
from typing import NamedTuple

FIELD, HARD_CASES, NEW_SIZES, TRAINING = "The field", "Hard cases", "A new size on every call", "Training steps"
UNDER_JIT = "Under jax.jit"
LARGEST_WIN = 8  # in a mean, so that a peer's worst cases cannot hide ours

Rows = dict[str, dict[str, float]]  # work -> library -> seconds


class Summary(NamedTuple):
    mean: float
    worst: float
    best: float
    level: float  # the share of draws at 0.9 or more
    of_floor: float


def to_best_peer(seconds: dict[str, float]) -> float | None:
    peers = [value for name, value in seconds.items() if not name.startswith(("gpuprims", "copy", "floor"))]
    return min(peers) / seconds["gpuprims"] if peers else None


def summaries(field: Rows) -> dict[str, Summary]:
    families: dict[str, list] = {}
    for work, seconds in field.items():
        families.setdefault(work.partition(":")[0], []).append(seconds)
    return {family: _summary(rows) for family, rows in (families | {"all": list(field.values())}).items()}


def _summary(rows: list[dict[str, float]]) -> Summary:
    ratios = [to_best_peer(seconds) or 0 for seconds in rows]
    mean = statistics.geometric_mean(min(ratio, LARGEST_WIN) for ratio in ratios)
    of_floor = statistics.geometric_mean(seconds["floor"] / seconds["gpuprims"] for seconds in rows)
    return Summary(mean, min(ratios), max(ratios), sum(ratio >= 0.9 for ratio in ratios) / len(rows), of_floor)
