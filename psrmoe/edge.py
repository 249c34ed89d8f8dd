"""From a recording to a verdict: resampling, windows, voting and `unknown`.

This file and `physics/` need only NumPy and SciPy. `psrmoe predict` uses them, and
`psrmoe export --edge` joins them into one file beside an ONNX file, so that a box without JAX
gives the same verdicts:

    from psrmoe_edge import Diagnoser, diagnose, orders_from_geometry
    print(Diagnoser.from_onnx("model.onnx").diagnose(samples, rate_hz).verdict)
    print(diagnose(samples, rate_hz, 1797, orders_from_geometry(9, 7.94, 39.04)).verdict)
"""

import dataclasses
import hashlib
import json
import math
import os
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from psrmoe.physics.diagnosis import Findings, diagnose
from psrmoe.physics.labels import contradiction
from psrmoe.physics.samples import between, dropouts, one_channel

FORMAT_VERSION = 1
UNKNOWN = "unknown"
_BLOCK = 1 << 20  # Samples that are worked on at once, which bounds the memory
_FRAME, BANDS = 512, 64
# A resampler's filter shapes the top of the spectrum, so only these bands are compared.
_COMPARED_BANDS = 52
# The amounts of white noise at which a file is held against the training spectra. The first is
# also a floor, so that the depth of a valley does not count.
LEVELS_DB = np.arange(25, -30.1, -0.25)
# A model is trusted this far below the lowest SNR that it trained on.
_TRUSTED_BELOW_DB = 4
# The log-likelihood ratio at which a file counts as noisier than that.
_EVIDENCE = 4
# The distances, over a file's relief, up to which it is the same as a recording, and near to one
_SAME, _NEAR = 0.25, 0.42
_FARTHEST = 0.7  # About 3 dB. A steep slope gives much relief, and most machines have one.
_CLEARLY = 0.85  # The distance to the nearest class, over that to the next
SLOPES = -2, 0.5  # The powers of the frequency between which the kind `sloped` lies
# How far a tone raises a band's logarithm, and in how many bands at most
_TONE_RISE, _TONE_BANDS = 0.7, 10
NO_CHECKSUM = "0" * 64


def checksum(content: bytes, stored: str = NO_CHECKSUM) -> str:
    """The SHA-256 of an export, in which the `stored` one counts as zeros."""
    return hashlib.sha256(content.replace(stored.encode(), NO_CHECKSUM.encode())).hexdigest()


def _ratio(rate_hz: float, target_hz: float) -> Fraction:
    return Fraction(float(target_hz) / float(rate_hz)).limit_denominator(10_000)


def resample(samples: np.ndarray, rate_hz: float, target_hz: float) -> np.ndarray:
    """`samples` at `target_hz`, through a polyphase anti-aliasing filter."""
    if (samples := np.asarray(samples)).ndim != 1:
        raise ValueError(f"The signal must have one axis, of samples, not shape {samples.shape}.")
    if not (rate_hz > 0 and 0 < target_hz < math.inf and _ratio(rate_hz, target_hz)):
        raise ValueError(f"{rate_hz} Hz cannot be resampled to {target_hz} Hz.")
    up, down = _ratio(rate_hz, target_hz).as_integer_ratio()
    if up == down:
        return samples
    from scipy import signal  # Takes most of a second, and most data needs no resampling.

    # Blocks start on whole output samples, and overlap by more than the filter reaches.
    block, margin = down * -(-_BLOCK // down), down * -(-16 * max(up, down) // (up * down))
    mean = samples.mean(dtype=np.float64)  # Taking it off keeps it from ringing at both ends.
    resampled = np.empty(-(-len(samples) * up // down), np.float32)
    for start in range(0, len(samples), block):
        before = min(start, margin)
        piece = samples[start - before : start + block + margin].astype(np.float64) - mean
        own = signal.resample_poly(piece, up, down)[before * up // down :][: block * up // down]
        resampled[start * up // down :][: len(own)] = own + mean
    return resampled


def band_powers(samples: np.ndarray) -> np.ndarray:
    """Welch's spectrum in equal bands, over its mean. It is all ones for white noise."""
    if len(samples) < _FRAME:
        samples = np.pad(samples - samples.mean(), (0, _FRAME - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, _FRAME)[:: _FRAME // 2]
    power = np.full(_FRAME // 2, np.finfo(np.float64).tiny)
    for start in range(0, len(frames), _BLOCK // _FRAME):
        some = frames[start : start + _BLOCK // _FRAME].astype(np.float64)
        some = (some - some.mean(axis=1, keepdims=True)) * np.hanning(_FRAME)
        power += np.sum(np.abs(np.fft.rfft(some)[:, 1:]) ** 2, axis=0)
    return (power / power.mean()).reshape(BANDS, -1).mean(axis=1)


def log_shapes(powers: np.ndarray, snr_db: np.ndarray) -> np.ndarray:
    """`[..., levels, bands]`: the log spectrum with white noise at each SNR, less its mean."""
    logs = np.log(powers[..., None, :_COMPARED_BANDS] + 10 ** (-snr_db[:, None] / 10))
    return logs - logs.mean(axis=-1, keepdims=True)


@dataclasses.dataclass(frozen=True)
class Likeness:
    labels: frozenset[int]  # The classes that the file's spectrum allows
    snr_db: float  # The white noise that makes the nearest of them most like the file
    reason: str | None  # Why it allows none


class Reference:
    """What the training data looked like: spectra, and how far validation data lay from them."""

    def __init__(self, stored: Mapping[str, Any]) -> None:
        self._spectra = np.array(stored["spectra"])
        self._shapes = log_shapes(self._spectra, LEVELS_DB)
        # The spectra of the other noise that it trained on, and whether there were tones too
        self._noises = np.reshape(stored.get("noises", []), (-1, BANDS))
        self._tones: bool = stored.get("tones", False)
        self._classes = np.array(stored["classes"])
        # Labelled recordings that it did not train on. They can only rule a class out.
        self._held_out = [(label, np.array(powers)) for label, powers in stored.get("held_out", [])]
        self._spread = np.array(stored["spread"])  # The largest squared distance, at each level
        self._spread_samples = stored["spread_samples"]
        # Each is None where the model trained on clean windows: only on those, or also on those.
        self.lowest_snr_db: float | None = stored["lowest_snr_db"]
        self.highest_snr_db: float | None = stored["highest_snr_db"]
        lowest = math.inf if self.lowest_snr_db is None else self.lowest_snr_db
        self._trusted = min(lowest, LEVELS_DB[0]) - _TRUSTED_BELOW_DB <= LEVELS_DB

    def compare(self, powers: np.ndarray, length: int) -> Likeness:
        """A class is allowed if the file is the same as one of its recordings, or else is near to
        one and clearly nearer than to any other class's. It has `length` samples."""
        shape = log_shapes(powers, LEVELS_DB[:1])
        squares = np.mean((self._shapes - shape) ** 2, axis=-1)  # [spectra, levels]
        # The variance of a band's log power, in a file of this length, from chance alone
        chance = 2 * BANDS / length
        # Noise flattens every spectrum, so distances are measured against the file's own relief.
        relief = max(float(np.mean(shape**2)) - chance, 0)
        # Varied validation data must not make every recording count as the same.
        widest = np.maximum(_SAME**2 * relief, (_SAME / (1 + 10 ** (-LEVELS_DB / 10))) ** 2)
        spread = np.minimum(self._spread * max(1, self._spread_samples / length), widest / 4)
        same = squares / (4 * spread + 2 * chance)[None]
        near = squares / (min(_NEAR**2 * relief, _FARTHEST**2) + 1.5 * chance)
        trusted, nearest = self._trusted, squares.min(axis=0)
        level = int(nearest[trusted].argmin())
        apart, reason = squares[:, trusted].min(axis=1), None
        like = set(self._classes[same[:, trusted].min(axis=1) <= 1].tolist())
        label, beyond = int(self._classes[apart.argmin()]), np.minimum(same, near)
        if (excess := beyond[:, trusted].min()) > 1:
            reason = (
                "its spectrum is unlike any training recording's "
                f"({math.sqrt(excess):.1f} times the limit)"
            )
        elif apart.min() <= _CLEARLY**2 * apart[self._classes != label].min(initial=math.inf):
            like.add(label)
        for other, theirs in self._held_out:
            rival = np.mean((log_shapes(theirs, LEVELS_DB[trusted]) - shape) ** 2, axis=-1).min()
            beaten = apart - 2 * chance > _CLEARLY**2 * rival
            like -= {own for own in like - {other} if beaten[self._classes == own].all()}
        if not like and not reason:
            reason = "its spectrum lies between those of two classes"
        slack = spread[level] + 2 * _EVIDENCE * chance / _COMPARED_BANDS
        if nearest[level] > nearest.min() + slack and beyond.min() <= 1:
            reason = "it is noise, or far noisier than the training data"
        return Likeness(frozenset(like), float(LEVELS_DB[level]), reason)

    def _misfit(self, logs: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """The squared distance of two spectra, without the few bands that a tone has raised."""
        floor = 10 ** (-LEVELS_DB[0] / 10) * powers.mean(axis=-1, keepdims=True)
        # The lowest band is left out, as a sloped noise's power there depends on the length.
        apart = np.sort(logs - np.log(powers + floor)[..., 1:_COMPARED_BANDS], axis=-1)
        kept = apart < apart[..., [_COMPARED_BANDS // 2]] + _TONE_RISE
        kept[..., : -_TONE_BANDS if self._tones else None] = True
        return np.var(apart, axis=-1, where=kept)

    def explains(self, powers: np.ndarray, length: int, label: int) -> bool:
        """Whether the file is the same as one of a class's recordings, in a noise other than white
        that the model has trained on."""
        if not (len(self._noises) or self._tones):
            return False
        logs = log_shapes(powers, LEVELS_DB[:1])[0, 1:]
        noises, chance = [np.ones(BANDS), *self._noises], 2 * BANDS / length
        gains, trusted = 10 ** (-LEVELS_DB[::4, None] / 10), self._trusted[::4]
        rivals = [theirs for other, theirs in self._held_out if other != label]
        spectra = np.array([*self._spectra, *rivals])[:, None]
        squares = np.min([self._misfit(logs, spectra + gains * noise) for noise in noises], axis=0)
        squares, held_out = np.split(squares, [len(self._spectra)])
        own = squares[self._classes == label][:, trusted].min()
        relief = float(self._misfit(logs, np.array(noises)).min()) - chance
        is_best = own <= squares.min() / _CLEARLY + 2 * _EVIDENCE * chance / _COMPARED_BANDS
        is_same = own < relief and own <= min(_SAME**2 * relief, _SAME**2) + 1.5 * chance
        ruled_out = own - 2 * chance > _CLEARLY**2 * held_out[:, trusted].min(initial=math.inf)
        return bool(is_best and is_same and not ruled_out)


@dataclasses.dataclass(frozen=True)
class Diagnosis:
    verdict: str  # A label, or "unknown"
    confidence: float  # The verdict's probability, and 0 for "unknown"
    probabilities: dict[str, float]  # The mean over the windows
    reason: str | None  # Why the verdict is "unknown"
    seconds: np.ndarray  # When each window starts
    by_window: np.ndarray  # [windows, classes]
    dropout_seconds: float = 0.0  # How much was left out because the signal stood still
    findings: Findings | None = None  # The diagnosis with no training, if it was asked for


class Diagnoser:
    """`probabilities` takes raw `[batch, window]` samples at `rate_hz`."""

    def __init__(
        self,
        probabilities: Callable[[np.ndarray], np.ndarray],
        labels: Sequence[str],
        rate_hz: float,
        window: int,
        reference: Mapping[str, Any],
    ) -> None:
        self._probabilities, self._reference = probabilities, Reference(reference)
        self.labels, self.rate_hz, self.window = list(labels), rate_hz, window

    @classmethod
    def from_onnx(cls, path: str | os.PathLike[str]) -> "Diagnoser":
        """From a file that `psrmoe export` wrote. This alone needs onnxruntime."""
        import onnxruntime

        with open(path, "rb") as file:
            content = file.read()
        try:
            session = onnxruntime.InferenceSession(content)
            metadata = session.get_modelmeta().custom_metadata_map
            stored = {key: json.loads(text) for key, text in metadata.items()}
        except Exception as error:  # onnxruntime's errors have no common type.
            raise ValueError(f"{path} is damaged, or is not a psrmoe export: {error}") from None
        if stored.get("format_version") not in range(1, FORMAT_VERSION + 1):
            raise ValueError(
                f"{path} is not a psrmoe export up to format version {FORMAT_VERSION}."
            )
        if (expected := stored.get("sha256")) and checksum(content, expected) != expected:
            raise ValueError(f"{path} has changed since it was exported. Export it again.")
        return cls(
            lambda windows: session.run(["probabilities"], {"window": windows})[0],
            *(stored[key] for key in ("labels", "rate_hz", "window", "reference")),
        )

    def _live_pieces(self, samples: np.ndarray, rate_hz: float) -> dict[float, np.ndarray]:
        """What lies between the dropouts, at the model's rate, by the second at which it starts."""
        if not self.rate_hz / 4 <= rate_hz <= 1000 * self.rate_hz:
            raise ValueError(
                f"its rate, {rate_hz:g} Hz, is too far from the model's {self.rate_hz:g} Hz"
            )
        ratio = _ratio(rate_hz, self.rate_hz)
        if math.ceil(len(samples) * ratio) < self.window:
            raise ValueError(
                f"it is too short: {len(samples)} samples last {len(samples) / rate_hz:.3g} s, "
                f"and one window takes {self.window / self.rate_hz:.3g} s"
            )
        if samples.min() == samples.max():
            raise ValueError("it is constant: it holds no vibration")
        return {
            start / rate_hz: resample(samples[start:stop], rate_hz, self.rate_hz)
            for start, stop in between(dropouts(samples), len(samples))
            if math.ceil((stop - start) * ratio) >= self.window
        }

    def _as_noisy_as_training(self, windows: np.ndarray, snr_db: float, seed: int) -> np.ndarray:
        """A model that has met only noisy windows can fail on cleaner ones, so add noise."""
        highest = self._reference.highest_snr_db
        if highest is None or snr_db <= highest:
            return windows
        present, wanted = 10 ** (-snr_db / 10), 10 ** (-highest / 10)
        size = windows.std(axis=1, keepdims=True, dtype=np.float64)
        # Unlike a Generator's, RandomState's numbers are the same in every NumPy.
        noise = np.random.RandomState(seed).standard_normal(windows.shape)
        return (windows + noise * size * math.sqrt((wanted - present) / (1 + present))).astype("f4")

    def diagnose(
        self,
        samples: np.ndarray,
        rate_hz: float,
        rpm: float | np.ndarray | None = None,
        orders: Mapping[str, float] | None = None,
        **tachometer: Any,
    ) -> Diagnosis:
        """The class with the highest mean probability over the windows, or `unknown`.

        With a bearing's `orders` and a speed, as the function `diagnose` takes them, a class is
        also `unknown` if the fault lines clearly name another part.

        Raises:
            ValueError: If the samples cannot be diagnosed. The message names the cause.
        """
        samples, rate_hz, size = one_channel(samples), float(rate_hz), self.window
        if not (pieces := self._live_pieces(samples, rate_hz)):
            raise ValueError("it stands still within every window: it holds no vibration")
        x, *others = pieces.values()
        if others:
            x = np.concatenate([piece[: len(piece) // size * size] for piece in pieces.values()])
        windows = x[: len(x) // size * size].reshape(-1, size)
        starts = [at + np.arange(len(p) // size) * size / self.rate_hz for at, p in pieces.items()]
        powers = band_powers(x)
        likeness, step = self._reference.compare(powers, len(x)), max(1, _BLOCK // 4 // size)
        chunks = (
            self._as_noisy_as_training(windows[i : i + step], likeness.snr_db, i)
            for i in range(0, len(windows), step)
        )
        by_window = np.concatenate([self._probabilities(chunk) for chunk in chunks])
        mean = by_window.mean(axis=0, dtype=np.float64)
        if not np.isfinite(mean).all():
            raise ValueError("the model gives no finite answer for it")
        best, reason = int(mean.argmax()), likeness.reason
        if reason is None and best not in likeness.labels:
            reason = (
                f"the model leans to {self.labels[best]}, but its spectrum is unlike that class's"
            )
        if reason and self._reference.explains(powers, len(x), best):
            reason = None
        if reason and rate_hz < self.rate_hz * _COMPARED_BANDS / BANDS:
            reason += f"; its rate is below the model's {self.rate_hz:g} Hz"
        findings = diagnose(samples, rate_hz, rpm, orders, **tachometer) if orders else None
        if findings and not reason:
            reason = contradiction(self.labels[best], findings)
        return Diagnosis(
            verdict=UNKNOWN if reason else self.labels[best],
            confidence=0.0 if reason else float(mean[best]),
            probabilities=dict(zip(self.labels, mean.tolist(), strict=True)),
            reason=reason,
            seconds=np.concatenate(starts),
            by_window=by_window,
            dropout_seconds=sum(stop - start for start, stop in dropouts(samples)) / rate_hz,
            findings=findings,
        )
