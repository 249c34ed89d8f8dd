"""Hold out each of a manifest's bearings in turn."""

import collections
from pathlib import Path
from typing import Any

from psrmoe.base.errors import InputError
from psrmoe.data.manifest_rows import read_rows
from psrmoe.data.spelling import unify_spelling


def bearing_folds(manifest: Path) -> list[dict[str, Any]]:
    """Each fold's config keys. A fold tests on one bearing of each class, and leaves it another.

    A class with only one bearing is split in time, and that bearing is never held out.
    """
    rows, _ = read_rows(manifest)
    for column in "label", "bearing":
        unify_spelling(rows, column)
    bearings: dict[str, set[str]] = collections.defaultdict(set)
    for line, row in rows.items():
        if row["label"] and not row["bearing"]:
            raise InputError(f"To hold out bearings, row {line} of {manifest} needs a `bearing`.")
        if row["label"]:
            bearings[row["label"]].add(row["bearing"])
    single = [label for label, own in bearings.items() if len(own) == 1]
    kept = {bearing for label in single for bearing in bearings.pop(label)}
    times, folds = collections.Counter[str](), []
    for first in sorted(set().union(*bearings.values()) - kept):
        if times[first]:
            continue
        held = {first}
        for own in bearings.values():
            for bearing in sorted(own - kept, key=lambda name: (times[name], name)):
                if not held & own and not any(
                    map((held | {bearing}).issuperset, bearings.values())
                ):
                    held.add(bearing)
        times.update(held)
        folds.append(
            {"data.test_bearings": tuple(sorted(held)), "data.split_in_time": tuple(single)}
        )
    if not folds:
        raise InputError(f"No class in {manifest} has two bearings, so none can be held out.")
    return folds
