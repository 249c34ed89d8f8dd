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
        self._data, self.length, self.stride = data, length, stride
        classes = np.array([data.labels.index(e.label) for e in data.examples], np.int32)
        table = np.array(segments)
        self._examples, self._starts, self._stops = table[
            np.argsort(classes[table[:, 0]], kind="stable")
        ].T
        self.classes = classes[self._examples]
        self.counts = counts = (self._stops - self._starts - length) // stride + 1
        self._edges = np.concatenate([[0], np.cumsum(counts)])
        self.class_counts = np.bincount(self.classes, counts, len(data.labels)).astype(np.int64)

    def __len__(self) -> int:
        return int(self._edges[-1])

    def _segments(self, numbers: np.ndarray) -> np.ndarray:
        return np.searchsorted(self._edges, numbers, side="right") - 1

    def labels(self, numbers: np.ndarray) -> np.ndarray:
        return self.classes[self._segments(numbers)]

    def examples(self, numbers: np.ndarray) -> np.ndarray:
        return self._examples[self._segments(numbers)]

    def samples(self, numbers: np.ndarray) -> np.ndarray:
        segments = self._segments(numbers)
        return self.cut(segments, numbers - self._edges[segments])

    def cut(self, segments: np.ndarray, places: np.ndarray) -> np.ndarray:
        """The window at each place of each segment. A segment's places count from 0."""
        starts = self._starts[segments] + places.astype(np.int64) * self.stride
        windows = [
            self._data.examples[example].samples[start : start + self.length]
            for example, start in zip(self._examples[segments].flat, starts.flat, strict=True)
        ]
        return np.stack(windows).reshape(*starts.shape, self.length)

    def pieces(self) -> list[np.ndarray]:
        """Each segment's samples."""
        spans = zip(self._examples, self._starts, self._stops, strict=True)
        return [self._data.examples[example].samples[start:stop] for example, start, stop in spans]
