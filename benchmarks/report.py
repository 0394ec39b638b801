"""Writes docs/measurements.md, the summary in docs/performance.md and the README's headlines, from benchmarks/results/.

    python benchmarks/report.py [run.json]

Given the JSON of a run, pytest-benchmark's or `whole_calls.py`'s, it first saves that run's rows over the same
machine's earlier ones.
"""

import json
import re
import sys
from pathlib import Path

import headlines
from sections import FIELD, HARD_CASES, NEW_SIZES, TRAINING, UNDER_JIT, Rows, summaries, to_best_peer

RESULTS = Path(__file__).parent / "results"
DOCS = Path(__file__).parents[1] / "docs"
OPENING = """# Measurements

<!-- `make bench` writes this page. -->

Every timed row, by machine. [Performance](performance.md) has the summary and the method.
"""
UNITS = dict.fromkeys(["Small arrays", HARD_CASES, NEW_SIZES, FIELD], ("µs", 1e6))
UNITS |= {TRAINING: ("ms", 1e3), UNDER_JIT: ("ms", 1e3), "First call": ("s", 1)}
REFERENCES = ("copy", "floor")  # what the hardware allows, rather than peers
WORST_DRAWS = 10
SUMMARY_START, SUMMARY_STOP = "<!-- `make bench` writes this table. -->", "<!-- end of the table -->"


def save(run: Path) -> None:
    rows = json.loads(run.read_text())
    rows = rows if isinstance(rows, list) else [benchmark["extra_info"] for benchmark in rows["benchmarks"]]
    path = RESULTS / (re.sub(r"\W+", "-", rows[0]["machine"]).strip("-").lower() + ".json")
    saved = json.loads(path.read_text()) if path.exists() else {"machine": rows[0]["machine"], "sections": {}}
    sections = saved["sections"]

    # Another seed's draws have other names, so a family's replace all of that family's.
    families = tuple(row["work"].partition(":")[0] for row in rows if row["section"] == FIELD)
    if families:
        sections[FIELD] = {work: row for work, row in sections.get(FIELD, {}).items() if not work.startswith(families)}
    for row in rows:
        if row["section"] == "Host arrays":
            saved["processor"] = row["processor"]
        seconds = {name: float(f"{value:.4g}") for name, value in row["seconds"].items()}
        sections.setdefault(row["section"], {})[row["work"]] = seconds
    RESULTS.mkdir(exist_ok=True)
    path.write_text(re.sub(r"\n {4,}|\n {3}(?=})", " ", json.dumps(saved, indent=1)) + "\n")


def number(value: float) -> str:
    return f"{value:.3g}" if value < 999 else f"{value:.0f}"


def table(section: str, rows: Rows) -> list[str]:
    unit, scale = UNITS.get(section, ("ms", 1e3))
    timed = dict.fromkeys(name for seconds in rows.values() for name in seconds if name not in REFERENCES)
    names = sorted(timed, key=lambda name: not name.startswith("gpuprims"))
    lines = []
    for work, seconds in rows.items():
        cells = {"work": work} | {f"{n} ({unit})": number(seconds[n] * scale) if n in seconds else "" for n in names}
        if "gpuprims" in seconds:
            cells["to best peer"] = f"{ratio:.2f}x" if (ratio := to_best_peer(seconds)) else ""
        if section == NEW_SIZES:
            cells["new over one size"] = f"{seconds['gpuprims'] / seconds['gpuprims, one size']:.2f}"
        if any("copy" in row for row in rows.values()):
            cells["of copy"] = f"{seconds['copy'] / seconds['gpuprims']:.0%}" if "copy" in seconds else ""
        lines.append(f"| {' | '.join(cells.values())} |")
    return [f"| {' | '.join(cells)} |", "| --- |" + " ---: |" * (len(cells) - 1), *lines]


def field_tables(draws: Rows) -> list[str]:
    lines = ["| family | mean | worst | best | draws at 0.9 or more | of the floor |", "| --- |" + " ---: |" * 5]
    for family, (mean, worst, best, level, of_floor) in summaries(draws).items():
        lines.append(f"| {family} | {mean:.2f}x | {worst:.2f}x | {best:.1f}x | {level:.0%} | {of_floor:.0%} |")
    worst_draws = sorted(draws, key=lambda work: to_best_peer(draws[work]) or 0)[:WORST_DRAWS]
    return [*lines, "", "The worst draws:", "", *table(FIELD, {work: draws[work] for work in worst_draws})]


def summary(by_gpu: dict[str, dict[str, Rows]]) -> list[str]:
    """For each section, the range of ratios to the best peer, and the worst row on any GPU."""
    lines = [f"| against the fastest peer | {' | '.join(by_gpu)} | the worst row |"]
    lines.append("| --- |" + " ---: |" * len(by_gpu) + " --- |")
    for section in dict.fromkeys([FIELD, *(section for sections in by_gpu.values() for section in sections)]):
        ranked = [_worst_first(sections.get(section, {})) for sections in by_gpu.values()]
        if any(ranked):
            _, worst = min(rows[0] for rows in ranked if rows)
            lines.append(f"| {section} | {' | '.join(map(_range_of, ranked))} | {worst} |")
    return lines


def _worst_first(rows: Rows) -> list[tuple[float, str]]:
    return sorted((ratio, work) for work, row in rows.items() if "gpuprims" in row and (ratio := to_best_peer(row)))


def _range_of(ranked: list[tuple[float, str]]) -> str:
    losses = sum(round(ratio, 2) < 1 for ratio, _ in ranked)  # as the tables show it
    return f"{ranked[0][0]:.2f}x to {number(ranked[-1][0])}x; {losses} of {len(ranked)} lose" if ranked else ""


def render() -> None:
    machines, fields, by_gpu, lines = {}, {}, {}, []
    for path in sorted(RESULTS.glob("*.json"), reverse=True):
        saved = json.loads(path.read_text())
        lines += ["", f"## {saved['machine']}"]
        short_name = " ".join(saved["machine"].removeprefix("NVIDIA ").split()[:2])
        compared = (rows for section, rows in saved["sections"].items() if section not in UNITS)
        machines[short_name] = {work: row for rows in compared for work, row in rows.items()}
        if FIELD in saved["sections"]:
            fields[short_name] = saved["sections"][FIELD]
        if saved["machine"].startswith("NVIDIA"):
            by_gpu[short_name] = saved["sections"]
        for section, rows in sorted(saved["sections"].items(), key=lambda pair: pair[0] != FIELD):
            where = f" ({saved['processor']})" if section == "Host arrays" else ""
            lines += [
                "",
                f"### {section}{where}",
                "",
                *(field_tables(rows) if section == FIELD else table(section, rows)),
            ]
    (DOCS / "measurements.md").write_text(OPENING + "\n".join([*lines, ""]))
    title, _, rest = (DOCS / "performance.md").read_text().partition(SUMMARY_START)
    method = SUMMARY_STOP + rest.partition(SUMMARY_STOP)[2]
    (DOCS / "performance.md").write_text("\n".join([title + SUMMARY_START, "", *summary(by_gpu), "", method]))
    headlines.write(machines, fields)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        save(Path(argument))
    render()
