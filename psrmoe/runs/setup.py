"""A task with its network: all that training needs, before anything is written."""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from psrmoe.base import devices
from psrmoe.base.errors import InputError
from psrmoe.configs import validation
from psrmoe.configs.keys import flatten
from psrmoe.data.dataset import Dataset
from psrmoe.data.windows import Windows
from psrmoe.dsp.noise import RECORDED, Noise
from psrmoe.models import code, custom
from psrmoe.models.batch import AXIS, Augmentation
from psrmoe.models.net import method
from psrmoe.models.network import Network
from psrmoe.models.recipe import Recipe, Stage, inverse_frequency
from psrmoe.models.table import MODELS
from psrmoe.runs import transfer
from psrmoe.runs.spec import model_spec
from psrmoe.runs.task import Task
from psrmoe.training import parallel, stages
from psrmoe.training.batches import Draw
from psrmoe.training.sampling import VALIDATION, Sampler

log = logging.getLogger(__name__)

_VALIDATION_WINDOWS = 1024
# Long windows are fewer, as they overlap more and cost more.
_VALIDATION_SAMPLES, _FEWEST_VALIDATED = 1 << 22, 256


def _check_model(config: ConfigDict) -> None:
    windows = parallel.windows_a_device(config.train.batch_size)
    if config.data.window:
        model_spec(config.to_dict(), classes=2).check_fits(windows, devices.device_memory())


def _loaded(config: ConfigDict, loaded: code.Code | None) -> code.Code | None:
    return loaded or (code.load(config.model.code) if config.model.code else None)


@dataclasses.dataclass(frozen=True)
class Experiment:
    task: Task
    network: Network
    record: dict[str, Any]  # The `config.json` of its run

    @classmethod
    def prepare(
        cls,
        config: ConfigDict,
        data: Dataset | None = None,
        loaded: code.Code | None = None,
        chosen: Sequence[str] = (),
        stored: Mapping[str, Any] | None = None,
    ) -> "Experiment":
        """From a config, with its `data` and its user's code if they are `loaded` already.

        `stored` is the `config.json` of its run, if that has started.
        """
        validation.validate(config, has_recordings=data is not None)
        loaded = _loaded(config, loaded)
        _check_model(config)  # Before a download
        return cls.on(Task.of(config, data, stored), loaded, chosen, stored)

    @classmethod
    def on(
        cls,
        task: Task,
        loaded: code.Code | None = None,
        chosen: Sequence[str] = (),
        stored: Mapping[str, Any] | None = None,
    ) -> "Experiment":
        _check_model(task.config)
        loaded = _loaded(task.config, loaded)
        spec = model_spec(
            task.config.to_dict(), len(task.data.labels), loaded.build if loaded else None
        )
        record = task.record(chosen, loaded, stored)
        experiment = cls(task.started_from(record["start"]), custom.checked_network(spec), record)
        if loaded:
            experiment._check_losses()
        if record["start"] and not stored:
            experiment.initial_weights()  # Weights that do not fit are refused before any writing.
        return experiment

    def _check_losses(self) -> None:
        """Trace each step of the user's code, so that a fault in a loss is named with its line."""
        draw = self.sampler.draw(4)
        with code.blaming(custom.file_of(self.network.spec)):
            for stage in self.stages():
                state = stages.initial_state(
                    self.network, stage, np.zeros(self.network.layout.size, np.float32)
                )
                step = stages.step_function(self.network, stage)
                jax.make_jaxpr(step, axis_env=[(AXIS, 1)])(state, draw, 1.0)

    def initial_weights(self) -> np.ndarray:
        return transfer.initial_weights(self.network, self.record)

    def beside(self, other: "Experiment") -> "Experiment":
        """With the `other`'s network, so that both can train in one program."""
        ours, theirs = (flatten(x.task.config) | {"seed": 0} for x in (self, other))
        if ours != theirs or self.task.split.parts != other.task.split.parts:
            raise InputError("Runs that train together can differ only in their seeds.")
        return dataclasses.replace(self, network=other.network)

    def on_everything(self) -> "Experiment":
        """For a refit: the same, but it trains on every part."""
        split = dataclasses.replace(self.task.split, train=self.task.split.everything)
        return dataclasses.replace(self, task=dataclasses.replace(self.task, split=split))

    def _sampler(self, windows: Windows, balanced: bool, augmentation: Augmentation) -> Sampler:
        noise = self.task.config.noise
        snrs_db = tuple(map(float, noise.train_snr_db))
        return Sampler(windows, snrs_db, noise.clean_share, balanced, augmentation)

    @functools.cached_property
    def noise(self) -> Noise:
        """Of training and validation."""
        background = self.task.backgrounds["train"]
        kinds = (*dict.fromkeys(self.task.config.noise.train_kinds), *[RECORDED] * bool(background))
        return Noise(kinds, background)

    @functools.cached_property
    def sampler(self) -> Sampler:
        """Of training batches."""
        data, train = self.task.config.data, self.task.config.train
        length = self.network.spec.training_window
        return self._sampler(
            Windows(self.task.data, self.task.split.train, length, data.stride or 1),
            balanced=train.balance == "sampling",
            augmentation=Augmentation(train.mixup, train.max_shift, train.flip, self.noise),
        )

    def validation_draw(self) -> Draw:
        """The same windows and noise at every validation, with every class equally likely."""
        data = self.task.config.data
        windows = Windows(self.task.data, self.task.split.validation, data.window, data.stride or 1)
        sampler = self._sampler(windows, balanced=True, augmentation=Augmentation())
        count = min(_VALIDATION_WINDOWS, max(_FEWEST_VALIDATED, _VALIDATION_SAMPLES // data.window))
        return sampler.draw(count, self.task.config.seed, stream=VALIDATION)

    def stages(self) -> list[Stage]:
        train, sampler = self.task.config.train, self.sampler
        shared = {f.name: train[f.name] for f in dataclasses.fields(Recipe) if f.name in train}
        weights = None if sampler.balanced else inverse_frequency(sampler.windows.class_counts)
        shared["optimizer_name"] = train.optimizer
        recipe = Recipe(**shared, class_weights=weights, augmentation=sampler.augmentation)
        model = self.network.abstract.model
        return method(model, "stages")(model, recipe)

    def announce(self) -> None:
        task = self.task
        data, noise = task.data, task.config.noise
        levels = ", ".join(f"{snr_db:g}" for snr_db in noise.train_snr_db) or "no"
        log.info(
            f"Data: {data.name}, {len(data.labels)} classes in {len(data.examples)} recordings at "
            f"{data.rate_hz:g} Hz; windows of {task.config.data.window}; {task.split.kind} split."
        )
        for note in (*data.notes, *self.task.split.notes):
            log.warning(note)
        log.info(
            f"Training noise: {', '.join(self.noise.kinds)}; {levels} dB SNR, and none on "
            f"{noise.clean_share:.0%} of windows."
        )
        title = MODELS[self.network.spec.name].title
        log.info(f"Model: {title}, {self.network.parameters:,} parameters.")
