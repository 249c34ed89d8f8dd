"""What is kept of a recording: enough to judge it again after its file is gone."""

import dataclasses
import hashlib

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.physics.samples import between, dropouts

BINS = 256  # Of the spectrum, in equal steps up to half the sample rate
FEWEST_SAMPLES = 4 * 2 * BINS
SEVERITY_HZ = 10, 1000  # The band in which engineers read the velocity
_BLOCK = 1 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class Features:
    digest: str  # Of its samples
    rate_hz: float
    samples: int  # Without its dropouts
    still: float  # The share of it in which the signal stands still
    clipped: float  # The share of its samples that are at its highest or lowest value
    kurtosis: float
    # The RMS in `SEVERITY_HZ` of its derivative, of itself, and of its integral
    rms: list[float]
    spectrum_db: np.ndarray  # The power in each bin


def _spectrum(pieces: list[np.ndarray], size: int) -> np.ndarray:
    """Welch's, as the power in each bin."""
    taper, power, count = np.hanning(size)[None], np.zeros(size // 2), 0
    for piece in pieces:
        frames = np.lib.stride_tricks.sliding_window_view(piece, size)[:: size // 3]
        for some in np.array_split(frames, min(len(frames), 1 + frames.size // _BLOCK)):
            some = (some - some.mean(axis=1, keepdims=True, dtype=np.float64)) * taper
            power += np.sum(np.abs(np.fft.rfft(some)[:, 1:]) ** 2, axis=0)
        count += len(frames)
    return 2 * power / (count * size * np.sum(taper**2))


def _kurtosis(pieces: list[np.ndarray]) -> float:
    sums = np.zeros(3)
    for piece in pieces:
        for block in np.array_split(piece, 1 + len(piece) // _BLOCK):
            squares = (block.astype(np.float64) - block.mean(dtype=np.float64)) ** 2
            sums += len(block), squares.sum(), np.sum(squares**2)
    return float(sums[0] * sums[2] / sums[1] ** 2)


def measure(samples: np.ndarray, rate_hz: float) -> Features:
    if len(samples) < FEWEST_SAMPLES:
        raise InputError(f"It is too short: it has {len(samples)} samples, not {FEWEST_SAMPLES}.")
    digest = hashlib.sha256(samples.data).hexdigest()[:16]
    spans = between(dropouts(samples), len(samples))
    pieces = [samples[start:stop] for start, stop in spans if stop - start >= 2 * BINS]
    if not (live := sum(map(len, pieces))):
        return Features(digest, rate_hz, 0, 1.0, 0.0, 3.0, [0.0] * 3, np.zeros(BINS, np.float32))
    # Frames of up to a second resolve the velocity's lowest frequencies.
    longest = min(max(map(len, pieces)) / 4, rate_hz, _BLOCK)
    size = 2 * BINS * 2 ** max(0, int(np.log2(longest / (2 * BINS))))
    pieces = [piece for piece in pieces if len(piece) >= size]
    power, hz = _spectrum(pieces, size), np.arange(1, size // 2 + 1) * rate_hz / size
    inside = (SEVERITY_HZ[0] <= hz) & (hz <= SEVERITY_HZ[1])
    rms = [float(np.sum(power[inside] * (2 * np.pi * hz[inside]) ** n)) ** 0.5 for n in (2, 0, -2)]
    low, high = min(piece.min() for piece in pieces), max(piece.max() for piece in pieces)
    at_limits = sum(np.count_nonzero((piece == low) | (piece == high)) for piece in pieces)
    binned = power.reshape(BINS, -1).sum(axis=1)
    return Features(
        digest,
        rate_hz,
        live,
        1 - live / len(samples),
        (int(at_limits) - 2) / live,
        _kurtosis(pieces),
        rms,
        (10 * np.log10(binned + 1e-14 * binned.max() + 1e-200)).astype(np.float32),
    )
