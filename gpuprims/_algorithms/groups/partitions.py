"""Tables for more groups than one holds: a single pass of the radix sort partitions the items by their ids' high bits.

Each partition then has a table's worth of ids, and blocks in proportion to its items. Its tables are one segment.
"""

from collections.abc import Callable

from ... import _tuning as tuning
from ..._device.lazy import load_index, make_bisect, store_one
from ..._model.dtypes import size_of
from ..._model.operands import Operand, operand
from ..._model.plan import Plan
from ..._model.rebuild import Compiler
from ..._model.rounding import ceil_div
from ..._model.sizes import larger
from ..._model.views import constants, stored_types
from ..copy.items import copy
from ..segments.problem import Reduction
from ..tasks import Task, run_tasks
from . import bins
from .bin_kernel import Binned, Partials, Partitions, make_fold_chunk
from .by_sorting import sort_values
from .members import sortable_ids
from .places import Bins


def _table(reduction: Reduction) -> int:
    return bins.largest_table(bins.counted_statistics(reduction))


def suits(reduction: Reduction) -> bool:
    items, (ids, groups) = reduction.items, reduction.ids
    if items.features or len(ids.shape) > 1 or ids.size < tuning.groups.FEWEST_PARTITIONED:
        return False
    travels = size_of(stored_types((*items.values, items.weights))) <= tuning.groups.WIDEST_TRAVELLING_VALUES
    is_dense = groups * tuning.groups.PARTITIONED_FOR_A_GROUP <= ids.size
    return (
        travels
        and is_dense
        and bins.serves(reduction)
        and 0 < groups // _table(reduction) < 1 << tuning.sort.DIGIT_BITS
    )


def run(plan: Plan, reduction: Reduction) -> None:
    items, folds, table = reduction.items, bins.counted_folds(reduction), _table(reduction)
    size, groups = reduction.ids.view.size, reduction.ids.groups
    given = sortable_ids(plan, reduction.ids), groups, (*items.values, items.weights)
    ids, (*values, weights) = sort_values(plan, *given, reduction.checks, low_bit=table.bit_length() - 1)

    # Partition p's blocks start at `offset // chunk + p`, which gives each enough of them with no scan.
    number, chunk = ceil_div(groups, table), larger(size // tuning.groups.PARTITIONED_CHUNKS, table)
    offsets, first_blocks = plan.temporary(("int64", "int64"), (number + 1,))
    partitions, blocks = Partitions(operand((offsets,)), operand((first_blocks,)), number), size // chunk + number
    run_tasks(plan, Task(make_find_partition), number + 1, 32, operand((ids,)), size, table, chunk, partitions)

    config = bins.bin_config(plan, folds, table, flat=True)._replace(is_partitioned=True)
    states, start = plan.temporary(folds.in_table.state, (blocks, table)), constants(folds.in_table.state, folds.start)
    arrays = operand((ids,)), operand(tuple(values)), operand((weights,))
    binned = Binned(*arrays, size, Bins.plain(groups), chunk, 0, operand(start), partitions)
    partials = Partials(operand(states), table, blocks, partitions.first_blocks)
    plan.launch(make_fold_chunk, config, blocks, config.threads, 0, binned, partials, shared=config.table_bytes)

    # The last table reaches past the last group.
    target = reduction.outputs.target
    padded = plan.temporary(stored_types(target), (number * table,))
    by_partition = tuple(view.split((number, table)) for view in padded)
    bins.join_tables(plan, reduction, states, first_blocks, by_partition)
    copy(plan, tuple(view.sliced(0, 0, groups).as_bits() for view in padded), tuple(view.as_bits() for view in target))


def make_find_partition(_: None, compiler: Compiler) -> Callable:
    bisect = make_bisect(compiler.jit(lambda ids, at, first_id: load_index(ids, at) < first_id), compiler.jit)

    @compiler.jit
    def find_partition(number: int, ids: Operand, size: int, table: int, chunk: int, partitions: Partitions) -> None:
        """The last one takes in the items of no group, which a table drops."""
        offset = bisect(0, size, ids, number * table) if number < partitions.number else size
        store_one(partitions.offsets, number, offset)
        store_one(partitions.first_blocks, number, offset // chunk + number)

    return find_partition
