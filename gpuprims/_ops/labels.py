"""Host keys that are not numbers. Each becomes a code, in the order of the labels, and missing ones get the last.

pandas and Arrow find the codes of their own arrays, and are only used when one of those is given.
"""

import sys
from typing import Any

import numpy as np

from .._runtime.arrays.host import check_convertible
from . import times

_ARROW_NUMBERS = ("int", "uint", "halffloat", "float", "double")


def as_numbers(key: Any, argument: str) -> tuple[Any, Any]:
    """The key as numbers, and what they stand for: None, a type of dates, or an array of labels."""
    if times.has_times(key):
        dates = times.as_times(key, argument)
        return times.to_numbers(dates), dates.dtype
    library = type(key).__module__.partition(".")[0]
    encode = {"pandas": _of_pandas, "pyarrow": _of_arrow}.get(library, _of_others)
    return encode(key, argument) or (key, None)


def with_labels(numbers: Any, labels: Any) -> Any:
    if labels is None:
        return numbers
    return labels[numbers] if isinstance(labels, np.ndarray) else times.from_numbers(numbers, labels)


def _is_missing(label: Any) -> bool:
    return label is None or label is getattr(sys.modules.get("pandas"), "NA", None) or label != label


def _coded(codes: np.ndarray, labels: np.ndarray, is_ordered: bool, argument: str) -> tuple[np.ndarray, np.ndarray]:
    """`codes` are places in `labels`, or -1 for a missing key. Labels may repeat, or be missing themselves."""
    if labels.dtype == object:
        is_present = np.fromiter((not _is_missing(label) for label in labels), bool, len(labels))
    else:
        is_present = labels == labels
    try:
        distinct, places = _distinct(labels[is_present], is_ordered)
    except TypeError as error:
        raise TypeError(f"{argument} holds values that cannot be put in order: {error}") from None
    renumbered = np.full(len(labels) + 1, len(distinct), np.min_scalar_type(len(distinct)))
    renumbered[:-1][is_present] = places
    numbers = renumbered[codes]
    if numbers.size and numbers.max() == len(distinct):
        missing = np.array([None], distinct.dtype if distinct.dtype.kind in "fmM" else object)  # NaN, NaT or None
        distinct = np.concatenate([distinct.astype(missing.dtype), missing])
    return numbers, distinct


def _distinct(labels: np.ndarray, is_ordered: bool) -> tuple[np.ndarray, np.ndarray]:
    """Sorted, or else as they first come; and each label's place among them."""
    if not is_ordered:
        return np.unique(labels, return_inverse=True)
    places, _ = _codes_of(labels.tolist())
    return labels[np.unique(places, return_index=True)[1]], places


def _codes_of(items: list) -> tuple[np.ndarray, np.ndarray]:
    """Labels are numbered as they first come."""
    labels = dict.fromkeys(items)
    numbers = dict(zip(labels, range(len(labels)), strict=True))
    return np.fromiter(map(numbers.__getitem__, items), np.intp, len(items)), np.fromiter(labels, object, len(labels))


def _of_pandas(key: Any, argument: str) -> tuple | None:
    dtype = getattr(key, "dtype", None)
    if dtype is None or key.ndim != 1:
        return None
    array = getattr(key, "array", key) if not hasattr(key, "levels") else key.to_numpy()
    if hasattr(dtype, "pyarrow_dtype"):
        return _of_arrow(array.__arrow_array__(), argument)
    if hasattr(dtype, "categories"):
        categories = dtype.categories
        labels = times.as_times(categories, argument) if times.has_times(categories) else np.asarray(categories)
        return _coded(array.codes, labels, True, argument)
    if dtype.kind in "iufc" or (dtype.kind == "b" and isinstance(dtype, np.dtype)):
        return None
    codes, labels = sys.modules["pandas"].factorize(array)
    return _coded(codes, np.asarray(labels, bool if dtype.kind == "b" else object), False, argument)


def _of_arrow(key: Any, argument: str) -> tuple | None:
    if not hasattr(key, "dictionary_encode") or str(key.type).startswith(_ARROW_NUMBERS):
        return None
    encoded = key.dictionary_encode()
    if hasattr(encoded, "combine_chunks"):
        encoded = encoded.combine_chunks()  # which unifies the chunks' dictionaries
    codes = encoded.indices.cast("int64").fill_null(-1).to_numpy()
    dictionary = encoded.dictionary
    if dictionary.null_count and str(dictionary.type).startswith(("int", "uint")):  # NumPy would make floats of them
        return _coded(codes, np.array(dictionary.to_pylist(), object), encoded.type.ordered, argument)
    return _coded(codes, dictionary.to_numpy(zero_copy_only=False), encoded.type.ordered, argument)


def _of_others(key: Any, argument: str) -> tuple | None:
    """NumPy's strings and objects, and lists of anything but numbers."""
    if isinstance(key, list | tuple):
        kinds = set(map(type, key))
        if all(issubclass(kind, int | float | complex | np.number | np.bool_) for kind in kinds):
            return None
        if any(issubclass(kind, list | tuple | np.ndarray) for kind in kinds):
            return None
        items, dtype = list(key), np.dtype(object)
    elif isinstance(key, np.ndarray) and key.dtype.kind in "OSTU":
        check_convertible(key, argument)
        if key.ndim != 1:
            raise ValueError(f"{argument} has shape {key.shape}; keys must be 1-D, and of one length")
        items, dtype = key.tolist(), key.dtype
    else:
        return None
    try:
        codes, labels = _codes_of(items)
    except TypeError as error:
        raise TypeError(f"{argument} holds a value that cannot be a key: {error}") from None
    numbers, distinct = _coded(codes, labels, False, argument)
    return numbers, distinct.astype(dtype, copy=False)
