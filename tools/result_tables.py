"""Write the tables of docs/results.md from docs/results.csv.

    python tools/result_tables.py [STUDY/report/results.csv]

Given a report's results.csv, it first takes that file's rows into docs/results.csv. In the page, a
comment stands above each table:

    <!-- results: SWEEP ; TASK ; MODEL ; COLUMN COLUMN ... -->

The first three are regular expressions that choose the rows. A column is a field of the CSV and a
level of noise, as in accuracy:none or psnr:white:-6.
"""

import argparse
import csv
import re
from collections.abc import Sequence
from pathlib import Path

from psrmoe.base.files import write_text
from psrmoe.studies.summary import level_name

DOCS = Path(__file__).parents[1] / "docs"
PAGE, RESULTS = DOCS / "results.md", DOCS / "results.csv"
Row = dict[str, str]
_CHOSEN_BY = ("sweep", "task", "model")
_HEADINGS = {
    "accuracy": "{}",
    "accuracy_paper": "Paper, {}",
    "difference": "Difference at {}",
    "psnr": "PSNR at {}",
    "psnr_paper": "Paper's PSNR",
    "stable_weight": "Stable weight, {}",
    "u": "`u`, {}",
}


def read(path: Path) -> list[Row]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def merged(old: Sequence[Row], new: Sequence[Row]) -> list[Row]:
    """A table that was made again replaces the old one whole, as its rows refer to its first."""
    replaced = {(row["sweep"], row["task"]) for row in new}
    return [*(row for row in old if (row["sweep"], row["task"]) not in replaced), *new]


def _cell(row: Row | None, field: str) -> str:
    if not row or not row[field]:
        return ""
    value = float(row[field])
    if field == "difference":
        interval = float(row["difference_interval"])
        return f"{value:+.2f} ± {interval:.2f}{' ≈' * (abs(value) <= interval)}"
    spread = row.get(f"{field}_std")
    return f"{value:.2f}" + (f" ± {float(spread):.2f}" if spread else "")


def _column(text: str) -> tuple[str, str, float | None]:
    field, noise, *snr_db = text.split(":")
    return field, noise, float(snr_db[0]) if snr_db else None


def table(rows: Sequence[Row], spec: str) -> str:
    *patterns, names = (part.strip() for part in spec.split(";"))
    models: dict[tuple[str, str], dict[tuple[str, float | None], Row]] = {}
    for row in rows:
        if all(re.search(p, row[key]) for key, p in zip(_CHOSEN_BY, patterns, strict=True)):
            level = row["noise"], float(row["snr_db"]) if row["snr_db"] else None
            models.setdefault((row["task"], row["model"]), {})[level] = row
    if not models:
        raise ValueError(f"No row of {RESULTS.name} fits: {spec}")
    columns = list(map(_column, names.split()))
    header = ["Task", "Model", "Seeds"]
    header += [_HEADINGS[field].format(level_name(db, noise)) for field, noise, db in columns]
    lines, last = [header, ["---"] * len(header)], None
    for (task, model), levels in models.items():
        name, last = task.rpartition(": ")[2] * (task != last), task
        cells = (_cell(levels.get((noise, db)), field) for field, noise, db in columns)
        lines.append([name, model, next(iter(levels.values()))["seeds"], *cells])
    first = len({task for task, _ in models}) == 1
    return "".join(f"| {' | '.join(line[first:])} |\n" for line in lines)


def updated(page: str, rows: Sequence[Row]) -> str:
    marked = r"(<!-- results: (.*) -->\n)(?:\n(?:\|.*\n)+)?"
    return re.sub(marked, lambda found: f"{found[1]}\n{table(rows, found[2])}", page)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path, nargs="?")
    rows = read(RESULTS)
    if path := parser.parse_args().results:
        rows = merged(rows, read(path))
        with RESULTS.open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(rows[-1]), lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    write_text(PAGE, updated(PAGE.read_text(encoding="utf-8"), rows))


if __name__ == "__main__":
    main()
