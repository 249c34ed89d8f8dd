"""Load a task on a public data set, preparing in the cache the parts that it needs."""

import dataclasses
import hashlib
import json
import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path
from types import ModuleType

import filelock

from psrmoe import runtime
from psrmoe.data import cwru, download, jnu, pu
from psrmoe.data.dataset import Dataset, Example, file_hash
from psrmoe.errors import InputError

log = logging.getLogger(__name__)


def _hashes(file: download.RemoteFile, path: Path, notes: list[str]) -> dict[str, str]:
    if path.is_dir():
        return {member.name: file_hash(member) for member in sorted(path.rglob("*.mat"))}
    if not file.matches(path):
        notes.append(file.name)
    return {file.name: file_hash(path)}


def _read_part(source: ModuleType, part: str, hashes: dict[str, str]) -> tuple[list, list[str]]:
    """A part's examples and notes. It is prepared once for each content of its files."""
    import tensorflow_datasets as tfds

    from psrmoe.data import builders

    tfds.disable_progress_bar()
    folder = runtime.cache_dir() / "prepared"
    folder /= hashlib.sha256(json.dumps(hashes, sort_keys=True).encode()).hexdigest()[:16]

    def read() -> tuple[list, list[str]]:
        builder = builders.BUILDERS[source](config=part, data_dir=folder)
        builder.prepare()
        return builder.examples(), builder.info.metadata["notes"]

    with filelock.FileLock(folder.with_suffix(".lock")), runtime.quiet_stdout():
        if folder.exists():
            try:
                return read()
            except Exception:  # TFDS and its file formats raise nearly anything for a damaged file.
                shutil.rmtree(folder)
        return read()


def _load(
    source: ModuleType,
    parts: Sequence[str],
    labels: tuple[str, ...],
    select: Callable[[Example], Example | None] = lambda example: example,
) -> Dataset:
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
    name = source.__name__.rpartition(".")[2]
    return Dataset(name, labels, source.RATE_HZ, tuple(examples), hashes, tuple(notes))


def load_cwru(loads: Sequence[int], classes: int = 10) -> Dataset:
    """Ten classes, or four: each fault type, with its three sizes as three bearings."""
    label_of = {name: name if classes == 10 else name.split()[0] for name in cwru.FIRST_FILE}
    return _load(
        cwru,
        [cwru.PARTS[load] for load in sorted(set(loads))],
        tuple(dict.fromkeys(label_of.values())),
        lambda example: dataclasses.replace(example, label=label_of[example.label]),
    )


def load_jnu() -> Dataset:
    return _load(jnu, jnu.PARTS, jnu.LABELS)


def load_pu(classes: int, conditions: Sequence[str] = ()) -> Dataset:
    """The task with 3 or 14 classes, under `conditions` or else the task's own."""
    task = pu.TASKS[classes]
    label_of = {code: label for label, codes in task.classes.items() for code in codes}

    def select(example: Example) -> Example | None:
        if example.condition not in (conditions or task.conditions):
            return None
        held_out = pu.recording_number(example) == task.test_recording
        return dataclasses.replace(example, label=label_of[example.bearing], held_out=held_out)

    return _load(pu, list(label_of), tuple(task.classes), select)
