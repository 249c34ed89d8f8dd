"""The data of a config, and its split: all of a run that does not depend on the model."""

import copy
import dataclasses
import logging
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs import protocols
from psrmoe.data import manifest, public, simulated
from psrmoe.data.dataset import Dataset
from psrmoe.data.splits import Segment, Split, split_dataset
from psrmoe.data.windows import Windows

log = logging.getLogger(__name__)


def load_dataset(config: ConfigDict) -> Dataset:
    data = config.data
    if data.name == "cwru":
        return public.load_cwru(data.loads, data.cwru_classes)
    if data.name == "pu":
        return public.load_pu(data.pu_classes, data.pu_conditions)
    if data.name == "jnu":
        return public.load_jnu()
    return (
        manifest.load(Path(data.manifest).expanduser()) if data.name == "own" else simulated.load()
    )


def _choose_window(shortest: int, data: Dataset) -> int:
    """Double the window until it holds two turns of the slowest shaft."""
    window = shortest
    if speeds := [e.rpm for e in data.examples if e.rpm]:
        while window < 2 * data.rate_hz * 60 / min(speeds):
            window *= 2
        log.info(f"Window: {window} samples, which hold two shaft turns at {min(speeds):g} rpm.")
    return window


@dataclasses.dataclass(frozen=True)
class Task:
    config: ConfigDict  # With the window chosen, and the manifest's path made absolute
    data: Dataset
    split: Split

    @staticmethod
    def of(config: ConfigDict, data: Dataset | None = None) -> "Task":
        """The task of a valid config. `data` is its data set, if that is loaded already."""
        config, data = copy.deepcopy(config), data or load_dataset(config)
        settings = config.data
        if settings.manifest:
            settings.manifest = str(Path(settings.manifest).expanduser().absolute())
        if not settings.window:
            settings.window = _choose_window(protocols.WINDOWS[config.protocol], data)
        names = ("test_conditions", "test_bearings", "split_in_time")
        split = split_dataset(
            data,
            settings.split,
            settings.window,
            settings.shares,
            stride=settings.stride,
            seed=settings.split_seed,
            **{key: [str(name) for name in settings[key]] for key in names},
        )
        return Task(config, data, split)

    def whole_windows(self, part: list[Segment]) -> Windows:
        """The windows of a part of the split that follow each other without overlap."""
        return Windows(self.data, part, self.config.data.window, self.config.data.window)

    def test_windows(self) -> Windows:
        return self.whole_windows(self.split.test)

    def describe(self) -> dict[str, Any]:
        """What stands beside every score."""
        return {
            "data": self.data.name,
            "labels": list(self.data.labels),
            "split": self.split.kind,
            "leaky": self.split.kind == "shuffled",
            "notes": [*self.split.notes, *self.data.notes],
        }
