"""Text files as lines and cells, and the numbers that people write in them."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import charset_normalizer

from psrmoe.errors import InputError

# 12,000 or 12.000: twelve, or twelve thousand.
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SPACES = re.compile(r"(?<=\d)[\s'\u2019](?=\d{3})")


def read_text(path: Path) -> str:
    """The file's text, from UTF-8, UTF-16 or Windows-1252."""
    text = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None or "\0" in str(text):
        raise InputError("it is not a text table. Save it as CSV in UTF-8")
    return str(text)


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
    try:
        return float(cell.replace(",", ".").replace("\u2212", "-"))
    except ValueError:
        return None


def may_be_thousands(cell: str) -> bool:
    return bool(_GROUPED.fullmatch(cell))


def parse_quantity(cell: str, units: dict[str, float], least: float) -> float:
    """A positive number, perhaps with a unit that `units` gives a factor: `12 000`, `25,6 kHz`.

    `12,000` is twelve thousand if twelve is below the `least` plausible value.
    """
    number, unit = re.fullmatch(r"(.*?)\s*((?:1/)?[a-zA-Z/]*)", cell, re.DOTALL).groups()  # type: ignore[union-attr]
    number, factor = _SPACES.sub("", number), units.get(unit.lower())
    if factor == 1 and may_be_thousands(number):
        if abs(int(number[:-4])) >= least:
            raise InputError(f"{cell!r} is ambiguous: write it with no thousands separator")
        number = number[:-4] + number[-3:]
    # With both marks, the first one groups thousands.
    value = to_float(re.sub(r"[.,](?=\d{3}[.,]\d+$)", "", number))
    if value is None or factor is None or not 0 < value < float("inf"):
        raise InputError(f"{cell!r} is not a positive number")
    return value * factor
