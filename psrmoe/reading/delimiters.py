"""What separates the cells of a text table. A comma can also be the decimal mark."""

import re

import numpy as np

from psrmoe.base.errors import InputError

_ONE_COMMA_NUMBER = re.compile(r"[-+\u2212]?\d+(,\d+)?([eE][-+]?\d+)?")
_TIME = r"\d[-/.\d]*[T ]\d+:\d\d"
_SAMPLE_LINES = 200
# A tenth of all fractions start with a zero, so one would be among this many.
_ENOUGH_FRACTIONS = 150


def middle(items: list) -> list:
    """Some lines from the body of the table, away from titles and footers."""
    start = max(len(items) // 4, (len(items) - _SAMPLE_LINES) // 2)
    return items[start : start + _SAMPLE_LINES]


def _comma_is_decimal(lines: list[str], body: list[str]) -> bool:
    """Tell one column of `0,25` from two columns of integers."""
    pairs = [line.split(",") for line in body if _ONE_COMMA_NUMBER.fullmatch(line)]
    both = [pair for pair in pairs if len(pair) == 2]
    if len(pairs) < 0.9 * len(body) or not both:
        return False
    if any(re.fullmatch(r"-?\d+,-\d+|-?0\d+,\d+", line) for line in body):
        return False
    if len(both) < 0.97 * len(pairs) or any(
        whole in ("-0", "\u22120") or re.match(r"0\d|\d+[eE]", part) for whole, part in both
    ):
        return True
    counts = len(both) > 2 and (np.diff([int(w.replace("\u2212", "-")) for w, _ in both]) > 0).all()
    first = next(i for i, line in enumerate(lines) if _ONE_COMMA_NUMBER.fullmatch(line))
    named = first > 0 and re.fullmatch(r"[^,]*,[^, ][^,]*", lines[first - 1])
    if counts or named or sum(len(part) > 1 for _, part in both) >= _ENOUGH_FRACTIONS:
        return False
    raise InputError(
        f"a line such as {body[0]!r} may be one number with a decimal comma, or two integers. "
        "Name both columns in a header row, or save it with decimal points"
    )


def delimiter_of(lines: list[str]) -> str:
    """From the first lines of a table. A space means any white space."""
    filled = [line.strip() for line in lines if re.search(r"\w", line)]
    body = middle([line for line in filled if re.search(r"\d", line)])

    def usual(pattern: str) -> bool:
        return sum(bool(re.search(pattern, line)) for line in body) > len(body) / 2

    for delimiter in "\t;|":
        if usual(re.escape(delimiter)):
            return delimiter
    if (
        usual(r"^[-+\d,:/eE]+( +[-+\d,:/eE]+)+$")
        and not usual(", | ,")
        and not usual(f"{_TIME}\\S*$")
    ):
        return " "
    if _comma_is_decimal(filled, body):
        return "\t"
    if not usual(","):
        # The separator of a table with one column shows only at the ends of its lines.
        return " " if usual(r"\S +\S") else "\t" if any("\t" in line for line in lines) else ","
    if not usual(r"\.") and sum(bool(re.search(r"(^|,)-0,\d", line)) for line in body) > 2:
        raise InputError(
            f"in a line such as {body[0][:40]!r}, commas both separate cells and mark decimals. "
            "Save it with decimal points, or with semicolons between the cells"
        )
    return ","
