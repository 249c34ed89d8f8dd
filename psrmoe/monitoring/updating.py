"""Bring the history up to date with a manifest, reading only the files that are new or changed."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from psrmoe.base.errors import InputError
from psrmoe.data.sources import Source
from psrmoe.monitoring import features
from psrmoe.monitoring.history import History, Reading
from psrmoe.monitoring.rows import Row
from psrmoe.monitoring.times import Time
from psrmoe.serving import physical

_KEPT = "path", "machine", "bearing", "time", "healthy", "condition", "rpm", "unit_text"
_COMMIT_EVERY_S = 1
_ALONE_S = 1.5  # Less work than this does not pay for starting more processes.
_BYTES_AT_ONCE = 400e6  # Of the files that are read at the same time
Job = tuple[Source, str, str, str]  # With its reading's name, stamp and bearing


def _version(path: Path) -> list[int] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError, PermissionError, ValueError):
        return None
    return [status.st_size, status.st_mtime_ns]


def _read(source: Source, name: str, stamp: str, bearing: str) -> Reading | str:
    """Or else, why it cannot be read."""
    try:
        recording, evidence = source.read(), None
        measured = features.measure(recording.samples, recording.rate_hz)
        if source.orders and measured.samples:
            signal = recording.samples, recording.rate_hz
            evidence = physical.diagnose(*signal, source.rpm, source.orders).evidence
    except (InputError, OSError) as error:
        return str(error)
    return Reading(name, stamp, measured, bearing, evidence)


def _read_all(jobs: Sequence[Job]) -> Iterator[Reading | str]:
    """In order. The first few show whether the rest are worth a process on each core."""
    started = time.monotonic()
    for done, job in enumerate(jobs, 1):
        yield _read(*job)
        if done == 1:  # It also paid for imports.
            started = time.monotonic()
        elif done > 3 and (time.monotonic() - started) * (len(jobs) - done) > 2 * _ALONE_S * done:
            import joblib

            largest = max((json.loads(stamp)[0] or [1])[0] for _, _, stamp, _ in jobs)
            workers = max(1, min(joblib.cpu_count(), 8, int(_BYTES_AT_ONCE / max(largest, 1))))
            pool = joblib.Parallel(workers, return_as="generator")
            yield from pool(joblib.delayed(_read)(*job) for job in jobs[done:])
            return


def _job(row: Row, source: Source) -> Job:
    name, stamp = [row.path, source.channel], [_version(source.path), source.rate_hz]
    bearing = [source.rpm, source.orders] if source.orders else None
    return source, json.dumps(name), json.dumps(stamp), json.dumps(bearing)


def _key(row: Row) -> str:
    return json.dumps([*row.point, row.path, row.time and row.time.value])


def _former(
    history: History,
    readings: dict[int, Reading],
    files: dict[Row, int],
    new: set[Row],
    folder: Path,
) -> Iterator[Row]:
    """The rows that have left the manifest along with their files.

    One whose file is still there was taken out on purpose. Others were only edited or renamed.
    """
    listed, used = set(map(_key, files)), set(files.values())
    renamed = {(row.point, row.time, row.features.digest) for row in new if row.features}
    for key, (number, facts, file) in history.rows().items():
        if key in listed:
            continue
        known, reading = json.loads(facts), readings[file]
        known["time"] = known["time"] and Time(*known["time"])
        row = Row(**known, features=reading.features, evidence=reading.evidence, number=number)
        unchanged = _version(folder / row.path) == json.loads(reading.stamp)[0]
        if unchanged or file in used or (row.point, row.time, reading.features.digest) in renamed:
            history.drop_row(key)
        else:
            yield row


def update(history: History, rows: Sequence[Row], folder: Path) -> list[Row]:
    """Give each row its features or its error. Returns the rows that only the history has."""
    readings, stored = history.readings(), history.rows()
    exact = {(r.name, r.stamp, r.bearing): number for number, r in readings.items()}
    latest = {r.name: number for number, r in readings.items()}
    jobs = {row: _job(row, row.source) for row in rows if row.source and not row.error}
    gone = {row for row, job in jobs.items() if job[1] in latest and not json.loads(job[2])[0]}
    new = {job[1:]: job for row, job in jobs.items() if row not in gone and job[1:] not in exact}
    errors, committed = {}, time.monotonic()
    for identity, reading in zip(new, _read_all(list(new.values())), strict=True):
        if isinstance(reading, str):
            errors[identity] = reading
            continue
        exact[identity] = number = history.add_reading(reading)
        readings[number] = reading
        if time.monotonic() - committed > _COMMIT_EVERY_S:
            history.commit()
            committed = time.monotonic()
    files, added = {}, {row for row in jobs if _key(row) not in stored}
    for row, (_, name, stamp, bearing) in jobs.items():
        if error := errors.get((name, stamp, bearing)):
            row.error = error
            continue
        files[row] = file = latest[name] if row in gone else exact[name, stamp, bearing]
        row.features = readings[file].features
        row.evidence = readings[file].evidence if readings[file].bearing == bearing else None
        key, facts = _key(row), json.dumps({field: getattr(row, field) for field in _KEPT})
        if (before := stored.get(key, (None,)))[1:] != (facts, file):
            stored[key] = history.put_row(before[0], key, facts, file), facts, file
        row.number = stored[key][0]
    failed = {row.path for row in rows if row.error}  # They come back once they are mended.
    former = [r for r in _former(history, readings, files, added, folder) if r.path not in failed]
    history.commit()
    return former
