"""Reducing into a few thousand bins by commutative operators, without atomics, and so in a fixed order.

Each block folds a chunk into a table of its own (`bin_kernel.py`), and a second launch joins the tables. Float sums
are float64 there, which is what keeps a long running total as good as a tree of float32.

The bins of one plain operator start from its identity. All others count their values, and start from none.
"""

import itertools
from dataclasses import replace
from typing import NamedTuple, cast

from ... import _tuning as tuning
from ..._model import dtypes
from ..._model.axes import Axes
from ..._model.dtypes import Types
from ..._model.folds import Fold, Statistics
from ..._model.functions import Function
from ..._model.operands import operand
from ..._model.operators import fold_of
from ..._model.plan import Plan
from ..._model.problem import Problem
from ..._model.rounding import ceil_div
from ..._model.sizes import larger, smaller
from ..._model.summaries import SPREADS
from ..._model.variances import running_variance_fold
from ..._model.views import View, Views, constants
from ..reduce.choose import reduce
from ..riders import riders_of_chunks
from ..segments import pieces
from ..segments.problem import ANY_ORDER, Items, Members, Reduction
from .bin_kernel import LANE_BITS, BinConfig, Binned, Partials, make_fold_chunk
from .places import Scatter, is_flat

_SUMS = ("add", "mean", "average", "var", "std")
_NAMES = (*_SUMS, *ANY_ORDER.values(), "count", "mul", "min", "max", "fmin", "fmax", "and", "or", "xor")
_EMPTY = 1e-300  # no sum of float32 values comes to this; starting from zero would lose -0.0


class Folds(NamedTuple):
    in_table: Statistics
    in_warp: Statistics  # the same, for states that are known not to be `start`
    start: tuple  # an empty bin's state, which is only ever the earlier of two
    read: Types  # to which values are cast first


def serves(reduction: Reduction) -> bool:
    """Whether tables can hold its statistics, for however many groups."""
    items, counted = reduction.items, counted_statistics(reduction)
    is_tuple = any(len(fold.results) > 1 for fold in counted.folds)
    if is_tuple or not items.indices.counting or not all(map(_is_served, reduction.names, counted.folds)):
        return False
    is_real = all(dtypes.kind(view.type) != "c" for view in (*items.values, items.weights))
    return is_real and (reduction.is_plain or largest_table(counted) >= 32)


def suits(reduction: Reduction) -> bool:
    if not serves(reduction):
        return False
    table = tuning.groups.BIN_TABLE if reduction.is_plain else largest_table(counted_statistics(reduction))
    fits = reduction.results <= table and reduction.features <= tuning.groups.MOST_BINNED_FEATURES
    return fits and reduction.ids.view.size > 0


def _is_served(name: str, fold: Fold) -> bool:
    kind = dtypes.kind(fold.types[0])
    return name in _NAMES and (kind == "f" if name == "mean" else kind != "c")


def largest_table(statistics: Statistics) -> int:
    fitting = tuning.groups.BIN_TABLE_BYTES // dtypes.size_of(statistics.state)
    return min((1 << fitting.bit_length()) >> 1, tuning.groups.BIN_TABLE)


def counted_statistics(reduction: Reduction) -> Statistics:
    """The statistics as tables hold them."""

    def widened(name: str, fold: Fold) -> Fold:
        if name in SPREADS and set(fold.types) == {"float32"}:
            return running_variance_fold(fold)
        return replace(
            fold, types=tuple("float64" if one == "float32" and name in _SUMS else one for one in fold.types)
        )

    folds = tuple(map(widened, reduction.names, reduction.statistics.folds))
    return replace(reduction.statistics, folds=folds, counter="int32")


def _neutral(name: str, fold: Fold) -> tuple | None:
    """A spread that is measured from its first value has none."""
    if name in SPREADS:
        return fold.identity if len(fold.types) == 3 else None
    if name in _SUMS:
        return tuple(-0.0 if dtypes.kind(one) == "f" else 0 for one in fold.types)
    return fold.identity


def counted_folds(reduction: Reduction) -> Folds:
    counted = counted_statistics(reduction)
    read = tuple(dtypes.working(view.type) for view in reduction.items.values)
    neutrals = list(map(_neutral, reduction.names, counted.folds))
    if all(neutrals):  # then a turn at the table is shorter, which is what the other warps wait for
        counted = replace(counted, neutral=(0, *itertools.chain(*filter(None, neutrals))))
    return Folds(counted, counted, counted.neutral or (0,) * len(counted.state), read)


def run(plan: Plan, reduction: Reduction) -> None:
    join_tables(plan, reduction, *_fold_chunks(plan, reduction, counted_folds(reduction)))


def join_tables(plan: Plan, reduction: Reduction, partials: Views, offsets: View, target: Views = ()) -> None:
    """They are the rows of one segment, or of one for each row of `target`, so pieces join and finish them."""
    chunks, *results = partials[0].shape
    joining = replace(counted_statistics(reduction), counter="int64", lifted=True)
    initial, rest = cast(Views, ()), reduction.outputs.initial
    for given, fold in zip(reduction.statistics.folds, joining.folds, strict=True):  # a running variance is shorter
        initial, rest = initial + rest[: len(fold.types)], rest[len(given.types) :]
    target = target or tuple(view.with_axes([0]) for view in reduction.outputs.target)
    outputs = reduction.outputs._replace(target=target, initial=initial)
    pieces.run(
        plan, Reduction(joining, Items.plain(partials, tuple(results)), Members.in_order(offsets, chunks), outputs)
    )


def run_plain(plan: Plan, reduction: Reduction) -> None:
    """The tables are joined as the columns of any array are."""
    folds, joining, initial = _plain_folds(reduction)
    partials, _ = _fold_chunks(plan, reduction, folds)

    target = reduction.outputs.target[0].with_axes([0])
    axes = Axes((), (0,), tuple(range(1, len(target.shape))))
    initial = tuple(view.broadcast(target.shape, "initial") for view in initial)
    reduce(plan, Problem(joining, axes, partials, (target,), initial))


def _add_unless_empty(a: float, b: float) -> float:
    return b if a == _EMPTY else a if b == _EMPTY else a + b


def _plain_folds(reduction: Reduction) -> tuple[Folds, Fold, Views]:
    """With the fold that joins the tables, and its initial value."""
    fold, initial = reduction.fold, reduction.initial

    def starting_from(start: tuple, in_table: Fold, in_warp: Fold) -> Folds:
        return Folds(Statistics((in_table,)), Statistics((in_warp,)), start, fold.types[:1])

    if reduction.names[0] not in _SUMS or dtypes.kind(fold.types[0]) != "f":
        return starting_from(fold.identity or (), fold.unfinished(), fold.unfinished()), fold, initial

    # A float sum has no identity that also tells an empty group's 0.0 from a -0.0.
    if fold.types == ("float32",):
        adding = Fold(("float64",), Function.of(lambda a, b: b if a == _EMPTY else a + b))
        finish = Function.of(lambda state, _: (0.0 if state[0] == _EMPTY else state[0],))
        joining = Fold(("float64",), Function.of(_add_unless_empty), seeded=fold.seeded, finish=finish)
        return starting_from((_EMPTY,), adding, fold_of("add", ("float64",))), joining, initial

    # Any float64 could be a sum of float64 values, so these are counted, as those of a mean are.
    counted = fold_of("add", ("float64", "int32"))
    counted = replace(counted, lift=Function.of(lambda value: (value, 1)), read=fold.types[:1])
    finish = fold.finish or Function.of(lambda state, _: (state[0] if state[1] else 0.0,))
    joining = replace(fold_of("add", ("float64", "int64")), seeded=fold.seeded, finish=finish)
    return starting_from((-0.0, 0), counted, counted), joining, (initial[0], View.number(1))


def bin_config(plan: Plan, folds: Folds, table: int, flat: bool) -> BinConfig:
    bin_bytes = dtypes.size_of(folds.in_table.state)
    warps = max(tuning.groups.BIN_WARPS * table // largest_table(folds.in_table), 2)
    batch = tuning.groups.BIN_BATCH if bin_bytes <= 24 else tuning.groups.WIDE_BIN_BATCH
    blocks = max(tuning.groups.BIN_BLOCKS * 8 // max(bin_bytes, 8), tuning.groups.WIDE_BIN_BLOCKS)
    blocks = blocks if plan.chip.loading.bulk and bin_bytes <= 32 else 1
    return BinConfig(folds.in_table, folds.in_warp, folds.read, flat, table, warps, batch, blocks)


def _fold_chunks(plan: Plan, reduction: Reduction, folds: Folds) -> tuple[Views, View]:
    """Returns each chunk's table, and the offsets of one segment of them all."""
    target, state, largest = reduction.outputs.target[0], folds.in_table.state, tuning.groups.BIN_TABLE
    scatter, weights = Scatter.of(reduction.ids, reduction.items.values, target), operand((reduction.items.weights,))

    # The table has a copy of each bin for every lane, or as many as fit. Smaller ones get fewer warps, and more chunks.
    bin_bits = (target.size - 1).bit_length()
    fitting = largest_table(folds.in_table)
    table = int(smaller(larger(32 << bin_bits, largest // 8), fitting))
    copy_bits = smaller(table.bit_length() - 1 - bin_bits, LANE_BITS)
    config = bin_config(plan, folds, table, is_flat(reduction.ids, target))

    # A chunk is whole steps of its block. It is as large as its table, unless that would leave most of a GPU idle.
    step = config.threads * config.batch
    least = smaller(larger(scatter.size // tuning.groups.FEW_BIN_CHUNKS, target.size // 2), table)
    chunk = larger(scatter.size * table // (tuning.groups.BIN_CHUNKS * fitting), least) // step * step + step
    chunks = ceil_div(scatter.size, chunk)

    riders = riders_of_chunks(plan, reduction.checks, config.threads, chunks, scatter.size)
    config = config._replace(riders=riders.configs)
    states, (offsets,) = plan.temporary(state, (chunks, *target.shape)), plan.temporary(("int64",), (2,))
    start = operand(constants(state, folds.start))
    binned = Binned(scatter.ids, scatter.values, weights, scatter.size, scatter.bins, chunk, copy_bits, start)
    arguments = riders.argument, binned, Partials(operand(states), target.size, chunks, operand((offsets,)))
    plan.launch(make_fold_chunk, config, riders.blocks + chunks, config.threads, *arguments, shared=config.table_bytes)
    return states, offsets
