"""Sorting each segment, in the way that suits its own length. The result is the same by any.

Segments are cut into pieces of 1,024 items, counted from their starts. A block takes the pieces that begin in its
stretch of 1,024 items, and sorts them together in shared memory, by piece and then by key. So its work is the same for
any mix of lengths. If they are all very short, each item just counts those of its piece that precede it
(`pieces.py`).

Then each launch merges the runs of longer segments in pairs, and skips the stretches that have none so long
(`rounds.py`). Rounds go back and forth between two arrays, and each segment starts in the one from which it will end in
the target.

Merging takes a round for each doubling of the length, and a radix sort the same time for any. So the longest segments
are left out of all that, and are the rows of one (`sort/radix.py`). The GPU finds them itself.

Items before the first offset, and after the last, count as segments. Offsets may be garbage, and are clamped.
"""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import address_of, set_bits, store
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_shift
from ..._model.views import View, Views
from ..copy.items import clear
from ..long_segments import make_bounds_after, make_entries_up_to
from ..sort import radix
from ..sort.problem import Sorting
from ..tasks import Task, run_tasks
from . import cpu, pieces, rounds
from .problem import Owners, Ragged


def sort_segments(plan: Plan, source: Views, offsets: View, target: Views, descending: bool) -> None:
    """Of 1-D arrays."""
    sorting, size = Sorting.of(source, target, 0, descending), source[0].size
    if not size:
        return
    fits_a_piece = plan.gpu and size <= (1 << tuning.segment_sort.PIECE_BITS)
    spare = sorting.spare(plan, passes=1 if fits_a_piece else 2)
    has_radix = plan.gpu and size >= tuning.segment_sort.FEWEST_FOR_RADIX
    longest_merged = tuning.segment_sort.SHORTEST_FOR_RADIX - 1 if has_radix else size
    like_target = operand(spare, sorting.along, sorting.rows)
    ragged = Ragged(sorting.arguments(), like_target, operand((offsets,)), offsets.size, longest_merged)
    if not plan.gpu:
        return cpu.sort_segments(plan, sorting.key, ragged)
    owners = _find_owners(plan, ragged)
    pieces.sort_pieces(plan, sorting.key, ragged, owners)
    rounds.merge_pieces(plan, sorting, ragged, owners)
    if has_radix:
        radix.sort_long_segments(plan, sorting, spare, offsets, longest_merged + 1)


def _find_owners(plan: Plan, ragged: Ragged) -> Owners:
    length = ragged.rows.length
    stretches = ceil_shift(length, tuning.segment_sort.PIECE_BITS)
    found = plan.temporary(("int64",) * 3, (stretches + 1,))
    (longest,) = plan.temporary(("int64",), ())
    owners = Owners(operand(found), stretches, operand((longest,)))
    clear(plan, longest)
    arguments = ragged.offsets, ragged.entries, length, ragged.longest_merged, owners
    run_tasks(plan, Task(make_find_owners), stretches + 1, 32, *arguments)
    return owners


def make_find_owners(_: None, compiler: Compiler) -> Callable:
    bits = tuning.segment_sort.PIECE_BITS
    entries_up_to = make_entries_up_to(compiler.jit)
    bounds_after = make_bounds_after(compiler.jit)

    @compiler.jit
    def find_owner(stretch: int, offsets: Operand, entries: int, length: int, longest: int, owners: Owners) -> None:
        item = min(stretch << bits, length - 1)
        after = entries_up_to(0, entries, offsets, item)
        start, stop = bounds_after(offsets, entries, after, length)
        store(owners.found, stretch, (after, min(start, item), max(stop, item + 1)))
        # A segment of several pieces is noted by the stretch that starts in its first.
        if longest >= stop - start > (1 << bits) > item - start:
            set_bits(address_of(owners.longest), stop - start - 1)

    return find_owner
