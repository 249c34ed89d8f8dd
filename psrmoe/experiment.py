"""One run: prepare the data, train, calibrate, test."""

import contextlib
import dataclasses
import functools
import logging
import os
import time
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from psrmoe import runs, runtime
from psrmoe.configs import choices, validation
from psrmoe.configs.loading import flatten
from psrmoe.configs.plain import config_from
from psrmoe.data.windows import Windows
from psrmoe.models import custom, registry
from psrmoe.models.network import Network
from psrmoe.runs import continuation
from psrmoe.runs.folder import INTERNALS, METRICS, MODEL, REFERENCE
from psrmoe.runs.spec import model_spec
from psrmoe.serving import reference
from psrmoe.task import Task
from psrmoe.training import checkpoints, parallel, recipes
from psrmoe.training.batches import Augmentation, Draw, Sampler
from psrmoe.training.conditions import conditions_of
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.loop import LoopSettings, Trainer

log = logging.getLogger(__name__)

_VALIDATION_WINDOWS = 1024
_VALIDATION_DRAWS = 2  # Of noise, at most, for the validation scores that a report shows
_VALIDATION = 2  # Sets this random stream apart from the training's.


def _check_model(config: ConfigDict) -> None:
    spec = model_spec(config.to_dict(), classes=2)
    registry.check_fits(
        spec, parallel.windows_a_device(config.train.batch_size), runtime.device_memory()
    )


@dataclasses.dataclass(frozen=True)
class Experiment(Task):
    """A task with its network. Nothing has been written yet."""

    network: Network

    @classmethod
    def prepare(cls, config: ConfigDict, record: Mapping[str, Any] | None = None) -> "Experiment":
        """`record` is the `config.json` of its run, if that has started."""
        validation.validate(config)
        parallel.windows_a_device(config.train.batch_size)
        code = custom.load_code(config.model.code) if config.model.code else None
        if config.data.window:  # Then the model can be checked before a download.
            _check_model(config)
        task = Task.of(config, record=record)
        _check_model(task.config)
        spec = model_spec(task.config.to_dict(), len(task.data.labels), code)
        return cls(
            task.config, task.data, task.split, task.guarded_split, custom.checked_network(spec)
        )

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


def _train(
    experiment: Experiment, folder: runs.RunFolder, evaluator: Evaluator, profile: bool
) -> tuple[np.ndarray, dict[str, Any]]:
    """The calibrated weights, and what `metrics.json` says of their training."""
    config, train = experiment.config, experiment.config.train
    settings = LoopSettings(
        config.seed,
        train.batch_size,
        train.validate_every,
        train.patience,
        train.checkpoint_every,
        profile,
    )
    network, draws = experiment.network, experiment.validation_draws()
    trainer = Trainer(
        network, experiment.sampler, draws, settings, folder.checkpoints, folder.events
    )
    weights, progress = trainer.train(experiment.stages())
    return evaluator.calibrate(weights, draws), {
        "seconds": trainer.earlier_seconds,
        "resumed_from_step": trainer.resumed_from_step,
        "stages": progress.finished,
    }


def _scores(experiment: Experiment, evaluator: Evaluator, weights: np.ndarray) -> dict[str, Any]:
    data, conditions = (
        experiment.data,
        conditions_of(experiment.config.noise, experiment.config.seed),
    )
    fewer = [dataclasses.replace(c, draws=min(c.draws, _VALIDATION_DRAWS)) for c in conditions]
    windows = experiment.whole_windows(experiment.split.validation)
    return {
        "validation": evaluator.test(weights, data, windows, fewer, "validation"),
        "test": evaluator.test(weights, data, experiment.test_windows(), conditions),
    }


def _finish(
    experiment: Experiment,
    folder: runs.RunFolder,
    lacking: list[str],
    started: float,
    profile: bool,
) -> None:
    """Make what the folder is `lacking`. A model that is whole is never trained again."""
    config, network, writes = experiment.config, experiment.network, jax.process_index() == 0
    evaluator, noise = Evaluator(network, config.train.batch_size), config.noise
    if MODEL in lacking:
        weights, training = _train(experiment, folder, evaluator, profile)
        lacking = [REFERENCE, INTERNALS, METRICS]
        if writes:
            folder.save_model(network.layout.unpack(weights))
    else:
        weights = network.layout.pack(folder.load_model(), np)
        last = checkpoints.newest(folder.checkpoints) if METRICS in lacking else None
        done = last.progress if last else checkpoints.Progress()
        training = {
            "seconds": done.seconds,
            "resumed_from_step": done.total_steps,
            "stages": done.finished,
        }
        log.info(f"The model is whole. Making {' and '.join(lacking)}.")
    named = network.layout.unpack(weights)
    if REFERENCE in lacking and writes:
        data, split = experiment.data, experiment.split
        familiar = reference.describe_data(data, split, noise.train_snr_db, noise.clean_share)
        folder.save_reference({"data": familiar, "probe": reference.probe(network, named)})
    if INTERNALS in lacking:
        hardest = min(conditions_of(noise, config.seed), key=lambda c: c.snr_db)
        internals = evaluator.internals(weights, experiment.test_windows(), hardest)
        if writes:
            folder.save_internals(internals)
    if METRICS in lacking:
        scores = _scores(experiment, evaluator, weights)
        training["seconds"] += time.monotonic() - started
        facts = {
            "model": network.spec.name,
            **experiment.describe(),
            "parameters": network.parameters,
        }
        facts |= {
            "devices": parallel.describe_devices(),
            "temperature": float(named["temperature"]),
        }
        if writes:
            folder.save_metrics(facts | training | scores)


def _locate(
    config: ConfigDict, chosen: list[str], workdir: str | os.PathLike[str] | None
) -> tuple[Experiment, runs.RunFolder]:
    """The run's folder, and its experiment with the settings that are stored there."""
    if not workdir:
        experiment = Experiment.prepare(config)
        record = experiment.record(chosen)
        folder = runs.RunFolder(runs.default_workdir(record))
        if folder.started() or not (workdir := continuation.earlier_workdir(config, record)):
            return experiment, folder
    folder = runs.RunFolder(workdir)
    stored = continuation.continued(config, chosen, folder)
    now, then = flatten(config), flatten(stored)
    if kept := [f"{key}={then[key]}" for key in now if now[key] != then[key]]:
        log.warning(
            f"Going on with the defaults that this run started with: {', '.join(kept)}. "
            "For today's, use another --workdir."
        )
    return Experiment.prepare(stored, folder.record() if folder.started() else None), folder


def run(
    config: ConfigDict,
    workdir: str | os.PathLike[str] | None = None,
    profile: bool = False,
    given: Collection[str] = (),
) -> runs.RunFolder:
    """Train and test `config`, or go on with it, in `workdir`. A finished run is left as it is.

    `given` names the keys that the user has set, if any of them may have its default value.
    """
    started = time.monotonic()
    log.info(f"Devices: {parallel.describe_devices()}")
    validation.validate(config := config_from(config.to_dict()))
    chosen = choices.chosen_keys(config, given)
    experiment, folder = _locate(config, chosen, workdir)
    folder.check(record := experiment.record(chosen))
    experiment.announce()
    log.info(f"Workdir: {folder.path}")
    lacking = folder.lacking()
    parallel.require_agreement("run", (runs.default_workdir(record), lacking))
    if not lacking:
        log.info("This run has finished already.")
        return folder
    with folder.claim(record) if jax.process_index() == 0 else contextlib.nullcontext():
        parallel.require_agreement("start", None)  # The others wait until the folder is there.
        _finish(experiment, folder, lacking, started, profile)
    return folder
