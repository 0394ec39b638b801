"""Gradients with `skipna`: the plain rule sees a harmless number in place of each NaN, whose own gradient is zero."""

import math
from collections.abc import Callable
from functools import partial

from .._model.aliases import Array
from .._ops import held_groups, reductions, scans, segments
from . import reductions as _plain_reductions  # noqa: F401 (these fill the table first)
from . import scans as _plain_scans  # noqa: F401
from . import within_groups as _plain_restarting_scans  # noqa: F401
from .rules import GRADIENTS, Asked, Choice, Gradient, Gradients, Lack, Saved

_NEUTRAL = {"mul": 1, "min": math.inf, "max": -math.inf, "logaddexp": -math.inf}  # for any other it is zero

_Hide = Callable[[Saved, Array], None]  # (saved, which items are numbers): changes what the plain rule will read


def _hide_in_reduction(saved: Saved, is_number: Array) -> None:
    xp, fields = saved.xp, vars(saved)
    fields["where"] = is_number if saved.where is None else is_number & xp.like(saved.where, is_number)


def _hide_in_fold(saved: Saved, is_number: Array) -> None:
    """The rule for a masked minimum or maximum needs something to start from."""
    _hide_in_reduction(saved, is_number)
    op = getattr(saved.options, "op", None) or ("min", "max")[saved.member]
    if op in ("min", "max") and saved.initial is None:
        vars(saved)["initial"] = _NEUTRAL[op]


def _hide_in_scan(saved: Saved, is_number: Array) -> None:
    vars(saved)["x"] = saved.xp.only(is_number, saved.x, _NEUTRAL.get(getattr(saved.options, "op", "add"), 0))


def _pull(plain: Gradient, hide: _Hide, saved: Saved, grad: Array) -> Gradients:
    name = plain.of[0]
    is_number = getattr(saved, name) == getattr(saved, name)
    hide(saved, is_number)
    found = plain.pull(saved, grad)
    return found | {name: saved.xp.only(is_number, found[name])} if name in found else found


def _choose(choose_plain: Choice, hide: _Hide, asked: Asked) -> Gradient | Lack:
    plain = choose_plain(asked)
    if isinstance(plain, Lack) or not asked.options.skipna:
        return plain
    return plain._replace(pull=partial(_pull, plain, hide), keeps=(*plain.keeps, plain.of[0]))


_HIDING = {
    reductions.reduce: _hide_in_fold,
    reductions.minmax: _hide_in_fold,
    reductions.mean: _hide_in_reduction,
    reductions.variance: _hide_in_reduction,
    scans.scan: _hide_in_scan,
    scans.monotone_cumsum: _hide_in_scan,
    segments.segment_scan: lambda *_: None,  # only sums have a rule, which reads no value
    held_groups.scan: lambda *_: None,
}
GRADIENTS.update({op: partial(_choose, GRADIENTS[op], hide) for op, hide in _HIDING.items()})
