"""What a kernel's tiles, or its threads' stretches, and its host driver must agree on."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .. import _tuning as tuning
from .dtypes import SIZES, Types, size_of
from .folds import Fold
from .operands import Divisor, Operand
from .plan import Loading
from .problem import Problem
from .rounding import ceil_div
from .views import stored_types


class TileStatus(NamedTuple):
    """The memory in which a launch's tiles publish their totals, for later tiles to look back at."""

    address: Any  # zero if the tiles are independent
    epoch: Any  # marks the words that this launch wrote
    tiles: int  # in a tree
    last_ticket: int
    tree_bytes: int  # from one row's tree to the next's


INDEPENDENT = TileStatus(address=0, epoch=0, tiles=1, last_ticket=0, tree_bytes=0)


class FlatInput(NamedTuple):
    """Rows laid end to end, and cut into tiles."""

    values: Operand
    keys: Operand
    size: int
    span: int  # items from one tile's start to the next's
    prefetch: int  # how many items ahead of a tile its block asks for in L2
    row_length: Divisor
    row_heads: int  # a bit for each row that starts among 32 items, if one starts at the first


@dataclass(frozen=True)
class TileConfig:
    """Specialises a tile kernel."""

    fold: Fold
    threads: int
    items: int  # consecutive ones, for each thread
    results: Types  # what is written to shared memory for each item
    loading: Loading
    radix_bits: int  # of the look-back's tree
    blocks: int  # that registers must leave room for on a multiprocessor
    window: int  # groups of tiles that the look-back reads one by one
    key: str = ""  # the keys' type, if there are keys
    heads: str = ""  # what starts a new run inside the array: "keys" (and rows), "marks" or nothing
    exclusive: bool = False
    columns: int = 0  # the most that a tile has, if it is one of columns

    @property
    def segmented(self) -> bool:
        return bool(self.heads)

    @property
    def bounds(self) -> tuple[int, int]:
        return self.threads, self.blocks

    @property
    def capacity(self) -> int:
        return self.threads * self.items

    @property
    def parking(self) -> int:
        """Room for the results of a tile that has few, until they are written."""
        return max(self.capacity // tuning.tiles.PARKED_SHARE, 1)


@dataclass(frozen=True)
class StretchConfig:
    """Specialises work in which one thread does a whole stretch, straight from memory."""

    fold: Fold
    exclusive: bool
    group: int  # items loaded at once
    short: bool = False  # whether a stretch is no longer than a group
    held: bool = False  # whether that group is given in registers, in place of its array
    in_lanes: bool = False  # whether a CPU adds up eight groups at once

    @classmethod
    def of(cls, problem: Problem, narrow_group: int = tuning.tasks.GROUP) -> "StretchConfig":
        width = max(size_of(problem.fold.state), size_of(stored_types(problem.source)))
        return cls(problem.fold, problem.exclusive, tuning.tasks.group_for(width, narrow_group))

    def unfinished(self) -> "StretchConfig":
        return replace(self, fold=self.fold.unfinished(), exclusive=False)


def overlay(stored: Types, results: Types) -> list[int | None]:
    """For each result, an input of the same size whose place in shared memory it takes, if one is left."""
    free = list(range(len(stored)))
    places: list[int | None] = []
    for name in results:
        places.append(next((place for place in free if SIZES[stored[place]] == SIZES[name]), None))
        free = [place for place in free if place != places[-1]]
    return places


def level_count(radix_bits: int) -> int:
    """Of the look-back's tree: enough for the largest grid."""
    return ceil_div(31, radix_bits)
