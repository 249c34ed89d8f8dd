"""Make what a run's folder lacks: train, calibrate, test, and perhaps train again on everything."""

import dataclasses
import logging
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from psrmoe.models.recipe import Stage
from psrmoe.runs import control, reference
from psrmoe.runs.folder import CONFUSION, INTERNALS, METRICS, MODEL, REFERENCE, TESTED, RunFolder
from psrmoe.runs.setup import Experiment
from psrmoe.training import checkpoints, parallel
from psrmoe.training.conditions import conditions_of
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.journal import Learner
from psrmoe.training.loop import LoopSettings, Trainer
from psrmoe.training.validation import Validation

log = logging.getLogger(__name__)

_VALIDATION_DRAWS = 2  # Of noise, at most, for the validation scores that a report shows
_REFIT = (
    "These scores are from before the refit. The model to ship has also trained on the test part."
)
Facts = dict[str, Any]  # What `metrics.json` says of a training


Trained = tuple[np.ndarray, Facts]


def _fit(
    experiments: Sequence[Experiment],
    folders: Sequence[Path | None],
    stages: Sequence[Stage],
    evaluator: Evaluator,
    **changed: Any,
) -> list[Trained]:
    """Train and calibrate experiments that differ only in their seeds."""
    first, train = experiments[0], experiments[0].task.config.train
    names = (field.name for field in dataclasses.fields(LoopSettings))
    settings = LoopSettings(**{name: train[name] for name in names if name in train} | changed)
    validations = [Validation(evaluator, one.validation_draw, one.noise) for one in experiments]
    learners = [
        Learner(
            one.task.config.seed,
            train.learning_rate,
            one.initial_weights,
            validation.scores,
            *((folder / "checkpoints", folder / "events") if folder else ()),
        )
        for one, validation, folder in zip(experiments, validations, folders, strict=True)
    ]
    trainer = Trainer(first.network, stages, first.sampler, settings)
    journals = trainer.train(learners, evaluator.compile)
    return [
        (
            validation.calibrated(journal.best_weights),
            _facts(journal.progress.finished, journal.earlier_seconds, journal.resumed_from_step),
        )
        for validation, journal in zip(validations, journals, strict=True)
    ]


def _facts(stages: list[dict[str, Any]], seconds: float, step: int) -> Facts:
    return {"seconds": seconds, "resumed_from_step": step, "stages": stages}


def train(
    experiments: Sequence[Experiment],
    folders: Sequence[Path | None],
    evaluator: Evaluator | None = None,
    profile: bool = False,
) -> list[Trained]:
    """Each one's calibrated weights. Checkpoints and events go into its folder, if it has one."""
    first = experiments[0]
    evaluator = evaluator or Evaluator(first.network, first.task.config.train.batch_size)
    return _fit(experiments, folders, first.stages(), evaluator, profile=profile)


def _refit(
    experiment: Experiment, folder: Path, evaluator: Evaluator, tested: np.ndarray, facts: Facts
) -> np.ndarray:
    """Repeat the training on all of the data, with what validation chose the first time.

    Nothing is held out now. So each stage stops at its best step, and the temperature is kept.
    """
    whole, best = experiment.on_everything(), {s["name"]: s["best_step"] for s in facts["stages"]}
    stages = [dataclasses.replace(s, steps=best.get(s.name, s.steps)) for s in whole.stages()]
    log.info("Training the model to ship, on all of the data.")
    ((weights, _),) = _fit(
        [whole],
        [folder],
        stages,
        evaluator,
        validate_every=max(s.steps for s in stages),
        patience=0,
    )
    unpack = experiment.network.layout.unpack
    unpack(weights := np.array(weights))["temperature"][...] = unpack(tested)["temperature"]
    return weights


def _metrics(experiment: Experiment, evaluator: Evaluator, weights: np.ndarray) -> dict[str, Any]:
    task, network = experiment.task, experiment.network
    conditions = conditions_of(task.config, task.backgrounds["test"])
    refit = task.config.train.refit
    fewer = [dataclasses.replace(c, draws=min(c.draws, _VALIDATION_DRAWS)) for c in conditions]
    validation, facts = task.whole_windows(task.split.validation), task.describe()
    return {
        "model": network.spec.name,
        **facts,
        "notes": facts["notes"] + [_REFIT] * refit,
        "refit": refit,
        "parameters": network.parameters,
        "devices": parallel.describe_devices(),
        "temperature": float(network.layout.unpack(weights)["temperature"]),
        "validation": evaluator.test(weights, task.data, validation, fewer, "validation"),
        "test": evaluator.test(weights, task.data, task.test_windows(), conditions),
    }


def _control_scores(experiments: Sequence[Experiment]) -> list[list[dict[str, Any]]]:
    """For each experiment, its control's test rows. They have no rows if none is wanted."""
    if not experiments or not control.wanted(experiments[0]):
        return [[] for _ in experiments]
    log.info("Training the spectrum control, to compare with.")
    first, *others = map(control.control_of, experiments)
    controls = [first, *(other.beside(first) for other in others)]
    evaluator = Evaluator(first.network, first.task.config.train.batch_size)
    trained = train(controls, [None] * len(controls), evaluator)
    # Each control is tested on the windows and the noise of its own run.
    return [
        evaluator.test(
            weights, t.data, t.test_windows(), conditions_of(t.config, t.backgrounds["test"])
        )
        for t, (weights, _) in zip((one.task for one in experiments), trained, strict=True)
    ]


def _earlier_facts(folder: RunFolder, lacking: Sequence[str]) -> Facts:
    if METRICS not in lacking and (metrics := folder.metrics()):
        return metrics
    last = checkpoints.newest(folder.checkpoints)
    done = last.progress if last else checkpoints.Progress()
    return _facts(done.finished, done.seconds, done.total_steps)


class Unfinished(NamedTuple):
    experiment: Experiment
    folder: RunFolder
    lacking: Sequence[str]


def finish(runs: Sequence[Unfinished], started: float, profile: bool = False) -> None:
    """Make what each folder lacks. A model that is whole is never trained again.

    The runs differ only in their seeds, and train together.
    """
    network, settings = runs[0].experiment.network, runs[0].experiment.task.config.train
    evaluator, trained = Evaluator(network, settings.batch_size), {}
    if fresh := [run for run in runs if (TESTED if settings.refit else MODEL) in run.lacking]:
        paths = [run.folder.path for run in fresh]
        results = train([run.experiment for run in fresh], paths, evaluator, profile)
        trained = dict(zip(paths, results, strict=True))
    scored = {
        run.folder.path: run.experiment
        for run in runs
        if run.folder.path in trained or METRICS in run.lacking
    }
    controls = dict(zip(scored, _control_scores([*scored.values()]), strict=True))
    for run in runs:
        path = run.folder.path
        _complete(*run, trained.get(path), controls.get(path, []), evaluator, started)


def _complete(
    experiment: Experiment,
    folder: RunFolder,
    lacking: Sequence[str],
    trained: Trained | None,
    control_rows: list[dict[str, Any]],
    evaluator: Evaluator,
    started: float,
) -> None:
    task, network, writes = experiment.task, experiment.network, jax.process_index() == 0
    config, unpack, noise = task.config, network.layout.unpack, task.config.noise
    tested = TESTED if config.train.refit else MODEL
    if trained:
        weights, facts = trained
        lacking = [MODEL, REFERENCE, INTERNALS, METRICS]
        if writes:
            folder.discard(METRICS, REFERENCE, INTERNALS, CONFUSION)
            folder.save_model(unpack(weights), tested)
    else:
        log.info(f"The model is whole. Making {' and '.join(lacking)}.")
        weights = network.layout.pack(folder.load_model(tested))
        facts = _earlier_facts(folder, lacking)
    if INTERNALS in lacking:
        hardest = min(conditions_of(config, task.backgrounds["test"]), key=lambda c: c.snr_db)
        internals = evaluator.internals(weights, task.test_windows(), hardest)
        if writes:
            folder.save_internals(internals)
    metrics = _metrics(experiment, evaluator, weights) if METRICS in lacking else None
    if config.train.refit and MODEL in lacking:
        shipped, lacking = _refit(experiment, folder.refit, evaluator, weights, facts), [REFERENCE]
        if writes:
            folder.discard(REFERENCE)
            folder.save_model(unpack(shipped))
    if REFERENCE in lacking and writes:
        levels = noise.train_snr_db, noise.clean_share
        familiar = reference.describe_data(task.data, task.split, *levels, config.train.refit)
        familiar |= reference.describe_noise(experiment.noise)
        folder.save_reference(
            {"data": familiar, "probe": reference.probe(network, folder.load_model())}
        )
    if metrics and writes:
        seconds = facts["seconds"] + time.monotonic() - started
        folder.save_metrics(metrics | facts | {"control": control_rows, "seconds": seconds})
