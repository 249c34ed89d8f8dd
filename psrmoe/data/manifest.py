"""A user's own recordings, listed in a CSV manifest."""

import collections
import dataclasses
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

import numpy as np

from psrmoe.data import text
from psrmoe.data.columns import LOWEST_RATE_HZ
from psrmoe.data.dataset import Dataset, Example, file_hash
from psrmoe.data.readers import FORMATS, read_recording
from psrmoe.edge import UNKNOWN, resample
from psrmoe.errors import InputError, suggestion
from psrmoe.files import unguarded

COLUMNS = ("path", "label", "rate", "channel", "bearing", "condition", "rpm")
Rows = dict[int, dict[str, str]]
_DELIMITERS = ",;\t|"
_HEAD_BYTES = 8192
_SPELLINGS = {"rate_hz": "rate", "rate_(hz)": "rate", "rate_[hz]": "rate", "sample_rate": "rate"}
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3}
_RPM = {"": 1.0, "rpm": 1.0, "1/min": 1.0}
_LOWEST_RPM = 10
# Above this correlation, two signals are one recording in another format, unit or precision.
_SAME = 0.99999


def _column_name(cell: str) -> str:
    name = "_".join(cell.lstrip("# ").casefold().split())
    return _SPELLINGS.get(name, name)


def _read_rows(path: Path, required: Sequence[str]) -> tuple[Rows, list[str]]:
    """Each row's cells by line number, and the header's unknown columns."""
    lines = text.read_text(path).splitlines(keepends=True)
    for delimiter in _DELIMITERS:
        rows = text.split_cells(lines, delimiter)
        headers = ([_column_name(cell) for cell in cells] for _, cells in rows)
        found = next(((i, h) for i, h in enumerate(headers) if set(required) <= set(h)), None)
        if found:
            break
    else:
        names = " and ".join(f"`{name}`" for name in required)
        raise InputError(
            f"it needs a header row with the column{'s' * (len(required) > 1)} {names}"
        )
    start, header = found
    if repeated := [name for name in COLUMNS if header.count(name) > 1]:
        raise InputError(f"it has two columns named `{repeated[0]}`")
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != rows[start][1]]
    if wide := [str(line) for line, cells in body if any(cells[len(header) :])]:
        raise InputError(
            f"row {', '.join(wide)} has more cells than the header. "
            f"Put quotes around a cell that holds {delimiter!r}"
        )
    blank = dict.fromkeys(COLUMNS, "")
    return (
        {
            line: blank | dict(zip(header, map(unguarded, cells), strict=False))
            for line, cells in body
        },
        [name for name in header if name and name not in COLUMNS],
    )


def read_rows(path: Path, required: Sequence[str] = ("path", "label")) -> tuple[Rows, list[str]]:
    """Each row's cells by line number, and what the user should know."""
    try:
        rows, unknown_columns = _read_rows(path, required)
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read the manifest {path}: {error}.") from None
    return rows, [f"Ignored the column {c!r}.{suggestion(c, COLUMNS)}" for c in unknown_columns]


def is_manifest(path: Path) -> bool:
    """Whether a row near the top has the cell `path`, alone or with another of the columns."""
    if path.suffix.lower() in FORMATS or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:  # The names are ASCII in every encoding, but for UTF-16's zeros.
        head = re.sub(rb"[^ -~\t\r\n]|\"", b"", file.read(_HEAD_BYTES)).decode()
    rows = (
        set(map(_column_name, re.split(f"[{_DELIMITERS}]", line))) - {""}
        for line in head.splitlines()
    )
    return any("path" in row and (len(row) == 1 or len(row & set(COLUMNS)) > 1) for row in rows)


def plain_spelling(name: str) -> str:
    """The same for names that differ only in letter case or spacing."""
    return " ".join(name.casefold().split())


def _unify_spelling(rows: Rows, column: str) -> list[str]:
    """Give cells that differ only in case or spacing their commonest spelling, and say so."""
    spellings = collections.defaultdict(list)
    for row in rows.values():
        row[column] = unicodedata.normalize("NFC", row[column])
        spellings[plain_spelling(row[column])].append(row)
    notes = []
    for group in spellings.values():
        counts = collections.Counter(row[column] for row in group)
        usual = counts.most_common(1)[0][0]
        for row in group:
            row[column] = usual
        if len(counts) > 1:
            notes.append(f"Read {' and '.join(map(repr, counts))} as one {column}.")
    return notes


@dataclasses.dataclass(frozen=True)
class _Entry:
    line: int
    example: Example
    rate_hz: float
    path: str


def parse_row(
    folder: Path, row: dict[str, str]
) -> tuple[Path, str | None, float | None, float | None]:
    """A row's file, channel, rate and speed."""
    if not row["path"]:
        raise InputError("It has no path.")
    numbers = {}
    for name, units, least in ("rate", _HERTZ, LOWEST_RATE_HZ), ("rpm", _RPM, _LOWEST_RPM):
        try:
            numbers[name] = text.parse_quantity(row[name], units, least) if row[name] else None
        except InputError as error:
            raise InputError(f"The {name} {error}.") from None
    file = folder / PureWindowsPath(row["path"]).as_posix()
    return file, row["channel"] or None, numbers["rate"], numbers["rpm"]


def _read_entry(folder: Path, line: int, row: dict[str, str]) -> _Entry:
    file, channel, rate_hz, rpm = parse_row(folder, row)
    if plain_spelling(row["label"]) == UNKNOWN:
        raise InputError(
            f"{row['label']!r} is the verdict for a file unlike the training data, not a class. "
            "Rename it, or empty the cell to leave the row out."
        )
    recording = read_recording(file, channel, rate_hz)
    if np.ptp(recording.samples) == 0:
        raise InputError(f"{row['path']} is constant: it holds no vibration.")
    which = f", channel {channel}" if channel else ""
    example = Example(
        name=f"{row['path']} (row {line}{which})",
        samples=recording.samples,
        label=row["label"],
        source=file_hash(file),
        bearing=row["bearing"],
        condition=row["condition"],
        rpm=rpm,
    )
    return _Entry(line, example, recording.rate_hz, row["path"])


def _repeats(entries: list[_Entry]) -> dict[int, _Entry]:
    """For each line that repeats a recording, the entry that first listed it."""
    by_length = collections.defaultdict(list)
    for entry in entries:
        by_length[len(entry.example.samples)].append(entry)
    repeats = {}
    for length, group in by_length.items():
        probes = np.stack([e.example.samples[:: 1 + length // 4096] for e in group]).astype(float)
        probes -= probes.mean(axis=1, keepdims=True)
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-300)
        for i, entry in enumerate(group):
            if len(same := np.flatnonzero(probes[:i] @ probes[i] > _SAME)):
                repeats[entry.line] = group[same[0]]
    return repeats


def load(path: Path, rate_hz: float | None = None, fewest_classes: int = 2) -> Dataset:
    """Read every labelled row, by default at their lowest rate. One error names all bad rows."""
    rows, notes = read_rows(path)
    if unlabelled := [str(line) for line, row in rows.items() if not row["label"]]:
        notes.append(f"Left out {len(unlabelled)} with no label: row {', '.join(unlabelled)}.")
    rows = {line: row for line, row in rows.items() if row["label"]}
    for column in "label", "bearing", "condition":
        notes += _unify_spelling(rows, column)

    entries, problems = [], []
    for line, row in rows.items():
        try:
            entries.append(_read_entry(path.parent, line, row))
        except InputError as error:
            problems.append(f"row {line}: {error}")
    repeats = _repeats(entries)
    for entry in entries:
        if first := repeats.get(entry.line):
            a, b = first.example, entry.example
            both = f"{b.name} is the same recording as {a.name}"
            if a.label != b.label:
                problems.append(f"{both}, under two labels: {b.label!r} and {a.label!r}.")
            notes.append(f"{both}, and is used once.")
    labels = tuple(sorted({row["label"] for row in rows.values()}))
    if not labels:
        problems.append("No row has a label.")
    elif len(labels) < fewest_classes:
        lines = ", ".join(map(str, rows))
        problems.append(f"There is only one class, {labels[0]!r} (row {lines}). Two are needed.")
    if problems:
        raise InputError("\n  ".join([f"The manifest {path} cannot be used:", *problems]))

    # Sorting by content makes the result independent of the order of the rows.
    entries = [e for e in entries if e.line not in repeats]
    entries.sort(key=lambda e: (e.example.label, e.example.samples[:256].tobytes()))
    whose = "the model's" if rate_hz else "the lowest"
    rate_hz = rate_hz or min(e.rate_hz for e in entries)
    if others := sum(e.rate_hz != rate_hz for e in entries):
        notes.append(f"Resampled {others} of {len(entries)} to {whose} rate, {rate_hz:g} Hz.")
    examples = tuple(
        dataclasses.replace(e.example, samples=resample(e.example.samples, e.rate_hz, rate_hz))
        for e in entries
    )
    hashes = {e.path: e.example.source for e in entries}
    return Dataset("own", labels, rate_hz, examples, hashes, tuple(notes))
