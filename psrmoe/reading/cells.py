"""A column of text cells as numbers, a block at a time, through Polars."""

import dataclasses

import numpy as np
import polars as pl

from psrmoe.reading import layout, text

_DAY_S, _HOUR_S = 86_400, 3600


@dataclasses.dataclass
class _Mark:
    """What a column has shown so far of its use of the comma, or of the point."""

    sign: str
    is_decimal: bool = False
    doubtful: str | None = None
    sometimes_absent: bool = False

    def look_at(self, cells: pl.Series) -> None:
        marked = cells.filter(cells.str.contains(self.sign, literal=True)).str.strip_chars(
            " ()-\u2212"
        )
        self.sometimes_absent |= len(marked) < len(cells)
        single = marked.filter(~marked.str.contains(r"[.,]\d*[.,]"))
        self.is_decimal = not single.str.contains(text.AMBIGUOUS).all()
        # Whatever writes 950 for 950.000 writes 1.2 for 1.200, so only there is a point in doubt.
        doubtful = single if self.sign == "," else single.filter(single.str.ends_with("0"))
        self.doubtful = self.doubtful or next(iter(doubtful[:1]), None)


class Cells:
    """Gathers one column. A cell that holds no number becomes NaN."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._blocks: list[np.ndarray] = []
        # A column with 950 and 1,200 is ambiguous, until some number shows what the mark means.
        self._marks = {mark: _Mark(mark) for mark in ",."} if kind == layout.NUMBER else {}

    def parse(self, cells: pl.Series) -> pl.Series:
        """Null where there is no number."""
        if self.kind == layout.TIME:
            parts = cells.str.extract_groups(layout.TIME_OF_DAY).struct.unnest()
            hours, minutes, seconds = (self._numbers(part) for part in parts)
            return (hours.fill_null(0) * _HOUR_S + minutes * 60 + seconds).alias(cells.name)
        return self._numbers(cells)

    @staticmethod
    def _numbers(cells: pl.Series) -> pl.Series:
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            cells = cells.str.strip_chars().str.replace("\u2212", "-", literal=True)
            numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        if numbers.null_count() > cells.null_count():
            odd = (numbers.is_null() & cells.str.contains(r"^\W?\d[\d\W]*$")).arg_true()
            numbers = numbers.scatter(
                odd, pl.Series(map(text.to_float, cells[odd]), dtype=pl.Float64)
            )
        return numbers

    def add(self, cells: pl.Series, numbers: pl.Series, block: str) -> None:
        """Keep the `numbers` of these `cells`, which come from the text `block`."""
        with np.errstate(over="ignore"):
            narrow = (values := numbers.to_numpy()).astype(np.float32)
        # A converter's counts lose nothing in float32, and a file can hold very many of them.
        self._blocks.append(narrow if np.array_equal(narrow, values, equal_nan=True) else values)
        for mark in (mark for mark in self._marks.values() if not mark.is_decimal):
            if mark.sign in block:
                mark.look_at(cells.filter(numbers.is_not_null()) if numbers.has_nulls() else cells)
            else:
                mark.sometimes_absent = True

    def knows_commas(self) -> bool:
        """Whether no comma in this column can be taken for one that groups thousands."""
        comma = self._marks.get(",")
        return not comma or comma.is_decimal

    def problem(self, name: str) -> str | None:
        for mark in self._marks.values():
            if mark.doubtful and mark.sometimes_absent and not mark.is_decimal:
                return (
                    f"{mark.doubtful!r} in column {name} may have a decimal mark or a thousands "
                    "separator. Save it with no thousands separator"
                )
        return None

    def values(self, footer: int) -> np.ndarray:
        """All but the last `footer` rows. The blocks are let go, so that nothing is held twice."""
        values, self._blocks = np.concatenate(self._blocks or [np.empty(0)]), []
        values = values[: len(values) - footer]
        if self.kind == layout.TIME and np.isfinite(values).all():
            # Only the time of day is read, so the order of day and month does not matter.
            # It starts again at midnight, or sooner on a clock of 12 hours or of minutes alone.
            values = values.astype(np.float64, copy=False)
            steps = np.diff(values, prepend=values[:1])
            for period in _DAY_S, _DAY_S // 2, _HOUR_S:
                if (wraps := np.abs(steps + period) < 1.5).any():
                    values += period * np.cumsum(wraps)
        return values
