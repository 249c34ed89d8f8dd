"""Text files as lines and cells, and the numbers that people write in them."""

import contextlib
import csv
import math
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import IO

import charset_normalizer

from psrmoe.base.errors import InputError

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# 12,000 or 12.000: twelve, or twelve thousand.
AMBIGUOUS = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"
# Numbers whose thousands are grouped beyond doubt, each with the mark that groups them.
GROUPED = {
    rf"^[-+]?\d{{1,3}}({mark}\d{{3}})+{ending}$": mark
    for mark, ending in (
        ("[ '\u2019\u00a0\u202f]", r"([.,]\d*)?"),
        (",", r"(\.\d+|,\d{3})"),
        (r"\.", r"(,\d+|\.\d{3})"),
    )
}


def open_text(path: Path, telling_bytes: int = 1 << 18) -> IO[str]:
    """The file as text, from UTF-8, UTF-16 or Windows-1252. Its first bytes tell which."""
    with path.open("rb") as file:
        head = b"".join(file.readlines(telling_bytes))
    head = head.removesuffix(b"\n") if len(head) % 2 else head  # Half of UTF-16's line end
    # Left to itself, the library can rank a table of numbers in UTF-8 below its garbled reading.
    fitting = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=math.inf)
    found = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if found is None or "\0" in str(found):
        raise InputError("it is not a text table. Save it as CSV in UTF-8")
    return path.open(encoding=found.encoding.replace("utf_8", "utf_8_sig"), errors="replace")


def split_cells(lines: Sequence[str], delimiter: str) -> list[tuple[int, list[str]]]:
    """The rows that are not empty, each with its line number. A space means any white space."""
    if delimiter == " ":
        lines = [" ".join(line.split()) for line in lines]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        stripped = ((reader.line_num, [cell.strip() for cell in row]) for row in reader)
        return [(line, cells) for line, cells in stripped if any(cells)]
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} cannot be read: {error}") from None


def to_float(cell: str) -> float | None:
    """The number in a cell, with a decimal point or comma, or None."""
    with contextlib.suppress(ValueError):
        return float(cell) if "_" not in cell else None
    cell = unicodedata.normalize("NFKC", cell) if max(cell, default="") > "\uff00" else cell
    # A spreadsheet's accounting formats write -5 as (5) or 5-.
    cell = re.sub(r"^\((\d.*)\)$|^(\d.*)-$", r"-\1\2", cell.replace("\u2212", "-"))
    for pattern, mark in GROUPED.items():
        cell = re.sub(mark, "", cell) if re.match(pattern, cell) else cell
    with contextlib.suppress(ValueError):
        return float(cell.replace(",", "."))
    return None


def parse_quantity(cell: str, units: dict[str, float], least: float) -> float:
    """A positive number, perhaps with a unit that `units` gives a factor: `12 000`, `25,6 kHz`.

    `12,000` is twelve thousand if twelve is below the `least` plausible value.
    """
    number, unit = re.fullmatch(r"(.*?)\s*((?:1/)?[a-zA-Z/]*)", cell, re.DOTALL).groups()  # type: ignore[union-attr]
    factor = units.get(unit.lower())
    if factor == 1 and re.match(AMBIGUOUS, number):
        if abs(int(number[:-4])) >= least:
            raise InputError(f"{cell!r} is ambiguous: write it with no thousands separator")
        number = number[:-4] + number[-3:]
    value = to_float(number)
    if value is None or factor is None or not 0 < value < float("inf"):
        raise InputError(f"{cell!r} is not a positive number")
    return value * factor
