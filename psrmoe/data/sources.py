"""The recordings that a user points at: files, folders of them, and manifests."""

import dataclasses
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from psrmoe.base.errors import InputError, listing
from psrmoe.base.files import csv_text, is_text
from psrmoe.data import manifest_rows
from psrmoe.data.table import DATA_SETS
from psrmoe.reading import formats, recording

log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Source:
    path: Path
    channel: str | None = None
    rate_hz: float | None = None
    rpm: float | None = None
    label: str = ""  # A manifest's, or the subfolder that the file was found in
    problem: str | None = None  # What is wrong with its row in a manifest
    orders: Mapping[str, float] = dataclasses.field(default_factory=dict)

    def read(self, trained_on: str = "") -> recording.Recording:
        """A model that was trained on a public data set reads that set's files as it did then."""
        if self.problem:
            raise InputError(self.problem)
        usual = DATA_SETS[trained_on].usual_channels(self.path) if trained_on in DATA_SETS else ()
        return recording.read(self.path, self.channel, self.rate_hz, usual)


def _may_be_recording(path: Path) -> bool:
    notes = re.match(r"readme|licen[cs]e|sha\d*sums", path.name, re.IGNORECASE)
    return formats.is_named_as_recording(path) and not notes and not manifest_rows.is_manifest(path)


def _walk(folder: Path, around: tuple[Path, ...] = ()) -> Iterator[Path | OSError]:
    """Every file under `folder` but hidden ones, through links too, or why it cannot be listed."""
    if (real := folder.resolve()) in around:
        log.warning(f"Not followed, as it leads back to a folder around it: {folder}")
        return
    try:
        inside = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    except OSError as error:
        yield OSError(error.errno, error.strerror, str(folder))
        return
    for path in inside:
        yield from _walk(path, (*around, real)) if os.path.isdir(path) else [path]


def _in_folder(folder: Path, common: Source) -> Iterator[Source]:
    found = list(_walk(folder))
    files = [path.relative_to(folder) for path in found if isinstance(path, Path)]
    for error in (error for error in found if isinstance(error, OSError)):
        problem = f"Cannot list the folder {error.filename}: {error.strerror}."
        yield Source(Path(error.filename), problem=problem)
    if not (recordings := [path for path in files if _may_be_recording(folder / path)]):
        yield dataclasses.replace(common, problem=f"The folder {folder} holds no recordings.")
    if others := sorted(map(str, set(files) - set(recordings))):
        log.warning(f"Not recordings, by their names: {listing(others)}")
    for path in recordings:
        label = path.parts[0] if len(path.parts) > 1 else ""
        yield dataclasses.replace(common, path=folder / path, label=label)


def of_row(manifest: Path, line: int, row: dict[str, str], common: Source) -> Source:
    """A row's own cells come first, and the flags in `common` fill the empty ones."""
    try:
        file, channel, rate_hz, rpm = manifest_rows.parse_row(manifest.parent, row)
        orders = manifest_rows.parse_orders(row) or common.orders
    except InputError as error:
        return Source(manifest.parent / row["path"], problem=f"Row {line} of {manifest}: {error}")
    channel, rate_hz = channel or common.channel, rate_hz or common.rate_hz
    return Source(file, channel, rate_hz, rpm or common.rpm, row["label"], orders=orders)


def _in_manifest(path: Path, common: Source) -> Iterator[Source]:
    rows, notes = manifest_rows.read_rows(path, required=("path",))
    for note in notes:
        log.warning(note)
    if not rows:
        yield dataclasses.replace(common, problem=f"The manifest {path} lists no recordings.")
    yield from (of_row(path, line, row, common) for line, row in rows.items())


def find(
    paths: Sequence[Path],
    channel: str | None,
    rate_hz: float | None,
    rpm: float | None,
    orders: Mapping[str, float] | None = None,
) -> list[Source]:
    """Every recording in `paths`, in order. Folders are searched at any depth."""
    sources: list[Source] = []
    for path in paths:
        common = Source(path, channel, rate_hz, rpm, orders=orders or {})
        if path.is_dir():
            sources += _in_folder(path, common)
        elif manifest_rows.is_manifest(path):
            sources += _in_manifest(path, common)
        else:
            sources.append(common)
    return sources


def draft_manifest(sources: Sequence[Source], out: Path) -> str:
    """Write a manifest in which each subfolder is a class. Returns what is left to do."""
    if os.path.lexists(out):
        raise InputError(f"{out} exists, and may hold your edits. Give --draft another name.")
    if broken := [source.problem for source in sources if source.problem]:
        raise InputError(broken[0])
    rows: list[Sequence[object]] = [manifest_rows.COLUMNS]
    todo = []
    for source in sources:
        rate_hz = source.rate_hz
        try:
            rate_hz = source.read().rate_hz
        except InputError as error:
            todo.append(str(error))
        path = Path(os.path.relpath(source.path.resolve(), out.parent.resolve())).as_posix()
        if not is_text(path + source.label):
            todo.append(f"Left out {source.path}: its name is not UTF-8. Rename it, and add it.")
            continue
        rate, rpm = (f"{x:.10g}" if x else "" for x in (rate_hz, source.rpm))
        rows.append([path, source.label, rate, source.channel, "", "", rpm])
    with out.open("x", encoding="utf-8", newline="") as file:
        file.write(csv_text(rows))
    if unlabelled := sum(not source.label for source in sources):
        todo.append(f"{unlabelled} are in no subfolder, so they need a label.")
    todo.append("Fill in `bearing`, so that the model is tested on bearings that it has not met.")
    return "\n  ".join([f"Wrote {out}, with {len(rows) - 1} recordings.", *todo])
