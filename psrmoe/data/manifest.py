"""A user's own recordings, listed in a CSV manifest."""

import collections
import dataclasses
import math
from pathlib import Path

import numpy as np

from psrmoe import edge
from psrmoe.data import copies
from psrmoe.data.dataset import Dataset, Example, file_hash
from psrmoe.data.manifest_rows import parse_row, plain_spelling, read_rows, unify_spelling
from psrmoe.errors import InputError, listing
from psrmoe.reading import read_recording

# Above this correlation, two signals may be one recording in another format, unit or precision.
_SAME = 0.99999
_WIDEST_RATES = 1000
_RINGING = 16  # Samples into which a resampler's filter spreads the edge of a dropout


@dataclasses.dataclass(frozen=True)
class _Entry:
    line: int
    example: Example
    rate_hz: float
    path: str


def _read_entry(folder: Path, line: int, row: dict[str, str]) -> _Entry:
    file, channel, rate_hz, rpm = parse_row(folder, row)
    if plain_spelling(row["label"]) == edge.UNKNOWN:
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
    repeats: dict[int, _Entry] = {}
    for length, group in by_length.items():
        probes = np.stack([e.example.samples[:: 1 + length // 4096] for e in group]).astype(float)
        probes -= probes.mean(axis=1, keepdims=True)
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-300)
        for start in range(0, len(group), 512):
            alike = np.tril(probes[start : start + 512] @ probes[: start + 512].T, start - 1)
            for i in np.flatnonzero(alike.max(axis=1) > _SAME):
                entry, first = group[start + i], group[alike[i].argmax()]
                first = repeats.get(first.line, first)
                # A spike or a tone can make up nearly all of a correlation.
                if copies.are_same(first.example.samples, entry.example.samples):
                    repeats[entry.line] = first
    return repeats


def _at_rate(entry: _Entry, rate_hz: float) -> Example:
    if entry.rate_hz == rate_hz:
        return entry.example
    samples, ratio = (
        edge.resample(entry.example.samples, entry.rate_hz, rate_hz),
        rate_hz / entry.rate_hz,
    )
    dropouts = tuple(
        (
            max(0, math.floor(a * ratio) - _RINGING),
            min(len(samples), math.ceil(b * ratio) + _RINGING),
        )
        for a, b in entry.example.find_dropouts()
    )
    return dataclasses.replace(entry.example, samples=samples, dropouts=dropouts)


def load(path: Path, rate_hz: float | None = None, fewest_classes: int = 2) -> Dataset:
    """Read every labelled row, by default at their lowest rate. One error names all bad rows."""
    rows, notes = read_rows(path)
    for column in "label", "bearing", "condition":
        notes += unify_spelling(rows, column)
    if unlabelled := [str(line) for line, row in rows.items() if not row["label"]]:
        notes.append(f"Left out {len(unlabelled)} with no label: row {listing(unlabelled)}.")
    rows = {line: row for line, row in rows.items() if row["label"]}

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
        lines = listing([*map(str, rows)])
        problems.append(f"There is only one class, {labels[0]!r} (row {lines}). Two are needed.")
    whose = "the model's" if rate_hz else "the lowest"
    rate_hz = rate_hz or min((e.rate_hz for e in entries if e.line not in repeats), default=1)
    problems += [
        f"row {e.line}: Its rate, {e.rate_hz:g} Hz, is too far from {whose}, {rate_hz:g} Hz."
        for e in entries
        if not 1 / _WIDEST_RATES <= e.rate_hz / rate_hz <= _WIDEST_RATES
    ]
    if problems:
        raise InputError("\n  ".join([f"The manifest {path} cannot be used:", *problems]))

    # Sorting by content makes the result independent of the order of the rows.
    entries = [e for e in entries if e.line not in repeats]
    entries.sort(key=lambda e: (e.example.label, e.example.samples[:256].tobytes()))
    if others := sum(e.rate_hz != rate_hz for e in entries):
        notes.append(f"Resampled {others} of {len(entries)} to {whose} rate, {rate_hz:g} Hz.")
    examples = tuple(_at_rate(entry, rate_hz) for entry in entries)
    hashes = {e.path: e.example.source for e in entries}
    return Dataset("own", labels, rate_hz, examples, hashes, tuple(notes))
