"""Every number that was chosen by measurement, in a file for each algorithm.

Shapes and regimes fix the order of combining, so they depend on types and sizes alone. Only what cannot change a result
depends on the GPU: how bytes travel, how many blocks share the tiles, and the shape of a sort.
"""

from . import (
    columns,
    copy,
    cpu,
    groups,
    interop,
    keys,
    logits,
    lookback,
    quantile,
    rolling,
    rows,
    runtime,
    search,
    segment_sort,
    segments,
    sort,
    tasks,
    tiles,
    topk,
    validation,
)
