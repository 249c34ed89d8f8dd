"""Calibrate a trained predictor on validation windows, and test it at each noise level."""

import zlib
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from scipy import optimize, special

from psrmoe import metrics
from psrmoe.data.dataset import Dataset
from psrmoe.data.windows import Windows
from psrmoe.models.network import Network
from psrmoe.models.paednet import PaEDNet
from psrmoe.models.predictor import Predictor
from psrmoe.models.rgafnet import RGAFNet
from psrmoe.shapes import Array
from psrmoe.training import parallel
from psrmoe.training.batches import Draw, with_noise
from psrmoe.training.loop import progress_bar

# Test windows are gathered this many batches at a time, which bounds the memory.
_BATCHES_IN_FLIGHT = 16


def _diagnostics(predictor: Predictor, noisy: Array, clean: Array) -> dict[str, Array]:
    """For each window, what the model's own components did with it."""
    model = predictor.model
    if isinstance(model, RGAFNet):
        routed = model.route(predictor.prepare(noisy))
        return {"stable_weight": routed.weights[:, 0], "u": routed.u}
    if isinstance(model, PaEDNet) and model.denoiser is not None:
        before, truth = model.view(predictor.prepare(noisy)), model.view(predictor.prepare(clean))
        return {
            "noisy_map_mse": jnp.mean((before - truth) ** 2, axis=(1, 2)),
            "restored_map_mse": jnp.mean((model.denoiser(before)[0] - truth) ** 2, axis=(1, 2)),
        }
    return {}


def noise_keys(windows: np.ndarray, seed: int, snr_db: float, draw: int) -> np.ndarray:
    """Keys that depend only on the seed, each window's own samples, the SNR and the draw."""
    level = int(np.float32(snr_db + 0.0).view(np.uint32))  # Adding 0 turns -0.0 into 0.0.
    entropies = ([seed, zlib.crc32(window), level, draw] for window in windows)
    return np.array([np.random.SeedSequence(e).generate_state(2) for e in entropies])


def fit_temperature(logits: np.ndarray, labels: np.ndarray) -> float:
    """The temperature with the least cross-entropy (Guo et al., 2017).

    The targets are smoothed by one error in n + 2, as in Platt scaling. Otherwise a validation
    set with no error would drive the temperature to zero.
    """
    count, classes = logits.shape
    error = 1 / (count + 2)
    target = np.where(np.eye(classes)[labels] == 1, 1 - error, error / (classes - 1))

    def loss(log_temperature: float) -> float:
        return -np.sum(target * special.log_softmax(logits / np.exp(log_temperature), axis=1))

    return float(np.exp(optimize.minimize_scalar(loss, bounds=(-3, 3), method="bounded").x))


class Evaluator:
    def __init__(self, network: Network, batch_size: int) -> None:
        self._network, self._batch_size = network, batch_size

        def predict(weights: Array, batch: tuple[Array, Array, Array]) -> dict[str, Array]:
            predictor, noisy = network.bind(network.layout.unpack(weights)), with_noise(*batch)
            outputs = {
                "logits": predictor.logits(noisy),
                **_diagnostics(predictor, noisy, batch[0]),
            }
            return jax.tree.map(parallel.gather, outputs)

        self._predict = parallel.Parallel(predict)

    def _outputs(self, weights: Array, *arrays: np.ndarray) -> dict[str, np.ndarray]:
        """Predict any number of windows. The last batch is filled up, not dropped."""
        count, size = len(arrays[0]), self._batch_size
        batches = np.minimum(np.arange(count + -count % size), count - 1).reshape(-1, size)
        results = [self._predict(weights, tuple(a[rows] for a in arrays)) for rows in batches]
        return jax.tree.map(lambda *parts: np.concatenate(parts)[:count], *results)

    def calibrate(self, weights: np.ndarray, validation: Sequence[Draw]) -> np.ndarray:
        """`weights`, with the temperature that fits the validation windows."""
        draw = jax.tree.map(lambda *parts: np.concatenate(parts), *validation)
        inputs = draw.windows, draw.noise_key, draw.snr_db
        logits = self._outputs(parallel.replicate(weights), *inputs)["logits"]
        calibrated = np.array(weights)
        temperature = self._network.layout.unpack(calibrated)["temperature"]
        temperature[...] *= fit_temperature(logits.astype(np.float64), draw.label)
        return calibrated

    def test(
        self,
        weights: np.ndarray,
        data: Dataset,
        windows: Windows,
        snrs_db: Sequence[float],
        draws: int,
        seed: int,
    ) -> list[dict[str, Any]]:
        """One row for each SNR, over `draws` draws of noise, and then one with no added noise."""
        on_devices, rows = parallel.replicate(weights), []
        levels = [*((snr_db, draws) for snr_db in dict.fromkeys(snrs_db)), (np.inf, 1)]
        with progress_bar("test", len(windows) * sum(n for _, n in levels), "window") as bar:
            for snr_db, count in levels:
                # Draw after draw in one stream, so that only the last batch is filled up.
                stream, chunks = np.arange(count * len(windows)), []
                step = _BATCHES_IN_FLIGHT * self._batch_size
                for chunk in np.split(stream, np.arange(step, len(stream), step)):
                    draw, numbers = np.divmod(chunk, len(windows))
                    clean = windows.samples(numbers)
                    keys = [noise_keys(clean[draw == d], seed, snr_db, d) for d in np.unique(draw)]
                    snrs = np.full(len(chunk), snr_db, np.float32)
                    chunks.append(self._outputs(on_devices, clean, np.concatenate(keys), snrs))
                    bar.update(len(chunk))
                outputs = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
                rows.append(_score(outputs, data, windows, snr_db, count))
        return rows


def _score(
    outputs: dict[str, np.ndarray], data: Dataset, windows: Windows, snr_db: float, draws: int
) -> dict[str, Any]:
    numbers, classes = np.arange(len(windows)), len(data.labels)
    probabilities = special.softmax(outputs.pop("logits"), axis=-1).reshape(draws, -1, classes)
    labels, predicted = windows.labels(numbers), probabilities.argmax(axis=-1)
    confusion = metrics.confusion_matrix(labels[None], predicted, classes)
    files, owners = [], windows.examples(numbers)
    for example in np.unique(owners):
        own = owners == example
        label = labels[own][0]
        verdicts = probabilities[:, own].mean(axis=1).argmax(axis=-1)
        files.append(
            {
                "file": data.examples[example].name,
                "label": data.labels[label],
                "verdict": data.labels[np.bincount(verdicts).argmax()],
                "accuracy": float(np.mean(verdicts == label)),
                "window_accuracy": float(np.mean(predicted[:, own] == label)),
                "windows": int(own.sum()),
            }
        )
    accuracy = metrics.accuracy(confusion)
    return {
        "snr_db": None if np.isinf(snr_db) else float(snr_db),
        "accuracy": accuracy,
        # Draws of noise on one window are not independent trials, so the windows are counted.
        "interval": list(metrics.wilson_interval(accuracy, len(windows))),
        "macro_f1": metrics.macro_f1(confusion),
        "macro_fpr": metrics.macro_fpr(confusion),
        "windows": len(windows),
        "draws": draws,
        "file_accuracy": float(np.mean([file["accuracy"] for file in files])),
        "files": files,
        "confusion": confusion.tolist(),
        "diagnostics": {
            name: {"mean": float(values.mean()), "std": float(values.std())}
            for name, values in outputs.items()
        },
    }
