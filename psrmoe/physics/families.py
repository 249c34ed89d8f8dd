"""Find families of lines in the envelope spectra: a rate, its harmonics, and their sidebands."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from psrmoe.physics.envelopes import BINS_A_LINE, UPPER, WHOLE, WITH_TONES, Spectra
from psrmoe.physics.speed import near_multiples

HARMONICS, SIDEBANDS = 3, 2
# Slip comes and goes, which widens a line. These half-widths are tried, as shares of its rate.
_WIDTHS = (0.0, 0.002, 0.006, 0.02)
SIDES = np.array([n for n in range(-SIDEBANDS, SIDEBANDS + 1) if n])
# A slower family's lines that are not shared, in multiples of the faster rate, and how much slower
_SHARES, _DIVISORS = map(
    np.array,
    zip(
        *((k / n, n) for n in range(2, 31) for k in range(1, 2 * n) if math.gcd(k, n) == 1),
        strict=True,
    ),
)
CHANCE = 10  # Noise often reaches this score, so a lower one is not looked into.
_LOPSIDED = 2
_SEEN = 6  # The evidence at which one line is counted as seen


@dataclasses.dataclass(frozen=True)
class Family:
    hz: float
    score: float  # The log-likelihood ratio of its lines against noise
    band: int  # Where that is highest
    width: float
    prominence: float  # Its first line over the median around it
    band_depth: float  # How deeply its lines modulate that band
    depth: float  # And the whole signal or its upper part, if its flat noise were not there
    harmonics: int  # How many are seen
    sidebands: int


class _Match(NamedTuple):
    score: float
    hz: float
    band: int
    width: float
    harmonics: int
    sidebands: int


def _resolves(width_hz: float, spacing_hz: float) -> bool:
    """Whether sidebands stand apart from a line."""
    return spacing_hz > 6 * width_hz


class Search:
    """Lines that have been explained are taken out, so that a later family cannot use them."""

    def __init__(self, spectra: Spectra) -> None:
        self.spectra, self._lines = spectra, spectra.over_floor.copy()
        self._lines[:, :4] = 1
        self._sums: np.ndarray | None = None

    def take_out(self, every_hz: float, share: float) -> None:
        self._blank(near_multiples(self.spectra.hz, every_hz, share, 2 * self.spectra.step_hz))

    def take_out_family(self, family: Family, sidebands_hz: list[float]) -> None:
        hz, step = self.spectra.hz, self.spectra.step_hz
        offsets = np.unique(np.append(np.outer(sidebands_hz, np.arange(-5, 6)), 0))
        away = np.abs(np.subtract.outer(offsets, hz))
        self._blank(near_multiples(away, family.hz, max(0.004, family.width), 4 * step).max(axis=0))

    def _blank(self, bins: np.ndarray) -> None:
        self._lines = np.minimum(self._lines, np.where(bins, 1, np.inf).astype(np.float32)[None])
        self._sums = None

    def _around(self, hz: np.ndarray, half: np.ndarray) -> np.ndarray:
        """`[bands, *hz.shape]`: the mean power over the floor, within `half` bins of each rate."""
        if self._sums is None:
            self._sums = np.cumsum(self._lines - 1, axis=1, dtype=np.float64).T.copy()
        at, last = np.rint(hz / self.spectra.step_hz).astype(int), len(self.spectra.hz) - 1
        low, high = np.minimum(np.maximum(at - half - 1, 0), last), np.minimum(at + half, last)
        sums = (self._sums.take(high, axis=0) - self._sums.take(low, axis=0)).astype(np.float32)
        sums *= (1 / (2 * half + 1)).astype(np.float32)[..., None]
        return (sums + 1).transpose(-1, *range(hz.ndim))

    def _half(self, hz: np.ndarray, width: float) -> np.ndarray:
        return (width * hz / self.spectra.step_hz).astype(int)

    def _evidence(self, hz: np.ndarray, half: np.ndarray) -> np.ndarray:
        """The log-likelihood ratio against noise, which gives a mean of exponential variables."""
        power = np.maximum(self._around(hz, half), 1)
        count = self.spectra.segments * np.maximum(1, (2 * half + 1) / BINS_A_LINE)
        return count[None].astype(np.float32) * (power - 1 - np.log(power))

    def _depths(self, hz: np.ndarray, width: float) -> np.ndarray:
        """`[bands, *hz.shape]`: the depth of modulation by each line, less what noise adds."""
        half = self._half(hz, max(0.002, 2 * width)) + 2
        at = np.minimum(np.rint(hz / self.spectra.step_hz).astype(int), len(self.spectra.hz) - 1)
        excess = np.maximum(self._around(hz, half) - 1, 0) * (2 * half + 1)[None] / BINS_A_LINE
        return np.sqrt(excess * self.spectra.envelope_floors[:, at])

    def _best_of_width(
        self, width: float, rates_hz: np.ndarray, odds: np.ndarray, spacings: np.ndarray, count: int
    ) -> _Match:
        # A wide line needs no fine steps.
        some = slice(None, None, 1 + int(self._half(rates_hz[:1], width)[0]))
        hz = np.outer(np.arange(1, count + 1), rates_hz[some])
        half = self._half(hz, width)
        lines, beside = self._evidence(hz, half), np.zeros((len(self._lines), 1, hz.shape[1]), "f4")
        if _resolves(width * rates_hz[0], spacings[0]):
            places = hz[None, :2] + np.outer(SIDES, spacings[some])[:, None]
            beside = self._evidence(np.abs(places), np.broadcast_to(half[:2], places.shape))
            beside = beside.reshape(len(lines), -1, hz.shape[1])
        # No line counts for much more than the first, as it may be another family's.
        most = _LOPSIDED**2 * lines[:, :1]
        total = (
            np.minimum(lines, most).sum(axis=1)
            + np.minimum(np.maximum(beside - 2, 0), most).sum(axis=1) / 2
        )
        if count > HARMONICS:
            total = count / 2 * np.sort(lines, axis=1)[:, (count - 1) // 2]
        scores = np.minimum(total, 3 * most[:, 0]) * odds[None, some]
        band, i = map(int, np.unravel_index(scores[:WITH_TONES].argmax(), scores.shape))
        harmonics, sidebands = (int((x[band, :, i] >= _SEEN).sum()) for x in (lines, beside))
        return _Match(float(scores[band, i]), float(hz[0, i]), band, width, harmonics, sidebands)

    def _measured(self, match: _Match, spacing_hz: float, count: int) -> Family:
        depths = self._depths(np.arange(1, count + 1) * match.hz, match.width)
        if count > HARMONICS:
            depths = np.repeat(np.median(depths, axis=1, keepdims=True), HARMONICS, axis=1)
            # Cutting many tones to one height makes them beat slowly, as a cage strikes.
            depths = np.minimum(depths, _LOPSIDED * depths[None, WITH_TONES])
        # Strikes without slip are tones themselves, so removing the tones hides their depth.
        with_tones = float(np.linalg.norm(depths[WITH_TONES])) * (match.harmonics == count)
        if _resolves(match.width * match.hz, spacing_hz):
            places = np.add.outer([match.hz, 2 * match.hz], spacing_hz * SIDES)
            sides = self._depths(np.abs(places), match.width)
            paired = np.minimum(sides, sides[..., ::-1])  # A modulation gives both sides.
            depths = np.concatenate([depths, paired.reshape(len(depths), -1)], axis=1)
        depths = np.minimum(depths, _LOPSIDED * depths[:, :1])
        whole, upper, in_band = np.linalg.norm(depths[[WHOLE, UPPER, match.band]], axis=1).tolist()
        shares = self.spectra.shares_above_noise
        reach_hz = max(match.width * match.hz, self.spectra.step_hz)
        peak = self._lines[match.band, np.abs(self.spectra.hz - match.hz) <= reach_hz].max(
            initial=0
        )
        return Family(
            **match._asdict(),
            prominence=float(np.sqrt(peak / np.log(2))),
            band_depth=in_band,
            depth=max(max(whole, with_tones) / shares[WHOLE], upper / shares[UPPER]),
        )

    def best(
        self,
        rates_hz: np.ndarray,
        odds: np.ndarray | float = 1,
        spacings_hz: np.ndarray | float = 0,
        harmonics: int = HARMONICS,
    ) -> Family:
        """The family with the most evidence, at any of the rates, in any band, at any width.

        Args:
            odds: What each rate's evidence is multiplied by.
            spacings_hz: For each rate, that of the sidebands that add to its evidence, or 0.
            harmonics: How many are sought. Of more than the usual number, most must show.
        """
        odds, spacings = (np.broadcast_to(x, rates_hz.shape) for x in (odds, spacings_hz))
        widths = [w for w in _WIDTHS if not w or self._half(rates_hz[-1:] * harmonics, w)[0]]
        found = [self._best_of_width(w, rates_hz, odds, spacings, harmonics) for w in widths]
        # A wider line always gathers a little more, but says less exactly where it is.
        match = next(match for match in found if match.score >= 0.7 * max(found).score)
        return self._measured(match, float(np.interp(match.hz, rates_hz, spacings)), harmonics)

    def rates(self, low_hz: float, high_hz: float, harmonics: int = HARMONICS) -> np.ndarray:
        """Steps so fine that the highest harmonic misses no bin."""
        count = int((high_hz - low_hz) * harmonics / self.spectra.step_hz) + 2
        return np.linspace(low_hz, high_hz, count)

    def is_skirt(self, family: Family) -> bool:
        """Whether its first line is just the foot of a much higher one that was taken out."""
        reach_hz = max(0.01, 2 * family.width) * family.hz + 4 * self.spectra.step_hz
        near = np.abs(self.spectra.hz - family.hz) <= reach_hz
        before, now = (
            x[family.band, near].max(initial=0) for x in (self.spectra.over_floor, self._lines)
        )
        return bool(before > 4 * now)

    def is_by_product(self, family: Family, least: float) -> bool:
        """Whether its first line is part of a wider hump, or under `least` of the highest."""
        hz, band = self.spectra.hz, family.band
        flanks = np.array([1, 1 - 2 * family.width, 1 + 2 * family.width]) * family.hz
        own, *beside = self._depths(flanks, family.width / 2)[band]
        wide = family.width == _WIDTHS[-1] and self._half(flanks, family.width)[0] > 4
        if wide and max(beside) > 0.8 * own:
            return True
        first = self._depths(flanks[:1], family.width)[band, 0]
        highest = np.sqrt(self.spectra.envelopes[band, hz > 0.6 * family.hz].max(initial=0))
        return bool(first < least * highest) or self.is_skirt(family)

    def divisor(self, family: Family, lowest_hz: float) -> int:
        """Its lines may be only every nth of a slower family's. That n, or else 1."""
        lowest_hz = max(lowest_hz, 8 * self.spectra.step_hz, 8 * family.width * family.hz)
        depths = self._depths(family.hz * np.append([1, 2], _SHARES), family.width)[family.band]
        weak = np.bincount(_DIVISORS, depths[2:] <= 0.5 * depths[:2].mean())
        most_show = np.flatnonzero(4 * weak <= np.bincount(_DIVISORS) - 1)
        return int(most_show[most_show <= family.hz / lowest_hz].max(initial=1))

    def strongest(self) -> Family | None:
        """The clearest family at any rate, by its lowest member. It tries the highest bins."""
        hz, step_hz = self.spectra.hz, self.spectra.step_hz
        inside = np.flatnonzero((12 * step_hz <= hz) & (hz <= hz[-1] / (HARMONICS - 1)))
        if not len(inside):
            return None
        highest = hz[inside[np.argsort(self._lines[:WITH_TONES].max(axis=0)[inside])[-16:]]]
        rates = np.unique(np.add.outer(highest, np.linspace(-1, 1, 2 * HARMONICS + 1) * step_hz))
        family = self.best(rates)
        if family.score < CHANCE:
            return None
        if family.width:  # Those rates are too sparse to find the middle of a wide line.
            rates = self.rates(0.98 * family.hz, 1.02 * family.hz)
            family = self.best(rates)
        return dataclasses.replace(family, hz=family.hz / self.divisor(family, 12 * step_hz))
