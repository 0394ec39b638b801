"""The kernels that a call would need at other sizes, found by planning it at many.

Each length in turn climbs a ladder that has a rung in every regime, with the others as they are, and at 1. Then the
lengths are drawn together, until draws stop finding new kernels.
"""

import contextlib
import math
import random
from collections import defaultdict
from collections.abc import Iterator

from .._model.plan import Chip, Kernel, Plan
from .._model.views import Shape
from .arrays.described import Request
from .arrays.host import LENGTHS
from .arrays.library import Viewed
from .op import MEASURED
from .program import plain_program

_MOST_ITEMS = 2**31 - 1
_FRUITLESS_DRAWS = 300

# Kernels are chosen by the power of two that a length comes under, and by what divides it.
_LADDER = sorted({
    *range(18),
    *(rung + odd for bits in range(2, 29) for rung in (4 << bits, 5 << bits, 6 << bits) for odd in (0, 1)),
    *((4 << bits) + even for bits in range(2, 29) for even in (2, 4, 8)),
})  # fmt: skip

Place = tuple[int, int]  # of a length: the argument and the axis
Lengths = dict[tuple[Place, ...], int]  # by the places that must agree


def kernels_for_any_size(request: Request, chip: Chip | None) -> list[Kernel]:
    own = plain_program(request, chip)
    found = {repr(launch.kernel): launch.kernel for launch in own.plan.launches}

    def try_out(lengths: Lengths) -> bool:
        """Whether it finds anything new."""
        known = len(found)
        if plan := _plan_at(request, lengths, chip):
            found.update({repr(launch.kernel): launch.kernel for launch in plan.launches})
        return len(found) > known

    given, chance, fruitless = dict(_free_lengths(request, chip)), random.Random(0), 0
    for others in (given, dict.fromkeys(given, 1))[: len(given)]:
        for places in given:
            for rung in _LADDER:
                try_out(others | {places: rung})
    while len(given) > 1 and fruitless < _FRUITLESS_DRAWS:
        drawn = {places: chance.choice([length, *chance.sample(_LADDER, 3)]) for places, length in given.items()}
        fruitless = 0 if try_out(drawn) else fruitless + 1

    # The data will give the result's length, and the call then starts again with that as one more size.
    if own.call.measuring:
        measured = request._replace(viewed=[*request.viewed, LENGTHS.view(1000, MEASURED)])
        return [*found.values(), *kernels_for_any_size(measured, chip)]
    return list(found.values())


def _free_lengths(request: Request, chip: Chip | None) -> Iterator[tuple[tuple[Place, ...], int]]:
    """Those that the op lets change alone. Of the others, equal ones change together."""
    bound = defaultdict(list)
    for argument, (_, _, _, shape, _) in enumerate(request.viewed):
        for axis, length in enumerate(shape):
            if _plan_at(request, {((argument, axis),): length + 2}, chip):
                yield ((argument, axis),), length
            else:
                bound[length, shape[:axis].count(length)].append((argument, axis))
    yield from ((tuple(places), length) for (length, _), places in bound.items())


def _plan_at(request: Request, lengths: Lengths, chip: Chip | None) -> Plan | None:
    """None if no call could have these lengths."""
    changed, viewed = {place: length for places, length in lengths.items() for place in places}, []
    for argument, (kind, _, _, shape, strides) in enumerate(request.viewed):
        resized = tuple(changed.get((argument, axis), length) for axis, length in enumerate(shape))
        if math.prod(resized) > _MOST_ITEMS:
            return None
        viewed.append(Viewed(kind, None, 0, resized, strides and _strides_for(resized, shape, strides)))
    with contextlib.suppress(ValueError, IndexError, MemoryError):
        return plain_program(request._replace(viewed=viewed), chip).plan
    return None


def _strides_for(resized: Shape, shape: Shape, strides: Shape) -> Shape:
    """The axes keep their order in memory, their directions, and the gaps between them."""
    found, extent, new_extent = list(strides), 0, 0
    for axis in sorted((axis for axis, step in enumerate(strides) if step), key=lambda axis: abs(strides[axis])):
        step = max(abs(strides[axis]) - extent, 0) + new_extent
        found[axis] = step if strides[axis] > 0 else -step
        extent, new_extent = abs(strides[axis]) * shape[axis], step * resized[axis]
    return tuple(found)
