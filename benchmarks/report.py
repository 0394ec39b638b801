"""Writes the tables in docs/performance.md, and the README's headlines, from benchmarks/results/.

    python benchmarks/report.py [run.json]

Given pytest-benchmark's JSON of a run, it first saves that run's rows over the same machine's earlier ones.
"""

import json
import re
import sys
from pathlib import Path

import headlines

RESULTS = Path(__file__).parent / "results"
PAGE = Path(__file__).parents[1] / "docs" / "performance.md"
MARKER = "<!-- `make bench` writes everything below this line. -->"
UNITS = {"Small arrays": ("µs", 1e6), "First call": ("s", 1)}


def save(run: Path) -> None:
    for row in (benchmark["extra_info"] for benchmark in json.loads(run.read_text())["benchmarks"]):
        path = RESULTS / (re.sub(r"\W+", "-", row["machine"]).strip("-").lower() + ".json")
        saved = json.loads(path.read_text()) if path.exists() else {"machine": row["machine"], "sections": {}}
        if row["section"] == "Host arrays":
            saved["processor"] = row["processor"]
        seconds = {name: float(f"{value:.4g}") for name, value in row["seconds"].items()}
        saved["sections"].setdefault(row["section"], {})[row["work"]] = seconds
        RESULTS.mkdir(exist_ok=True)
        path.write_text(re.sub(r"\n {4,}|\n {3}(?=})", " ", json.dumps(saved, indent=1)) + "\n")


def number(value: float) -> str:
    return f"{value:.3g}" if value < 999 else f"{value:.0f}"


def table(section: str, rows: dict[str, dict[str, float]]) -> list[str]:
    unit, scale = UNITS.get(section, ("ms", 1e3))
    timed = dict.fromkeys(name for seconds in rows.values() for name in seconds if name != "copy")
    names = sorted(timed, key=lambda name: name != "gpuprims")
    lines = []
    for work, seconds in rows.items():
        cells = {"work": work} | {f"{n} ({unit})": number(seconds[n] * scale) if n in seconds else "" for n in names}
        if "gpuprims" in seconds:
            peers = [value for name, value in seconds.items() if name not in ("gpuprims", "copy")]
            cells["to best peer"] = f"{min(peers) / seconds['gpuprims']:.2f}x" if peers else ""
        if any("copy" in row for row in rows.values()):
            cells["of copy"] = f"{seconds['copy'] / seconds['gpuprims']:.0%}" if "copy" in seconds else ""
        lines.append(f"| {' | '.join(cells.values())} |")
    return [f"| {' | '.join(cells)} |", "| --- |" + " ---: |" * (len(cells) - 1), *lines]


def render() -> None:
    machines = {}
    lines = [PAGE.read_text().partition(MARKER)[0] + MARKER]
    for path in sorted(RESULTS.glob("*.json"), reverse=True):
        saved = json.loads(path.read_text())
        lines += ["", f"## {saved['machine']}"]
        short_name = " ".join(saved["machine"].removeprefix("NVIDIA ").split()[:2])
        compared = (rows for section, rows in saved["sections"].items() if section != "First call")
        machines[short_name] = {work: row for rows in compared for work, row in rows.items()}
        for section, rows in saved["sections"].items():
            where = f" ({saved['processor']})" if section == "Host arrays" else ""
            lines += ["", f"### {section}{where}", "", *table(section, rows)]
    PAGE.write_text("\n".join(lines) + "\n")
    headlines.write(machines)


if __name__ == "__main__":
    for argument in sys.argv[1:]:
        save(Path(argument))
    render()
