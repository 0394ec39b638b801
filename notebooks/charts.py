"""Charts and tables of what performance.ipynb measured."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from measuring import Drift

Curves = Mapping[int, Mapping[str, float]]  # size or length -> library -> GB/s

STYLES = {
    "gpuprims": {"color": "tab:blue", "marker": "o", "linewidth": 2.4, "zorder": 3},
    "NumPy": {"color": "tab:orange", "marker": "s"},
    "CuPy": {"color": "tab:orange", "marker": "s"},
    "PyTorch": {"color": "tab:red", "marker": "^"},
    "CUB": {"color": "tab:green", "marker": "D"},
    "CUB, hinted": {"color": "tab:olive", "marker": "d", "linestyle": ":"},
    "copy": {"color": "black", "linestyle": "--", "linewidth": 1},
}


def _libraries(curves: Curves) -> list[str]:
    return [library for library in STYLES if any(library in point for point in curves.values())]


def _plot(axes: Axes, curves: Curves) -> None:
    for library in _libraries(curves):
        places = [place for place in curves if library in curves[place]]
        axes.plot(places, [curves[place][library] for place in places], label=library, markersize=4, **STYLES[library])
    axes.set_xscale("log", base=2)
    axes.set_xticks(list(curves)[::2])
    axes.set_ylim(0, 1.08 * max(max(point.values()) for point in curves.values()))
    axes.grid(alpha=0.3)


def bandwidth(panels: Mapping[str, Curves], x_label: str) -> None:
    """A chart for each function, and then the figures at its ticks."""
    figure, row = plt.subplots(1, len(panels), figsize=(10, 3.9), dpi=90, layout="constrained")
    legend = {}
    for axes, (work, curves) in zip(row, panels.items(), strict=True):
        _plot(axes, curves)
        axes.set(title=work, xlabel=x_label, ylabel="GB/s (higher is better)")
        legend |= {line.get_label(): line for line in axes.lines}
    figure.legend(legend.values(), legend.keys(), loc="outside upper center", ncols=len(legend), frameon=False)
    plt.show()
    for work, curves in panels.items():
        libraries = _libraries(curves)
        print(f"{work + ', GB/s':<22}" + "".join(f"{library:>13}" for library in libraries))
        for place, point in list(curves.items())[::2]:
            figures = (f"{point[library]:,.1f}" if library in point else "" for library in libraries)
            print(f"{place:>20,}  " + "".join(f"{text:>13}" for text in figures))
        print()


def drift(found: Mapping[str, Mapping[str, Drift]], runs: int) -> None:
    """`found` is by work, then by library."""
    rows = {f"{work}: {library}": result for work in found for library, result in found[work].items()}
    colours = ["tab:blue" if label.endswith("gpuprims") else "darkgrey" for label in rows]
    titles = f"distinct results in {runs} runs", "widest gap between runs,\nin float32 steps", "largest error"
    size = 10, 1 + 0.3 * len(rows)
    _, row = plt.subplots(1, len(titles), figsize=size, dpi=90, sharey=True, layout="constrained")
    for axes, title, column, form in zip(row, titles, zip(*rows.values(), strict=True), (",", ",", ".1e"), strict=True):
        bars = axes.barh(list(rows), column, color=colours)
        axes.bar_label(bars, [format(value, form) for value in column], padding=3)
        axes.set(xlim=(0, 1.4 * max(column) or 1), xticks=[])
        axes.set_title(title, loc="left", fontsize=10)
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    row[0].set_xlim(0, 1.2 * runs)
    row[0].invert_yaxis()
    plt.show()


def shuffled(sums: Mapping[str, list[float]], exact: np.float32) -> None:
    _, axes = plt.subplots(figsize=(10, 1 + 0.5 * len(sums)), dpi=90, layout="constrained")
    for row, (name, found) in enumerate(sums.items()):
        steps = (np.array(found) - exact) / abs(np.spacing(exact))
        heights = row + np.linspace(-0.3, 0.3, len(found))
        axes.plot(steps, heights, ".", color="tab:blue" if name.startswith("gpuprims") else "darkgrey")
    axes.set_yticks(range(len(sums)), [f"{name}: {len(set(found))} distinct" for name, found in sums.items()])
    axes.set_xlabel("float32 steps from the exact sum")
    axes.spines[["top", "right"]].set_visible(False)
    axes.invert_yaxis()
    plt.show()
