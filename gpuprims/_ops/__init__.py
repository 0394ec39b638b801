"""What each call means, by family: its checks, its results, and the algorithm that it names.

An op is declared with `_runtime/op.py`. The other files here hold the rules that several ops share.
"""

from . import (  # noqa: F401
    groups,
    held_groups,
    keys,
    logits,
    quantiles,
    recurrences,
    reductions,
    rows,
    runs,
    scans,
    searching,
    segments,
    selection,
    sorting,
    strings,
    windows,
)
