"""Give each row of a measuring point its score, its state and its reason."""

import collections
import dataclasses
import itertools
import math
import statistics
from collections.abc import Sequence

import numpy as np

from psrmoe.monitoring import baseline
from psrmoe.monitoring.baseline import EDGES, KURTOSIS, LIMIT, OVERALL, Baseline, Sample
from psrmoe.monitoring.features import BINS, Features
from psrmoe.monitoring.rows import Row
from psrmoe.monitoring.times import DAY_S

NORMAL, WATCH, ALARM = "normal", "watch", "alarm"
FEWEST = 8  # Healthy recordings, and one more for each further speed or condition
_TREND_ROWS = 10
_STILL, _CLIPPED, _FEWEST_CLIPPED = 0.2, 0.002, 10  # Two shares of the samples, and their number
_STOPPED_DB, _DEAD_DB = 6, 40  # Below the usual level
_STOPPED_IN_BASELINE_DB = 10  # Below its loud rows, as the usual level is not yet known


@dataclasses.dataclass(frozen=True)
class _Sensor:
    """What is usual for a point's recordings, apart from their levels"""

    rate_hz: float
    clipped: float
    unit_factor: float | None

    @staticmethod
    def of(rows: Sequence[Row]) -> "_Sensor":
        measured = [row.features for row in rows if row.features]
        factors = [unit.factor for row in rows if (unit := row.unit)]
        return _Sensor(
            statistics.median_high(features.rate_hz for features in measured),
            float(
                np.quantile(
                    [features.clipped for features in measured if features.samples] or [0], 0.25
                )
            ),
            statistics.mode(factors) if factors else None,
        )

    def trouble(self, row: Row, features: Features) -> str | None:
        if row.rpm == 0:
            return "The machine is stopped: its speed is 0."
        if features.still > _STILL:
            return f"The sensor is dead, or drops out: {features.still:.0%} of the signal is flat."
        if abs(features.rate_hz / self.rate_hz - 1) > 0.01:
            return (
                f"The sample rate changed, from the baseline's {self.rate_hz:g} Hz to "
                f"{features.rate_hz:g} Hz."
            )
        if features.clipped > max(_CLIPPED, 5 * self.clipped, _FEWEST_CLIPPED / features.samples):
            return (
                f"The sensor is clipped: {features.clipped:.1%} of the samples are at its limits. "
                "Widen its range, as a fault can be the cause."
            )
        return None

    def sample(self, row: Row, features: Features) -> Sample:
        gain = unit.factor / self.unit_factor if self.unit_factor and (unit := row.unit) else 1
        power = gain**2 * 10 ** (features.spectrum_db.astype(np.float64) / 10)
        return Sample(power, features.kurtosis, features.samples, row.rpm, row.condition)


def _silence(fall_db: float) -> str:
    cause = "The machine is stopped, or the sensor is loose or dead"
    if fall_db > _DEAD_DB:
        cause = "The sensor is dead, or the machine is stopped"
    return f"{cause}: the level is {fall_db:.0f} dB below the baseline's."


def _running(samples: Sequence[Sample]) -> list[Sample]:
    """Without those that are far quieter than the loud ones of their speed and condition."""
    kept: list[Sample] = []
    for same in baseline.by_condition(samples).values():
        for group in baseline.by_speed(same):
            levels = 10 * np.log10([sample.power.sum() for sample in group])
            loud = np.sort(levels)[-1 - min(len(group) // 3, max(1, len(group) // 8))]
            kept += itertools.compress(group, levels > loud - _STOPPED_IN_BASELINE_DB)
    return kept


def _change(feature: int, rise_db: float, sample: Sample, rate_hz: float) -> str:
    if feature == KURTOSIS:
        usual = sample.kurtosis / 10 ** (rise_db / 10)
        return f"The kurtosis rose from {usual:.1f} to {sample.kurtosis:.1f}"
    if feature == OVERALL:
        return f"The overall level rose by {rise_db:.1f} dB"
    low, high = EDGES[feature : feature + 2] * rate_hz / (2 * BINS)
    return f"The band from {low:.0f} to {high:.0f} Hz rose by {rise_db:.1f} dB"


def growth(rows: Sequence[Row]) -> str | None:
    """How fast the last few scores grow, by the median slope between pairs of them."""
    rows = rows[-_TREND_ROWS:]
    dated = all(row.time and row.time.is_date for row in rows)
    steps = [row.time.value / DAY_S if dated and row.time else i for i, row in enumerate(rows)]
    pairs = itertools.combinations(zip(steps, (row.score for row in rows), strict=True), 2)
    if len(slopes := [(y - x) / (b - a) for (a, x), (b, y) in pairs if a != b]) < 3:
        return None
    slope = statistics.median(slopes)
    size = f"{abs(slope):.0f}" if abs(slope) >= 10 else f"{abs(slope):.2g}"
    return f"{'growing' if slope >= 0 else 'falling'} by {size} a {'day' if dated else 'recording'}"


class _Judge:
    """It takes the rows in order, and remembers only earlier ones."""

    def __init__(self, sensor: _Sensor, healthy: Baseline) -> None:
        self._sensor, self._healthy = sensor, healthy
        self._recent = collections.deque[Row](maxlen=_TREND_ROWS)
        self._last_like: dict[tuple[str, int | None], Row] = {}

    def _lasts(self, row: Row) -> bool:
        """Whether the row before was over the limit too, or the last at this speed was."""
        like = row.condition, round(math.log(row.rpm) / 0.1) if row.rpm else None
        before = [*list(self._recent)[-1:], *filter(None, [self._last_like.get(like)])]
        self._recent.append(row)
        self._last_like[like] = row
        return any(other.score > LIMIT and not other.healthy for other in before)

    def judge(self, row: Row, features: Features) -> None:
        row.state = WATCH
        if trouble := self._sensor.trouble(row, features):
            row.reason = trouble
            return
        sample = self._sensor.sample(row, features)
        expected, deviations = self._healthy.expected(sample), self._healthy.deviations(sample)
        levels = baseline.levels_db(sample.power, sample.kurtosis)
        fall_db = expected.quietest_db - levels[OVERALL]
        if fall_db > np.clip(LIMIT * deviations[OVERALL], _STOPPED_DB, 2 * _STOPPED_DB):
            row.reason = _silence(fall_db)
            return
        rises = levels - expected.levels
        feature = int(np.argmax(rises / deviations))
        row.score = round(max(0.0, float(rises[feature] / deviations[feature])), 2)
        row.judged, row.rise_db = True, float(rises[:KURTOSIS].max())
        row.over_baseline_db = 10 * np.log10(sample.power / expected.power).astype(np.float32)
        change, lasts = _change(feature, rises[feature], sample, features.rate_hz), self._lasts(row)
        if row.score <= LIMIT:
            row.state = NORMAL
            row.reason = "Part of the baseline." if row.healthy else "Within the baseline's limits."
        elif lasts and not row.healthy:
            trend = growth(list(self._recent))
            row.state, row.reason = ALARM, f"{change}, and the change lasts."
            row.reason += f" The score is {trend}." * bool(trend)
        else:
            row.reason = f"{change}, in this recording alone{' so far' * (not row.healthy)}."
        row.reason = f"{row.reason} {expected.remark}".strip()


def _judge_span(rows: Sequence[Row], is_repair: bool) -> str | None:
    """Rows that share a baseline. Returns why it is too small, if it is."""
    healthy, samples, needed = [row for row in rows if row.healthy], [], FEWEST
    if healthy:
        sensor = _Sensor.of(healthy)
        sound = [
            (r, r.features) for r in healthy if r.features and not sensor.trouble(r, r.features)
        ]
        samples = _running([sensor.sample(*pair) for pair in sound])
        groups = [
            g for same in baseline.by_condition(samples).values() for g in baseline.by_speed(same)
        ]
        needed += max(len(groups) - 1, 0)
    if len(samples) >= needed:
        judge = _Judge(sensor, Baseline(samples))
        for row in rows:
            if row.features:
                judge.judge(row, row.features)
        return None
    lacking = f"it has {len(samples)} usable healthy recordings, and needs {needed}"
    for row in rows:
        if is_repair and row.healthy:
            row.state, row.reason = NORMAL, f"Part of a new baseline: {lacking}."
        else:
            row.error = f"Its baseline is too small: {lacking}."
    return lacking


def spans(rows: Sequence[Row]) -> list[list[Row]]:
    """Healthy rows that follow others start a new baseline, as after a repair."""
    found: list[list[Row]] = [[]]
    has_baseline = False
    for row in rows:
        if row.healthy and has_baseline and not found[-1][-1].healthy:
            found.append([])
        found[-1].append(row)
        has_baseline |= row.healthy
    return found


def judge_point(rows: Sequence[Row]) -> str | None:
    """Its readable rows, in order. Returns why its first baseline is too small, if it is."""
    first, *later = spans(rows)
    for span in later:
        _judge_span(span, is_repair=True)
    return _judge_span(first, is_repair=False)
