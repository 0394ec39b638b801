"""The README's tables and chart, from the saved results of each GPU."""

from pathlib import Path

from sections import Rows, summaries, to_best_peer

ROOT = Path(__file__).parents[1]
START, STOP = "<!-- `make bench` writes these tables. -->", "<!-- end of the tables -->"
CHART = ROOT / "docs" / "speed.svg"

# Kinds of work on huge arrays, and how their rows' names start.
KINDS = {
    "sum": ("sum,", "sum of x", "sum by a lambda"),
    "cumsum": ("cumsum,", "cumsum of x", "cumsum by"),
    "sum_by_key": ("sum_by_key, runs",),
    "segment_reduce": ("segment_reduce",),
    "group_reduce": ("group_reduce",),
    "sorts": ("sort of uint32", "sort_by_key", "sort of 2^26 in rows"),
}
CHARTED = (
    "sum", "cumsum", "sum_by_key, runs of 1", "sum_by_key, runs of 32", "scan_by_key, runs of 32",
    "run_length_encode, runs of 32", "segment_reduce, lengths of 32", "segment_reduce, lengths of 1024",
    "select, keeping 50%", "bincount, 256 bins", "sort of uint32", "sort_by_key of uint32",
)  # fmt: skip
COLOURS = ("#1f6fb4", "#9ec5e8", "#e08a2c", "#f2c894")
WIDTH, LEFT, TOP, BAR = 720, 220, 52, 11


def write(gpus: dict[str, Rows], fields: dict[str, Rows]) -> None:
    whole = {name: rows for name, rows in gpus.items() if rows.keys() >= set(CHARTED)}
    if not (whole and fields):
        return
    before, _, rest = (ROOT / "README.md").read_text().partition(START)
    tables = [*field_table(fields), "", *range_table(whole)]
    (ROOT / "README.md").write_text("\n".join([before + START, "", *tables, "", STOP + rest.partition(STOP)[2]]))
    CHART.write_text("\n".join([*chart(whole), ""]))


def field_table(fields: dict[str, Rows]) -> list[str]:
    by_gpu = [summaries(draws) for draws in fields.values()]
    lines = ["| calls as users make them | " + " | ".join(f"{name}, mean | worst" for name in fields) + " |"]
    lines.append("| --- |" + " ---: | ---: |" * len(fields))
    for family in by_gpu[0]:
        cells = (f"{one[family].mean:.2f}x | {one[family].worst:.2f}x" if family in one else " | " for one in by_gpu)
        lines.append(f"| {family} | {' | '.join(cells)} |")
    return lines


def range_table(gpus: dict[str, Rows]) -> list[str]:
    lines = ["| huge arrays, worst to best row | " + " | ".join(gpus) + " |", "| --- |" + " ---: |" * len(gpus)]
    for kind, starts in KINDS.items():
        cells = [kind]
        for rows in gpus.values():
            ratios = [to_best_peer(row) for work, row in rows.items() if work == kind or work.startswith(starts)]
            cells.append(f"{min(filter(None, ratios)):.2f}x to {max(filter(None, ratios)):.3g}x")
        lines.append(f"| {' | '.join(cells)} |")
    return lines


def against_cub(seconds: dict[str, float]) -> float:
    return min(value for name, value in seconds.items() if name.startswith("CUB")) / seconds["gpuprims"]


def chart(gpus: dict[str, Rows]) -> list[str]:
    ratios = {work: [against_cub(rows[work]) for rows in gpus.values()] for work in CHARTED}
    scale, pitch = (WIDTH - LEFT - 50) / max(map(max, ratios.values())), BAR * len(gpus) + 8
    bottom = TOP + pitch * len(ratios)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {bottom + 24}" width="{WIDTH}"'
        ' font-family="sans-serif" font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="20" font-size="14" font-weight="bold">Speed relative to CUB (longer is faster)</text>',
        f'<path d="M{LEFT + scale:.0f} {TOP - 4}V{bottom + 2}" stroke="grey" stroke-dasharray="3"/>',
        f'<text x="{LEFT + scale:.0f}" y="{bottom + 16}" text-anchor="middle">CUB</text>',
    ]
    for place, (name, colour) in enumerate(zip(gpus, COLOURS, strict=False)):
        lines.append(f'<rect x="{LEFT + 150 * place}" y="30" width="{BAR}" height="{BAR}" fill="{colour}"/>')
        lines.append(f'<text x="{LEFT + 150 * place + BAR + 4}" y="40">{name}</text>')
    for row, (work, by_gpu) in enumerate(ratios.items()):
        top = TOP + row * pitch
        lines.append(f'<text x="{LEFT - 8}" y="{top + pitch // 2}" text-anchor="end">{work}</text>')
        for place, (ratio, colour) in enumerate(zip(by_gpu, COLOURS, strict=False)):
            y, width = top + place * BAR, round(ratio * scale)
            lines.append(f'<rect x="{LEFT}" y="{y}" width="{width}" height="{BAR - 1}" fill="{colour}"/>')
            label_at = LEFT + max(width, round(scale)) + 4
            lines.append(f'<text x="{label_at}" y="{y + BAR - 2}" font-size="10">{ratio:.2f}x</text>')
    return [*lines, "</svg>"]
