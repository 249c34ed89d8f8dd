"""Columns of numbers from a text table, whatever its separator, decimal mark and header."""

import collections
import contextlib
import re
import warnings
from pathlib import Path

import numpy as np

from psrmoe.data import text
from psrmoe.data.columns import Column
from psrmoe.errors import InputError

_ONE_COMMA_NUMBER = re.compile(r"[-+\u2212]?\d+(,\d+)?([eE][-+]?\d+)?")
_GAP = re.compile(r"|n/?a|null|#n/a|#[A-Z/0]+[!?]", re.IGNORECASE)
_DATE_AND_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d")
_SAMPLE_LINES = 200


def _middle(items: list) -> list:
    """Some lines from the body of the table, away from titles and footers."""
    start = max(len(items) // 4, (len(items) - _SAMPLE_LINES) // 2)
    return items[start : start + _SAMPLE_LINES]


def _comma_is_decimal(lines: list[str], body: list[str]) -> bool:
    """Tell one column of `0,25` from two columns of integers."""
    pairs = [line.split(",") for line in body if _ONE_COMMA_NUMBER.fullmatch(line)]
    if len(pairs) < 0.9 * len(body) or all(len(pair) == 1 for pair in pairs):
        return False
    if any(len(p) == 1 or p[0] == "-0" or re.match(r"0\d|\d+[eE]", p[1]) for p in pairs):
        return True
    if (np.diff([text.to_float(pair[0]) for pair in pairs]) == 1).all():
        return False
    first = next(i for i, line in enumerate(lines) if _ONE_COMMA_NUMBER.fullmatch(line))
    if first:
        return "," not in lines[first - 1]
    raise InputError(
        f"a line such as {body[0]!r} may be one number with a decimal comma, or two integers. "
        "Add a header row"
    )


def _delimiter(lines: list[str]) -> str:
    filled = [stripped for line in lines if (stripped := line.strip())]
    body = _middle(filled)

    def usual(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in body) > len(body) / 2

    for delimiter in "\t;|":
        if usual(re.escape(delimiter)):
            return delimiter
    if usual(r"^[-+\d,eE]+( +[-+\d,eE]+)+$") and not usual(", "):
        return " "
    if _comma_is_decimal(filled, body):
        return "\t"
    return "," if usual(",") or not usual(r"\S +\S") else " "


def _numbers(cells: list[str], name: str) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float64)
    except ValueError:
        commas = [cell for cell in cells if "," in cell]
    if commas and all(map(text.may_be_thousands, commas)) and len(commas) < len(cells):
        raise InputError(
            f"{commas[0]!r} in column {name} may have a decimal comma or a thousands separator. "
            "Save it with neither"
        )
    return np.array([text.to_float(cell) for cell in cells], dtype=np.float64)


def _seconds(cells: list[str]) -> np.ndarray:
    """A column of dates with times, as seconds from the first. Any other text gives NaN."""
    if _DATE_AND_TIME.match(cells[0]):
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            times = np.array([cell.replace(",", ".") for cell in cells], "datetime64[ns]")
            return (times - times[0]) / np.timedelta64(1, "s")
    return np.full(len(cells), np.nan)


def _is_damaged_data(cells: list[str], used: frozenset[int], at_top: bool) -> bool:
    """Tell a first row of data that has a gap from a last row of the header."""
    if len(cells) <= max(used):
        return False
    numbers = {i: text.to_float(cells[i]) for i in used}
    # A header can number its columns, as in `,0,1`, but not with fractions.
    if any(x is not None and x % 1 for x in numbers.values()):
        return True
    return not at_top and all(x is not None or _GAP.fullmatch(cells[i]) for i, x in numbers.items())


def read_table(path: Path) -> list[Column]:
    """The table's columns. Titles above the header, comments and empty rows are skipped."""
    lines = text.read_text(path).splitlines()
    rows = text.split_cells(lines, _delimiter(lines))

    def numeric(cells: list[str]) -> frozenset[int]:
        return frozenset(i for i, cell in enumerate(cells) if text.to_float(cell) is not None)

    patterns = collections.Counter(filter(None, (numeric(cells) for _, cells in _middle(rows))))
    if not patterns:
        raise InputError("it holds no numeric signal")
    used = patterns.most_common(1)[0][0]
    first = next(i for i, (_, cells) in enumerate(rows) if used <= numeric(cells))
    while first and _is_damaged_data(rows[first - 1][1], used, at_top=first == 1):
        first -= 1
    # A header names the last column too, which a title does not. Units can follow the names.
    header = [cells for _, cells in rows[:first] if len(cells) > max(used) and cells[max(used)]][
        -2:
    ]
    body = [row for row in rows[first:] if not row[1][0].startswith("#") or row[1][0].isupper()]
    if len(used) == 1 and (wide := next((n for n, c in body if numeric(c) - used), None)):
        raise InputError(f"row {wide} has more numbers than the other rows")
    numbers = np.array([line for line, _ in body])
    columns = []
    for i in range(max(used) + 1):
        names = tuple(filter(None, (cells[i].lstrip("# ") for cells in header)))
        cells = [row[i] if i < len(row) else "" for _, row in body]
        values = _numbers(cells, str(i)) if i in used else _seconds(cells)
        columns.append(Column(names, values, numbers))
    return columns
