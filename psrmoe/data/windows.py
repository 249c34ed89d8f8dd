"""Cut windows from the segments of one part of a split."""

from collections.abc import Sequence

import numpy as np

from psrmoe.data.dataset import Dataset
from psrmoe.data.dealing import Segment


class Windows:
    """Every window that starts on a multiple of `stride` in a segment, numbered class by class.

    Windows are gathered from the recordings on demand, so that a stride of 1 costs no memory.
    """

    def __init__(
        self, data: Dataset, segments: Sequence[Segment], length: int, stride: int
    ) -> None:
        self._data, self.length, self._stride = data, length, stride
        classes = np.array([data.labels.index(e.label) for e in data.examples], np.int32)
        table = np.array(segments)
        self._examples, self._starts, stops = table[
            np.argsort(classes[table[:, 0]], kind="stable")
        ].T
        self._classes = classes[self._examples]
        counts = (stops - self._starts - length) // stride + 1
        self._edges = np.concatenate([[0], np.cumsum(counts)])
        self.class_counts = np.bincount(self._classes, counts, len(data.labels)).astype(np.int64)

    def __len__(self) -> int:
        return int(self._edges[-1])

    def _segments(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._edges, numbers, side="right") - 1

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        return self._classes[self._segments(numbers)]

    def examples(self, numbers: np.ndarray) -> np.ndarray:
        return self._examples[self._segments(numbers)]

    def samples(self, numbers: np.ndarray) -> np.ndarray:
        segments = self._segments(numbers)
        starts = self._starts[segments] + (numbers - self._edges[segments]) * self._stride
        return np.stack(
            [
                self._data.examples[example].samples[start : start + self.length]
                for example, start in zip(self._examples[segments], starts, strict=True)
            ]
        )

    def choose(self, rng: np.random.Generator, count: int, balanced: bool) -> np.ndarray:
        """Window numbers at random: every window equally likely, or every class."""
        if not balanced:
            return rng.integers(len(self), size=count)
        classes = rng.integers(len(self.class_counts), size=count)
        firsts = np.cumsum(self.class_counts) - self.class_counts
        return firsts[classes] + rng.integers(self.class_counts[classes])
