"""Numbers the lines of a text with a scan, counts each one's non-blank bytes with a keyed sum, and totals them.

python examples/line_statistics.py [FILE]

Without a file it reads the sources of Python's standard library.
"""

import importlib.util
import sys
import sysconfig
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import gpuprims as gp

BLANKS = np.frombuffer(b" \t\n\r\v\f", np.uint8)


def read_text(arguments: list[str]) -> tuple[str, bytes]:
    if arguments:
        try:
            return arguments[0], Path(arguments[0]).read_bytes()
        except OSError as error:
            sys.exit(f"cannot read {arguments[0]}: {error.strerror}")
    root = Path(sysconfig.get_path("stdlib"))
    sources = [path for path in sorted(root.rglob("*.py")) if not path.relative_to(root).parts[0].endswith("-packages")]
    return f"Python's standard library, {len(sources):,} files", b"".join(path.read_bytes() for path in sources)


def choose_device() -> tuple[str, Callable, Callable, Callable]:
    """A name, and functions that move an array there, bring one back, and wait."""
    if not (gp.cuda_available() and importlib.util.find_spec("cupy")):
        return "CPU (`python -m gpuprims` says what a GPU needs)", np.asarray, np.asarray, lambda: None
    import cupy

    name = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.Device().id)["name"].decode()
    return name, cupy.asarray, cupy.asnumpy, cupy.cuda.Device().synchronize


def timed(work: Callable[[], Any], wait: Callable[[], None]) -> tuple[Any, float, float]:
    """The result, the seconds for the first call (which may compile), and for the best of the next three."""
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        result = work()
        wait()
        seconds.append(time.perf_counter() - start)
    return result, seconds[0], min(seconds[1:])


def main(arguments: list[str]) -> None:
    source, text = read_text(arguments)
    device, to_device, to_host, wait = choose_device()
    data = np.frombuffer(text, np.uint8)
    is_newline, is_ink = data == ord("\n"), ~np.isin(data, BLANKS)
    print(f"text    {source}, {len(text):,} bytes\ndevice  {device}\n")
    print(f"{'step':<34}{'first call':>12}{'later calls':>14}{'NumPy':>12}")

    def step(name: str, ours: Callable[[], Any], numpy: Callable[[], Any]) -> Any:
        (result, first, later), (expected, _, theirs) = timed(ours, wait), timed(numpy, wait)
        if not np.array_equal(to_host(result), expected):
            sys.exit(f"{name}: the result differs from NumPy's")
        print(f"{name:<34}{first:>10.2f} s{1000 * later:>11.3f} ms{1000 * theirs:>9.3f} ms")
        return result

    newlines, ink = to_device(is_newline), to_device(is_ink)
    lines = step(
        "scan: each byte's line",
        lambda: gp.cumsum(newlines, exclusive=True),
        lambda: is_newline.cumsum() - is_newline,
    )
    host_lines = to_host(lines)
    counts = step(
        "keyed sum: each line's non-blanks",
        lambda: gp.sum_by_key(lines, ink).values,
        lambda: np.bincount(host_lines, is_ink),
    )
    host_counts = to_host(counts)
    total = step("reduction: their total", lambda: gp.sum(counts), host_counts.sum)

    print(f"\n{host_counts.size:,} lines, {int(total):,} non-blank bytes. All three steps agree with NumPy.")


if __name__ == "__main__":
    main(sys.argv[1:])
