"""Remove a signal's tones, split it into bands, and take the spectrum of each band's envelope.

A defect's strikes ring a resonance, so that band's envelope repeats at the defect's rate. Which
band it is cannot be known beforehand, so there are bands of every width, each overlapping the next.
"""

import concurrent.futures
import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

_TONE = 3  # A line of the spectrum is cut down to this many times the median around it.
_HALVINGS = 5  # The narrowest band is this many halvings of the whole.
_KNOCK = 10  # An envelope is cut at this many times its mean, so that one knock hides no line.
_SEGMENT_TURNS = 300  # Over more, even a steady speed wanders by more than a bin.
_THREADED = 1 << 16
_LONGEST_SEGMENT = 3 << 20  # Samples, which bounds the memory
# An envelope spectrum is sampled twice as finely as it resolves, and its taper blurs it a little.
BINS_A_LINE = 2.2
# Three bands keep the signal's shape: all of it without its tones, the upper part of that, and
# all of it as it is. The rest are whitened.
WHOLE, UPPER, WITH_TONES = 0, 1, -1
_UPPER_HZ = 2000  # Most of a machine's own vibration lies below this.
# Times from 0 to 1, and the shaft's angle at each. At its mean speed, that also ends at 1.
Warp = tuple[np.ndarray, np.ndarray]


def between_samples(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Linear interpolation along the last axis, held level beyond its ends."""
    last = values.shape[-1] - 1
    places = np.clip(places, 0, last)
    left = places.astype(int)
    share = (places - left).astype(np.float32)
    return values[..., left] * (1 - share) + values[..., np.minimum(left + 1, last)] * share


def local_median(values: np.ndarray, width: float) -> np.ndarray:
    """Along the last axis: the medians of blocks of `width`, joined by straight lines."""
    length = values.shape[-1]
    count = max(1, int(length / width))
    size = length // count
    blocks = values[..., : count * size].reshape(*values.shape[:-1], count, size)
    medians = np.partition(blocks, size // 2)[..., size // 2]
    return np.maximum(between_samples(medians, (np.arange(length) + 0.5) / size - 0.5), 1e-30)


def _taper(size: int, share: float) -> np.ndarray:
    """Tukey's window. SciPy's is in `scipy.signal`, which takes most of a second to import."""
    taper, edge = np.ones(size, np.float32), max(1, int(size * share / 2))
    taper[:edge] = np.sin(np.pi / 2 * (np.arange(edge) + 0.5) / edge) ** 2
    taper[-edge:] = taper[edge - 1 :: -1]
    return taper


@dataclasses.dataclass(frozen=True, eq=False)
class Spectra:
    seconds: float  # Of one segment
    segments: int  # How many were averaged
    power: np.ndarray  # The signal's spectrum, in steps of 1 / seconds
    power_floor: np.ndarray  # Its mean between the tones
    tones: np.ndarray  # The one over the other, after any resampling to the shaft's angle
    bands_hz: np.ndarray  # [bands, 2]
    kurtosis: np.ndarray  # [bands]: 3 for Gaussian noise
    envelopes: np.ndarray  # [bands, bins]: the squared depth of modulation
    envelope_floors: np.ndarray  # Their means between the lines

    @property
    def step_hz(self) -> float:
        return 1 / (2 * self.seconds)

    @functools.cached_property
    def hz(self) -> np.ndarray:
        return np.arange(self.envelopes.shape[1]) * self.step_hz

    @functools.cached_property
    def over_floor(self) -> np.ndarray:
        return self.envelopes / self.envelope_floors

    @functools.cached_property
    def shares_above_noise(self) -> dict[int, float]:
        """For `WHOLE` and `UPPER`: how much of the band's power is not a flat floor of noise."""
        shares = {}
        for band in WHOLE, UPPER:
            inside = slice(*np.rint(self.bands_hz[band] * self.seconds).astype(int))
            flat = np.quantile(self.power_floor[inside][:: 1 + len(self.power) // 1000], 0.25)
            shares[band] = max(0.1, 1 - float(flat / self.power[inside].mean()))
        return shares


def _bands(bins: int, narrowest: int) -> list[tuple[np.ndarray, int]]:
    """For each width: the bins at which its bands start, and the width."""
    widths = [bins, *(bins >> n for n in range(1, _HALVINGS + 1) if bins >> n >= narrowest)]
    return [
        (np.linspace(0, bins - width, 2 ** (n + 1) - 1).astype(int), width)
        for n, width in enumerate(widths)
    ]


def _resampled(values: np.ndarray, warp: Warp | None) -> np.ndarray:
    """Along the last axis: at equal steps of the shaft's angle, if that is not time."""
    if warp is None:
        return values
    (times, angles), size = warp, values.shape[-1]
    places = np.interp(np.arange(int(angles[-1] * size)), angles * size, times * size)
    return between_samples(values, places)


def _modulation(
    spectrum: np.ndarray, starts: np.ndarray, width: int, kept: int, warp: Warp | None
) -> tuple[np.ndarray, np.ndarray]:
    """Each band's squared envelope spectrum, and its kurtosis."""
    from scipy import fft

    size = fft.next_fast_len(max(width, kept) + kept * (2 if warp else 1))
    bands = np.lib.stride_tricks.sliding_window_view(spectrum, width)[starts]
    envelopes = np.abs(fft.ifft(bands, size))
    envelopes /= np.maximum(envelopes.mean(axis=1, keepdims=True), 1e-30)
    squares = envelopes[:, size // 16 : size - size // 16] ** 2  # Both ends are tapered.
    kurtosis = 1.5 * np.mean(squares**2, axis=1) / np.maximum(squares.mean(axis=1) ** 2, 1e-30)
    envelopes = _resampled(np.minimum(envelopes, _KNOCK, out=envelopes), warp)
    taper = _taper(envelopes.shape[1], 0.25)
    level = np.maximum(envelopes @ taper / taper.sum(), 1e-30)[:, None]
    lines = fft.rfft((envelopes / level - 1) * taper[None], 2 * size)[:, : 2 * kept]
    return (np.abs(lines) * (2 / taper.sum())) ** 2, kurtosis


def _each(jobs: list[Callable[[], Any]], size: int) -> list[Any]:
    """Large transforms run two at a time. More would need too much memory."""
    if size < _THREADED:
        return [job() for job in jobs]
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        return list(pool.map(lambda job: job(), jobs))


def envelope_spectra(
    samples: np.ndarray,
    spans: Sequence[tuple[int, int]],
    rate_hz: float,
    shaft_hz: float,
    top_hz: float,
    warp_of: Callable[[int, int], Warp] | None = None,
) -> Spectra:
    """Envelope spectra up to `top_hz`, averaged over equal segments of the `spans`.

    A resonance stays where it is when the speed changes. So the bands are cut in time, and only
    their envelopes are resampled, by `warp_of(start, stop)`.
    """
    from scipy import fft

    longest = max(stop - start for start, stop in spans)
    cuts = round(longest / (_SEGMENT_TURNS * rate_hz / shaft_hz))
    cuts = min(max(cuts, -(-longest // _LONGEST_SEGMENT)), max(1, longest // 1024))
    size = fft.prev_fast_len(longest // cuts, real=True)
    starts = [i for start, stop in spans for i in range(start, stop - size + 1, size)]
    seconds, bins, taper = size / rate_hz, size // 2, _taper(size, 0.06)
    kept, block = max(2, min(int(top_hz * seconds), bins)), max(64, 4 * shaft_hz * seconds)
    bands = _bands(bins, int(0.8 * kept))
    scale = np.float32(float(samples.max()) / 2 - float(samples.min()) / 2)
    upper = min(int(_UPPER_HZ * seconds), bins // 3)
    count = 3 + sum(len(lows) for lows, _ in bands)
    power, by_angle, kurtosis = np.zeros(bins), np.zeros(bins), np.zeros(count)
    envelopes = np.zeros((count, 2 * kept), np.float32)
    for start in starts:
        segment, warp = (
            samples[start : start + size] / scale,
            warp_of and warp_of(start, start + size),
        )
        segment -= segment.mean()
        spectrum = fft.rfft(segment * taper)[:bins]
        heights = np.abs(spectrum)
        # Far below the strongest line there is only rounding, which repeats as that line does.
        floor = np.maximum(local_median(heights, block), 1e-5 * heights.max())
        white = spectrum / np.maximum(floor, heights / _TONE)
        shaped, whole = white * floor, bands[0]
        inputs = [(shaped, *whole), (shaped, np.array([upper]), bins - upper)]
        inputs += [*((white, *band) for band in bands), (spectrum, *whole)]
        found = _each([functools.partial(_modulation, *own, kept, warp) for own in inputs], size)
        power += heights**2
        if warp:
            turning = _resampled(segment, warp)[:size]
            by_angle += np.abs(fft.rfft(turning * _taper(len(turning), 0.06), size)[:bins]) ** 2
        envelopes += np.concatenate([lines for lines, _ in found]) / len(starts)
        kurtosis += np.concatenate([value for _, value in found]) / len(starts)
    # The median of a mean of exponential variables, over their mean (Wilson and Hilferty)
    median = (1 - 1 / (9 * len(starts))) ** 3
    power_floor = local_median(power, block) / median
    edges = [(low, low + width) for lows, width in bands for low in lows]
    return Spectra(
        seconds,
        len(starts),
        power,
        power_floor,
        by_angle / local_median(by_angle, block) * median if warp_of else power / power_floor,
        np.array([(0, bins), (upper, bins), *edges, (0, bins)]) / seconds,
        kurtosis,
        envelopes,
        np.maximum(local_median(envelopes, 2 * block) / median, 1e-9),
    )
