"""Draws what the models in how_it_works.ipynb computed. Each picture is rows of boxes, read from the top down."""

from collections.abc import Collection, Mapping, Sequence

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

Rows = Sequence[Sequence[float]]
Node = tuple[int, int]  # level, and place in the level
Link = tuple[int, int, int]  # step, from slot, to slot

BLUE, ORANGE, GREEN, RED, GREY, INK = "#cfe2f5", "#fddcb0", "#cdeac6", "#f6bcbc", "#f0f0f0", "#444444"
HALF_HEIGHT = 0.25  # of a box; rows are 1 apart


def _canvas(title: str, columns: int, labels: Sequence[str], row_inches: float = 0.62) -> Axes:
    size = min(2.6 + 0.65 * columns, 11), 0.5 + row_inches * len(labels)
    _, axes = plt.subplots(figsize=size, dpi=90, layout="constrained")
    axes.set(xlim=(-0.1, columns + 0.1), ylim=(len(labels) - 0.55, -0.45), xticks=[])
    axes.set_yticks(range(len(labels)), labels)
    axes.set_title(title, loc="left", fontsize=11, pad=10)
    axes.tick_params(length=0, pad=4)
    axes.spines[:].set_visible(False)
    return axes


def _box(axes: Axes, row: int, span: tuple[int, int], text: str, colour: str, half: float = HALF_HEIGHT) -> None:
    left, right = span
    corner, width = (left + 0.06, row - half), right - left - 0.12
    axes.add_patch(Rectangle(corner, width, 2 * half, facecolor=colour, edgecolor=INK, linewidth=0.6))
    axes.text((left + right) / 2, row, text, ha="center", va="center_baseline", fontsize=9.5)


def _arrow(axes: Axes, row: int, start: float, end: float, refused: bool = False) -> None:
    """From the bottom of a row to the top of the next."""
    style = {"arrowstyle": "-|>", "shrinkA": 0, "shrinkB": 0, "linewidth": 0.8, "mutation_scale": 8, "color": INK}
    if refused:
        style |= {"color": "tab:red", "linestyle": (0, (3, 3))}
    axes.annotate("", (end, row + 1 - HALF_HEIGHT), (start, row + HALF_HEIGHT), arrowprops=style)


def _span(node: Node, radix: int, leaves: int) -> tuple[int, int]:
    level, place = node
    return place * radix**level, min((place + 1) * radix**level, leaves)


def tree(title: str, levels: Rows, radix: int, labels: Sequence[str], root_first: bool = False) -> None:
    """`levels` and `labels` start at the leaves. A box is as wide as the leaves it stands for."""
    leaves, top = len(levels[0]), len(levels) - 1
    axes = _canvas(title, leaves, labels[::-1] if root_first else labels)
    for level, values in enumerate(levels):
        row = top - level if root_first else level
        for place, value in enumerate(values):
            span = _span((level, place), radix, leaves)
            _box(axes, row, span, f"{value:g}", GREEN if row == top else (BLUE, ORANGE)[place // radix % 2])
            if level < top:
                _arrow(axes, row - 1 if root_first else row, sum(span) / 2, sum(span) / 2)
    plt.show()


def look_back(board: Mapping[Node, float], radix: int, tile: int, read: Collection[Node]) -> None:
    tiles, levels = sum(level == 0 for level, _ in board), 1 + max(level for level, _ in board)
    terms = [board[node] for node in sorted(read, key=lambda node: _span(node, radix, tiles))]
    title = f"Tile {tile} (orange) reads the green nodes: {' + '.join(f'{term:g}' for term in terms)} = {sum(terms):g}"
    labels = ["tile totals", *(f"totals of {radix**level} tiles" for level in range(1, levels))]
    axes = _canvas(title, tiles, labels)
    axes.set_xticks([place + 0.5 for place in range(tiles)], map(str, range(tiles)), fontsize=8, color=INK)
    axes.tick_params(labeltop=True, labelbottom=False)
    for node, value in board.items():
        span = _span(node, radix, tiles)
        _box(axes, node[0], span, f"{value:g}", GREEN if node in read else ORANGE if node == (0, tile) else GREY)
        if (node[0] + 1, node[1] // radix) in board:
            _arrow(axes, node[0], sum(span) / 2, sum(span) / 2)
    plt.show()


def steps(
    title: str,
    rows: Rows,
    labels: Sequence[str],
    added: Collection[Link],
    refused: Collection[Link] = (),
    *,
    expected: Mapping[int, float],
    keys: str = "",
) -> None:
    """One array after each step, and below it the right answer for each slot that should hold one."""
    axes = _canvas(title, len(rows[0]), [*labels, "gpuprims"], row_inches=0.72)
    for row, values in enumerate(rows):
        for slot, value in enumerate(values):
            colour = (BLUE, ORANGE)[keys[slot] != keys[0]] if keys else BLUE
            if row == len(rows) - 1:
                colour = GREY if slot not in expected else GREEN if value == expected[slot] else RED
            _box(axes, row, (slot, slot + 1), f"{keys[slot]}: {value:g}" if keys else f"{value:g}", colour)
    for slot, value in expected.items():
        _box(axes, len(rows), (slot, slot + 1), f"{value:g}", "white")
    for step, source, target in [*added, *refused]:
        _arrow(axes, step, source + 0.5, target + 0.5, (step, source, target) in refused)
    plt.show()


def private_arrays(title: str, arrays: Rows, reads: Collection[Link]) -> None:
    """A row for each thread's array. Thread t writes slot t, so a link's target is also the thread that reads."""
    slots = len(arrays[0])
    axes = _canvas(title, slots, [f"thread {thread}'s array" for thread in range(len(arrays))], row_inches=0.36)
    axes.set_xticks([slot + 0.5 for slot in range(slots)], [f"slot {slot}" for slot in range(slots)])
    read = {(thread, slot) for _, slot, thread in reads}
    for thread, values in enumerate(arrays):
        for slot, value in enumerate(values):
            colour = BLUE if slot == thread else RED if (thread, slot) in read else GREY
            _box(axes, thread, (slot, slot + 1), f"{value:g}", colour, half=0.38)
    plt.show()
