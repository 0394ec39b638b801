"""The cores and the memory that this process may use, which in a container are fewer than the machine's.

The libraries are loaded when first asked, since a small call that the cache serves needs neither.
"""

import functools
import os
from pathlib import Path

from . import guard

# psutil sees only the machine. These hold a container's limit, under cgroups 2 and 1.
MEMORY_LIMITS = Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")


@functools.cache
def usable_cores() -> int:
    try:
        with guard.uninterrupted():
            import joblib
    except RuntimeError:  # the interpreter is shutting down, so no thread could start either
        return 1
    return joblib.cpu_count()


def spare_bytes() -> int:
    with guard.uninterrupted():
        import psutil

    limits = [path.read_text().strip() for path in MEMORY_LIMITS if os.access(path, os.R_OK)]
    rooms = [int(limit) - psutil.Process().memory_info().rss for limit in limits if limit != "max"]
    return min([psutil.virtual_memory().available, *rooms])


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=usable_cores.cache_clear)  # a child is often pinned to cores of its own
