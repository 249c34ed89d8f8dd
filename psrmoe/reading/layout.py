"""From the first lines of a text table: where its values start, and what its columns are called."""

import collections
import dataclasses
import re

from psrmoe.base.errors import InputError
from psrmoe.reading import names, text
from psrmoe.reading.delimiters import middle

NUMBER, TIME, TEXT = "number", "time", "text"
TIME_OF_DAY = r"(?:^|[T _])(?:(\d+):)?(\d\d?):(\d\d(?:[.,]\d+)?)"
# What a spreadsheet or an instrument writes in place of a value.
GAP = (
    r"(?i)^(|-+|\?|n/?a|null|none|[-+]?(nan|inf|infinity)|#[\w/]+[!?]?|err(or)?\d*"
    r"|ov(fl?|ld|er(flow|load|range)?)|ol)$"
)
_SURE_START = 8  # Rows of values in a row, which no header has
_ROW_LABEL = re.compile(r"(channel|signal|input)? ?(names?|legend|title|label|units?)?:?", re.I)
_REMARKS = re.compile(r"comments?|notes?|remarks?|events?|markers?|annotations?", re.I)
Row = tuple[int, list[str]]


class NoNumbersError(InputError):
    pass


@dataclasses.dataclass(frozen=True)
class Layout:
    delimiter: str
    first: int  # The number of lines above the values
    names: list[tuple[str, ...]]  # By column
    kinds: list[str]
    headings: frozenset[str]  # The first cells of those lines, which can come again further down


def _kind(cell: str) -> str:
    if text.to_float(cell) is not None:
        return NUMBER
    return TIME if re.search(TIME_OF_DAY, cell) else TEXT


def _has_fraction(cells: list[str]) -> bool:
    return any((text.to_float(cell) or 0) % 1 for cell in cells)


def _is_word(cell: str) -> bool:
    return _kind(cell) == TEXT and not re.match(GAP, cell)


def _trimmed(cells: list[str]) -> list[str]:
    return cells[: max(i + 1 for i, cell in enumerate(cells) if cell)] if any(cells) else []


class _Table:
    """The shape that the rows in the body share."""

    def __init__(self, rows: list[Row]) -> None:
        self.body = [
            cells for _, cells in middle([r for r in rows if re.search(r"\d", "".join(r[1]))])
        ]
        patterns = (tuple(map(_kind, _trimmed(cells))) for cells in self.body)
        usual = collections.Counter(p for p in patterns if NUMBER in p).most_common(1)
        if not usual:
            raise NoNumbersError("it holds no numeric signal")
        self.kinds = list(usual[0][0])
        self.used = [i for i, kind in enumerate(self.kinds) if kind != TEXT]

    def cells_used(self, cells: list[str]) -> list[str]:
        return [cells[i] if i < len(cells) else "" for i in self.used]

    def is_whole(self, cells: list[str]) -> bool:
        return [*map(_kind, self.cells_used(cells))] == [self.kinds[i] for i in self.used]

    def first_rises(self) -> bool:
        values = [text.to_float(cells[0]) or 0 for cells in self.body]
        return self.kinds[0] == TIME or (values == sorted(values) and values[0] < values[-1])

    def is_damaged(self, cells: list[str], above: list[str]) -> bool:
        """Tell a first row of values that has a gap from a last row of the header."""
        own, width = self.cells_used(cells), len(self.kinds)
        if any(own) and not "".join(own).strip("-"):  # A rule, or a row that says "no unit"
            return False
        if not any(map(_is_word, own)):
            return bool(above) or _has_fraction(own)
        if len(_trimmed(cells)) != width:
            return False
        named = len(_trimmed(above)) == width and all(map(_is_word, self.cells_used(above)))
        numeric = _kind(own[0]) != TEXT or any(re.search(r"\d[.,]\d{3}", cell) for cell in own)
        return ((named and numeric) or _has_fraction(own)) and not self._is_settings(cells, named)

    def _is_settings(self, cells: list[str], named: bool) -> bool:
        """Such a row starts with a word, which stands where the times are, if there are any."""
        labelled = self.kinds[0] != TEXT and _is_word(cells[0]) and not re.search(r"\d", cells[0])
        return labelled and (not named or self.first_rises())

    def numbers_columns(self, cells: list[str]) -> bool:
        """Whether the row is 0, 1, 2 or the like, perhaps after a name for an index or a time."""
        counted = _trimmed(cells)[_kind(cells[0]) == TEXT :]
        if _kind(cells[0]) == TEXT and cells[0] and not names.is_time_name(cells[0]):
            return False
        runs = ([str(start + i) for i in range(len(counted))] for start in (0, 1))
        return len(_trimmed(cells)) > 1 and counted in runs

    def has_only_fractions(self) -> bool:
        return sum(map(_has_fraction, self.body)) > 0.95 * len(self.body)


def _first_values(rows: list[Row], table: _Table) -> int:
    def is_start(i: int) -> bool:
        cells, following = rows[i][1], (table.cells_used(c) for _, c in rows[i:][:_SURE_START])
        if not table.is_whole(cells) or (
            table.numbers_columns(cells) and table.has_only_fractions()
        ):
            return False
        alone = not any(_is_word(cell) for cells in following for cell in cells)
        return alone or (_has_fraction(cells) and len(_trimmed(cells)) == len(table.kinds))

    first = next((i for i in range(len(rows)) if is_start(i)), None)
    if first is None:
        raise NoNumbersError("it holds no numeric signal")
    while first and table.is_damaged(rows[first - 1][1], rows[first - 2][1] if first > 1 else []):
        if table.numbers_columns(rows[first - 1][1]):
            break
        first -= 1
    line, cells = rows[first]
    values = [text.to_float(cell) for cell in table.cells_used(cells)]
    round_cells = sum(not _has_fraction([c]) for row in table.body for c in table.cells_used(row))
    if (
        len(values) > 1
        and all(values)
        and not _has_fraction(cells)
        and len(table.body) > 50 * (1 + round_cells)
    ):
        raise InputError(
            f"row {line} holds only whole numbers, unlike the others, so it may be settings such "
            "as gains. Delete it, or start it with a word"
        )
    return first


def _spellings(line: str, delimiter: str) -> list[list[str]]:
    """The ways in which a line of the header can be cut into names."""
    line = re.sub(r"^\s*?(#+|%+|//)(?=\s*\w) *", "", line.rstrip("\n"))
    cut = [cells for _, cells in text.split_cells([line], delimiter)]
    if delimiter != " " or '"' in line:
        return cut
    with_units = re.findall(r"[^\s(\[]+(?:\s*(?:\([^)]*\)|\[[^]]*\]))*|\([^)]*\)|\[[^]]*\]", line)
    wide_apart, listed = re.split(r"\s{2,}|\t", line.strip()), re.split(r"\s*[,;]\s*", line.strip())
    has_units = bool(re.match(r"\s*[^\s(\[]", line) and re.search(r"\s[(\[]", line))
    return [wide_apart, listed, with_units, *([] if has_units else cut)]


def _lined_up(cells: list[str], table: _Table) -> list[str] | None:
    """A name for each column, if it is certain which is whose."""
    cells, width = _trimmed(cells), len(table.kinds)
    if not "".join(cells).strip("-") or (
        any(_kind(c) != TEXT for c in cells) and not table.numbers_columns(cells)
    ):
        return None
    if len(cells) == width:
        return cells
    counts_rows = table.first_rises() or table.kinds[0] == TEXT
    if len(cells) > width:
        timed = counts_rows and (names.is_time_name(cells[0]) or names.is_index_name(cells[0]))
        filled = any(len(_trimmed(row)) == len(cells) for row in table.body)
        if timed or filled or all(map(_REMARKS.fullmatch, cells[width:])):
            return cells
        return cells[1:] if len(cells) == width + 1 and _ROW_LABEL.fullmatch(cells[0]) else None
    if len(cells) == width - 1 > 1 and counts_rows:
        # R leaves out a name for its row names. A date and a time can share one name.
        unnamed = table.kinds[0] == TEXT or not _has_fraction([row[0] for row in table.body])
        return (
            ["", *cells]
            if unnamed and (table.kinds[1] == TIME or not names.is_time_name(cells[0]))
            else None
        )
    return None


def layout_of(lines: list[str], delimiter: str) -> Layout:
    """Titles, settings and empty rows above the values are skipped."""
    # Line by line, so that a stray quote in a title swallows nothing.
    rows = [
        (n, cells)
        for n, line in enumerate(lines, 1)
        for _, cells in text.split_cells([line], delimiter)
    ]
    table = _Table(rows)
    above = rows[: (first := _first_values(rows, table))]
    found = (
        next(filter(None, (_lined_up(c, table) for c in _spellings(lines[n - 1], delimiter))), None)
        for n, _ in above
    )
    header = [cells for cells in found if cells][-2:]  # Units can follow the names.
    width = max(map(len, [table.kinds, *header]))
    return Layout(
        delimiter,
        first=rows[first][0] - 1,
        names=[
            tuple(cells[i] for cells in header if cells[i : i + 1] > [""]) for i in range(width)
        ],
        kinds=table.kinds + [NUMBER] * (width - len(table.kinds)),
        headings=frozenset(cells[0] for _, cells in above if _is_word(cells[0])),
    )
