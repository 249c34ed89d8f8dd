"""From a user's own recordings, however they are given, to a data set."""

import collections
import dataclasses
import math
from collections.abc import Callable

import numpy as np

from psrmoe import edge
from psrmoe.base.errors import InputError, listing
from psrmoe.data import copies
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.spelling import plain_spelling, unify_spelling
from psrmoe.reading import Recording

NAMES = ("label", "bearing", "condition")
Names = dict[str, str]  # Those of one recording. One that is not known is empty.
# Above this correlation, two signals may be one recording in another format, unit or precision.
_SAME = 0.99999
_WIDEST_RATES = 1000
_RINGING = 16  # Samples into which a resampler's filter spreads the edge of a dropout


@dataclasses.dataclass(frozen=True)
class Item:
    example: Example
    rate_hz: float
    path: str  # Under which the run records its hash


def item(name: str, path: str, recording: Recording, names: Names, source: str) -> Item:
    if np.ptp(recording.samples) == 0:
        raise InputError(f"{path} is constant: it holds no vibration.")
    facts = {key: names[key] for key in NAMES}
    example = Example(name, recording.samples, source=source, rpm=recording.rpm, **facts)  # type: ignore[arg-type]
    return Item(example, recording.rate_hz, path)


def _repeats(items: dict[int, Item]) -> dict[int, int]:
    """For each number that repeats a recording, the one that first gave it."""
    signals = {number: own.example.samples for number, own in items.items()}
    by_length = collections.defaultdict(list)
    for number, samples in signals.items():
        by_length[len(samples)].append(number)
    repeats: dict[int, int] = {}
    for length, group in by_length.items():
        probes = np.stack([signals[n][:: 1 + length // 4096] for n in group]).astype(float)
        probes -= probes.mean(axis=1, keepdims=True)
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-300)
        for start in range(0, len(group), 512):
            alike = np.tril(probes[start : start + 512] @ probes[: start + 512].T, start - 1)
            for i in np.flatnonzero(alike.max(axis=1) > _SAME):
                number, first = group[start + i], group[alike[i].argmax()]
                first = repeats.get(first, first)
                # A spike or a tone can make up nearly all of a correlation.
                if copies.are_same(signals[first], signals[number]):
                    repeats[number] = first
    return repeats


def _at_rate(entry: Item, rate_hz: float) -> Example:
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


def assemble(
    rows: dict[int, Names],
    read: Callable[[int, Names], Item],
    unit: str,
    whole: str,
    rate_hz: float | None = None,
    fewest_classes: int = 2,
) -> Dataset:
    """`read` each labelled row, and bring all to `rate_hz` or else to their lowest rate.

    One error names all the bad rows. It calls each a `unit`, and all of them the `whole`.
    """
    notes = [note for key in NAMES for note in unify_spelling(rows, key)]
    if unlabelled := [str(number) for number, row in rows.items() if not row["label"]]:
        notes.append(f"Left out {len(unlabelled)} with no label: {unit} {listing(unlabelled)}.")
    rows = {number: row for number, row in rows.items() if row["label"]}
    items, problems = {}, []
    for number, row in rows.items():
        try:
            if plain_spelling(row["label"]) == edge.UNKNOWN:
                raise InputError(
                    f"{row['label']!r} is the verdict for a file unlike the training data, not a "
                    "class. Rename it, or give it no label to leave it out."
                )
            items[number] = read(number, row)
        except InputError as error:
            problems.append(f"{unit} {number}: {error}")
    for number, first in sorted(_repeats(items).items()):
        a, b = items[first].example, items.pop(number).example
        both = f"{b.name} is the same recording as {a.name}"
        if a.label != b.label:
            problems.append(f"{both}, under two labels: {b.label!r} and {a.label!r}.")
        notes.append(f"{both}, and is used once.")
    labels = tuple(sorted({row["label"] for row in rows.values()}))
    if not labels:
        problems.append(f"No {unit} has a label.")
    elif len(labels) < fewest_classes:
        numbers = listing([*map(str, rows)])
        problems.append(
            f"There is only one class, {labels[0]!r} ({unit} {numbers}). Two are needed."
        )
    whose = "the model's" if rate_hz else "the lowest"
    rate_hz = rate_hz or min((own.rate_hz for own in items.values()), default=1)
    problems += [
        f"{unit} {number}: Its rate, {own.rate_hz:g} Hz, is too far from {whose}, {rate_hz:g} Hz."
        for number, own in items.items()
        if not 1 / _WIDEST_RATES <= own.rate_hz / rate_hz <= _WIDEST_RATES
    ]
    if problems:
        raise InputError("\n  ".join([f"{whole} cannot be used:", *problems]))

    # Sorting by content makes the result independent of the order of the rows.
    kept = sorted(
        items.values(), key=lambda e: (e.example.label, e.example.samples[:256].tobytes())
    )
    if others := sum(own.rate_hz != rate_hz for own in kept):
        notes.append(f"Resampled {others} of {len(kept)} to {whose} rate, {rate_hz:g} Hz.")
    examples = tuple(_at_rate(own, rate_hz) for own in kept)
    hashes = {own.path: own.example.source for own in kept}
    return Dataset("own", labels, rate_hz, examples, hashes, tuple(notes))
