"""What one thread does with pieces. `pieces.py` says how they are cut, and puts these phases together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    compile_statistics,
    divide,
    load,
    load_index,
    make_bisect,
    make_blank,
    make_cast,
    make_load_rows,
    make_repeat,
    shifted,
    store,
    store_group,
)
from ..._model.dtypes import Types, size_of
from ..._model.folds import Statistics
from ..._model.operands import Divisor, Operand
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_shift


class PieceConfig(NamedTuple):
    statistics: Statistics
    width: int  # features in a lane
    batch: int  # rows that are loaded at once
    gathers: bool  # whether there are indices, which may be out of range
    fills: bool  # whether there is a result for no items

    def of_slots(self) -> "PieceConfig":
        """For the levels above the items. Slots are few, so a small batch costs little time, and spares registers."""
        batch = batch_for(self.statistics.state, tuning.segments.SLOT_BATCH_BYTES)
        return PieceConfig(replace(self.statistics, lifted=True), self.width, batch, gathers=False, fills=False)


def batch_for(types: Types, most_bytes: int) -> int:
    """It follows from the types alone, as it affects the order of combining."""
    return min(tuning.segments.PIECE_BATCH, tuning.tasks.group_of_bytes(size_of(types), most_bytes))


class Rows(NamedTuple):
    """`Items` in their order, as kernels see them."""

    values: Operand
    order: Operand
    indices: Operand
    weights: Operand
    last_row: int
    batch_length: Divisor  # an item's position counts from its batch's start


class Cuts(NamedTuple):
    offsets: Operand
    segments: int
    size: int  # items in all
    bits: int  # a piece of items has 2^bits
    lanes: Divisor
    last_feature: int  # at which the last lane starts


class Ending(NamedTuple):
    """`Outputs`, as kernels see them."""

    target: Operand
    initial: Operand
    fill: Operand
    wanted: Operand  # how many segments


class PieceLevel(NamedTuple):
    number: int
    first_row: int  # where the rows that it folds begin in their array
    first_slot: int
    slots: int


class Span(NamedTuple):
    """Neighbouring rows: a segment, or a piece of one."""

    first: int
    size: int


def make_span_of(compiler: Compiler) -> Callable:
    @compiler.jit
    def span_of(offsets: Operand, segment: int, size: int) -> Span:
        """Offsets may be garbage (`check=False`), and are clamped."""
        start = min(max(load_index(offsets, segment), 0), size)
        stop = min(max(load_index(offsets, segment + 1), start), size)
        return Span(start, stop - start)

    return span_of


def _make_combine_lanes(config: PieceConfig, compiler: Compiler) -> Callable:
    combine, width = compile_statistics(config.statistics, compiler).combine, config.width

    @compiler.jit
    def combine_lanes(earlier: tuple[State, ...], later: tuple[State, ...]) -> tuple[State, ...]:
        totals = earlier
        for feature in range(width):
            totals = shifted(totals, combine(earlier[feature], later[feature]))
        return totals

    return combine_lanes


def _make_fold_piece(config: PieceConfig, compiler: Compiler) -> Callable:
    width, batch, gathers = config.width, config.batch, config.gathers
    statistics = compile_statistics(config.statistics, compiler)
    lift, combine, combine_lanes = statistics.lift, statistics.combine, _make_combine_lanes(config, compiler)
    load_rows, blank, narrowed = make_load_rows(width), make_blank(config.statistics.state), make_cast("int32")
    for_each_row, for_each_feature = make_repeat(batch), make_repeat(width)

    @compiler.jit
    def fold_batch(source: Rows, at: int, last: int, feature: int) -> tuple[State, ...]:
        # Three rounds of loads, each in flight together. Rows past the last repeat it, which spares branches.
        places = for_each_row(at)
        for k in range(batch):
            places = shifted(places, load_index(source.order, at + min(narrowed(k), last)))
        rows, weights = for_each_row(at), for_each_row(load(source.weights, 0))
        for k in range(batch):
            row = load_index(source.indices, places[k])
            is_astray = gathers & ((row < 0) | (row > source.last_row))
            rows = shifted(rows, source.last_row if is_astray else row)
            weights = shifted(weights, load(at_row(source.weights, places[k]), feature))
        values = load_rows(source.values, rows, feature)

        # Fold down each feature.
        totals = for_each_feature(blank())
        for across in range(width):
            total = blank()
            for k in range(batch):
                if k == 0 or k <= last:
                    _, position = divide(places[k], source.batch_length)
                    state = lift(values[k][across], weights[k], position)
                    total = combine(total, state) if k else state
            totals = shifted(totals, total)
        return totals

    @compiler.jit
    def fold_piece(source: Rows, piece: Span, feature: int) -> tuple[State, ...]:
        """The totals of the lane that starts at this feature."""
        totals, done = for_each_feature(blank()), 0
        while done < piece.size:
            more = fold_batch(source, piece.first + done, narrowed(piece.size - done - 1), feature)
            totals = combine_lanes(totals, more) if done else more
            done += batch
        return totals

    return fold_piece


def _make_slots_of(compiler: Compiler) -> Callable:
    @compiler.jit
    def slots_of(span: Span, bits: int) -> Span:
        """Where a segment's later pieces leave their totals: the same segment, a level higher."""
        return Span((span.first >> bits) + 1, max(span.size - 1, 0) >> bits)

    return slots_of


def make_find_piece(compiler: Compiler) -> Callable:
    jit, slot_bits = compiler.jit, tuning.segments.PIECE_BITS
    span_of, slots_of = make_span_of(compiler), _make_slots_of(compiler)
    bits_at = jit(lambda cuts, number: slot_bits if number else cuts.bits)
    starting_by = make_bisect(jit(lambda offsets, segment, item: load_index(offsets, segment) <= item), jit)

    @jit
    def find_piece(slot: int, cuts: Cuts, level: PieceLevel) -> Span:
        """The later piece that begins in this slot's stretch. It is empty if there is none."""
        bits = bits_at(cuts, level.number)
        stretch = slot << bits

        # Find the last segment that starts no later than this stretch: down the levels to its items, and up again.
        item = stretch
        for number in range(level.number - 1, -1, -1):
            item = (item << bits_at(cuts, number)) - 1
        segment = span_of(cuts.offsets, starting_by(1, cuts.segments, cuts.offsets, item) - 1, cuts.size)
        for number in range(level.number):
            segment = slots_of(segment, bits_at(cuts, number))

        # Pass over its whole pieces that begin before the stretch.
        passed = ceil_shift(stretch - segment.first, bits) << bits
        size = max(min(segment.size - passed, 1 << bits), 0) if passed > 0 else 0
        return Span(level.first_row + segment.first + passed, size)

    return find_piece


def make_fill_slot(config: PieceConfig, compiler: Compiler) -> Callable:
    fold_piece, width = _make_fold_piece(config, compiler), config.width

    @compiler.jit
    def fill_slot(slots: Operand, slot: int, lane: int, cuts: Cuts, source: Rows, piece: Span) -> None:
        """One with no piece is written too, so that even garbage offsets read nothing stale."""
        feature = min(lane * width, cuts.last_feature)
        store_group(at_row(slots, slot), feature, width, fold_piece(source, piece, feature))

    return fill_slot


def _make_write_lane(config: PieceConfig, compiler: Compiler) -> Callable:
    statistics, width, fills = compile_statistics(config.statistics, compiler), config.width, config.fills
    conclude, count_of, for_each_feature = statistics.conclude, statistics.count_of, make_repeat(width)

    @compiler.jit
    def write_lane(ending: Ending, segment: int, feature: int, totals: tuple[State, ...], items: int) -> None:
        initial, row = load(ending.initial, 0), at_row(ending.target, segment)
        results = for_each_feature(conclude(totals[0], initial, 0))
        for k in range(width):
            results = shifted(results, conclude(totals[k], initial, count_of(totals[k], items)))
        store_group(row, feature, width, results)
        if fills:
            for k in range(width):
                if not count_of(totals[k], items):
                    store(row, feature + k, load(ending.fill, 0))

    return write_lane


def make_finish_segment(config: PieceConfig, await_level: Callable, compiler: Compiler) -> Callable:
    """`await_level(flags, number)` returns once that level's slots are filled."""
    width, slot_bits = config.width, tuning.segments.PIECE_BITS
    span_of, slots_of = make_span_of(compiler), _make_slots_of(compiler)
    fold_items, fold_slots = _make_fold_piece(config, compiler), _make_fold_piece(config.of_slots(), compiler)
    combine_lanes, write_lane = _make_combine_lanes(config, compiler), _make_write_lane(config, compiler)
    level_above = compiler.jit(make_level_above())

    @compiler.jit
    def finish_segment(task: int, source: Rows, slots: Rows, cuts: Cuts, ending: Ending, flags: Any) -> None:
        """Joins one lane of a segment's first pieces, one from each level at which it has any."""
        segment, lane = divide(task, cuts.lanes)
        feature, bits = min(lane * width, cuts.last_feature), cuts.bits
        span = items = span_of(cuts.offsets, segment, cuts.size)
        totals = fold_items(source, Span(span.first, min(span.size, 1 << bits)), feature)

        level = PieceLevel(0, 0, 0, ceil_shift(cuts.size, bits))
        while span.size > 1 << bits:
            span, bits = slots_of(span, bits), slot_bits
            await_level(flags, level.number)
            piece = Span(level.first_slot + span.first, min(span.size, 1 << bits))
            totals = combine_lanes(totals, fold_slots(slots, piece, feature))
            level = level_above(level)
        write_lane(ending, segment, feature, totals, items.size)

    return finish_segment


def make_level_above() -> Callable[[PieceLevel], PieceLevel]:
    """For planners, and once it is compiled, for kernels."""
    bits = tuning.segments.PIECE_BITS

    def level_above(level: PieceLevel) -> PieceLevel:
        first_slot = level.first_slot + level.slots
        return PieceLevel(level.number + 1, level.first_slot, first_slot, ceil_shift(level.slots, bits))

    return level_above
