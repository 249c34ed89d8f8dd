"""Verdicts as a table for the terminal, or as CSV."""

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Sequence

from psrmoe.base.files import csv_text
from psrmoe.serving.verdicts import Result, percent

_CLASSES_IN_TABLE = 3
Form = Callable[[Sequence[Result]], str]


def show(results: Sequence[Result], options: Namespace, table: Form, csv: Form) -> int:
    """Print in the form that the flags ask for. The status is 1 if any result is an error."""
    if options.json:
        print(json.dumps(results, indent=1))
    elif options.csv:
        sys.stdout.write(csv(results).replace("\r\n", "\n"))
    else:
        print(table(results))
    return int(any("error" in result for result in results))


def findings_csv(results: Sequence[Result]) -> str:
    rows: list[list[object]] = [["file", "channel", "verdict", "also", "rpm", "evidence", "error"]]
    for result in results:
        evidence = result.get("evidence", {})
        reasons = "; ".join(evidence.get("also", ())), evidence.get("rpm"), evidence.get("text")
        rows.append(
            [*map(result.get, ("file", "channel", "verdict")), *reasons, result.get("error")]
        )
    return csv_text(rows)


def states_csv(results: Sequence[Result]) -> str:
    keys = "file", "machine", "bearing", "time", "state", "score", "reason", "velocity_mm_s"
    rows: list[list[object]] = [[*keys, "verdict", "evidence", "error"]]
    for result in results:
        evidence = result.get("verdict"), result.get("evidence", {}).get("text")
        rows.append([*map(result.get, keys), *evidence, result.get("error")])
    return csv_text(rows)


def findings_table(results: Sequence[Result]) -> str:
    lines = []
    for result in results:
        evidence = result.get("evidence", {})
        speed = f", at {evidence['rpm']:.0f} rpm" if evidence.get("rpm") else ""
        notes = result.get("error"), evidence.get("text"), result.get("plot")
        lines.append(f"{result['file']}: {result.get('verdict', 'error')}{speed}")
        lines += [f"    {note}" for note in notes if note]
    return "\n".join(lines)


def as_csv(results: Sequence[Result], labels: Sequence[str]) -> str:
    keys = ("file", "channel", "verdict", "confidence", "windows", "rate_hz", "reason", "error")
    rows: list[list[object]] = [
        [*keys, "evidence", *(f"p({x})" for x in labels), "dropout_seconds"]
    ]
    for result in results:
        evidence, probabilities = result.get("evidence", {}), result.get("probabilities", {})
        cells = [*map(result.get, keys), evidence.get("text"), *map(probabilities.get, labels)]
        rows.append([*cells, result.get("dropout_seconds")])
    return csv_text(rows)


def _cells(result: Result) -> list[str]:
    if "verdict" not in result:
        return [f"{result['rate_hz']:g} Hz", f"{result['seconds']:.2f} s"]
    ranked = sorted(result["probabilities"].items(), key=lambda item: -item[1])[:_CLASSES_IN_TABLE]
    return [
        result["verdict"],
        "-" if "reason" in result else percent(result["confidence"]),
        str(result["windows"]),
        ", ".join(f"{label} {probability:.3f}" for label, probability in ranked),
    ]


def as_table(results: Sequence[Result]) -> str:
    """One line a file. Its error, its reason for `unknown` and its evidence follow, indented."""
    good = [result for result in results if "error" not in result]
    judged = any("verdict" in result for result in good)
    header = [
        "file",
        *(("verdict", "confidence", "windows", "likeliest") if judged else ("rate", "length")),
    ]
    rows = [[r["file"], "error"] if "error" in r else [r["file"], *_cells(r)] for r in results]
    widths = [
        max(len(row[i]) for row in [header, *rows] if i < len(row)) for i in range(len(header))
    ]

    def line(cells: list[str]) -> str:
        return "  ".join(map(str.ljust, cells, widths)).rstrip()

    lines = [line(header)] if good else []
    for row, result in zip(rows, results, strict=True):
        reason = result.get("reason") and f"Unknown, as {result['reason']}."
        notes = (
            result.get("error"),
            reason,
            (silent := result.get("dropout_seconds")) and f"Left out {silent:.3g} s of dropouts.",
            result.get("evidence", {}).get("text"),
            result.get("plot"),
        )
        lines += [line(row), *(f"    {note}" for note in notes if note)]
    return "\n".join(lines)
