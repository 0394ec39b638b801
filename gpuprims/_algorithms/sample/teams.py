"""Who shares a row: on a GPU a warp or a block, and on the CPU one thread alone. `draw.py` has the algorithm."""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import (
    add_shared,
    address_of,
    cuda,
    device,
    load_one,
    make_block_scan,
    make_block_sum,
    make_local,
    make_shared,
    store_one,
)
from ..._model.dtypes import SIZES, Types
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .draw import Draws, make_draw
from .rows import DrawConfig, Tables, Team, better

_LOW_WORD = 0xFFFFFFFF


def sample(plan: Plan, draws: Draws, rows: int, key: str) -> None:
    """Wide digits spare passes, but only a long row repays their counters."""
    is_long = draws.length > tuning.topk.MOST_FOR_A_WARP
    bits = tuning.quantile.WIDE_DIGIT_BITS if is_long else tuning.quantile.DIGIT_BITS
    if plan.gpu:
        threads = tuning.logits.SAMPLING_THREADS if is_long else 32
        batch = tuning.tasks.group_of_bytes(SIZES[key], tuning.logits.SAMPLING_BATCH_BYTES if is_long else 16)
        plan.launch(make_draw_in_block, DrawConfig(key, bits, threads, batch), rows, threads, draws)
    else:
        plan.launch(make_draw_alone, DrawConfig(key, bits, threads=1, batch=1), rows, 16 * draws.length, draws)


def _table_shapes(config: DrawConfig) -> list[tuple[Types, int]]:
    counters, candidate = (("int64",), config.digits), (f"int{8 * SIZES[config.key]}", "int32")
    return [counters, counters, (("int64",), 2), (candidate, config.room)]


def make_draw_alone(config: DrawConfig, compiler: Compiler) -> Callable:
    jit = compiler.jit

    @jit
    def add(counters: Operand, digit: int, amount: int) -> int:
        before = load_one(counters, digit)
        store_one(counters, digit, before + amount)
        return before

    team = Team(
        member=jit(lambda: 0),
        sync=jit(lambda: None),
        add=add,
        add_one=jit(lambda counters, digit: add(counters, digit, 1)),
        scan=jit(lambda own: (0, own)),
        best=jit(lambda own: own),
    )
    draw = make_draw(config, team, jit)
    bins, counters, shared, candidates = (make_local(size, types) for types, size in _table_shapes(config))
    return jit(lambda row, draws: draw(draws, row, Tables(bins(), counters(), shared(), candidates())))


def _make_block_team(config: DrawConfig) -> Team:
    threads, keep_better = config.threads, device(better)
    block_sum = make_block_sum("int64", threads)
    block_best = make_block_scan(device(lambda a, b: (keep_better(a[0], b[0]),)), (config.real,), threads)

    @device
    def add(counters: Operand, digit: int, amount: int) -> None:
        """By halves. Shared memory adds 32 bits in one step, but 64 by a loop that retries when threads meet."""
        low_half = address_of(counters) + 8 * digit
        before = add_shared(low_half, amount & _LOW_WORD) & _LOW_WORD
        high = (before + amount) >> 32
        if high:
            add_shared(low_half + 4, high)

    @device
    def scan(own: int) -> tuple[int, int]:
        cuda.syncthreads()  # the last call's totals have been read
        return block_sum(own, threads)

    return Team(
        member=device(lambda: cuda.threadIdx.x + 0),
        sync=device(lambda: cuda.syncthreads()),
        add=add,
        add_one=device(lambda counters, digit: add_shared(address_of(counters) + 8 * digit, 1)),
        scan=scan,
        best=device(lambda own: block_best((own,), threads)[1][0]),
    )


def make_draw_in_block(config: DrawConfig, compiler: Compiler) -> Callable:
    draw = make_draw(config, _make_block_team(config), device)
    bins, counters, shared, candidates = (make_shared(*shape) for shape in _table_shapes(config))

    @cuda.jit(launch_bounds=(config.threads, tuning.logits.SAMPLING_BLOCKS))
    def draw_in_block(draws: Draws) -> None:
        draw(draws, cuda.blockIdx.x, Tables(bins(), counters(), shared(), candidates()))

    return draw_in_block
