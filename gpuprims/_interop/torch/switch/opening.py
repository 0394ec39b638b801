"""Opening and closing the switch, from any number of threads. What is open in any of them holds for all."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator

from ....scans import cumprod, cumsum, logcumsumexp
from . import indexing, scans, scatters, settings, sorts, sparse
from .table import TABLE, Operators, Rules


def _in_three_forms(operator: Callable, name: str, overload: str = "") -> Operators:
    """`operator` is first told whether it works in place."""
    new, in_place = functools.partial(operator, False), functools.partial(operator, True)
    suffix, with_out = (f".{overload}", f".{overload}_out") if overload else ("", ".out")
    return {f"{name}{suffix}": new, f"{name}{with_out}": new, f"{name}_{suffix}": in_place}


_OPERATORS: Operators = {
    **_in_three_forms(scatters.index_add, "index_add"),
    **_in_three_forms(scatters.scatter_add, "scatter_add"),
    **_in_three_forms(scatters.scatter_reduce, "scatter_reduce", "two"),
    **_in_three_forms(functools.partial(scans.scan, cumsum), "cumsum"),
    **_in_three_forms(functools.partial(scans.scan, cumprod), "cumprod"),
    **dict.fromkeys(("_logcumsumexp", "_logcumsumexp.out"), functools.partial(scans.scan, logcumsumexp, False)),
    "_index_put_impl_": indexing.index_put,  # which every form of `index_put` calls
    "embedding_dense_backward": indexing.embedding_backward,
}
_STRICT_OPERATORS = {  # by the layout's part of the dispatch key
    "": _in_three_forms(scatters.scatter, "scatter", "src"),
    "Sparse": dict.fromkeys(("addmm", "addmm.out"), sparse.add_product),
    "SparseCsr": dict.fromkeys(("addmm.out", "addmv.out"), sparse.add_product),
}

_lock = threading.Lock()
_open: list[Rules] = []  # one for each `reproducible`
_restore_settings = contextlib.ExitStack()


@contextlib.contextmanager
def opened(rules: Rules, device_key: str) -> Iterator[None]:
    try:
        with _lock:
            _open.append(rules)
            TABLE.device_key = device_key
            TABLE.install(_OPERATORS)
            if rules.strict and not (TABLE.rules and TABLE.rules.strict):
                for layout, operators in _STRICT_OPERATORS.items():
                    TABLE.install(operators, layout)
                _restore_settings.enter_context(settings.deterministic())
            _follow_what_is_open()
        yield
    finally:
        with _lock:
            _open.remove(rules)
            _follow_what_is_open()


def _follow_what_is_open() -> None:
    check, strict = any(one.check for one in _open), any(one.strict for one in _open)
    TABLE.rules = Rules(check, strict) if _open else None
    if not strict:
        _restore_settings.close()
    if not _open:
        sorts.forget()
        TABLE.remove_if_alone()
