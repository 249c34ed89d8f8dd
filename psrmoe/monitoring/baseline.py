"""What a healthy point's levels are at each speed and condition, and how much they vary."""

import collections
import dataclasses
import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from psrmoe.monitoring.features import BINS

# Sixteen equal bands, of which the lowest is split in octaves. Then the whole, and the kurtosis.
EDGES = np.array([0, BINS // 64, BINS // 32, *range(BINS // 16, BINS + 1, BINS // 16)])
OVERALL, KURTOSIS = len(EDGES) - 1, len(EDGES)
LIMIT = 6  # In healthy standard deviations
_LEAST_DB = 0.25  # No deviation counts as smaller, however steady the baseline is.
_SAME_SPEED, _OTHER_SPEED = 0.03, 0.15  # As differences of logarithms
_FEWEST_AT_A_SPEED = 3
# What is added to a deviation, in dB for each such difference from the nearest healthy speed. Six
# times the second is 70 dB a decade, as fast as single bands of a healthy rig get louder.
_BETWEEN_DB, _OUTSIDE_DB = 1.5, 5
_SLOWER_DB = 15  # The most that a slower speed explains of a fall in level
_UNMATCHED_DB = 0.7  # And for a speed or condition that cannot be placed


class Sample(NamedTuple):
    power: np.ndarray  # [BINS]
    kurtosis: float
    samples: int
    rpm: float | None
    condition: str


def levels_db(power: np.ndarray, kurtosis: float) -> np.ndarray:
    return 10 * np.log10([*np.add.reduceat(power, EDGES[:-1]), power.sum(), kurtosis])


@dataclasses.dataclass(frozen=True, eq=False)
class _Knot:
    """The usual recording at one speed"""

    speed: float | None  # Its logarithm
    power: np.ndarray
    levels: np.ndarray

    @staticmethod
    def of(samples: Sequence[Sample]) -> "_Knot":
        speeds = [math.log(sample.rpm) for sample in samples if sample.rpm]
        levels = np.median([levels_db(s.power, s.kurtosis) for s in samples], axis=0)
        power = np.median([sample.power for sample in samples], axis=0)
        return _Knot(float(np.median(speeds)) if speeds else None, power, levels)

    @property
    def loudness(self) -> float:
        return float(np.median(self.levels[:OVERALL]))

    def at(self, speed: float, loudness: float) -> np.ndarray:
        """Its levels at another speed. Resonances stay where they are, and tones move."""
        places, total = np.arange(BINS + 1), np.append(0, np.cumsum(self.power))
        edges = EDGES * math.exp((self.speed or speed) - speed)
        slack = 1.0 * (
            abs((self.speed or speed) - speed) > _SAME_SPEED
        )  # A tone's place in its bin
        moved = np.interp(edges[1:] + slack, places, total) - np.interp(
            edges[:-1] - slack, places, total
        )
        levels = self.levels.copy()
        levels[:OVERALL] = np.maximum(levels[:OVERALL], 10 * np.log10(moved + 1e-300))
        levels[:KURTOSIS] += loudness - self.loudness
        return levels


def by_speed(samples: Sequence[Sample]) -> list[list[Sample]]:
    """Groups of like speed, the slowest first. Those with no speed are a group of their own."""
    groups: list[list[Sample]] = []
    for sample in sorted((s for s in samples if s.rpm), key=lambda s: s.rpm or 0):
        last = groups[-1] if groups else []
        spread, gap = (math.log(sample.rpm / last[i].rpm) if last else math.inf for i in (0, -1))  # type: ignore[operator]
        if gap > _OTHER_SPEED or (spread > _SAME_SPEED and gap and len(last) >= _FEWEST_AT_A_SPEED):
            groups.append([])
        groups[-1].append(sample)
    return [group for group in ([s for s in samples if not s.rpm], *groups) if group]


def by_condition(samples: Sequence[Sample]) -> dict[str, list[Sample]]:
    groups = collections.defaultdict(list)
    for sample in samples:
        groups[sample.condition].append(sample)
    return groups


class Expected(NamedTuple):
    levels: np.ndarray  # The highest that are usual
    quietest_db: float  # The lowest overall level that is
    doubt_db: float
    power: np.ndarray  # The nearest healthy spectrum
    remark: str = ""


def _loudest(knots: Sequence[_Knot], doubt_db: float, remark: str = "") -> Expected:
    levels = np.array([knot.levels for knot in knots])
    power = np.max([knot.power for knot in knots], axis=0)
    return Expected(levels.max(axis=0), levels[:, OVERALL].min(), doubt_db, power, remark)


class _Curve:
    """The levels against speed"""

    def __init__(self, samples: Sequence[Sample]) -> None:
        self.knots = list(map(_Knot.of, by_speed(samples)))
        self.placed = [knot for knot in self.knots if knot.speed is not None]
        self._speeds = np.array([knot.speed for knot in self.placed])
        speeds = [sample.rpm for sample in samples if sample.rpm]
        self._range = min(speeds, default=0), max(speeds, default=0)

    def at(self, rpm: float | None) -> Expected:
        if not (rpm and self.placed):
            if unplaced := [knot for knot in self.knots if knot.speed is None]:
                return _loudest(unplaced, 0)
            if len(self.knots) == 1:
                return _loudest(self.knots, 0)
            return _loudest(self.knots, _UNMATCHED_DB, "It has no speed, so the loudest is used.")
        speed, speeds, (low, high) = math.log(rpm), self._speeds, self._range
        apart, above = np.abs(speeds - speed), int(np.searchsorted(speeds, speed))
        nearest, doubt = self.placed[int(apart.argmin())], _BETWEEN_DB * float(apart.min())
        around = self.placed[max(above - 1, 0) : above + 1]
        loudness = float(np.interp(speed, speeds, [knot.loudness for knot in self.placed]))
        used = [nearest] if apart.min() <= _SAME_SPEED else around
        levels = np.max([knot.at(speed, loudness) for knot in used], axis=0)
        quietest, remark = min(knot.levels[OVERALL] for knot in used), ""
        if (beyond := max(math.log(low / rpm), math.log(rpm / high))) > _SAME_SPEED:
            span = f"{low:.0f}" + f" to {high:.0f}" * (high - low >= 1)
            remark = f"Its speed, {rpm:.0f} rpm, is outside the baseline's {span} rpm."
        if beyond > 0:
            doubt = _OUTSIDE_DB * float(apart.min())
            quietest -= min(LIMIT * doubt, _SLOWER_DB) * (rpm < low)
        return Expected(levels, quietest, doubt, nearest.power, remark)


def _chance_db(samples: int) -> np.ndarray:
    """The deviations that a recording of Gaussian noise has from its length alone."""
    counts = np.append(np.diff(EDGES), BINS) / BINS * samples / 2
    return 10 / math.log(10) * np.sqrt(np.append(1 / counts, 24 / 9 / samples))


def _deviation(residuals: np.ndarray, knots: int) -> np.ndarray:
    """Without a few knocks, and wider for a small baseline, whose spread is less sure."""
    sizes, freedom = np.sort(np.abs(residuals), axis=0), max(len(residuals) - knots, 1)
    usual = sizes[-1 - max(1, len(sizes) // 10)][None]
    squares = np.where(sizes > 3 * np.maximum(usual, _LEAST_DB), usual, sizes) ** 2
    return np.sqrt(squares.sum(axis=0) / freedom) * (1 + 3 / freedom)


class Baseline:
    def __init__(self, samples: Sequence[Sample]) -> None:
        self._curves = {name: _Curve(own) for name, own in by_condition(samples).items()}
        self._pooled = _Curve(samples)
        self._known: dict[tuple[float | None, str], Expected] = {}
        residuals = np.array(
            [levels_db(s.power, s.kurtosis) - self.expected(s).levels for s in samples]
        )
        knots = sum(len(curve.knots) for curve in self._curves.values())
        self._deviation = _deviation(residuals, knots)
        self._samples = int(np.median([sample.samples for sample in samples]))

    def _expect(self, rpm: float | None, condition: str) -> Expected:
        if condition in self._curves:
            return self._curves[condition].at(rpm)
        knots = list(itertools.chain(*(curve.knots for curve in self._curves.values())))
        if rpm and len(self._pooled.placed) == len(knots) > 1:  # The conditions are only speeds.
            return self._pooled.at(rpm)
        each = [curve.at(rpm) for curve in self._curves.values()]
        return Expected(
            np.max([expected.levels for expected in each], axis=0),
            min(expected.quietest_db for expected in each),
            _UNMATCHED_DB + min(expected.doubt_db for expected in each),
            each[0].power,
            "The baseline lacks its condition, so the loudest is used.",
        )

    def expected(self, sample: Sample) -> Expected:
        if (key := (sample.rpm, sample.condition)) not in self._known:
            self._known[key] = self._expect(*key)
        return self._known[key]

    def deviations(self, sample: Sample) -> np.ndarray:
        chance, usual = _chance_db(sample.samples), _chance_db(self._samples)
        own = np.maximum(np.maximum(self._deviation, usual), _LEAST_DB)
        shorter = np.maximum(chance**2 - usual**2, 0)
        return np.sqrt(own**2 + shorter + self.expected(sample).doubt_db ** 2)
