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
from ..._model.operands import Operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from .draw import DrawConfig, Draws, Team, make_draw

_LOW_WORD = 0xFFFFFFFF


def sample(plan: Plan, draws: Draws, rows: int, key: str) -> None:
    """Wide digits spare passes, but only a long row repays their counters."""
    is_long = draws.length > tuning.topk.MOST_FOR_A_WARP
    bits = tuning.quantile.WIDE_DIGIT_BITS if is_long else tuning.quantile.DIGIT_BITS
    if plan.gpu:
        threads = tuning.quantile.SAMPLING_THREADS if is_long else 32
        plan.launch(make_draw_in_block, DrawConfig(key, bits, threads, tuning.topk.BATCH), rows, threads, draws)
    else:
        plan.launch(make_draw_alone, DrawConfig(key, bits, threads=1, batch=1), rows, 16 * draws.length, draws)


def make_draw_alone(config: DrawConfig, compiler: Compiler) -> Callable:
    jit, local = compiler.jit, make_local((1 << config.bits) + 2)
    team = Team(
        member=jit(lambda: 0),
        sync=jit(lambda: None),
        add=jit(lambda counters, digit, amount: store_one(counters, digit, load_one(counters, digit) + amount)),
        scan=jit(lambda own: (0, own)),
        least=jit(lambda own: own),
    )
    draw = make_draw(config, team, jit)
    return jit(lambda row, draws: draw(draws, row, local()))


def _make_block_team(threads: int) -> Team:
    block_sum = make_block_sum("int64", threads)
    block_least = make_block_scan(device(lambda a, b: (min(a[0], b[0]),)), ("int64",), threads)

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

    least = device(lambda own: block_least((own,), threads)[1][0])
    return Team(device(lambda: cuda.threadIdx.x + 0), device(lambda: cuda.syncthreads()), add, scan, least)


def make_draw_in_block(config: DrawConfig, compiler: Compiler) -> Callable:
    draw = make_draw(config, _make_block_team(config.threads), device)
    counters = make_shared(("int64",), (1 << config.bits) + 2)

    @cuda.jit(launch_bounds=(config.threads, 1))
    def draw_in_block(draws: Draws) -> None:
        draw(draws, cuda.blockIdx.x, counters())

    return draw_in_block
