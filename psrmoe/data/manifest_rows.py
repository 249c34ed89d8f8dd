"""The rows of a CSV manifest, as people save one."""

import itertools
import os
import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath

from psrmoe.base.errors import InputError, suggestion
from psrmoe.base.files import unguarded
from psrmoe.data.spelling import plain_spelling
from psrmoe.physics.bearing import PARTS, checked_orders
from psrmoe.reading import formats, text
from psrmoe.reading.clocks import LOWEST_RATE_HZ

COLUMNS = ("path", "label", "rate", "channel", "bearing", "condition", "rpm")
# What `diagnose` and `monitor` also read
_KNOWN = (*COLUMNS, *map(str.lower, PARTS), "time", "machine", "unit")
Rows = dict[int, dict[str, str]]
_DELIMITERS = ",;\t|"
_HEAD_BYTES = 8192
_SPELLINGS = {"rate_hz": "rate", "rate_(hz)": "rate", "rate_[hz]": "rate", "sample_rate": "rate"}
_HERTZ = {"": 1.0, "hz": 1.0, "khz": 1e3}
_RPM = {"": 1.0, "rpm": 1.0, "1/min": 1.0}
_LOWEST_RPM = 10


def _column_name(cell: str) -> str:
    name = plain_spelling(cell).lstrip("# ").replace(" ", "_")
    return _SPELLINGS.get(name, name)


def _lists_a_file(line: str, delimiter: str, column: int, folder: Path) -> bool:
    cells = [cell.strip(' "\t\n') for cell in line.split(delimiter)]
    if column >= len(cells) or not (name := cells[column]):
        return False
    file = folder / PureWindowsPath(unguarded(name)).as_posix()
    like_one = len(cells) > 1 and file.suffix[1:2].isalpha() and formats.is_named_as_recording(file)
    return os.path.isfile(file) or (like_one and " " not in name)


def _require_no_lost_row(
    lines: list[str], rows: list[tuple[int, list[str]]], start: int, delimiter: str, folder: Path
) -> None:
    """A line that lists a file may be neither above the header, nor inside another row's cell."""
    column = [*map(_column_name, rows[start][1])].index("path")
    for number, cells in rows[:start]:
        if os.path.isfile(folder / dict(enumerate(cells)).get(column, "")) and len(cells) > 1:
            raise InputError(f"row {number} lists a file above the header. Move the header up")
    starts = [0, *(number for number, _ in rows)]
    for after, last in itertools.pairwise(starts):
        own = [n for n in range(after + 1, last + 1) if lines[n - 1].strip(f"{_DELIMITERS} \n")]
        if any(_lists_a_file(lines[n - 1], delimiter, column, folder) for n in own[1:]):
            raise InputError(
                f"row {own[0]} has a quote that is not closed, so the rows up to {last} would be "
                "read as part of that cell. Remove the quote"
            )


def _read_rows(path: Path, required: Sequence[str]) -> tuple[Rows, list[str]]:
    """Each row's cells by line number, and the header's unknown columns."""
    with text.open_text(path, telling_bytes=-1) as file:
        lines = file.readlines()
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
    _require_no_lost_row(lines, rows, start, delimiter, path.parent)
    if repeated := [name for name in _KNOWN if header.count(name) > 1]:
        raise InputError(f"it has two columns named `{repeated[0]}`")
    body = [(line, cells) for line, cells in rows[start + 1 :] if cells != rows[start][1]]
    if wide := [str(line) for line, cells in body if any(cells[len(header) :])]:
        raise InputError(
            f"row {', '.join(wide)} has more cells than the header. "
            f"Put quotes around a cell that holds {delimiter!r}"
        )
    blank = dict.fromkeys(_KNOWN, "")
    return (
        {
            line: blank | dict(zip(header, map(unguarded, cells), strict=False))
            for line, cells in body
        },
        [name for name in header if name and name not in _KNOWN],
    )


def read_rows(path: Path, required: Sequence[str] = ("path", "label")) -> tuple[Rows, list[str]]:
    """Each row's cells by line number, and what the user should know."""
    try:
        rows, unknown_columns = _read_rows(path, required)
    except OSError as error:
        raise InputError(f"Cannot read the manifest {path}: {error.strerror}.") from None
    except InputError as error:
        raise InputError(f"Cannot read the manifest {path}: {error}.") from None
    return rows, [f"Ignored the column {c!r}.{suggestion(c, _KNOWN)}" for c in unknown_columns]


def is_manifest(path: Path) -> bool:
    """Whether a row near the top has the cell `path`, alone or with another of the columns."""
    if (
        path.suffix.lower() in formats.BINARY
        or not os.path.isfile(path)
        or not os.access(path, os.R_OK)
    ):
        return False
    with path.open("rb") as file:  # The names are ASCII in every encoding, but for UTF-16's zeros.
        head = re.sub(rb"[^ -~\t\r\n]|\"", b"", file.read(_HEAD_BYTES)).decode()
    rows = (
        set(map(_column_name, re.split(f"[{_DELIMITERS}]", line))) - {""}
        for line in head.splitlines()
    )
    return any("path" in row and (len(row) == 1 or len(row & set(_KNOWN)) > 1) for row in rows)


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


def parse_orders(row: dict[str, str]) -> dict[str, float]:
    """A row's fault frequencies. None has a thousands separator, so a comma is a decimal one."""
    cells = {name: row[name.lower()] for name in PARTS if row[name.lower()]}
    orders = {name: text.to_float(cell.rstrip("xX\u00d7 ")) or cell for name, cell in cells.items()}
    try:
        return checked_orders(orders)
    except ValueError as error:
        raise InputError(f"Its orders cannot be used: {error}.") from None
