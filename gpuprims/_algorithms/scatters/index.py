"""Reading an index as ids."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..._device.lazy import divide, load_index, make_fail_assertion, store_one
from ..._model.operands import Divisor, Operand, divisor, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.views import View
from ..groups.members import narrowest_type
from ..segments.problem import Ids
from ..tasks import Task, run_tasks


class IndexOperands(NamedTuple):
    entries: Operand
    size: int
    wrap: int  # what is added to a negative entry


class Index(NamedTuple):
    """Along its last axis, each entry names one of `size` rows, or else has the id -1. Earlier axes are batches."""

    entries: View
    size: int
    wraps: bool  # whether a negative entry counts from the end
    asserts: bool  # whether one out of range fails an assertion, which only a GPU has

    @property
    def operands(self) -> IndexOperands:
        return IndexOperands(operand((self.entries,)), self.size, self.size if self.wraps else 0)


def ids_of(plan: Plan, index: Index) -> Ids:
    """Reductions of groups skip an id out of range, so most need no pass of their own."""
    if not (index.wraps or index.asserts):
        return Ids(index.entries, index.size)
    (ids,) = plan.temporary((narrowest_type(index.size),), index.entries.shape)
    read_ids(plan, index, View.number(0, ids.shape), ids)
    return Ids(ids, index.size)


def flat_ids_of(plan: Plan, index: Index, places: int) -> View:
    """They count in C order through the `places` of all batches."""
    (ids,) = plan.temporary((narrowest_type(places),), index.entries.shape)
    read_ids(plan, index, View.positions("int64", ids.shape), ids, batch=ids.shape[-1])
    return ids


def read_ids(plan: Plan, index: Index, outer: View, ids: View, batch: int = 1) -> None:
    """`outer // batch` is each entry's id along earlier axes, from which its own counts on in C order."""
    arrays = index.operands, operand((outer,)), divisor(batch), operand((ids,))
    run_tasks(plan, Task(make_read, index.asserts), ids.size, 1, *arrays)


def make_id_of(asserts: bool, compiler: Compiler) -> Callable:
    fail: Any = make_fail_assertion("index out of bounds") if asserts else None

    @compiler.jit
    def id_of(index: IndexOperands, item: int) -> int:
        row = load_index(index.entries, item)
        if row < 0:
            row += index.wrap
        if (row >= 0) & (row < index.size):
            return row
        if asserts:
            fail()
        return -1

    return id_of


def make_read(asserts: bool, compiler: Compiler) -> Callable:
    id_of = make_id_of(asserts, compiler)

    @compiler.jit
    def read(item: int, index: IndexOperands, outer: Operand, batch: Divisor, ids: Operand) -> None:
        earlier = load_index(outer, item)
        row = id_of(index, item)
        if (earlier >= 0) & (row >= 0):
            store_one(ids, item, divide(earlier, batch)[0] * index.size + row)
        else:
            store_one(ids, item, -1)

    return read
