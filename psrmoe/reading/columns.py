"""The columns of a file: which of them are signals, and which one the user means."""

import dataclasses
import functools
import re
from collections.abc import Sequence

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names

RECORDS = (
    "it seems to hold one record in each row, and a column would mix them. "
    "Save each record as a file of its own, or as a column"
)
_LOOKED_AT = 10_000
# No vibration rises for this many steps.
_LONG_RISE = 64
# With numbers in fewer of its rows than this, a column holds remarks or a slow reading.
_SPARSE = 0.1
_LISTED = 12


@dataclasses.dataclass(frozen=True)
class Rows:
    """Where a table's values stand in its file."""

    first: int
    skipped: np.ndarray  # The numbers of the later lines that hold no values, in order

    def line_of(self, index: int) -> int:
        values_before = self.skipped - self.first - np.arange(len(self.skipped))
        return self.first + index + int(np.searchsorted(values_before, index, side="right"))


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    names: tuple[str, ...]  # One for each header row, or the variable's name.
    values: np.ndarray  # NaN where a cell holds no number
    rows: Rows | None = None
    rates_hz: tuple[float, ...] = ()  # What the file states
    in_seconds: bool = False  # It was written as dates or times of day.
    group: tuple[str, ...] = ()  # The sheet, group or struct that holds it
    problem: str | None = None  # Why it cannot be read. That matters only if it is needed.

    @property
    def name(self) -> str:
        return " ".join(self.names)

    @property
    def own_name(self) -> str:
        """Without the names of the groups around it."""
        return self.name.removeprefix(".".join(self.group)).lstrip(". ")

    def locate(self, index: int) -> str:
        return f"sample {index}" if self.rows is None else f"row {self.rows.line_of(index)}"

    @functools.cached_property
    def is_constant(self) -> bool:
        return bool(np.fmin.reduce(self.values) == np.fmax.reduce(self.values))

    @functools.cached_property
    def filled_share(self) -> float:
        """Of its rows, taken from the start and from all over."""
        if not len(self.values):
            return 0.0
        spread = self.values[:: 1 + len(self.values) // _LOOKED_AT]
        return max(float(np.isfinite(part).mean()) for part in (self.values[:_LOOKED_AT], spread))

    @functools.cached_property
    def _steps(self) -> np.ndarray:
        """The first steps that are not zero."""
        for part in self.values[:_LOOKED_AT], self.values:
            steps = np.diff(part[np.isfinite(part)].astype(np.float64))
            if np.count_nonzero(steps) >= _LONG_RISE:
                break
        return steps[steps != 0]

    @property
    def is_time(self) -> bool:
        """Whether this is known to be a time. CWRU's `X105_DE_time` is only named like one."""
        named = names.is_time_name(self.own_name)
        return self.in_seconds or (named and self._mostly_rises(0.7))

    @property
    def is_index(self) -> bool:
        return names.is_index_name(self.own_name) and self._mostly_rises(0.9) and not self.is_time

    def _mostly_rises(self, share: float) -> bool:
        return len(self._steps) > 0 and bool(np.mean(self._steps > 0) > share)

    @property
    def only_rises(self) -> bool:
        """For long, or in even steps, and never falls: it counts something."""
        if not len(steps := self._steps) or steps.min() < 0:
            return False
        even = len(steps) > 1 and np.ptp(steps) < 0.05 * steps.mean()
        return len(self.values) > _LONG_RISE or bool(even)

    @property
    def counts(self) -> bool:
        return self.is_time or self.is_index or self.only_rises

    @property
    def is_bookkeeping(self) -> bool:
        """Whether this is a setting, a remark, or a count that rises and wraps round."""
        wraps = len(self._steps) >= _LONG_RISE and self._mostly_rises(0.98)
        return wraps or self.filled_share < _SPARSE or not len(self._steps)


def unusable(name: str, problem: str) -> Column:
    return Column((name,) if name else (), np.array([np.nan]), problem=problem)


def _matching(signals: dict[int, Column], channel: str | int) -> list[Column]:
    wanted = " ".join(str(channel).casefold().split())
    exact = [c for c in signals.values() if wanted in (n.casefold() for n in c.names)]
    if wanted.isdecimal() and (not isinstance(channel, str) or not exact):
        return [signals[int(wanted)]] if int(wanted) in signals else []
    part = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
    return exact or [c for c in signals.values() if part.search(c.name.casefold())]


def _choose(columns: Sequence[Column], channel: str | int | None, usual: Sequence[str]) -> Column:
    numbered = {i: c for i, c in enumerate(columns) if c.filled_share}
    signals = {i: c for i, c in numbered.items() if not c.counts}
    if len(columns) == 1 and not columns[0].is_time:
        signals = numbered
    unread = {i: c for i, c in enumerate(columns) if c.problem and i not in numbered}
    if not signals:
        raise InputError(next((c.problem for c in unread.values()), "it holds no numeric signal"))
    live = {i: c for i, c in signals.items() if not c.is_bookkeeping} or signals
    listed = [f"{i} ({c.name})" if c.name else str(i) for i, c in [*live.items()][:_LISTED]]
    listing = ", ".join(listed) + ", ..." * (len(live) > _LISTED)
    if channel is None:
        for matches in [*live.values()], *(_matching(live, name) for name in usual):
            if len(matches) == 1:
                return matches[0]
        raise InputError(f"it holds {len(live)} signals. Choose a channel: {listing}")
    matches = _matching(signals, channel) or _matching(unread, channel)
    if len(matches) != 1:
        problem = "matches several signals" if matches else "is not among its signals"
        if not str(channel).isdecimal() and not any(c.names for c in columns):
            problem += ", as no row of names lines up with its columns. Give a position"
        raise InputError(f"channel {channel!r} {problem}: {listing}")
    return matches[0]


def choose_signal(
    columns: Sequence[Column], channel: str | int | None, usual: Sequence[str] = ()
) -> Column:
    """The one that `channel` names or numbers (from 0), or the only one, or a `usual` one."""
    if (signal := _choose(columns, channel, usual)).problem:
        raise InputError(signal.problem)
    return signal
