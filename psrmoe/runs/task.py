"""The data of a config, and its split: all of a run that does not depend on the model."""

import contextlib
import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError
from psrmoe.configs.keys import KEYS, flatten
from psrmoe.configs.plain import config_from
from psrmoe.data.background import Background
from psrmoe.data.dataset import Dataset
from psrmoe.data.dealing import Segment
from psrmoe.data.screening import Screening, screen
from psrmoe.data.splits import Split, split_dataset
from psrmoe.data.table import load_dataset
from psrmoe.data.windows import Windows
from psrmoe.models.code import Code
from psrmoe.runs.identity import describe_run, short_hash

log = logging.getLogger(__name__)

_LEAKY_START = (
    "LEAKY: the starting weights may have trained on the test part, so scores are too high."
)


def _choose_window(shortest: int, data: Dataset) -> int:
    """Double the window until it holds two turns of the slowest shaft."""
    window = shortest
    if speeds := [e.rpm for e in data.examples if e.rpm]:
        while window < 2 * data.rate_hz * 60 / min(speeds):
            window *= 2
        log.info(f"Window: {window} samples, which hold two shaft turns at {min(speeds):g} rpm.")
    return window


def settled(config: ConfigDict, data: Dataset) -> ConfigDict:
    """A copy with the window chosen, and its paths made absolute."""
    settings = (config := config_from(flatten(config))).data
    if settings.manifest:
        settings.manifest = str(Path(settings.manifest).expanduser().absolute())
    if config.train.init_from:
        config.train.init_from = str(Path(config.train.init_from).expanduser().absolute())
    for name in "train_recordings", "test_recordings":
        config.noise[name] = tuple(str(Path(p).expanduser().absolute()) for p in config.noise[name])
    if not settings.window:
        settings.window = _choose_window(KEYS["data.window"].default_under(config.protocol), data)
    return config


def _split(settings: ConfigDict, data: Dataset, screening: Screening | None) -> Split:
    """With no `screening`, it splits as the first release did."""
    names = ("test_conditions", "test_bearings", "split_in_time")
    return split_dataset(
        data,
        settings.split,
        settings.window,
        settings.shares,
        stride=settings.stride,
        seed=settings.split_seed,
        screening=screening,
        one_kind=screening is None,
        **{key: [str(name) for name in settings[key]] for key in names},
    )


def _as_started(first: Split, settings: ConfigDict, data: Dataset) -> Split:
    """A run must keep its split, or it would be tested on what it has trained on."""
    try:
        today = _split(settings, data, screen(data))
        if today.parts == first.parts:
            return today
        reasons = " ".join(note for note in today.notes if note not in first.notes)
    except InputError as error:
        reasons = " ".join(str(error).split())
    note = (
        "This run keeps the split that it started with, so its scores may be wrong. "
        f"A run in a new workdir would say: {reasons}"
    )
    return dataclasses.replace(first, notes=(*first.notes, note))


@dataclasses.dataclass(frozen=True)
class Task:
    config: ConfigDict  # `settled`
    data: Dataset
    split: Split
    # Its hash, if copies, dropouts or a weak class made the split differ from the first release's
    guarded_split: str | None

    @staticmethod
    def of(
        config: ConfigDict, data: Dataset | None = None, record: Mapping[str, Any] | None = None
    ) -> "Task":
        """The task of a valid config.

        Args:
            data: Its data set, if that is loaded already.
            record: The `config.json` of its run, if that has started.
        """
        data = data or load_dataset(config.data)
        config = settled(config, data)
        settings, first = config.data, None
        with contextlib.suppress(InputError):
            first = _split(settings, data, None)
        if first and record and not record["data"]["guarded_split"]:
            return Task(config, data, _as_started(first, settings, data), None)
        split = _split(settings, data, screen(data))
        same = first and first.parts == split.parts
        return Task(config, data, split, None if same else short_hash(split.parts))

    @functools.cached_property
    def backgrounds(self) -> dict[str, Background | None]:
        """The recorded noise for "train" and for "test"."""
        noise, shape = self.config.noise, (self.data.rate_hz, self.config.data.window)
        return {
            use: Background.read(noise[f"{use}_recordings"], *shape) for use in ("train", "test")
        }

    def record(
        self,
        chosen: Sequence[str] = (),
        code: Code | None = None,
        stored: Mapping[str, Any] | None = None,
    ) -> dict[str, Any]:
        """The `config.json` of a run on it. `stored` is that of a run that has started."""
        record = describe_run(self.config.to_dict(), self.data, chosen, self.guarded_split, code)
        if any(digests := [b and b.digest for b in self.backgrounds.values()]):
            record["data"]["backgrounds"] = digests
        if not (start := self.config.train.init_from):
            return record
        if stored and stored["start"] and not Path(start).exists():  # It may no longer be needed.
            return record | {"start": stored["start"]}
        from psrmoe.runs import transfer

        return record | {"start": transfer.describe_start(record)}

    def started_from(self, start: Mapping[str, Any] | None) -> "Task":
        """With a note, if the starting weights in its record know the test part."""
        if not (start and start["leaky"]):
            return self
        notes = (*self.split.notes, _LEAKY_START)
        return dataclasses.replace(self, split=dataclasses.replace(self.split, notes=notes))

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
            "weaker": self.split.weaker,
            "leaky": self.split.kind == "shuffled" or _LEAKY_START in self.split.notes,
            "notes": [*self.split.notes, *self.data.notes],
        }
