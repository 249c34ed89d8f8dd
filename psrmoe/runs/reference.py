"""What a run stores beside its weights, to recognise its own data and its own code later."""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import numpy as np

from psrmoe import edge
from psrmoe.data.dataset import Dataset
from psrmoe.data.dealing import Segment
from psrmoe.data.splits import Split
from psrmoe.dsp.noise import Noise
from psrmoe.models.network import Network

_MOST_SPECTRA_A_CLASS = 32
_MOST_SAMPLES_A_SPECTRUM = 1 << 20


def _spectra(data: Dataset, part: Sequence[Segment]) -> list[tuple[int, np.ndarray, int]]:
    """The class, spectrum and length of each recording. A class with very many has them pooled."""
    by_class: dict[str, dict[int, list[np.ndarray]]] = collections.defaultdict(dict)
    for number, start, stop in part:
        example = data.examples[number]
        by_class[example.label].setdefault(number, []).append(example.samples[start:stop])
    spectra = []
    for label, recordings in by_class.items():
        count = min(len(recordings), _MOST_SPECTRA_A_CLASS)
        for pool in np.array_split(list(recordings), count):
            pieces = [piece for number in pool for piece in recordings[number]]
            most = max(1024, _MOST_SAMPLES_A_SPECTRUM // len(pieces))
            lengths = [min(len(piece), most) for piece in pieces]
            powers = np.average([edge.band_powers(p[:most]) for p in pieces], 0, lengths)
            spectra.append((data.labels.index(label), powers, sum(lengths)))
    return spectra


def describe_data(
    data: Dataset, split: Split, snrs_db: Sequence[float], clean_share: float, refit: bool = False
) -> dict[str, Any]:
    """What `edge.Reference` takes. The limits come from the validation part alone.

    A model that was `refit` knows every part, so their spectra are stored in the end.
    """
    classes, spectra, _ = map(np.array, zip(*_spectra(data, split.train), strict=True))
    shapes, squares, lengths = edge.log_shapes(spectra, edge.LEVELS_DB), [], []
    for label, powers, length in _spectra(data, split.validation):
        apart = shapes[classes == label] - edge.log_shapes(powers, edge.LEVELS_DB)
        squares.append(np.mean(apart**2, axis=-1).min(axis=0))
        lengths.append(length)
    if refit:
        classes, spectra, _ = map(np.array, zip(*_spectra(data, split.everything), strict=True))
    trained = {segment.example for segment in (split.everything if refit else split.train)}
    held_out = _spectra(data, [s for s in split.everything if s.example not in trained])
    return {
        "held_out": [[label, powers.round(6).tolist()] for label, powers, _ in held_out],
        "classes": classes.tolist(),
        "spectra": spectra.round(6).tolist(),
        "spread": np.max(squares, axis=0).round(8).tolist(),
        "spread_samples": min(lengths),
        "lowest_snr_db": min(snrs_db) if clean_share < 1 else None,
        "highest_snr_db": None if clean_share else max(snrs_db),
    }


def describe_noise(noise: Noise) -> dict[str, Any]:
    """What `edge.Reference` also takes: the noise, other than white, that the model has met."""
    slopes = np.linspace(*edge.SLOPES, 21).tolist() * ("sloped" in noise.kinds)
    slopes += [-1] * ("pink" in noise.kinds)
    middles = np.arange(edge.BANDS) + 0.5
    spectra = [middles**slope / np.mean(middles**slope) for slope in slopes]
    if noise.background:
        spectra += map(edge.band_powers, noise.background.pieces)
    return {
        "noises": np.round(spectra, 8).tolist(),
        "tones": bool({"hum", "tones"} & set(noise.kinds)),
    }


def probe(network: Network, weights: Mapping[str, np.ndarray]) -> list[list[float]] | None:
    """A custom model's logits for fixed windows, by which its code is recognised when loaded."""
    if network.spec.code is None:
        return None
    windows = np.random.RandomState(0).standard_normal((4, network.spec.window)).astype(np.float32)
    with jax.default_matmul_precision("highest"):
        return jax.jit(lambda w, x: network.bind(w).logits(x))(weights, windows).tolist()


def passes_probe(
    network: Network, weights: Mapping[str, np.ndarray], stored: Callable[[], Mapping[str, Any]]
) -> bool:
    """Whether the model gives the logits in the `stored` reference. Only a user's can fail."""
    if (probed := probe(network, weights)) is None:
        return True
    expected = np.array(stored()["probe"])
    return bool(np.allclose(probed, expected, atol=0.02 * np.ptp(expected)))
