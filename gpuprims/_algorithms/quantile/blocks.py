"""Narrowing by digits with a block, or one warp, for each row, which makes all its passes in one launch.

A row whose items lie apart, as a column's do, is first gathered into shared memory if it fits.
"""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    cuda,
    device,
    divide,
    load,
    make_large_shared,
    make_load_group,
    make_repeat,
    make_shared,
    shifted,
    store_group,
)
from ..._model.dtypes import SIZES
from ..._model.operands import DENSE, Divisor, Operand, divisor
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.sizes import smaller
from ..._model.views import View
from ..long_segments import Listed, LongSegments, Sought, count_listed, list_long_segments
from .digits import NOTHING, Digit, Narrowing, Tables, make_write_settled
from .passes import make_count_digits, make_settle_digits
from .problem import QuantileRows, Row, Source, count_columns, make_rising_rank, make_row_in, make_row_of, rank_type


class BlockConfig(NamedTuple):
    narrowing: Narrowing
    threads: int
    room: int = 0  # for ranks in shared memory, if the row is gathered there


def find_in_segments(
    plan: Plan, batches: list[QuantileRows], key: str, offsets: View, lengths: tuple[int, int]
) -> None:
    """Those whose lengths lie in that range."""
    first, columns = batches[0], count_columns(batches[0])
    config = BlockConfig(Narrowing.of(key, first.batch.number, is_long=False), tuning.topk.THREADS)
    sought = Sought(first.length, *lengths, first.length)
    found, most = list_long_segments(plan, offsets, sought), smaller(sought.most, offsets.size + 1) * columns
    blocks = smaller(most, plan.chip.multiprocessors * tuning.quantile.LISTED_BLOCKS)
    for rows in batches:
        plan.launch(make_narrow_segments, config, blocks, config.threads, rows, found, divisor(columns))


def find_in_rows(plan: Plan, batches: list[QuantileRows], key: str, threads: int) -> None:
    first, rank_bytes = batches[0], SIZES[rank_type(key)]
    config = BlockConfig(Narrowing.of(key, first.batch.number, is_long=False), threads)
    if first.keys.accesses[0].item_rank != DENSE:
        rooms = (room for room in tuning.quantile.ROOMS if 2 * room * rank_bytes <= plan.chip.shared_bytes)
        config = config._replace(room=next((room for room in rooms if first.length <= room), 0))
    for rows in batches:
        plan.launch(make_narrow_rows, config, rows.rows, threads, rows, shared=config.room * rank_bytes)


def make_narrow_rows(config: BlockConfig, compiler: Compiler) -> Callable:
    narrow_row, row_of = _make_narrow_row(config), make_row_of(Source(config.narrowing.key, False), device)

    @cuda.jit(launch_bounds=(config.threads, 1))
    def narrow_rows(rows: QuantileRows) -> None:
        narrow_row(row_of(rows, cuda.blockIdx.x))

    return narrow_rows


def make_narrow_segments(config: BlockConfig, compiler: Compiler) -> Callable:
    narrow_row, row_in, listed = _make_narrow_row(config), make_row_in(device), device(count_listed)

    @cuda.jit(launch_bounds=(config.threads, 1))
    def narrow_segments(rows: QuantileRows, found: LongSegments, columns: Divisor) -> None:
        number = cuda.blockIdx.x + 0  # adding makes it an int64
        while number < listed(found) * columns.size:
            place, column = divide(number, columns)
            row = row_in(rows, Listed(*load(found.listed, place)), column)
            if row.length:
                narrow_row(row)
            number += cuda.gridDim.x

    return narrow_segments


def _make_narrow_row(config: BlockConfig) -> Callable:
    narrowing = config.narrowing
    bits, first_shift = narrowing.bits, narrowing.first_shift
    gather_row, count_digits = (
        _make_gather_row(config),
        make_count_digits(narrowing, config.threads, are_ranks=bool(config.room)),
    )
    settle_digits, write_settled = make_settle_digits(narrowing, config.threads), make_write_settled(narrowing, device)
    ranks, wanted = make_shared(("int64",), narrowing.targets), make_shared(("int64",), narrowing.targets + 1)
    counts = make_shared(("int32",), narrowing.counters)

    @device
    def narrow_row(row: Row) -> None:
        tables, keys = Tables(ranks(), wanted(), counts()), gather_row(row.keys, row.length)
        digit = Digit(first_shift, NOTHING)
        while digit.settled:
            count_digits(tables, 2 * row.batch.number, digit, keys, 0, row.length)
            settle_digits(tables, row, digit)
            digit = Digit(max(digit.shift - bits, 0), digit.shift)
        if cuda.threadIdx.x < row.batch.number:
            write_settled(tables, row, cuda.threadIdx.x)

    return narrow_row


def _make_gather_row(config: BlockConfig) -> Callable:
    if not config.room:
        return device(lambda keys, length: keys)
    threads, batch = config.threads, tuning.topk.BATCH
    rank = make_rising_rank(config.narrowing.key, device)
    shared = make_large_shared((rank_type(config.narrowing.key),), config.room)
    load_group, repeat = make_load_group(batch), make_repeat(batch)

    @device
    def gather_row(keys: Operand, length: int) -> Operand:
        """Its ranks. The barrier that they need is the first pass's."""
        gathered = shared()
        at = cuda.threadIdx.x * batch
        while at < length:
            items = load_group(keys, at, length - at)
            ranks = repeat((0,))
            for k in range(batch):
                ranks = shifted(ranks, (rank(items[k][0]) if at + k < length else 0,))
            store_group(gathered, at, length - at, ranks)
            at += threads * batch
        return gathered

    return gather_row
