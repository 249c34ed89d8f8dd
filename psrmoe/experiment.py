"""One run: prepare the data, train, calibrate, test."""

import contextlib
import dataclasses
import functools
import logging
import os
import time
from typing import Any

import jax
from ml_collections import ConfigDict

from psrmoe import runs, runtime
from psrmoe.configs import validation
from psrmoe.data.windows import Windows
from psrmoe.models import custom, registry
from psrmoe.models.network import Network
from psrmoe.serving import reference
from psrmoe.task import Task
from psrmoe.training import parallel, recipes
from psrmoe.training.batches import Augmentation, Draw, Sampler
from psrmoe.training.conditions import conditions_of
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.loop import LoopSettings, Trainer

log = logging.getLogger(__name__)

_VALIDATION_WINDOWS = 1024
_VALIDATION = 2  # Sets this random stream apart from the training's.


def _check_model(config: ConfigDict) -> None:
    spec = runs.model_spec(config.to_dict(), classes=2)
    registry.check_fits(
        spec, parallel.windows_a_device(config.train.batch_size), runtime.device_memory()
    )


@dataclasses.dataclass(frozen=True)
class Experiment(Task):
    """A task with its network. Nothing has been written yet."""

    network: Network

    @classmethod
    def prepare(cls, config: ConfigDict) -> "Experiment":
        validation.validate(config)
        parallel.windows_a_device(config.train.batch_size)
        code = custom.load_code(config.model.code) if config.model.code else None
        if config.data.window:  # Then the model can be checked before a download.
            _check_model(config)
        task = Task.of(config)
        _check_model(task.config)
        spec = runs.model_spec(task.config.to_dict(), len(task.data.labels), code)
        return cls(task.config, task.data, task.split, custom.checked_network(spec))

    def _sampler(self, windows: Windows, balanced: bool, augmentation: Augmentation) -> Sampler:
        noise = self.config.noise
        snrs_db = tuple(map(float, noise.train_snr_db))
        return Sampler(windows, snrs_db, noise.clean_share, balanced, augmentation)

    @functools.cached_property
    def sampler(self) -> Sampler:
        """Of training batches."""
        data, train = self.config.data, self.config.train
        return self._sampler(
            Windows(self.data, self.split.train, data.window, data.stride or 1),
            balanced=train.balance == "sampling",
            augmentation=Augmentation(train.mixup, train.max_shift, train.flip),
        )

    def validation_draws(self) -> list[Draw]:
        """The same windows and noise at every validation, with every class equally likely."""
        data, size = self.config.data, self.config.train.batch_size
        windows = Windows(self.data, self.split.validation, data.window, data.stride or 1)
        sampler = self._sampler(windows, balanced=True, augmentation=Augmentation())
        batches = range(-(-_VALIDATION_WINDOWS // size))
        return [sampler.draw(size, self.config.seed, _VALIDATION, i) for i in batches]

    def stages(self) -> list[recipes.Stage]:
        train, sampler = self.config.train, self.sampler
        shared = {
            f.name: train[f.name] for f in dataclasses.fields(recipes.Recipe) if f.name in train
        }
        weights = (
            None if sampler.balanced else recipes.inverse_frequency(sampler.windows.class_counts)
        )
        recipe = recipes.Recipe(**shared, class_weights=weights, augmentation=sampler.augmentation)
        return recipes.stages_for(self.network.abstract.model, recipe)

    def announce(self) -> None:
        data, noise = self.data, self.config.noise
        levels = ", ".join(f"{snr_db:g}" for snr_db in noise.train_snr_db) or "no"
        log.info(
            f"Data: {data.name}, {len(data.labels)} classes in {len(data.examples)} recordings at "
            f"{data.rate_hz:g} Hz; windows of {self.config.data.window}; {self.split.kind} split."
        )
        for note in (*data.notes, *self.split.notes):
            log.warning(note)
        log.info(
            f"Training noise: {levels} dB SNR, and none on {noise.clean_share:.0%} of windows."
        )
        title = registry.MODELS[self.network.spec.name].title
        log.info(f"Model: {title}, {self.network.parameters:,} parameters.")


def _train_and_test(
    experiment: Experiment, folder: runs.RunFolder, started: float, profile: bool
) -> dict[str, Any]:
    config, network = experiment.config, experiment.network
    train, validation_draws = config.train, experiment.validation_draws()
    settings = LoopSettings(
        config.seed,
        train.batch_size,
        train.validate_every,
        train.patience,
        train.checkpoint_every,
        profile,
    )
    trainer = Trainer(
        network, experiment.sampler, validation_draws, settings, folder.checkpoints, folder.events
    )
    weights, progress = trainer.train(experiment.stages())
    evaluator = Evaluator(network, train.batch_size)
    weights = evaluator.calibrate(weights, validation_draws)
    named = network.layout.unpack(weights)
    if jax.process_index() == 0:
        noise = config.noise
        familiar = reference.describe_data(
            experiment.data, experiment.split, noise.train_snr_db, noise.clean_share
        )
        folder.save_model(named, {"data": familiar, "probe": reference.probe(network, named)})
    conditions, windows = conditions_of(config.noise, config.seed), experiment.test_windows()
    rows = evaluator.test(weights, experiment.data, windows, conditions)
    internals = evaluator.internals(weights, windows, min(conditions, key=lambda c: c.snr_db))
    if jax.process_index() == 0:
        folder.save_internals(internals)
    return {
        "model": network.spec.name,
        **experiment.describe(),
        "parameters": network.parameters,
        "seconds": trainer.earlier_seconds + time.monotonic() - started,
        "resumed_from_step": trainer.resumed_from_step,
        "devices": parallel.describe_devices(),
        "stages": progress.finished,
        "temperature": float(named["temperature"]),
        "test": rows,
    }


def run(
    config: ConfigDict, workdir: str | os.PathLike[str] | None = None, profile: bool = False
) -> runs.RunFolder:
    """Train and test `config`, or go on with it, in `workdir`. A finished run is left as it is."""
    started = time.monotonic()
    log.info(f"Devices: {parallel.describe_devices()}")
    experiment = Experiment.prepare(config)
    record = runs.describe_run(experiment.config.to_dict(), experiment.data)
    folder = runs.RunFolder(workdir or runs.default_workdir(record))
    folder.check(record)
    experiment.announce()
    log.info(f"Workdir: {folder.path}")
    finished = folder.metrics() is not None
    parallel.require_agreement("run", (runs.default_workdir(record), finished))
    if finished:
        log.info("This run has finished already.")
        return folder
    writes = jax.process_index() == 0
    with folder.claim(record) if writes else contextlib.nullcontext():
        parallel.require_agreement("start", None)  # The others wait until the folder is there.
        metrics = _train_and_test(experiment, folder, started, profile)
        if writes:
            folder.save_metrics(metrics)
    return folder
