"""Find the places at which two signals may hold the same content, without comparing every pair.

Two recordings of one machine share its tones and resonances, but not its noise. So each signal is
whitened first. The signs around each peak are a fingerprint, which no gain or offset changes.
"""

import concurrent.futures
import functools
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from psrmoe.base import devices

FRAME, _MOST_FRAMES, _BLOCK = 128, 48, 4096
_CELL = 32  # A peak is the largest sample of its cell and of the cells beside it.
SILENT = 1e-3  # A whitened signal is about a thousand times this.
REACH = 128
_AROUND = np.setdiff1d(np.arange(-REACH, REACH + 1, 2), 0)  # 128 bits
_MOST_FLIPS = 30  # Unrelated fingerprints differ in about 64 bits.
_NEIGHBOURS = 2


class Candidate(NamedTuple):
    first: int  # The lower number of the two signals
    second: int
    at: int  # In the second
    shift: int  # What to add to that, to reach the same place in the first


class Band(NamedTuple):
    """The part of the spectrum that is compared."""

    top: float  # As a share of the Nyquist frequency
    floor: float  # Valleys are not raised above this share of the level of its strongest quarter.


@functools.cache
def _shapes(frame: int, top: float) -> tuple[np.ndarray, np.ndarray]:
    """A taper, and the band's gain. A drift or a hum lies at its bottom, and is left out."""
    frequencies, corners = np.linspace(0, 1, frame // 2 + 1), (0.02, 0.05, top - 0.1, top)
    taper = np.blackman(frame + 1)[:-1] / np.sqrt(frame)
    return taper, np.interp(frequencies, corners, (0, 1, 1, 0))


def whitening(samples: np.ndarray, band: Band, frame: int = FRAME) -> np.ndarray:
    """The gain at each frequency that flattens the spectrum. A spike or a dropout has no part."""
    taper, passed = _shapes(frame, band.top)
    frames = sliding_window_view(samples, frame)[:: max(frame // 2, len(samples) // _MOST_FRAMES)]
    frames = (frames - frames.mean(axis=1, keepdims=True, dtype=np.float64)) * taper
    if not len(frames := frames[frames.any(axis=1)]):
        return 0 * passed
    amplitude = np.sort(np.abs(np.fft.rfft(frames)), axis=0)[(len(frames) - 1) // 2]
    within = np.sort(amplitude[passed > 0])
    return passed / np.maximum(amplitude, band.floor * within[-len(within) // 4] or np.inf)


def filtered(samples: np.ndarray, gain: np.ndarray, start: int, stop: int) -> np.ndarray:
    """Samples `start` to `stop`, through a filter with that gain and no delay."""
    from scipy import fft

    frame, largest = 2 * len(gain) - 2, gain.max() or 1
    first, last = max(0, start - frame // 2), min(len(samples), stop + frame // 2)
    piece = samples[first:last] - np.sort(samples[first : last : (last - first) // 63 or 1])[31]
    size = min(_BLOCK, fft.next_fast_len(stop - start + frame, real=True))
    hop, before = size - frame, frame // 2 - (start - first)
    padded = np.zeros(-(-(stop - start) // hop) * hop + frame, np.float32)
    padded[before : before + len(piece)] = piece * np.float32(largest)
    taps = np.roll(fft.irfft(gain / largest), frame // 2) * np.hanning(frame + 1)[:-1]
    spectra = fft.rfft(sliding_window_view(padded, size)[::hop])
    spectra *= fft.rfft(taps.astype(np.float32), size)
    return fft.irfft(spectra, size)[:, frame:].ravel()[: stop - start]


def _fingerprints(samples: np.ndarray, band: Band) -> tuple[np.ndarray, np.ndarray]:
    """Where the peaks are, and 16 bytes for each."""
    track = filtered(samples, whitening(samples, band), 0, len(samples))
    cells = np.abs(track[: len(track) // _CELL * _CELL]).reshape(-1, _CELL)
    within = cells.argmax(axis=1)
    heights = np.pad(cells[np.arange(len(cells)), within], 1)
    # What rings on into a dropout is the filter, not the signal.
    tallest = heights[1:-1] > np.maximum(np.maximum(heights[:-2], heights[2:]), SILENT)
    peaks = np.flatnonzero(tallest) * _CELL + within[tallest]
    peaks = peaks[(peaks >= REACH) & (peaks < len(track) - REACH)]
    positive = track > 0
    signs = sliding_window_view(positive, 2 * REACH + 1)[peaks - REACH][:, _AROUND + REACH]
    return peaks, np.packbits(signs ^ positive[peaks, None], axis=1)


def _near_pairs(prints: np.ndarray, owners: np.ndarray) -> tuple[np.ndarray, ...]:
    """Pairs of fingerprints that differ in few bits, and in how many.

    Sorted from each pair of bytes on, two such fingerprints lie side by side at least once in most
    cases (Charikar, 2002). A copy has many fingerprints, and one pair is enough.
    """
    low, high = np.ascontiguousarray(prints).view(np.uint64).T.copy()
    number = np.arange(len(prints), dtype=np.uint64)
    bits = np.uint64(max(1, len(prints)).bit_length())
    found = []
    for word in low, high:
        for turn in map(np.uint64, (0, 16, 32, 48)):
            key = (word << turn) | (word >> np.uint64(63) - turn >> np.uint64(1))
            # With its number in the last bits, sorting the keys is far faster than `argsort`.
            order = np.sort(key >> bits << bits | number) & (np.uint64(1) << bits) - np.uint64(1)
            order = order.astype(np.intp)
            a, b, whose = low[order], high[order], owners[order]
            for k in range(1, _NEIGHBOURS + 1):
                flips = np.bitwise_count(a[k:] ^ a[:-k]) + np.bitwise_count(b[k:] ^ b[:-k])
                near = np.flatnonzero((flips <= _MOST_FLIPS) & (whose[k:] != whose[:-k]))
                found.append((order[near], order[near + k], flips[near]))
    one, other, flips = map(np.concatenate, zip(*found, strict=True))
    pairs = np.minimum(one, other) * len(prints) + np.maximum(one, other)
    pairs, unique = np.unique(pairs, return_index=True)
    return *np.divmod(pairs, len(prints)), flips[unique]


def candidates(signals: Sequence[np.ndarray], band: Band) -> list[Candidate]:
    """The places where fingerprints match, one for each stretch, the likeliest first."""
    with concurrent.futures.ThreadPoolExecutor(devices.cores()) as pool:
        peaks, prints = zip(*pool.map(_fingerprints, signals, itertools.repeat(band)), strict=True)
    owners, places = np.repeat(np.arange(len(peaks)), [*map(len, peaks)]), np.concatenate(peaks)
    if len(places) <= _NEIGHBOURS:
        return []
    one, other, flips = _near_pairs(np.concatenate(prints), owners)
    table = np.stack([owners[one], owners[other], places[other], places[one] - places[other]], 1)
    stretches = table // np.array([[1, 1, 4 * _BLOCK, 4]])
    order = np.argsort(flips, kind="stable")
    _, best, group = np.unique(stretches[order], axis=0, return_index=True, return_inverse=True)
    weight = np.bincount(group, (_MOST_FLIPS + 1.0 - flips[order]) ** 2, len(best))
    return [
        Candidate(*row) for row in table[order[best[np.argsort(-weight, kind="stable")]]].tolist()
    ]
