"""Labelled recordings at one sample rate: what every source of data provides."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from psrmoe.physics.samples import dropouts


@dataclasses.dataclass(frozen=True, eq=False)
class Example:
    """One channel of one recording, with its class."""

    name: str
    samples: np.ndarray
    label: str
    source: str  # Channels recorded together share it, and stay on one side of a split.
    bearing: str = ""
    condition: str = ""
    rpm: float | None = None
    held_out: bool = False  # The data set itself reserves it for testing.
    dropouts: tuple[tuple[int, int], ...] | None = None  # As found before it was resampled

    def find_dropouts(self) -> Sequence[tuple[int, int]]:
        return dropouts(self.samples) if self.dropouts is None else self.dropouts


@dataclasses.dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    labels: tuple[str, ...]
    rate_hz: float
    examples: tuple[Example, ...]
    hashes: dict[str, str] = dataclasses.field(default_factory=dict)  # SHA-256, by file
    notes: tuple[str, ...] = ()  # What the user should know, such as rows left out.

    def digest(self) -> str:
        """A hash of all that can change a result. File names and locations are not in it."""
        digest = hashlib.sha256(json.dumps([self.labels, self.rate_hz]).encode())
        sources: dict[str, int] = {}
        for e in self.examples:
            source = sources.setdefault(e.source, len(sources))
            facts = [e.label, source, e.bearing, e.condition, e.held_out, len(e.samples)]
            digest.update(json.dumps(facts).encode())
            digest.update(np.ascontiguousarray(e.samples).data)
        return digest.hexdigest()


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    status = path.stat()
    return _hash_once(path, algorithm, status.st_size, status.st_ino, status.st_ctime_ns)


@functools.lru_cache(maxsize=256)
def _hash_once(path: Path, algorithm: str, *version: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()
