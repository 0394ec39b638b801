"""The README's table and chart: a few rows of the saved results, for each GPU."""

from pathlib import Path

ROOT = Path(__file__).parents[1]
START, STOP = "<!-- `make bench` writes this table. -->", "<!-- end of the table -->"
CHART = ROOT / "docs" / "speed.svg"

Rows = dict[str, dict[str, float]]  # work -> library -> seconds

TABLED = ("sum", "cumsum", "sum_by_key, runs of 32", "segment_reduce, a power law", "group_reduce, 16 groups")
CHARTED = (
    "sum", "cumsum", "sum_by_key, runs of 1", "sum_by_key, runs of 32", "scan_by_key, runs of 32",
    "run_length_encode, runs of 32", "segment_reduce, lengths of 32", "segment_reduce, lengths of 1024",
    "select, keeping 50%", "bincount, 256 bins", "sort of uint32", "sort_by_key of uint32",
)  # fmt: skip
COLOURS = ("#1f6fb4", "#9ec5e8", "#e08a2c", "#f2c894")
WIDTH, LEFT, TOP, BAR = 720, 220, 52, 11


def write(gpus: dict[str, Rows]) -> None:
    whole = {name: rows for name, rows in gpus.items() if rows.keys() >= {*TABLED, *CHARTED}}
    if not whole:
        return
    before, _, rest = (ROOT / "README.md").read_text().partition(START)
    (ROOT / "README.md").write_text("\n".join([before + START, "", *table(whole), "", STOP + rest.partition(STOP)[2]]))
    CHART.write_text("\n".join([*chart(whole), ""]))


def table(gpus: dict[str, Rows]) -> list[str]:
    lines = ["| work | " + " | ".join(f"{name} | to best peer" for name in gpus) + " |"]
    lines.append("| --- |" + " ---: | --- |" * len(gpus))
    for work in TABLED:
        cells = [work]
        for seconds in (rows[work] for rows in gpus.values()):
            peers = {name: value for name, value in seconds.items() if name not in ("gpuprims", "copy")}
            best = min(peers, key=peers.__getitem__, default=None)
            cells.append(f"{seconds['gpuprims'] * 1e3:.3f} ms")
            cells.append(f"{peers[best] / seconds['gpuprims']:.2f}x {best}" if best else "")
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
