"""How each op is differentiated, for any framework.

A rule is written over our own differentiable functions and the few operations in `arrays.py`, so higher derivatives
follow. It reads no data on the host and writes nothing in place, so it can be traced. `rules.py` has the table, and a
framework serves a call through `recording.py`.

What the forward pass left out has a gradient of exactly zero, and touches no other. Multiplying by zero does not do
that to a NaN, so a rule replaces such items before it computes with them, and again in what it returns.
"""

from . import groups, missing, order, quantiles, recurrences, reductions, rows, scans, softmax, windows, within_groups  # noqa: F401 (they fill the table)
