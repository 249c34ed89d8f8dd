"""Excel and OpenDocument workbooks, through calamine. Each sheet is read as a text table is."""

import csv
import dataclasses
import datetime
import io
import zipfile
from pathlib import Path
from typing import Any

from psrmoe.base.errors import InputError
from psrmoe.reading import layout, table
from psrmoe.reading.columns import Column
from psrmoe.reading.guards import parsing, require_size

_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"PK\3\4")
_SHORTEST = 16  # A sheet with fewer rows holds notes or settings.
_BYTES_A_CELL = 8  # Fewer than any cell takes in a sheet's XML


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix.lower() == ".xls" and file.read(4) in _SIGNATURES


def _text(cell: Any) -> Any:
    if isinstance(cell, datetime.timedelta):
        return (datetime.datetime.min + cell).time()
    if type(cell) is datetime.date:  # That is how midnight comes.
        return f"{cell} 00:00:00"
    return " ".join(cell.split()) if isinstance(cell, str) else cell


def _sheet_columns(rows: list[list[Any]]) -> list[Column]:
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_text, r) for r in rows)
    text.seek(0)
    # A text file that was opened with the wrong separator has all of a row in one cell.
    return table.parse(text, "\t" if len(rows[0]) > 1 else None)


def read(path: Path) -> list[Column]:
    from python_calamine import CalamineWorkbook

    with parsing("a workbook"), path.open("rb") as file:
        if zipfile.is_zipfile(file):
            members = zipfile.ZipFile(file).infolist()
            require_size((member.file_size // _BYTES_A_CELL,) for member in members)
        file.seek(0)
        book = CalamineWorkbook.from_filelike(file)
        sheets = {name: book.get_sheet_by_name(name).to_python(False) for name in book.sheet_names}
    found: dict[str, list[Column]] = {}
    for name, rows in sheets.items():
        try:
            if (
                rows
                and len(columns := _sheet_columns(rows))
                and len(columns[0].values) >= _SHORTEST
            ):
                found[name] = columns
        except layout.NoNumbersError:
            continue
        except InputError as error:
            raise InputError(f"in the sheet {name!r}, {error}") from None
    return [
        dataclasses.replace(c, names=(name, *c.names), group=(name,)) if len(found) > 1 else c
        for name, columns in found.items()
        for c in columns
    ]
