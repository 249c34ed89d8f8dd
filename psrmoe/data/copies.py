"""Find the content that recordings share: a copy at another rate, gain or offset, or a cut."""

import collections
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from psrmoe.data import fingerprints
from psrmoe.data.fingerprints import Band, Candidate, filtered

_STEP = 128
SHORTEST = 3 * _STEP  # Less than this cannot be told from two strikes that ring alike.
_CONTEXT = 8192  # To each side of a candidate
_FINEST = 1024
_ALIKE = 0.4  # Steps that correlate less, on average with their neighbours, end a shared stretch.
_DRIFT = 3  # In samples. A resampler that rounds the length moves the end of its copy.
_MOST_MISSES = 4  # After so many false candidates, a signal's weaker ones are not tried.
_NEAR_LAGS = 16
_OFFSETS = np.arange(-_DRIFT, _DRIFT, 1 / 8)[:, None] - np.arange(-_NEAR_LAGS, _NEAR_LAGS + 1)
_BETWEEN_LAGS = np.sinc(_OFFSETS) * np.exp(-((_OFFSETS / 5) ** 2))


class _View(NamedTuple):
    band: Band
    every: int  # It takes one sample in so many.
    shortest: int  # Of the samples that it takes


_LOWER_HALF = Band(top=0.5, floor=0.03)
_VIEWS = (
    _View(_LOWER_HALF, 1, SHORTEST),  # Good resampling leaves this alone.
    _View(_LOWER_HALF, 4, 4096),  # For a copy that was once at a far lower rate
    _View(Band(top=0.85, floor=1.0), 1, 8192),  # Crude resampling fills the valleys with aliases.
)


class Shared(NamedTuple):
    """Samples `start` to `stop` of signal `copy` are also in the earlier `original`."""

    original: int
    copy: int
    start: int
    stop: int


def _levelled(track: np.ndarray) -> np.ndarray:
    """At one loudness, so that a few strikes, which all ring alike, do not outweigh the rest."""
    from scipy import ndimage

    power = ndimage.uniform_filter1d(track.astype(np.float64) ** 2, _NEAR_LAGS * 3)
    return (track / np.sqrt(np.abs(power) + fingerprints.SILENT**2)).astype(np.float32)


def _likeness(a: np.ndarray, b: np.ndarray) -> float:
    """The highest correlation within a few samples' shift, to an eighth of a sample."""
    inner = b[_NEAR_LAGS:-_NEAR_LAGS]
    energies = float(a[_NEAR_LAGS:-_NEAR_LAGS] @ a[_NEAR_LAGS:-_NEAR_LAGS]) * float(inner @ inner)
    return float(np.abs(_BETWEEN_LAGS @ np.correlate(a, inner)).max()) / math.sqrt(energies or 1)


def _self_likeness(x: np.ndarray) -> float:
    """The highest correlation with itself a moment later, or at any later time."""
    from scipy import fft

    size = fft.next_fast_len(2 * len(x), real=True)
    lags = np.arange(_NEAR_LAGS, max(len(x) // 2, len(x) - 1024))
    products = 4 * fft.irfft(np.abs(fft.rfft(x, size)) ** 2, 4 * size).reshape(-1, 4)[lags]
    energies = np.cumsum(x[::-1] ** 2)[::-1][lags] * np.cumsum(x**2)[::-1][lags]
    return float(np.max(np.abs(products) / np.sqrt(energies + 1e-12)[:, None]))


def _margin(correlation: float, length: int) -> float:
    """On Fisher's scale, by how much a correlation beats what separate recordings reach.

    The shorter the stretch, the more they can: in public recordings, up to 0.97 over 400 samples,
    0.92 over 1,000 and 0.85 over 3,000.
    """
    return math.atanh(min(correlation, 0.9999)) - 0.2 - 4.9 * (length / 32) ** -0.3


class _Pair:
    """Two signals, lined up by a candidate. Places are those in the second."""

    def __init__(self, signals: Sequence[np.ndarray], candidate: Candidate, band: Band) -> None:
        self._signals = [signals[candidate.first], signals[candidate.second]]
        self._shifts, self._at = (candidate.shift, 0), candidate.at
        self.start = max(0, -candidate.shift)
        self.stop = min(len(self._signals[1]), len(self._signals[0]) - candidate.shift)
        self._near = first, last = (
            max(self.start, self._at - _CONTEXT),
            min(self.stop, self._at + _CONTEXT),
        )
        # The more they have in common, the more finely the machine's tones can be taken out.
        frame = int(np.clip(1 << (last - first).bit_length() - 4, fingerprints.FRAME, _FINEST))
        own = [
            fingerprints.whitening(x[first + by : last + by], band, frame)
            for x, by in zip(self._signals, self._shifts, strict=True)
        ]
        # One shape of filter for both, so that it adds no difference of its own.
        sizes = [np.median(gain[gain > 0]) if gain.any() else 1 for gain in own]
        shape = np.minimum(own[0] / sizes[0], own[1] / sizes[1])
        self._gains = [shape * size for size in sizes]

    def _tracks(self, start: int, stop: int) -> list[np.ndarray]:
        # Both are cut to what they have in common first, so that their ends are filtered alike.
        return [
            _levelled(
                filtered(
                    x[self.start + by : self.stop + by], gain, start - self.start, stop - self.start
                )
            )
            for x, gain, by in zip(self._signals, self._gains, self._shifts, strict=True)
        ]

    def _stretch(self, a: np.ndarray, b: np.ndarray, start: int) -> tuple[int, int]:
        """The part of the tracks around the candidate in which they are alike."""
        steps = np.arange(0, len(a), _STEP)

        def sums(x: np.ndarray) -> np.ndarray:
            return np.convolve(np.add.reduceat(x, steps), np.ones(3))[1:-1]

        products = np.max([np.abs(sums(np.roll(a, k) * b)) for k in range(-_DRIFT, _DRIFT + 1)], 0)
        # Where both are silent, nothing speaks against it.
        unlike = np.flatnonzero(
            products + 1e-3 < _ALIKE * np.sqrt((sums(a * a) + 1e-3) * (sums(b * b) + 1e-3))
        )
        own = (self._at - start) // _STEP
        first, last = (
            unlike[unlike <= own].max(initial=-1) + 1,
            unlike[unlike >= own].min(initial=len(steps)),
        )
        return int(first) * _STEP, min(len(a), int(last) * _STEP)

    def is_copy(self, shortest: int = SHORTEST) -> bool:
        a, b = self._tracks(*self._near)
        first, last = self._stretch(a, b, self._near[0])
        a, b = a[first:last], b[first:last]
        if (length := int(np.sum(np.abs(b) > 0.01))) < shortest - _STEP // 2:
            return False
        if _margin(likeness := _likeness(a, b), length) < 0:
            return False
        # A steady machine repeats itself, so a copy must be far closer than such a repeat.
        x, edge = self._signals[1], len(self._gains[1])
        around = max(edge, self._at - _CONTEXT), min(len(x) - edge, self._at + _CONTEXT)
        itself = _self_likeness(_levelled(filtered(x, self._gains[1], *around)))
        return max(1 - likeness, 1e-3) < (1 - itself) / 4

    def extent(self) -> tuple[int, int]:
        """All that they share around the candidate, and a step more to be safe."""
        a, b = self._tracks(self.start, self.stop)
        first, last = self._stretch(a, b, self.start)
        return max(self.start, self.start + first - _STEP), min(
            self.stop, self.start + last + _STEP
        )


def _search(signals: Mapping[int, np.ndarray], band: Band, shortest: int) -> list[Shared]:
    numbers = [number for number, x in signals.items() if len(x) >= shortest]
    if len(numbers) < 2:
        return []
    long_enough = [signals[number] for number in numbers]
    found: dict[int, list[Shared]] = collections.defaultdict(list)
    misses: collections.Counter[int] = collections.Counter()
    for candidate in fingerprints.candidates(long_enough, band):
        first, second, at, _ = candidate
        if misses[second] >= _MOST_MISSES or any(s.start <= at < s.stop for s in found[second]):
            continue
        if (pair := _Pair(long_enough, candidate, band)).is_copy(shortest):
            found[second].append(Shared(numbers[first], numbers[second], *pair.extent()))
        else:
            misses[second] += 1
    return [shared for own in found.values() for shared in own]


def _thinned(x: np.ndarray, every: int) -> np.ndarray:
    """At a lower rate. A triangular mean keeps the compared band free of aliases."""
    if every == 1:
        return x
    blocks = x[: len(x) // every * every].reshape(-1, every) - x[len(x) // 2]
    rising = np.arange(every, dtype=np.float32) / every
    return blocks[:-1] @ rising + blocks[1:] @ (1 - rising)


def find_shared(signals: Sequence[np.ndarray]) -> list[Shared]:
    """Every stretch of a signal that an earlier one holds too. All are at one sample rate."""
    found: list[Shared] = []
    for band, every, shortest in _VIEWS:
        known = {(s.original, s.copy) for s in found}
        settled = {s.copy for s in found if s.stop - s.start == len(signals[s.copy])}
        left = (i for i, x in enumerate(signals) if len(x) >= every * shortest and i not in settled)
        seen = {i: _thinned(signals[i], every) for i in left}
        for original, copy, start, stop in _search(seen, band, shortest):
            stop = len(signals[copy]) if stop == len(seen[copy]) else every * stop
            found += [Shared(original, copy, every * start, stop)] * ((original, copy) not in known)
    return sorted(found)


def are_same(a: np.ndarray, b: np.ndarray) -> bool:
    """Whether two signals of one length, which correlate closely, agree in fine detail too."""
    if np.array_equal(a, b) or len(a) < SHORTEST:
        return True
    places = np.flatnonzero(np.diff(b))  # Not in a dropout
    return _Pair([a, b], Candidate(0, 1, int(places[len(places) // 2]), 0), _LOWER_HALF).is_copy()
