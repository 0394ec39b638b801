"""Picking the best k of a row's candidates, as the kernels see it."""

from collections.abc import Callable
from typing import NamedTuple

from ... import _tuning as tuning
from ..._device.lazy import at_row, load_one
from ..._model.operands import Operand
from ..._model.rebuild import Jit
from ..sort.problem import Order


class Candidates(NamedTuple):
    """Of each row: the items of some of its groups, in order, and then all items after its last whole group."""

    keys: Operand
    groups: Operand
    in_groups: int  # how many candidates those make
    size: int  # with the rest
    length: int  # of the row
    order: Order


class Picking(NamedTuple):
    candidates: Candidates
    k: int
    best: Operand  # their keys and their positions, in the order of their positions


class Threshold(NamedTuple):
    """What is known of the k-th best rank, from its top digit down."""

    prefix: int
    known: int  # a mask of the bits that are settled
    wanted: int  # how many to take of the candidates whose ranks start so
    found: int  # how many of those there are


def make_position_of(jit: Jit) -> Callable:
    bits = tuning.topk.GROUP_BITS

    @jit
    def position_of(candidates: Candidates, row: int, place: int) -> int:
        if place >= candidates.in_groups:
            return place + candidates.length - candidates.size
        group = load_one(at_row(candidates.groups, row), place >> bits)
        group = min(max(group, 0), (candidates.length >> bits) - 1)  # it is, unless the input changes under us
        return (group << bits) + (place & ((1 << bits) - 1))

    return position_of
