"""Run a predictor on many windows, and test it at each noise level."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from scipy import special

from psrmoe.base.batching import padded_rows
from psrmoe.base.progress import progress_bar
from psrmoe.base.shapes import Array
from psrmoe.data.dataset import Dataset
from psrmoe.data.windows import Windows
from psrmoe.models.batch import gather
from psrmoe.models.network import Network
from psrmoe.training import pace, parallel, scores
from psrmoe.training.conditions import Condition

# Test windows are gathered this many batches at a time, which bounds the memory.
_BATCHES_IN_FLIGHT = 16
# For the plots, a run keeps about this many windows' features, and this many classes' maps.
_PLOTTED_WINDOWS, _PLOTTED_MAPS = 300, 4


class Evaluator:
    def __init__(self, network: Network, batch_size: int) -> None:
        self.network, self._batch_size = network, batch_size

        def predict(weights: Array, batches: tuple[Array, Array]) -> dict[str, Any]:
            def one(batch: tuple[Array, Array]) -> dict[str, Any]:
                seen = network.bind(network.layout.unpack(weights)).examine(*batch)
                return jax.tree.map(gather, seen._asdict())

            return parallel.each(one, batches)

        self._devices = parallel.devices_for(batch_size)
        self._predict = parallel.Parallel(predict, self._devices, axis=1)
        self._batches = pace.current(batch_size * network.spec.window).batches

    def on_devices(self, weights: np.ndarray) -> Array:
        return parallel.replicate(weights, self._devices)

    def compile(self) -> None:
        """Start to compile, so that the program is ready when it is needed."""
        weights = np.zeros(self.network.layout.size, np.float32)
        batches = np.zeros((self._batches, self._batch_size, self.network.spec.window), np.float32)
        self._predict.compile(self.on_devices(weights), (batches, batches))

    def outputs(
        self, weights: Array, noisy: np.ndarray, clean: np.ndarray, *wanted: str
    ) -> dict[str, Any]:
        """Predict any number of windows. The last batch is filled up, not dropped."""
        groups = padded_rows(count := len(noisy), self._batches * self._batch_size)
        groups = groups.reshape(-1, self._batches, self._batch_size)
        results = (self._predict(weights, (noisy[rows], clean[rows])) for rows in groups)
        kept = [{name: result[name] for name in wanted} for result in results]
        return jax.tree.map(lambda *x: np.concatenate(np.concatenate(x))[:count], *kept)

    def test(
        self,
        weights: np.ndarray,
        data: Dataset,
        windows: Windows,
        conditions: Sequence[Condition],
        part: str = "test",
    ) -> list[dict[str, Any]]:
        """One row of scores for each condition."""
        on_devices, rows = self.on_devices(weights), []
        with progress_bar(part, len(windows) * sum(c.draws for c in conditions), "window") as bar:
            for condition in conditions:
                # Draw after draw in one stream, so that only the last batch is filled up.
                stream, chunks = np.arange(condition.draws * len(windows)), []
                step = max(_BATCHES_IN_FLIGHT, self._batches) * self._batch_size
                for chunk in np.split(stream, np.arange(step, len(stream), step)):
                    draws, numbers = np.divmod(chunk, len(windows))
                    clean = windows.samples(numbers)
                    noisy = condition.apply(clean, draws)
                    chunks.append(self.outputs(on_devices, noisy, clean, "logits", "diagnostics"))
                    bar.update(len(chunk))
                outputs = jax.tree.map(lambda *parts: np.concatenate(parts), *chunks)
                rows.append(_score(outputs, data, windows, condition))
        return rows

    def internals(
        self, weights: np.ndarray, windows: Windows, condition: Condition
    ) -> dict[str, np.ndarray]:
        """What the model makes of some test windows, spread evenly over each class."""
        on_devices, counts = self.on_devices(weights), windows.class_counts
        most = max(2, _PLOTTED_WINDOWS // len(counts))
        by_class = [
            end - count + np.linspace(0, count - 1, min(count, most)).astype(int)
            for count, end in zip(counts, np.cumsum(counts), strict=True)
        ]
        numbers = np.concatenate(by_class)
        clean, labels = windows.samples(numbers), windows.labels(numbers)
        noisy = condition.apply(clean, np.zeros_like(numbers))
        arrays = self.outputs(on_devices, noisy, clean, "activations")["activations"]
        shown = np.unique(np.linspace(0, len(counts) - 1, _PLOTTED_MAPS).astype(int))
        maps = [
            self.outputs(on_devices, noisy[[first]], clean[[first]], "maps")["maps"]
            for first in np.searchsorted(labels, shown)
        ]
        if maps[0] is not None:
            arrays |= {"maps": np.concatenate(maps), "map_labels": shown}
        return arrays | {"labels": labels, "snr_db": np.array(condition.snr_db)}


def _score(
    outputs: dict[str, Any], data: Dataset, windows: Windows, condition: Condition
) -> dict[str, Any]:
    numbers, classes, draws = np.arange(len(windows)), len(data.labels), condition.draws
    probabilities = special.softmax(outputs["logits"], axis=-1).reshape(draws, -1, classes)
    labels, predicted = windows.labels(numbers), probabilities.argmax(axis=-1)
    confusion = scores.confusion_matrix(labels[None], predicted, classes)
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
    accuracy = scores.accuracy(confusion)
    return {
        "snr_db": None if condition.is_clean else condition.snr_db,
        "noise": None if condition.is_clean else condition.kind,
        "accuracy": accuracy,
        # Draws of noise on one window are not independent trials, so the windows are counted.
        "interval": list(scores.wilson_interval(accuracy, len(windows))),
        "macro_f1": scores.macro_f1(confusion),
        "macro_fpr": scores.macro_fpr(confusion),
        "windows": len(windows),
        "draws": draws,
        "file_accuracy": float(np.mean([file["accuracy"] for file in files])),
        "files": files,
        "confusion": confusion.tolist(),
        "correct": np.sum(predicted == labels, axis=0).tolist(),
        "diagnostics": {
            name: {"mean": float(values.mean()), "std": float(values.std())}
            for name, values in outputs["diagnostics"].items()
        },
    }
