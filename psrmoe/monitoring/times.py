"""A manifest's `time` column, as people write it."""

import contextlib
import datetime as dt
import math
import re
import warnings
from collections.abc import Mapping
from typing import NamedTuple

from psrmoe.base.errors import InputError
from psrmoe.reading import text

DAY_S = 86_400
_NUMERIC_DATE = re.compile(r"(?:[A-Za-z]+,? )?(\d{1,4})([./-]) ?(\d{1,2})\2 ?(\d{1,4})(?!\d)(.*)")
_COMPACT = re.compile(r"((?:19|20)\d\d)([01]\d)([0-3]\d)((?:\D?\d\d){2,3})?")
_CLOCK = re.compile(r"(\d\d)[._h-]?(\d\d)(?:[._m-]?(\d\d))?")
_ORDERS = {"day first": (2, 1, 0), "month first": (2, 0, 1), "year first": (0, 1, 2)}
_FIRST_EPOCH_S = 5e8  # A smaller number is a count, such as of hours.


class Time(NamedTuple):
    value: float  # Seconds since 1970, or else a count
    text: str
    kind: str  # "a date", "a date with a time zone" or "a number"

    @property
    def is_date(self) -> bool:
        return self.kind != "a number"


def _of_date(date: dt.datetime) -> Time:
    seconds = date.replace(tzinfo=date.tzinfo or dt.UTC).timestamp()
    return Time(seconds, date.isoformat(), "a date" + " with a time zone" * bool(date.tzinfo))


def _in_words(cell: str) -> Time:
    with contextlib.suppress(ValueError):
        return _of_date(dt.datetime.fromisoformat(cell))
    from dateutil import parser

    with warnings.catch_warnings(action="error"):  # It only warns of a zone that it does not know.
        defaults = dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 2)
        one, other = (parser.parse(cell, default=default) for default in defaults)
    if one != other:
        raise ValueError("Part of the date is missing.")
    return _of_date(one)


def _date_and_clock(year: str, month: str, day: str, rest: str) -> Time:
    if len(year) not in (2, 4) or len(day) > 2:
        raise ValueError("These are in another order.")
    if clock := _CLOCK.fullmatch(rest := rest.lstrip(" ,._T-")):
        rest = ":".join(filter(None, clock.groups()))
    date = dt.datetime.strptime(f"{year} {month} {day}", f"%{'Y' if year[2:] else 'y'} %m %d")
    return _in_words(f"{date:%Y-%m-%d} {rest}".strip())


def _reading(cell: str, order: str) -> Time:
    if compact := _COMPACT.fullmatch(cell):
        return _date_and_clock(compact[1], compact[2], compact[3], compact[4] or "")
    if numeric := _NUMERIC_DATE.fullmatch(cell):
        first, separator, *others, rest = numeric.groups()
        if order == "year first" and len(first) < 4 and separator != "-":
            raise ValueError("Nobody writes it so.")
        places = _ORDERS["year first" if len(first) == 4 else order]
        year, month, day = ([first, *others][i] for i in places)
        return _date_and_clock(year, month, day, rest)
    if (number := text.to_float(cell)) is None or not math.isfinite(number):
        return _in_words(cell)
    if number < _FIRST_EPOCH_S:
        return Time(number, cell, "a number")
    return _of_date(dt.datetime.fromtimestamp(number / (1000 if number > 1e11 else 1), dt.UTC))


def parse_times(cells: Mapping[int, str], order: str | None) -> tuple[dict[int, Time], str | None]:
    """The time of each row that has one that can be read, and the order of day and month.

    That order is the one in which the most rows are dates. `order` is what an earlier run found.

    Raises:
        InputError: If two orders fit, or the times cannot be compared with each other.
    """
    readings: dict[str, dict[int, Time]] = {}
    unordered = any(len(m[1]) < 4 for m in map(_NUMERIC_DATE.fullmatch, cells.values()) if m)
    for name in _ORDERS if unordered else ["year first"]:
        readings[name] = {}
        for line, cell in cells.items():
            with contextlib.suppress(ValueError, OverflowError, OSError, Warning):
                readings[name][line] = _reading(" ".join(cell.split()), name)
    most = max(map(len, readings.values()))
    fitting = [name for name, times in readings.items() if len(times) == most]
    first, *others = [order] if order in fitting else fitting
    times = readings[first]
    for other in others:
        if lines := [line for line in times if times[line] != readings[other].get(line)]:
            raise InputError(
                f"The time {cells[lines[0]]!r} in row {lines[0]} is ambiguous: it could have the "
                f"{first} or the {other}. Write it as in {times[lines[0]].text}."
            )
    if len(kinds := {time.kind: line for line, time in times.items()}) > 1:
        mixed = " and ".join(f"row {line} has {kind}" for kind, line in kinds.items())
        raise InputError(f"The times cannot be put in order: {mixed}.")
    return times, first if unordered and not others else order
