"""Load a task on a public data set, preparing in the cache the parts that it needs."""

import dataclasses
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock

from psrmoe.base import cache, progress
from psrmoe.base.errors import InputError
from psrmoe.data import download
from psrmoe.data.dataset import Dataset, Example, file_hash

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Published:
    """A public data set, as files that are downloaded and prepared part by part."""

    name: str
    description: str | None
    rate_hz: float
    parts: tuple[str, ...]
    files: Callable[[str], list[download.RemoteFile]]  # Of a part
    # From a part, its files' paths by name, and a list to which it can add notes
    examples: Callable[[str, dict[str, Path], list[str]], Iterator[Example]]


def _hashes(file: download.RemoteFile, path: Path, notes: list[str]) -> dict[str, str]:
    if path.is_dir():
        return {member.name: file_hash(member) for member in sorted(path.rglob("*.mat"))}
    if not file.matches(path):
        notes.append(file.name)
    return {file.name: file_hash(path)}


def _read_part(source: Published, part: str, hashes: dict[str, str]) -> tuple[list, list[str]]:
    """A part's examples and notes. It is prepared once for each content of its files."""
    import tensorflow_datasets as tfds

    from psrmoe.data import prepared

    tfds.disable_progress_bar()
    folder = cache.cache_dir() / "prepared"
    folder /= hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16]

    def read() -> tuple[list, list[str]]:
        builder = prepared.builder_class(source)(config=part, data_dir=folder)
        builder.prepare()
        return builder.examples(), builder.info.metadata["notes"]

    with filelock.FileLock(folder.with_suffix(".lock")), progress.quiet_stdout():
        if folder.exists():
            try:
                return read()
            except Exception:  # TFDS and its file formats raise nearly anything for a damaged file.
                shutil.rmtree(folder)
        return read()


def load(
    source: Published,
    parts: Sequence[str],
    labels: tuple[str, ...],
    select: Callable[[Example], Example | None] = lambda example: example,
) -> Dataset:
    """The examples of `parts`, each as `select` returns it, unless that is None."""
    paths = download.fetch([file for part in parts for file in source.files(part)])
    examples: list[Example] = []
    hashes: dict[str, str] = {}
    notes: list[str] = []
    altered: list[str] = []
    for part in parts:
        own: dict[str, str] = {}
        for file in source.files(part):
            own |= _hashes(file, paths[file.name], altered)
        found, part_notes = _read_part(source, part, own)
        if not (wanted := [*filter(None, map(select, found))]):
            raise InputError("\n  ".join([f"No recording can be read for {part}.", *part_notes]))
        examples += wanted
        hashes |= own
        notes += part_notes
    if altered:
        notes.append(f"Not the published files, by their hashes: {', '.join(altered)}.")
    # The length goes first, so that recording 2 comes before recording 10.
    examples.sort(
        key=lambda e: (labels.index(e.label), e.bearing, e.condition, len(e.name), e.name)
    )
    return Dataset(source.name, labels, source.rate_hz, tuple(examples), hashes, tuple(notes))
