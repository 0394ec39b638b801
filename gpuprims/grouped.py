"""Groups that are sorted once and used many times."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._model.aliases import Array, Arrays, Device, DType, Initial, OperatorLike, Stream
from ._model.operators import resolve
from ._ops import held_groups as ops
from ._ops import numbering, quantiles, statistics, windows
from ._ops.ids import too_many_groups
from ._ops.options import real_number, size_argument
from ._ops.transforms import bind
from ._ops.window_arguments import window_arguments
from ._runtime.dispatch import dispatch
from ._runtime.overrides import is_overridden
from ._runtime.public import public

__all__ = ["Groups", "group_by"]


@dataclass
class _Held:
    """Arrays that the caller never sees, so nothing can change them."""

    offsets: Array
    order: Array  # None if the items are in order
    ids: Array  # likewise
    size: int
    may_drop: bool = False
    keys: Arrays = None
    time_types: tuple = ()  # for each key: None, the type of dates that it stands for, or its labels
    is_full: bool = False  # whether it has been learnt that no group is empty
    is_whole: bool = False  # whether every item is known to have a group, which spares gradients their masks


class Groups(statistics.Indexing):
    """Items divided among groups by their `ids`, which are checked and sorted once. It is immutable.

    Items lie along axis 0 of the values, whose further axes are features.

    >>> groups = Groups([2, 0, 2])
    >>> groups.reduce([1.0, 2.0, 4.0], ["add", "count"])
    [array([2., 0., 5.]), array([1, 0, 2])]
    """

    __slots__ = ("_held",)
    _held: _Held

    @public
    def __init__(
        self, ids: Array, num_groups: int | None = None, *, drop_negative: bool = False, check: bool = True,
        device: Device = None, stream: Stream = None,
    ) -> None:  # fmt: skip
        arguments = {"ids": ids, "num_groups": size_argument("num_groups", num_groups)}
        try:
            offsets, order, own_ids = dispatch(ops.sort_ids, arguments, (drop_negative, check), device, stream)
        except MemoryError as error:
            raise too_many_groups(error) if num_groups is None else error from None
        self._held = _Held(offsets, order, own_ids, order.shape[0], bool(drop_negative))
        self._held.is_whole = bool(check and not drop_negative) and not is_overridden(own_ids)  # a trace checks nothing

    @classmethod
    def _holding(cls, held: _Held) -> "Groups":
        groups = cls.__new__(cls)
        groups._held = held
        return groups

    @classmethod
    @public
    def from_offsets(
        cls, offsets: Array, *, size: int | None = None, check: bool = True, device: Device = None,
        stream: Stream = None,
    ) -> "Groups":  # fmt: skip
        """Items that are in order already, as in CSR: the offsets run from 0 to `size`, the number of items."""
        arguments = {"offsets": offsets, "size": size_argument("size", size)}
        own, empty = dispatch(ops.copy_offsets, arguments, (check,), device, stream)
        return cls._holding(_Held(own, None, None, empty.shape[0], is_whole=True))

    def __repr__(self) -> str:
        return f"<Groups: {self._held.size} items in {self.num_groups} groups>"

    def _arrays(self, **others: Any) -> dict[str, Any]:
        held = self._held
        return {**others, "offsets": held.offsets, "order": held.order, "ids": held.ids, "size": held.size}

    @public
    def _attribute(self, name: str) -> Array:
        return dispatch(ops.attribute, self._arrays(), (name,), None, None)

    def _as_index(self) -> dict[str, Any]:
        held = self._held
        ids, rows = self.ids if held.ids is None else held.ids, None if held.may_drop else self.num_groups
        return {"index": ids, "index_offsets": held.offsets, "index_order": held.order, "rows": rows}

    @property
    def num_groups(self) -> int:
        return self._held.offsets.shape[0] - 1

    @property
    def ids(self) -> Array:
        """Each item's group, or -1 if it was dropped. Like the next three, it is a new array of int64."""
        return self._attribute("ids")

    @property
    def counts(self) -> Array:
        return self._attribute("counts")

    @property
    def offsets(self) -> Array:
        """Group g has the items `order[offsets[g]:offsets[g + 1]]`."""
        return self._attribute("offsets")

    @property
    def order(self) -> Array:
        """The stable permutation that sorts the items by group. Dropped ones come last."""
        return self._attribute("order")

    @property
    @public
    def keys(self) -> Arrays:
        """From `group_by`, each group's key, or a tuple of those. Otherwise None."""
        held = self._held
        return None if held.keys is None else numbering.labelled(held.keys, held.time_types)

    @public
    def reduce(
        self, values: Arrays, op: OperatorLike | list[str] = "add", *, index: "Array | Groups" = None,
        weights: Array = None, transform: Callable | None = None, initial: Initial = None, fill_value: Initial = None,
        skipna: bool = False, any_order: bool = False, ddof: float = 0, dtype: DType = None, out: Arrays = None,
        check: bool = True, device: Device = None, stream: Stream = None,
    ) -> Arrays:  # fmt: skip
        """Combine each group's items, in their order. Item e is `weights[e] * transform(values[index[e]])`.

        `op` is an operator; or "mean", "average", "var", "std", "count", "first", "last", "argmin", "argmax" or
        "median"; or a list of names, for a list of results. "average" divides by the sum of the weights, and "mean" by
        the count. `fill_value` is the result of a group with nothing in it.

        >>> rows = Groups.from_offsets([0, 2, 3])     # a sparse matrix times a vector
        >>> rows.reduce([1.0, 10.0], index=[0, 1, 1], weights=[2.0, 3.0, 4.0])
        array([32., 40.])
        """
        held = self._held
        arguments = {
            "values": values, "index": index, "weights": weights, "initial": initial, "fill_value": fill_value,
            "out": out, "offsets": held.offsets, "order": held.order, "ids": held.ids, "size": held.size,
        }  # fmt: skip
        asked = statistics.prepared(arguments, op, dtype, skipna, ddof, transform, any_order)
        options = *asked, check, held.is_full, held.is_whole
        results, learnt = dispatch(ops.reduce, arguments, options, device, stream)
        if learnt is not None:
            held.is_full = True
        return list(results) if isinstance(op, list) else results

    @public
    def scan(
        self, values: Arrays, op: OperatorLike = "add", *, exclusive: bool = False, reverse: bool = False,
        initial: Initial = None, transform: Callable | None = None, skipna: bool = False, dtype: DType = None,
        out: Arrays = None, device: Device = None, stream: Stream = None,
    ) -> Arrays:  # fmt: skip
        """A scan through each group's items, with the results in the items' own places.

        >>> Groups([1, 0, 1]).scan([1, 2, 4])
        array([1, 2, 5])
        """
        arguments = self._arrays(values=values, initial=initial, out=out)
        options = resolve(op), exclusive, reverse, dtype, skipna, bind(arguments, transform)
        return dispatch(ops.scan, arguments, options, device, stream)

    @public
    def rolling(
        self, values: Arrays, window: Any, op: OperatorLike = "mean", *, on: Array = None, center: bool = False,
        min_count: int = 1, skipna: bool = False, ddof: float = 0, fill_value: Initial = None, dtype: DType = None,
        out: Arrays = None, device: Device = None, stream: Stream = None,
    ) -> Arrays:  # fmt: skip
        """As `gpuprims.rolling`, through each group's items, with the results in the items' own places.

        >>> Groups([1, 0, 1, 1]).rolling([1, 2, 4, 8], 2, "sum")
        array([ 1,  2,  5, 12])
        """
        arguments = self._arrays(values=values, fill_value=fill_value, out=out)
        arguments |= window_arguments(window, on, center, min_count)
        options = resolve(op, windows.STATISTICS), center, skipna, real_number("ddof", ddof), dtype, False
        return dispatch(windows.rolling_in_groups, arguments, options, device, stream)

    @public
    def softmax(
        self, values: Array, *, log: bool = False, dtype: DType = None, device: Device = None, stream: Stream = None
    ) -> Array:
        """The softmax over each group's items, or its logarithm.

        >>> Groups([1, 0, 1]).softmax([-1e9, 3.0, -1e9])
        array([0.5, 1. , 0.5])
        """
        return dispatch(ops.softmax, self._arrays(values=values), (log, dtype, self._held.is_whole), device, stream)

    @public
    def gather(self, per_group: Arrays, *, device: Device = None, stream: Stream = None) -> Arrays:
        """Each item's row of `per_group`, or zeros for a dropped item."""
        return dispatch(ops.gather, self._arrays(per_group=per_group), (), device, stream)

    @public
    def quantile(
        self, values: Array, q: Any, *, method: str = "linear", skipna: bool = False, device: Device = None,
        stream: Stream = None,
    ) -> Array:  # fmt: skip
        """Each group's quantile `q`, as a float, by a method of `gpuprims.quantile`. A sequence `q` adds a first axis.

        >>> Groups([0, 1, 0]).quantile([1.0, 7.0, 3.0], [0.25, 1])
        array([[1.5, 7. ],
               [3. , 7. ]])
        """
        quantiles.check_method(method)
        fractions = quantiles.fractions_of(q)
        arguments = self._arrays(values=values, q=np.array(fractions) if isinstance(fractions, tuple) else fractions)
        return dispatch(ops.quantiles, arguments, (skipna, method), device, stream)


Groups.__module__ = "gpuprims"  # the name under which it is pickled


@public
def group_by(keys: Arrays, *, device: Device = None, stream: Stream = None) -> Groups:
    """A group for each distinct key, in sorted order, with missing keys last. `keys` is 1-D, or a tuple of such arrays.

    >>> groups = group_by([10**15, 7, 10**15])
    >>> groups.keys.tolist(), groups.reduce([1, 2, 4])
    ([7, 1000000000000000], array([2, 5]))
    """
    offsets, order, ids, numbers, labels = numbering.group(keys, device, stream)
    return Groups._holding(
        _Held(offsets, order, ids, order.shape[0], False, numbers, labels, is_full=True, is_whole=True)
    )
