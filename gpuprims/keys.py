"""Ordering items by several keys, and finding them in a set."""

from collections.abc import Sequence

import numpy as np

from ._model.aliases import Array, Device, Stream
from ._ops import keys as ops
from ._ops import numbering, times
from ._runtime.dispatch import dispatch
from ._runtime.public import public

__all__ = ["isin", "lexsort"]


@public
def lexsort(
    keys: Sequence[Array] | Array,
    *,
    descending: bool | Sequence[bool] = False,
    device: Device = None,
    stream: Stream = None,
) -> Array:
    """The int64 indices that sort items by the last of the 1-D `keys`, ties by the one before, and so on. It is stable.

    `descending` is for all keys, or has one entry for each.

    >>> lexsort(([5, 6, 7], [1, 0, 1]), descending=(True, False))
    array([1, 2, 0])
    """
    if not isinstance(keys, list | tuple):
        keys = times.as_times(keys, "keys") if times.has_times(keys) else numbering.as_array(keys, "keys")
        if len(shape := numbering.shape_of(keys)) != 2:
            raise ValueError(f"keys has shape {shape}; it must be a sequence of 1-D arrays, or be 2-D")
    if not len(keys):
        raise ValueError("keys is empty; it must have at least one array")
    flips = tuple(map(bool, np.full(len(keys), descending) if np.ndim(descending) == 0 else np.asarray(descending)))
    if len(flips) != len(keys):
        raise ValueError(f"descending has {len(flips)} entries; it must have one for each of the {len(keys)} keys")

    names = [f"keys[{number}]" for number in range(len(keys))]
    arrays = tuple(
        times.to_numbers(times.as_times(key, name)) if times.has_times(key) else numbering.as_array(key, name)
        for key, name in zip(keys, names, strict=True)
    )
    numbering.check_keys(arrays, names)
    return numbering.sort_items(arrays[::-1], flips[::-1], numbering.Place(device, stream))


@public
def isin(x: Array, values: Array, *, invert: bool = False, device: Device = None, stream: Stream = None) -> Array:
    """Whether each item of `x` equals one of `values`, or with `invert`, none. NaN and NaT equal nothing.

    >>> isin([[1, 2], [3, 4]], [4, 1])
    array([[ True, False],
           [False,  True]])
    """
    if times.has_times(x) or times.has_times(values):
        is_empty = isinstance(values, list | tuple) and not values
        x, values = times.in_one_unit(x=x, values=times.as_times(x, "x").ravel()[:0] if is_empty else values)
        x, values = x.view(np.int64), values[~np.isnat(values)].view(np.int64)
    return dispatch(ops.isin, {"x": x, "values": values}, (invert,), device, stream)
