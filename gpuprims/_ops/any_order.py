"""`any_order=True`: which folds it replaces, and what it refuses."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from .._model import dtypes
from .._model.any_order import MOST_TERMS, any_order_fold
from .._model.folds import Fold


def check_any_order(ops: Iterable[Any], terms: int, served: tuple[str, ...] = ("add", "mean")) -> None:
    for op in ops:
        if op not in served:
            named = repr(op) if isinstance(op, str) else "your own"
            raise ValueError(f"any_order is set and op is {named}; it is for sums and means")
    if terms > MOST_TERMS:
        raise ValueError(f"any_order is set and there are {terms} values to add; the limit is 2^40")


def in_any_order(fold: Fold, op: Any, given: str, counting: bool = False, skipna: bool = False) -> Fold:
    """In place of the fold of a sum or a mean of values of the type `given`. Integers add in any order as it is."""
    if not any(dtypes.kind(name) in "fc" for name in fold.results):
        return fold
    if fold.gives_tuple:
        raise TypeError(f"any_order is set and the values are a tuple of {len(fold.results)}; it takes single values")
    skips_nan = bool(skipna) and dtypes.kind(given) in "fc"
    return replace(any_order_fold(given, fold.results[0], op == "mean", counting, skips_nan), transform=fold.transform)
