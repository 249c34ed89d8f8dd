"""Score a trained model at other SNRs, with other noise or on other recordings."""

import collections
import dataclasses
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from ml_collections import ConfigDict

from psrmoe import runs
from psrmoe.configs import loading, protocols, validation
from psrmoe.data import manifest
from psrmoe.data.dataset import Dataset
from psrmoe.data.splits import Segment
from psrmoe.data.windows import Windows
from psrmoe.errors import InputError
from psrmoe.serving.loading import Code, restore
from psrmoe.task import Task, load_dataset
from psrmoe.training.conditions import conditions_of
from psrmoe.training.evaluation import Evaluator

_NOISE_KEYS = ("noise.test_snr_db", "noise.test_kinds", "noise.test_draws")
_DATA_KEYS = ("data.manifest", "data.loads")
_WINDOWS_A_DEVICE = 16


def stored_config(record: Mapping[str, Any]) -> ConfigDict:
    """A run's config, with the types that JSON lost."""
    config = protocols.build("paednet", "paednet", [], "own")
    values = loading.flatten(record["config"])
    config.update_from_flattened_dict(
        {key: tuple(value) if isinstance(value, list) else value for key, value in values.items()}
    )
    return config


def _unseen(data: Dataset, record: Mapping[str, Any]) -> tuple[Dataset, Windows]:
    """Every window of the recordings that the run never read, with the run's classes."""
    known = {manifest.plain_spelling(label): label for label in record["labels"]}
    if strange := [label for label in data.labels if manifest.plain_spelling(label) not in known]:
        raise InputError(
            f"The model has no class {strange[0]!r}. It has: {', '.join(record['labels'])}."
        )
    own_files, window = set(record["data"]["sha256"].values()), record["config"]["data"]["window"]
    examples, left_out = [], collections.defaultdict(list)
    for example in data.examples:
        if data.hashes.get(example.source, example.source) in own_files:
            left_out["as the run has read them"].append(example.name)
        elif len(example.samples) < window:
            left_out["as shorter than one window"].append(example.name)
        else:
            label = known[manifest.plain_spelling(example.label)]
            examples.append(dataclasses.replace(example, label=label))
    notes = [f"Left out, {why}: {', '.join(names)}." for why, names in left_out.items()]
    if not examples:
        raise InputError("\n  ".join(["No recording is left to score.", *notes]))
    data = dataclasses.replace(
        data, labels=tuple(record["labels"]), examples=tuple(examples), notes=(*data.notes, *notes)
    )
    segments = [Segment(i, 0, len(example.samples)) for i, example in enumerate(examples)]
    return data, Windows(data, segments, window, window)


def _load(config: ConfigDict, record: Mapping[str, Any], other_manifest: bool) -> Dataset:
    if other_manifest:
        path = Path(config.data.manifest).expanduser()
        return manifest.load(path, rate_hz=record["rate_hz"], fewest_classes=1)
    return load_dataset(config)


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
        loading.set_from_text(config, key, text)
    if other_manifest := "data.manifest" in overrides:
        config.data.update(name="own", loads=(0,), cwru_classes=10)
    validation.validate(config)
    network, weights = restore(folder, code)
    data = _load(config, record, other_manifest)
    if data.digest() == record["data"]["digest"]:
        task = Task.of(config, data)
        facts, windows = task.describe(), task.test_windows()
    elif any(key in overrides for key in _DATA_KEYS):
        data, windows = _unseen(data, record)
        facts = {"data": data.name, "labels": list(data.labels), "split": None, "leaky": False}
        facts["notes"] = list(data.notes)
    else:
        raise InputError(
            "The run's data has changed since it trained, so its test part cannot be found. "
            "Score recordings that it has not read with --manifest."
        )
    evaluator = Evaluator(network, _WINDOWS_A_DEVICE * jax.device_count())
    vector = np.concatenate([weights[name].ravel() for name in network.layout.shapes])
    rows = evaluator.test(vector, data, windows, conditions_of(config.noise, config.seed))
    return {
        "model": network.spec.name,
        **facts,
        "parameters": network.parameters,
        "seconds": time.monotonic() - started,
        "test": rows,
    }
