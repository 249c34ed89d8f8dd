"""Score a trained model at other SNRs, with other noise or on other recordings."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
from ml_collections import ConfigDict

from psrmoe import runs
from psrmoe.base.errors import InputError, listing
from psrmoe.configs import loading, validation
from psrmoe.data import download, manifest
from psrmoe.data.background import Background
from psrmoe.data.dataset import Dataset
from psrmoe.data.dealing import Segment
from psrmoe.data.screening import Stretch, screen
from psrmoe.data.spelling import plain_spelling
from psrmoe.data.table import load_dataset
from psrmoe.data.windows import Windows
from psrmoe.runs.continuation import stored_config
from psrmoe.runs.folder import TESTED
from psrmoe.runs.task import Task
from psrmoe.serving.loading import Code, restore
from psrmoe.training.conditions import conditions_of
from psrmoe.training.evaluation import Evaluator

_NOISE_KEYS = ("noise.test_snr_db", "noise.test_kinds", "noise.test_draws", "noise.test_recordings")
_DATA_KEYS = ("data.manifest", "data.loads")
_WINDOWS_A_DEVICE = 16


def _own_data(record: Mapping[str, Any]) -> Dataset | None:
    """The data that the run was given, if it is still at hand."""
    with contextlib.suppress(InputError), download.offline():
        if (data := load_dataset(record["config"]["data"])).digest() == record["data"]["digest"]:
            return data
    return None


def _unread(data: Dataset, record: Mapping[str, Any]) -> tuple[list[list[Stretch]], list[str]]:
    """What each recording has that the run's own data lacks, and notes on the rest."""
    own_files = set(record["data"]["sha256"].values())
    same = [data.hashes.get(e.source, e.source) in own_files for e in data.examples]
    others = tuple(e for e, read in zip(data.examples, same, strict=True) if not read)
    notes = []
    if any(same):
        names = [e.name for e, read in zip(data.examples, same, strict=True) if read]
        notes.append(f"Left out, as the run has read them: {listing(names)}.")
    if (own := _own_data(record)) is None:
        notes.append(
            "The run's own data is not at hand, so only its very files are known, not copies."
        )
    # As reserved recordings, they keep all that they share with the new ones.
    known = (
        [dataclasses.replace(e, held_out=True, dropouts=()) for e in own.examples] if own else []
    )
    fresh = [dataclasses.replace(e, held_out=False) for e in others]
    screening = screen(Dataset("both", (), data.rate_hz, (*fresh, *known)))
    usable = iter(screening.usable)
    return [[] if read else next(usable) for read in same], [*notes, *screening.notes]


def _unseen(data: Dataset, record: Mapping[str, Any]) -> tuple[Dataset, Windows]:
    """Every window of the recordings that the run never read, with the run's classes."""
    known = {plain_spelling(label): label for label in record["labels"]}
    if strange := [label for label in data.labels if plain_spelling(label) not in known]:
        raise InputError(
            f"The model has no class {strange[0]!r}. It has: {', '.join(record['labels'])}."
        )
    (usable, notes), window = _unread(data, record), record["config"]["data"]["window"]
    if short := [e.name for e in data.examples if len(e.samples) < window]:
        notes.append(f"Left out, as shorter than one window: {listing(short)}.")
    segments = [Segment(i, a, b) for i, own in enumerate(usable) for a, b in own if b - a >= window]
    if not segments:
        raise InputError("\n  ".join(["No recording is left to score.", *notes]))
    examples = [dataclasses.replace(e, label=known[plain_spelling(e.label)]) for e in data.examples]
    data = dataclasses.replace(
        data, labels=tuple(record["labels"]), examples=tuple(examples), notes=(*data.notes, *notes)
    )
    return data, Windows(data, segments, window, window)


def _load(config: ConfigDict, record: Mapping[str, Any], other_manifest: bool) -> Dataset:
    if other_manifest:
        return manifest.load(config.data.manifest, rate_hz=record["rate_hz"], fewest_classes=1)
    return load_dataset(config.data)


def evaluate(run: Path, overrides: Mapping[str, str], code: Code = None) -> dict[str, Any]:
    """The content of a `metrics.json`, for the run's own test part or for other recordings."""
    started, folder = time.monotonic(), runs.RunFolder(run)
    record, allowed = folder.record(), (*_NOISE_KEYS, *_DATA_KEYS)
    if fixed := [key for key in overrides if key not in allowed]:
        raise InputError(
            f"{fixed[0]} is fixed by training. These can change: {', '.join(allowed)}."
        )
    config = stored_config(record)
    for key, text in overrides.items():
        loading.set_key(config, key, text)
    if other_manifest := "data.manifest" in overrides:
        config.data.update(name="own", loads=(0,), cwru_classes=10)
    validation.validate_keys(config)
    network, weights = restore(folder, code)
    data = _load(config, record, other_manifest)
    if data.digest() == record["data"]["digest"]:
        task = Task.of(config, data, record).started_from(record["start"])
        if task.guarded_split != record["data"]["guarded_split"]:
            raise InputError(
                "This psrmoe splits the run's data otherwise, so its test part is lost."
            )
        facts, windows = task.describe(), task.test_windows()
        if config.train.refit:  # The model that is shipped has trained on the test part.
            weights = folder.load_model(TESTED)
    elif any(key in overrides for key in _DATA_KEYS):
        data, windows = _unseen(data, record)
        facts = {"data": data.name, "labels": list(data.labels), "split": None, "leaky": False}
        facts |= {"weaker": {}, "notes": list(data.notes)}
    else:
        raise InputError(
            "The run's data has changed since it trained, so its test part cannot be found. "
            "Score recordings that it has not read with --manifest."
        )
    evaluator = Evaluator(network, _WINDOWS_A_DEVICE * jax.device_count())
    vector = network.layout.pack(weights)
    background = Background.read(config.noise.test_recordings, data.rate_hz, config.data.window)
    rows = evaluator.test(vector, data, windows, conditions_of(config, background))
    return {
        "model": network.spec.name,
        **facts,
        "parameters": network.parameters,
        "seconds": time.monotonic() - started,
        "validation": [],
        "control": [],
        "refit": config.train.refit,
        "test": rows,
    }
