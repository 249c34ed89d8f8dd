"""The workdir's database: each file's features, the rows that were seen, and the plots.

SQLite's transactions let a kill come at any point. A lock makes a second run wait for the first.
"""

import contextlib
import dataclasses
import json
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from psrmoe.base.errors import DamagedError, InputError
from psrmoe.monitoring.features import Features

FORMAT_VERSION = 1
FILE = "history.sqlite"
_APPLICATION = 0x7073726D  # "psrm"
_TABLES = f"""
BEGIN;
-- A file that changes gets a new entry, as rows that have left the manifest may need the old one.
CREATE TABLE files (
    id INTEGER PRIMARY KEY, name TEXT, stamp TEXT, features TEXT, spectrum BLOB,
    bearing TEXT, evidence TEXT
);
CREATE TABLE rows (number INTEGER PRIMARY KEY, key TEXT UNIQUE, facts TEXT, file INTEGER);
CREATE TABLE notes (name TEXT PRIMARY KEY, tag TEXT, content BLOB);
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Reading(NamedTuple):
    """One channel of one version of a file"""

    name: str  # Its path and channel
    stamp: str  # Its size and time of change, and the rate that it was read at
    features: Features
    bearing: str  # The speed and the orders that the evidence is for
    evidence: dict[str, Any] | None


class History:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self.commit = database, database.commit

    def readings(self) -> dict[int, Reading]:
        """The oldest first"""
        found = {}
        for number, name, stamp, features, spectrum, bearing, evidence in self._database.execute(
            "SELECT * FROM files ORDER BY id"
        ):
            whole = Features(**json.loads(features), spectrum_db=np.frombuffer(spectrum, "<f4"))
            found[number] = Reading(name, stamp, whole, bearing, json.loads(evidence))
        return found

    def add_reading(self, reading: Reading) -> int:
        features = dataclasses.asdict(reading.features)
        spectrum = features.pop("spectrum_db").astype("<f4").tobytes()
        name, stamp, _, bearing, evidence = reading
        values = name, stamp, json.dumps(features), spectrum, bearing, json.dumps(evidence)
        added = self._database.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?, ?, ?)", values)
        return added.lastrowid or 0

    def rows(self) -> dict[str, tuple[int, str, int]]:
        """By its key: each row's number, its facts, and its reading's number."""
        found = self._database.execute("SELECT key, number, facts, file FROM rows ORDER BY number")
        return {key: (number, facts, file) for key, number, facts, file in found}

    def put_row(self, number: int | None, key: str, facts: str, file: int) -> int:
        values = number, key, facts, file
        return (
            self._database.execute("REPLACE INTO rows VALUES (?, ?, ?, ?)", values).lastrowid or 0
        )

    def drop_row(self, key: str) -> None:
        self._database.execute("DELETE FROM rows WHERE key = ?", [key])

    def note(self, name: str) -> tuple[Any, Any]:
        """A tag and its content, or else two Nones."""
        found = self._database.execute("SELECT tag, content FROM notes WHERE name = ?", [name])
        return found.fetchone() or (None, None)

    def put_note(self, name: str, tag: str | None, content: bytes = b"") -> None:
        self._database.execute("REPLACE INTO notes VALUES (?, ?, ?)", (name, tag, content))


def _prepare(database: sqlite3.Connection, path: Path) -> None:
    if not database.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
        database.executescript(_TABLES)
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if application != _APPLICATION:
        raise InputError(f"{path} is not a psrmoe history. Give --workdir another folder.")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this psrmoe reads up to {FORMAT_VERSION}. "
            "Upgrade psrmoe."
        )


@contextlib.contextmanager
def opened(workdir: Path) -> Iterator[History]:
    if workdir.exists() and not workdir.is_dir():
        raise InputError(f"{workdir} is a file. Give --workdir a folder.")
    workdir.mkdir(parents=True, exist_ok=True)
    path = workdir / FILE
    try:
        with (
            filelock.FileLock(workdir / ".lock"),
            contextlib.closing(sqlite3.connect(path)) as database,
        ):
            _prepare(database, path)
            yield History(database)
            database.commit()
    except sqlite3.OperationalError as error:
        raise InputError(f"Cannot use {path}: {error}.") from None
    except (sqlite3.DatabaseError, json.JSONDecodeError) as error:
        raise DamagedError(
            f"{path} is damaged: {error}. Restore it from a backup. Or else move it away, and the "
            "history starts again from the files that are left."
        ) from None
