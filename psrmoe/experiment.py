"""Train and test a model, from Python."""

import contextlib
import logging
import os
import tempfile
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import jax
from ml_collections import ConfigDict

from psrmoe import runs
from psrmoe.base import cache, devices, progress
from psrmoe.configs import arguments, choices, validation
from psrmoe.configs.keys import flatten
from psrmoe.data import arrays
from psrmoe.data.dataset import Dataset
from psrmoe.models import code
from psrmoe.reading import Recording
from psrmoe.runs import continuation, finishing
from psrmoe.runs.setup import Experiment
from psrmoe.serving.loading import load
from psrmoe.serving.model import Model
from psrmoe.training import parallel

log = logging.getLogger(__name__)

Folder = str | os.PathLike[str]


def _locate(
    config: ConfigDict,
    chosen: list[str],
    workdir: Folder | None,
    data: Dataset | None,
    loaded: code.Code | None,
) -> tuple[Experiment, runs.RunFolder]:
    """The run's folder, and its experiment with the settings that are stored there."""
    if not workdir:
        experiment = Experiment.prepare(config, data, loaded, chosen)
        folder = runs.RunFolder(runs.default_workdir(experiment.record))
        if folder.started() or not (
            workdir := continuation.earlier_workdir(config, experiment.record)
        ):
            return experiment, folder
    folder = runs.RunFolder(workdir)
    continued = continuation.continued(config, chosen, folder)
    now, then = flatten(config), flatten(continued)
    if kept := [f"{key}={then[key]}" for key in now if now[key] != then[key]]:
        log.warning(
            f"Going on with the defaults that this run started with: {', '.join(kept)}. "
            "For today's, use another --workdir."
        )
    stored = folder.record() if folder.started() else None
    return Experiment.prepare(continued, data, loaded, chosen, stored), folder


def _open(
    claims: contextlib.ExitStack,
    config: ConfigDict,
    workdir: Folder | None,
    given: Collection[str],
    data: Dataset | None = None,
    loaded: code.Code | None = None,
    like: Experiment | None = None,
) -> finishing.Unfinished:
    """Find the run's folder, and claim it if it lacks anything. It must be `like` another run."""
    log.info(f"Devices: {parallel.describe_devices()}")
    validation.validate(config, has_recordings=data is not None)
    chosen, data = choices.chosen_keys(config, given), like.task.data if like else data
    experiment, folder = _locate(config, chosen, workdir, data, loaded)
    experiment = experiment.beside(like) if like else experiment
    folder.check(record := experiment.record)
    experiment.announce()
    log.info(f"Workdir: {folder.path}")
    lacking = folder.lacking(experiment.task.config.train.refit)
    parallel.require_agreement("run", (runs.default_workdir(record), lacking))
    if not lacking:
        log.info("This run has finished already.")
    else:
        if jax.process_index() == 0:
            claims.enter_context(folder.claim(record))
        parallel.require_agreement("start", None)  # The others wait until the folder is there.
    return finishing.Unfinished(experiment, folder, lacking)


def run(
    config: ConfigDict,
    workdir: Folder | None = None,
    profile: bool = False,
    given: Collection[str] = (),
    *,
    data: Dataset | None = None,
    loaded: code.Code | None = None,
) -> runs.RunFolder:
    """Train and test `config`, or go on with it, in `workdir`. A finished run is left as it is.

    Args:
        workdir: By default, one under `runs/` that is named after the config and its data.
        profile: Whether to trace ten steps of each stage.
        given: The keys that the user has set, if any of them may have its default value.
        data: Recordings that were given as arrays.
        loaded: A model that was given as a class.
    """
    started = time.monotonic()
    with contextlib.ExitStack() as claims:
        run = _open(claims, config, workdir, given, data, loaded)
        if run.lacking:
            finishing.finish([run], started, profile)
    return run.folder


def run_together(seeds: Sequence[tuple[ConfigDict, Folder, Collection[str]]]) -> None:
    """`run` for configs that differ only in their seeds, in one program.

    Each has its workdir and its given keys, and can later be resumed alone.
    """
    started, opened = time.monotonic(), list[finishing.Unfinished]()
    with contextlib.ExitStack() as claims:
        for config, workdir, given in seeds:
            like = opened[0].experiment if opened else None
            opened.append(_open(claims, config, workdir, given, like=like))
        if unfinished := [run for run in opened if run.lacking]:
            finishing.finish(unfinished, started)


def train(
    config: str | ConfigDict,
    recordings: Iterable[Recording] | Folder | None = None,
    *,
    model: Any = None,
    workdir: Folder | None = None,
    overrides: Mapping[str, Any] | None = None,
) -> Model:
    """Train and test a model, and return it as `psrmoe.load` does. Its `.metrics` has the scores.

    Args:
        config: A name such as `"rgafnet:own"`, a config file's path, or a ConfigDict.
        recordings: A list of `Recording`s with labels, or a manifest's path. With None, the
            config's own data.
        model: In place of the config's: a shipped model's name, your own class, or
            `FILE.py:CLASS`. With `model.denoiser` set to `custom`, it is PaEDNet's denoiser.
        workdir: Where the run is kept, to be resumed, loaded or exported. With None, it is not.
        overrides: Config keys, as in `{"train.steps": 500}`.

    Raises:
        InputError: For an argument that cannot be used. The message names the cause.
    """
    manifest = recordings if isinstance(recordings, str | os.PathLike) else None
    in_memory = recordings is not None and manifest is None
    reference, loaded = code.given(model)
    settings = arguments.config_of(config, reference, overrides, manifest, in_memory)
    data = arrays.load(recordings) if in_memory else None  # type: ignore[arg-type]
    loaded = loaded or (code.load(settings.model.code) if settings.model.code else None)
    devices.use_all_cores(settings.train.batch_size)
    with contextlib.ExitStack() as stack:
        stack.enter_context(cache.caching_compiled_programs())
        stack.enter_context(progress.showing())
        workdir = workdir or stack.enter_context(tempfile.TemporaryDirectory(prefix="psrmoe-"))
        folder = run(settings, workdir, given=arguments.flat(overrides), data=data, loaded=loaded)
        return load(folder.path, loaded.build if loaded else None)
