"""Which way items and rows are selected."""

from ..._model.plan import Plan
from ..._model.views import View
from ..copy.items import clear, take_rows
from . import cpu, single_pass
from .problem import Selection


def select(plan: Plan, selection: Selection) -> None:
    if selection.target.size:
        (single_pass if plan.gpu else cpu).select(plan, selection)
    elif selection.total:
        clear(plan, *selection.total)


def select_rows(plan: Plan, selection: Selection) -> None:
    """Selects the rows' numbers, and then fetches them."""
    (rows,) = plan.temporary(("int64",), selection.target.shape[:1])
    select(plan, selection._replace(source=View.positions("int64", selection.tested.shape), target=rows))
    take_rows(plan, (selection.source,), rows, (selection.target,), *selection.total[:1])
