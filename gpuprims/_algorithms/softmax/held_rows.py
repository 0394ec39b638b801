"""The softmax of rows that stay in registers. A team of threads, from one to a whole block, holds each row."""

import math
from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import (
    State,
    at_row,
    cuda,
    device,
    i32,
    load,
    make_cast,
    make_load_group,
    make_repeat,
    make_shared,
    shifted,
    shuffle,
    store,
    store_group,
)
from ..._model.dtypes import SIZES, Types
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger
from ..._model.views import View
from .two_passes import working_type


class HeldConfig(NamedTuple):
    real: str  # the type that it computes in
    held: int  # items of a thread...
    group: int  # ...of which so many lie side by side
    log: bool


class HeldRows(NamedTuple):
    scores: Operand
    target: Operand
    number: int
    length: int
    team_bits: int


def _held(scores: View, target: View) -> int:
    return tuning.logits.HELD_BYTES // SIZES[working_type(scores, target)]


def fits(scores: View, axis: int, target: View) -> bool:
    return scores.shape[axis] <= tuning.logits.LARGEST_TEAM * _held(scores, target)


def softmax(plan: Plan, scores: View, axis: int, log: bool, target: View) -> None:
    held, length = _held(scores, target), scores.shape[axis]
    group = min(tuning.tasks.group_of_bytes(SIZES[scores.type], 16), held)
    team_bits, number = (ceil_div(length, held) - 1).bit_length(), scores.size // length
    others = [other for other in range(len(scores.shape)) if other != axis]
    rows = HeldRows(operand((scores,), [axis], others), operand((target,), [axis], others), number, length, team_bits)
    config, threads = (
        HeldConfig(working_type(scores, target), held, group, log),
        larger(1 << team_bits, tuning.logits.THREADS),
    )
    plan.launch(make_softmax_rows, config, ceil_div(number, threads >> team_bits), threads, rows)


def _make_team_total(combine: Callable, types: Types) -> Callable:
    shared = make_shared(types, 32)

    @device
    def butterfly(state: State, lanes: int) -> State:
        """Partners combine the same two states, so all get the same bits."""
        apart = i32(lanes >> 1)
        while apart:
            state, apart = combine(state, shuffle(state, (cuda.threadIdx.x & 31) ^ apart)), i32(apart >> 1)
        return state

    @device
    def team_total(state: State, team: int) -> State:
        """For each of its threads."""
        state = butterfly(state, min(team, 32))
        if team > 32:
            of_warps, warps = shared(), i32(team >> 5)
            warp, lane = i32(cuda.threadIdx.x >> 5), i32(cuda.threadIdx.x & 31)
            if lane == 0:
                store(of_warps, warp, state)
            cuda.syncthreads()
            state = butterfly(load(of_warps, (warp & -warps) | (lane & (warps - 1))), warps)
        return state

    return team_total


def make_softmax_rows(config: HeldConfig, compiler: Compiler) -> Callable:
    real, held, group, log = config
    turns, as_real, load_group = held // group, make_cast(real), make_load_group(group)
    repeat_item, repeat_group, repeat_held = make_repeat(group), make_repeat(turns), make_repeat(held)
    team_largest = _make_team_total(device(lambda a, b: (max(a[0], b[0]),)), (real,))
    team_sums = _make_team_total(device(lambda a, b: (a[0] + b[0], a[1] + b[1])), (real, real))

    @device
    def load_scores(row: Operand, first: int, step: int, length: int) -> tuple:
        """All its loads are on their way before any is used."""
        groups = repeat_group(load_group(row, first, i32(length - first)))
        for turn in range(1, turns):
            groups = shifted(groups, load_group(row, i32(first + turn * step), i32(length - first - turn * step)))
        scores = repeat_held(as_real(0))
        for turn in range(turns):
            for k in range(group):
                is_there = k < i32(length - first - turn * step)
                scores = shifted(scores, as_real(groups[0][k][0]) if is_there else as_real(-math.inf))
            groups = shifted(groups, groups[0])
        return scores

    @cuda.jit(launch_bounds=(tuning.logits.LARGEST_TEAM, 1))
    def softmax_rows(rows: HeldRows) -> None:
        thread, team_bits = cuda.threadIdx.x, i32(rows.team_bits)
        team, row = i32(1 << team_bits), cuda.blockIdx.x * (cuda.blockDim.x >> team_bits) + (thread >> team_bits)
        first, step = i32((thread & (team - 1)) * group), i32(team * group)
        length = i32(rows.length if row < rows.number else 0)
        scores = load_scores(at_row(rows.scores, row), first, step, length)

        # A NaN may hide from the maximum, but not from the sum.
        largest = scores[0]
        for k in range(1, held):
            largest = max(largest, scores[k])
        (largest,) = team_largest((largest,), team)

        # The largest items are counted apart, so that a logarithm near zero keeps its digits.
        others, ties = as_real(0), as_real(0)
        for _ in range(held):
            gap = scores[0] - largest
            power = as_real(math.exp(gap))
            others, ties = (others, ties + as_real(1)) if gap == as_real(0) else (others + power, ties)
            scores = shifted(scores, gap if log else power)
        others, ties = team_sums((others, ties), team)

        of_all = as_real(math.log1p(others + (ties - as_real(1))) if log else as_real(1) / (others + ties))
        for turn in range(turns):
            shares = repeat_item((of_all,))
            for _ in range(group):
                shares = shifted(shares, (scores[0] - of_all if log else scores[0] * of_all,))
                scores = shifted(scores, of_all)
            store_group(at_row(rows.target, row), i32(first + turn * step), i32(length - first - turn * step), shares)

    return softmax_rows
