"""The candidate signals of a file: which of them are clocks, and which one the user means."""

import dataclasses
import re
from collections.abc import Sequence

import numpy as np

from psrmoe.errors import InputError

_CLOCK = re.compile(
    r"(t|time|times|timestamp|zeit|temps|tiempo|sec|secs|seconds|ms|us)(\b|_)", re.I
)
_INDEX = re.compile(r"(index|idx|sample|samples|n|no|nr|row|#)(\b|_|$)", re.I)
_SECONDS = [
    (re.compile(r"(?<![a-z])(ms|msec|millisec\w*)(?![a-z])", re.I), 1e-3),
    (re.compile(r"(?<![a-z])([uµμ]s|usec|microsec\w*)(?![a-z])", re.I), 1e-6),
    (re.compile(r"(?<![a-z])(ns|nanosec\w*)(?![a-z])", re.I), 1e-9),
]
# A clock that gives less than this is not in the unit it seems to be in.
LOWEST_RATE_HZ = 100
# Plain "rate" is not among them: in the MFPT files it is the shaft speed.
_RATE_NAME = re.compile(r"(fs|sr|ratehz|sampl(e|ing)(rate|freq|frequency))(hz)?")


def is_rate_name(name: str) -> bool:
    return bool(_RATE_NAME.fullmatch(re.sub(r"[\W_]", "", name.lower())))


@dataclasses.dataclass(frozen=True, eq=False)
class Column:
    names: tuple[str, ...]  # One for each header row, or the variable's name.
    values: np.ndarray  # NaN where a cell holds no number
    rows: np.ndarray | None = None  # In a text file, each value's line number.
    rate_hz: float | None = None  # What the file states

    @property
    def name(self) -> str:
        return " ".join(self.names)

    def locate(self, index: int) -> str:
        return f"sample {index}" if self.rows is None else f"row {self.rows[index]}"

    def is_constant(self) -> bool:
        return bool(self.values.min() == self.values.max())

    def is_bookkeeping(self) -> bool:
        """Whether this is a setting, or a part of a time of day, which rises and wraps round."""
        steps = np.diff(self.values[:10_000].astype(np.float64))
        wraps = len(steps) >= 64 and np.mean(steps > 0) > 0.99
        return bool(wraps) or (not steps.any() and self.is_constant())

    def is_clock(self) -> bool:
        """Whether this counts time or rows: it only rises, evenly or under such a name."""
        head = self.values[:10_000].astype(np.float64)
        head = head[np.isfinite(head)]
        steps = np.diff(head)
        if len(steps) == 0 or steps.min() < 0 or steps.max() == 0:
            return False
        if any(_CLOCK.match(name) or _INDEX.match(name) for name in self.names):
            return True
        # No vibration rises for this long. A few samples can, so they must rise evenly.
        return len(steps) >= 64 or (len(steps) >= 2 and np.ptp(steps) < 0.05 * steps.mean())


def _matching(signals: dict[int, Column], channel: str | int) -> list[Column]:
    wanted = str(channel).strip().casefold()
    exact = [c for c in signals.values() if wanted in (n.casefold() for n in c.names)]
    if wanted.isdecimal() and (isinstance(channel, int) or not exact):
        return [signals[int(wanted)]] if int(wanted) in signals else []
    part = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
    return exact or [c for c in signals.values() if part.search(c.name.casefold())]


def choose_signal(
    columns: Sequence[Column], channel: str | int | None, usual: Sequence[str] = ()
) -> Column:
    """The one that `channel` names or numbers (from 0), or the only one, or a `usual` one."""
    numbered = {i: c for i, c in enumerate(columns) if np.isfinite(c.values[:10_000]).any()}
    signals = {i: c for i, c in numbered.items() if not c.is_clock()}
    if len(numbered) == 1:
        signals = numbered
    if not signals:
        raise InputError("it holds no numeric signal")
    live = {i: c for i, c in signals.items() if not c.is_bookkeeping()} or signals
    listing = ", ".join(f"{i} ({c.name})" if c.name else str(i) for i, c in [*live.items()][:12])
    listing += ", ..." if len(live) > 12 else ""
    if channel is None:
        for matches in [*live.values()], *(_matching(live, name) for name in usual):
            if len(matches) == 1:
                return matches[0]
        raise InputError(f"it holds {len(live)} signals. Choose a channel: {listing}")
    matches = _matching(signals, channel)
    if len(matches) != 1:
        problem = "matches several signals" if matches else "is not among its signals"
        raise InputError(f"channel {channel!r} {problem}: {listing}")
    return matches[0]


def _last_digit(values: np.ndarray) -> float:
    """The step to which the values were rounded."""
    for digits in range(10):
        scaled = values[:10_000] * 10.0**digits
        if np.abs(scaled - np.round(scaled)).max() < 1e-4:
            return 10.0**-digits
    return 0.0


def clock_rate(clock: Column) -> float | None:
    """The sample rate that a time column shows, if it shows one. A jump in it is an error."""
    times = clock.values.astype(np.float64)
    if len(gaps := np.flatnonzero(~np.isfinite(times))):
        raise InputError(f"its time or index column has no number at {clock.locate(int(gaps[0]))}")
    span = times[-1] - times[0]
    step = span / (len(times) - 1)
    # Rounding comes from printed digits, or from float32.
    rounding = max(_last_digit(times), float(np.spacing(np.float32(span))))
    steps = np.diff(times)
    jumps = np.flatnonzero((steps < 0) | (steps > 1.001 * max(1.5 * step, step + rounding)))
    if len(jumps):
        raise InputError(f"its time or index column jumps at {clock.locate(int(jumps[0]) + 1)}")
    if any(_INDEX.fullmatch(name) for name in clock.names):
        return None
    seconds = next((s for pattern, s in _SECONDS if pattern.search(clock.name)), 1.0)
    rate = 1 / (step * seconds)
    # A column of whole seconds that ticks once or twice says little about the rate.
    if rate < LOWEST_RATE_HZ or rounding > 0.02 * span:
        return None
    # The roundest rate that the rounded times allow: 12,000, not 11,999.98.
    slack = rate * max(rounding / span, 1e-9)
    return next((round(rate, d) for d in range(-3, 6) if abs(round(rate, d) - rate) <= slack), rate)
