"""Follow a speed that changes: from a tachometer, a record of the speed, or the signal itself."""

import dataclasses

import numpy as np

from psrmoe.physics.envelopes import Warp, between_samples, local_median

_FRAME_TURNS, _FEWEST_FRAMES = 16, 7
_LOG_STEP = 0.001  # Of frequency, and so of the speed that is followed
_WIDEST_DRIFT, _FASTEST_DRIFT = 200, 25  # In such steps: in all, and from one frame to the next
_FOLLOWED_ORDERS = 0.7, 50
_CHUNK = 1 << 20


@dataclasses.dataclass(frozen=True, eq=False)
class Rotation:
    """How many turns the shaft has made, at some of a signal's samples."""

    at: np.ndarray
    turns: np.ndarray

    @property
    def speeds(self) -> np.ndarray:
        """In turns a sample"""
        return np.diff(self.turns) / np.diff(self.at)

    def running(self) -> "Rotation":
        """Its longest stretch at over half of the usual speed. Slower strikes are too soft."""
        shares = np.cumsum(np.diff(self.turns)[order := np.argsort(self.speeds)])
        usual = self.speeds[order][np.searchsorted(shares, shares[-1] / 2)]
        edges = np.flatnonzero(np.diff(self.speeds > usual / 2, prepend=False, append=False))
        first, last = max(edges.reshape(-1, 2), key=lambda run: np.ptp(self.turns[run]))
        return Rotation(self.at[first : last + 1], self.turns[first : last + 1])

    @property
    def mean_speed(self) -> float:
        return float(np.ptp(self.turns) / np.ptp(self.at))

    def warp(self, start: int, stop: int) -> Warp:
        at = np.concatenate([[start], self.at[(start < self.at) & (self.at < stop)], [stop]])
        turns = np.interp(at, self.at, self.turns)
        return (at - start) / (stop - start), (turns - turns[0]) / self.mean_speed / (stop - start)


def rotation_from_pulses(tacho: np.ndarray, pulses: int) -> Rotation:
    """From a tachometer with so many `pulses` a turn. A few may be missing or doubled."""
    from scipy import ndimage

    low, high = np.quantile(tacho[:: 1 + len(tacho) // (4 * _CHUNK)], [0.0002, 0.9998])
    above, below = tacho > 0.4 * low + 0.6 * high, tacho < 0.6 * low + 0.4 * high
    rises, falls = (np.flatnonzero(side[1:] > side[:-1]) + 1 for side in (above, below))
    # A rise counts if the signal has been low since the last, so that a noisy edge counts once.
    edges = rises[np.diff(np.searchsorted(falls, rises), prepend=-1) > 0]
    if len(edges) <= 2 * pulses:
        raise ValueError(f"its tachometer has {len(edges)} pulses, which is under three turns")
    usual = ndimage.median_filter(np.diff(edges).astype(float), 9, mode="mirror")
    apart = np.diff(edges) / usual
    regular = np.abs(apart - 1) < 0.2
    if regular.mean() < 0.8:
        raise ValueError("its tachometer has no regular pulses")
    # Only an edge beside a regular gap is trusted, and those that are missing are counted.
    trusted = np.append(regular, False) | np.append(False, regular)
    counted = np.rint(np.diff(np.append(0, np.cumsum(apart))[trusted]))
    numbers, first = np.unique(np.append(0, np.cumsum(counted)), return_index=True)
    whole = numbers % pulses == 0
    return Rotation(edges[trusted][first][whole].astype(float), numbers[whole] / pulses)


def rotation_from_speeds(rpm: np.ndarray, rate_hz: float) -> Rotation:
    """From the speed at each sample."""
    size = max(1, min(int(rate_hz / 20), len(rpm) // 8))
    speeds = np.abs(rpm[: len(rpm) // size * size].reshape(-1, size).mean(axis=1, dtype=np.float64))
    if not speeds.any():
        raise ValueError("its speed is 0 throughout")
    turns = np.append(0, np.cumsum(speeds)) * size / (60 * rate_hz)
    return Rotation(np.arange(len(turns)) * float(size), turns)


def _lines_by_frame(samples: np.ndarray, size: int, turn: float) -> np.ndarray:
    """`[frames, 2, log frequency]`: the clear lines of each frame's spectrum and envelope."""
    from scipy import fft

    frames = np.lib.stride_tricks.sliding_window_view(samples, size)[:: size // 2]
    low, high = (order * 2 * size / turn for order in _FOLLOWED_ORDERS)
    places = np.exp(np.arange(np.log(low), np.log(min(high, size - 2)), _LOG_STEP))
    taper, lines = np.hanning(size).astype(np.float32)[None, None], []
    for some in np.array_split(frames, min(len(frames), 1 + frames.size // _CHUNK)):
        some = (some - some.mean(axis=1, keepdims=True)) / np.float32(np.ptp(some) or 1)
        # Rectified differences are a cheap envelope of the upper frequencies, where strikes ring.
        both = np.stack([some, np.abs(np.diff(some, append=some[:, -1:]))], axis=1)
        both -= both.mean(axis=2, keepdims=True)
        power = np.abs(fft.rfft(both * taper, 2 * size)[..., : int(places[-1]) + 2]) ** 2
        power /= local_median(power, 128)
        lines.append(np.log(np.maximum(between_samples(power, places) / 6, 1)))
    return np.concatenate(lines)


def _smoothest_path(scores: np.ndarray) -> np.ndarray:
    """Viterbi's path through `[frames, shifts]`, at a cost for each change of speed."""
    moves = np.arange(-_FASTEST_DRIFT, _FASTEST_DRIFT + 1)
    costs = 0.2 * (moves[None] / _FASTEST_DRIFT) ** 2
    total, back = scores[0], []
    for row in scores[1:]:
        padded = np.pad(total, _FASTEST_DRIFT, constant_values=-np.inf)
        options = np.lib.stride_tricks.sliding_window_view(padded, len(moves)) - costs
        back.append(options.argmax(axis=1))
        total = row + options.max(axis=1)
    path = [int(total.argmax())]
    for choices in reversed(back):
        path.append(path[-1] + int(moves[choices[path[-1]]]))
    return np.array(path[::-1])


def rotation_from_drift(samples: np.ndarray, turn: float) -> Rotation | None:
    """From lines that move together, if there are any. `turn` is a turn's usual length in samples.

    On a logarithmic axis, a change of speed shifts a spectrum. Each frame is shifted to match the
    others. What stands still, such as a hum, is left out.
    """
    from scipy import fft

    size = fft.next_fast_len(int(min(_FRAME_TURNS * turn, len(samples))), real=True)
    if len(samples) < (_FEWEST_FRAMES + 1) * size // 2 or turn < 8:
        return None
    lines = _lines_by_frame(samples, size, turn)
    told = np.linspace(0, len(lines) - 1, min(len(lines), 64)).astype(int)
    lines = np.maximum(lines - np.median(lines[told], axis=0, keepdims=True), 0)
    length, shifts = lines.shape[2], np.arange(-_WIDEST_DRIFT, _WIDEST_DRIFT + 1)
    padded = fft.next_fast_len(length + _WIDEST_DRIFT, real=True)
    transformed = fft.rfft(lines, padded)
    template = lines[np.argsort(lines.sum(axis=(1, 2)))[3 * len(lines) // 4]]
    for _ in range(3):
        products = (transformed * fft.rfft(template, padded).conj()[None]).sum(axis=1)
        matches = fft.irfft(products, padded)[:, shifts]
        path = shifts[_smoothest_path(matches / max(matches.max(axis=1).mean(), 1e-9))]
        aligned = np.stack([np.roll(lines[i], -path[i], axis=1) for i in told])
        template = aligned.mean(axis=0)
    if np.ptp(path) < 4 or np.quantile(aligned, 0.35, axis=0).max() < 0.3:
        return None
    speeds = np.exp(_LOG_STEP * (path - path.mean())) / turn
    at = np.linspace(0, len(samples) - 1, 8 * len(path))
    centres = (np.arange(len(path)) + 1) * (size // 2)
    steps = np.interp((at[1:] + at[:-1]) / 2, centres, speeds) * np.diff(at)
    return Rotation(at, np.append(0, np.cumsum(steps)))
