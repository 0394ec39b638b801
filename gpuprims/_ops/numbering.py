"""Numbering distinct keys, which takes several ops, since each waits for a length that the last has found."""

from typing import Any, NamedTuple

import numpy as np

from .._model.aliases import Array, Arrays, Device, Stream
from .._runtime.arrays.host import check_convertible
from .._runtime.dispatch import dispatch
from . import keys as ops


class Grouping(NamedTuple):
    offsets: Array
    order: Array
    ids: Array
    keys: Arrays  # of each group, as numbers
    labels: tuple  # for each key, what its numbers stand for


def group(keys: Arrays, device: Device, stream: Stream) -> Grouping:
    is_tuple = isinstance(keys, tuple) and not all(map(np.isscalar, keys))
    numbers, time_types = zip(*map(_as_numbers, keys if is_tuple else [keys]), strict=True)
    arguments = {"keys": numbers if is_tuple else numbers[0]}
    order, ranks = dispatch(ops.rank_keys, arguments, (), device, stream)
    offsets, ids, distinct = dispatch(ops.number_keys, arguments | {"order": order, "ranks": ranks}, (), device, stream)
    return Grouping(offsets, order, ids, distinct, time_types)


def labelled(numbers: Arrays, labels: tuple) -> Arrays:
    """New arrays of the keys that a grouping's numbers stand for."""
    keys = dispatch(ops.copy_keys, {"keys": numbers}, (), None, None)
    return tuple(map(_as_times, keys, labels)) if isinstance(keys, tuple) else _as_times(keys, labels[0])


def _as_numbers(key: Any) -> tuple[Array, Any]:
    """NaT is the least int64, so subtracting one wraps it round to the end."""
    dtype = np.asarray(key[:1]).dtype if isinstance(key, list | tuple) else getattr(key, "dtype", None)
    if getattr(dtype, "kind", None) not in ("m", "M"):
        return key, None
    check_convertible(key, "keys")
    times = np.asarray(key, getattr(dtype, "base", None) if hasattr(dtype, "tz") else None)  # pandas' zones: as UTC
    return times.astype(np.int64) - 1, times.dtype


def _as_times(numbers: Array, time_type: Any) -> Array:
    return numbers if time_type is None else (numbers + 1).astype(time_type)
