"""What a column of times shows: the sample rate, and whether samples are missing."""

import dataclasses

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.reading import names
from psrmoe.reading.columns import Column

# A rate outside these, from a time with no unit, means that the time is not in seconds.
LOWEST_RATE_HZ, _HIGHEST_UNITLESS_HZ = 100, 500_000
# Whatever share of the samples is lost, some step is a third longer or shorter than the mean.
_JITTER = 0.3
_PAUSE = 10  # In usual steps. Uneven times are still one recording, unless they stop for so long.
_LOOKED_AT = 10_000


def _last_digit(times: np.ndarray) -> float:
    """The step to which the times were rounded. It is coarsest where they are largest."""
    largest = times[:_LOOKED_AT] if abs(times[0]) > abs(times[-1]) else times[-_LOOKED_AT:]
    largest = largest[np.abs(largest) >= 10 ** np.floor(np.log10(np.abs(largest).max()))]
    if len(largest) < 16:  # So few can all be round by chance.
        largest = times[-_LOOKED_AT:]
    precision = float(np.spacing(np.abs(largest).max()))
    for digits in range(-int(np.floor(np.log10(np.abs(largest).max() or 1))), 18):
        scaled = largest * 10.0**digits
        if np.abs(scaled - np.round(scaled)).max() < 1e-6 + 4 * precision * 10.0**digits:
            return max(10.0**-digits, 2 * precision)
    return 2 * precision


def _sample(values: np.ndarray) -> np.ndarray:
    """At random places, since losses can come at even ones."""
    places = np.random.default_rng(0).integers(len(values), size=_LOOKED_AT)
    return values[places] if len(values) > _LOOKED_AT else values


@dataclasses.dataclass(frozen=True)
class Clock:
    column: Column
    steps: np.ndarray
    rounding: float

    @staticmethod
    def of(column: Column) -> "Clock":
        if column.problem:
            raise InputError(column.problem)
        times = column.values.astype(np.float64, copy=False)
        if not (finite := np.isfinite(times)).all():
            where = column.locate(int(finite.argmin()))
            raise InputError(f"its time or index column has no number at {where}")
        steps, rounding = np.diff(times), _last_digit(times) if times.any() else 1.0
        # Times that were once float32 come in steps of its spacing, which grows along the file.
        last, spacing = times[-_LOOKED_AT:], float(np.spacing(np.float32(abs(times[-1]))))
        if np.abs(last - last.astype(np.float32)).max() <= rounding and spacing > rounding:
            rounding += spacing
        return Clock(column, steps, rounding)

    def _jump(self, step: int) -> str:
        return f"its time or index column jumps at {self.column.locate(int(step) + 1)}"

    def _longest_step(self) -> tuple[float, float]:
        """The usual step between two samples, and the longest that leaves no room for a third."""
        some, rounding = _sample(self.steps[self.steps >= 0]), 1.001 * self.rounding
        rises = _sample(self.steps[self.steps > 0])
        low, high = np.quantile(some, [0.01, 0.99], method="nearest")
        beat = float(some[(low / 2 <= some) & (some <= low + max(rounding, low / 4))].mean())
        if rounding < beat / 4:
            off_grid = np.abs(some - beat * np.round(some / beat))
            on_grid = np.mean(off_grid < beat / 10 + rounding) > 0.95
        else:
            on_grid = max(high, np.median(rises)) - low <= rounding
        if on_grid:
            return beat, max(1.5 * beat, beat + rounding)
        return float(some.mean()), _PAUSE * float(np.quantile(rises, 0.9))

    def require_no_loss(self, rate_hz: float | None) -> None:
        """Times may jitter or start again. They may not skip beats of an even grid, or pause."""
        if not (self.steps > 0).any():
            return
        beat, longest = self._longest_step()
        # Where a sample takes just one tick, as in a count of rows, nothing was rounded.
        ticks = [rate_hz * self.rounding * unit for unit in (1, 1e-3, 1e-6)] if rate_hz else []
        if self.steps.all() and (self.column.is_index or np.isclose(ticks, 1, 1e-3).any()):
            beat = float(np.quantile(np.abs(self.steps), 0.1, method="nearest"))
            longest = 1.5 * beat
        for late in np.flatnonzero(self.steps > longest)[:_LOOKED_AT]:
            around = self.steps[max(0, late - 2) : late + 3]  # A late stamp makes up for itself.
            if around.sum() - (len(around) - 1) * beat > longest:
                raise InputError(f"{self._jump(late)}, so samples are missing")

    def rate_hz(self) -> float:
        """Raises an `InputError` that says why, if the times do not show one even rate."""
        units = {1.0} if self.column.in_seconds else names.time_units(self.column.own_name)
        if None in units or len(units) > 1:
            raise InputError(f"the unit of its column {self.column.name!r} is not known")
        span, step = float(self.steps.sum()), float(self.steps.mean())
        allowed = _JITTER * step + 1.001 * self.rounding
        if (odd := (self.steps > step + allowed) | (self.steps < step - allowed)).any():
            raise InputError(f"{self._jump(int(odd.argmax()))}, so its times are uneven")
        if span <= 0 or self._could_hide_loss() or self._uncertainty(span) > 0.02:
            raise InputError("its times are rounded too coarsely to show the rate")
        some = self.column.values[:: 1 + len(self.steps) // _LOOKED_AT].astype(np.float64)
        bend = np.abs(some - np.linspace(some[0], some[-1], len(some))).max()
        if bend > 2 * (step + self.rounding) + 0.005 * span:
            raise InputError("its times do not rise at one rate")
        rate = 1 / (step * (next(iter(units), None) or 1))
        if not units and not LOWEST_RATE_HZ <= round(rate) <= _HIGHEST_UNITLESS_HZ:
            raise InputError(f"its times have no unit, and as seconds they give {rate:.4g} Hz")
        # The roundest rate that the rounded times allow: 12,000, not 11,999.98.
        slack = rate * max(self._uncertainty(span), float(np.spacing(np.float32(span))) / span)
        rounded = (round(rate, digits) for digits in range(-3, 6))
        return float(next((r for r in rounded if abs(r - rate) <= slack), rate))

    def _uncertainty(self, span: float) -> float:
        return min(self.rounding, float(np.ptp(self.steps))) / span

    def _could_hide_loss(self) -> bool:
        """Steps of 1 and 2 ms are 1 kHz with samples lost, or a lower rate, rounded."""
        ticks = [self.steps.min() / self.rounding, self.steps.max() / self.rounding]
        return bool(np.allclose(ticks, [1, 2], atol=0.01))
