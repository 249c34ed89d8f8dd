"""A text table as columns of numbers. Polars parses it in blocks, which bounds the memory."""

import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import layout, text
from psrmoe.reading.columns import RECORDS, Column, Rows
from psrmoe.reading.delimiters import delimiter_of, middle
from psrmoe.reading.guards import MOST_SAMPLES
from psrmoe.reading.layout import Layout
from psrmoe.reading.variables import MOST_CHANNELS

if TYPE_CHECKING:
    import polars as pl

_HEAD_LINES, _HEAD_CHARACTERS, _BLOCK_CHARACTERS = 2000, 1 << 20, 1 << 21
_SHORTEST_RECORD = 16


def _blocks(own: Layout, *parts: IO[str]) -> Iterator[str]:
    for part in parts:
        while block := part.read(_BLOCK_CHARACTERS) + part.readline():
            if own.delimiter == " ":  # Several times as fast as a regular expression
                block = block.replace("\t", " ")
                while "  " in block:
                    block = block.replace("  ", " ")
                block = block.replace("\n ", "\n").removeprefix(" ")
            if len(own.kinds) == 1 and block.count('"') == 2 * block.count('""'):
                block = block.replace('""', "nan")  # That is how pandas writes a gap.
            yield block if block.endswith("\n") else block + "\n"


def _frame(block: str, own: Layout, first_line: int) -> "pl.DataFrame":
    """One row for each line, with one column more than the table has."""
    import polars as pl

    header = own.delimiter.join(map(str, range(len(own.kinds) + 1))) + "\n"
    quoted = '"' in block
    block = block.replace(f'{own.delimiter} "', f'{own.delimiter}"') if quoted else block
    with contextlib.suppress(pl.exceptions.PolarsError):
        frame = pl.read_csv(
            (header + block).encode(),
            separator=own.delimiter,
            infer_schema=False,
            truncate_ragged_lines=True,
            quote_char='"' if quoted else None,
        )
        if not quoted or len(frame) == block.count("\n"):
            return frame
    stray = (i for i, line in enumerate(block.split("\n")) if line.count('"') % 2)
    raise InputError(f"row {first_line + next(stray, 0)} has a quote that is not closed")


def read_body(own: Layout, *parts: IO[str]) -> list[Column]:
    """The columns of the lines after the header, without empty rows, comments and a footer."""
    import polars as pl

    from psrmoe.reading.cells import Cells

    gathered, line = [Cells(kind) for kind in own.kinds], own.first + 1
    skipped, footer = [np.empty(0, np.int64)], 0
    for block in _blocks(own, *parts):
        if own.delimiter != "," and "." not in block and all(c.knows_commas() for c in gathered):
            block = block.replace(",", ".")  # Far faster than cell by cell
        *columns, beyond = (frame := _frame(block, own, line)).get_columns()
        numbers = [cells.parse(column) for cells, column in zip(gathered, columns, strict=True)]
        extra = Cells(layout.NUMBER).parse(beyond).is_not_null()
        used = [n for n, kind in zip(numbers, own.kinds, strict=True) if kind != layout.TEXT]
        kept, worded = pl.repeat(True, len(frame), eager=True), None
        if any(n.has_nulls() for n in used):
            kept, worded = _sort_rows(frame, numbers, own)
            columns, numbers = ([s.filter(kept) for s in each] for each in (columns, numbers))
            skipped.append(line + (~kept).arg_true().to_numpy().astype(np.int64))
            extra &= kept & ~worded
        if extra.any():
            raise InputError(
                f"row {line + extra.arg_true()[0]} has more numbers than the other rows"
            )
        for cells, column, parsed in zip(gathered, columns, numbers, strict=True):
            cells.add(column, parsed, block)
        plain = np.arange(len(frame))[-1:] if worded is None else (~worded.filter(kept)).arg_true()
        footer = len(columns[0]) - 1 - plain[-1] if len(plain) else footer + len(columns[0])
        line += len(frame)
    rows, found = Rows(own.first + 1, np.concatenate(skipped)), []
    for i, (names, cells) in enumerate(zip(own.names, gathered, strict=True)):
        values, timed = cells.values(footer), cells.kind == layout.TIME
        found.append(Column(names, values, rows, in_seconds=timed, problem=cells.problem(str(i))))
    return found


def _sort_rows(
    frame: "pl.DataFrame", numbers: list["pl.Series"], own: Layout
) -> tuple["pl.Series", "pl.Series"]:
    """Which rows count, and which hold words in place of values, as a footer does."""
    import polars as pl

    stripped = frame.select(pl.all().fill_null("").str.strip_chars())
    first = stripped[:, 0]
    empty = stripped.select(pl.all_horizontal(pl.all() == "")).to_series()
    valueless = pl.DataFrame(numbers).select(pl.all_horizontal(pl.all().is_null())).to_series()
    is_word = ~first.str.contains(layout.GAP) & ~first.str.contains(r"^[-+.\d]+[-+.,:\deE]*$")
    worded = is_word & (valueless if own.kinds[0] == layout.TEXT else numbers[0].is_null())
    repeated = first.is_in(list(own.headings)) | first.str.contains(r"^(#|%|//|\x1a)")
    return ~empty & ~(worded & repeated), worded


def _along_rows(lines: list[str], delimiter: str) -> list[Column] | None:
    """The signals of a table that is wider than it is long, or None if it is not."""
    rows = [cells for line in middle(lines) for _, cells in text.split_cells([line], delimiter)]
    # A record can also lie in one cell, with a separator of its own.
    counts = [
        max(len([*filter(None, r)]), *(len(re.findall(r"\d[ ,;|]+[-+]?\d", c)) for c in r))
        for r in rows
    ]
    width = max(counts, default=0) if len(lines) < _SHORTEST_RECORD else np.median(counts or [0])
    if width < min(MOST_CHANNELS, max(_SHORTEST_RECORD, len(lines))):
        return None
    columns = []
    for line in lines if len(lines) < _SHORTEST_RECORD else ():
        cells = next((cells for _, cells in text.split_cells([line], delimiter)), [])
        values = [text.to_float(cell) for cell in cells[: len(cells) - (cells[-1:] == [""])]]
        if sum(value is not None for value in values) >= _SHORTEST_RECORD:
            named = values[0] is None and not re.search(r"\d[.,]\d", cells[0])
            columns.append(Column(tuple(cells[:named]), np.array(values[named:], np.float64)))
    # Several rows are channels only if one of them is their time.
    if len(columns) != 1 and not any(c.only_rises or c.is_time for c in columns):
        raise InputError(RECORDS)
    return columns


def parse(file: IO[str], delimiter: str | None = None) -> list[Column]:
    head = file.readlines(_HEAD_CHARACTERS)
    if len(head) < _SHORTEST_RECORD:  # The lines are few, or very long.
        head += [line for _, line in zip(range(_SHORTEST_RECORD), file, strict=False)]
    lines = head[:_HEAD_LINES]
    delimiter = delimiter or delimiter_of(lines)
    if columns := _along_rows([line for line in lines if line.strip()], delimiter):
        return columns
    own = layout.layout_of(lines, delimiter)
    return read_body(own, io.StringIO("".join(head[own.first :])), file)


def read(path: Path) -> list[Column]:
    if path.stat().st_size > 2 * MOST_SAMPLES:  # A sample takes at least two bytes.
        raise InputError("as text it may hold over 2**30 samples, the limit. Save it as WAV or NPY")
    with text.open_text(path) as file:
        return parse(file)
