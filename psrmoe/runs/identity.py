"""What decides a run's result, and so what tells one run from another."""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psrmoe
from psrmoe.configs.keys import KEYS, flatten, old_behaviour
from psrmoe.configs.plain import plain
from psrmoe.data.dataset import Dataset
from psrmoe.models import code
from psrmoe.runs import upgrade

DATA_CONTENT = "the data's content"
GUARDED_SPLIT = "the split"
STARTING_WEIGHTS = "the starting weights"
DEFAULT_PARENT = Path("runs")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scipy")


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that decide a config's result. A whole float is an int, since 0 dB is 0.0 dB."""
    config = json.loads(
        json.dumps(config),
        parse_float=lambda text: int(float(text)) if float(text).is_integer() else float(text),
    )
    values = flatten(config)
    return {name: value for name, value in values.items() if KEYS[name].matters(values)}


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's result."""
    data = record["data"]
    rare = {
        "the model's code": record["code"],
        GUARDED_SPLIT: data["guarded_split"],
        "the recorded noise": data.get("backgrounds"),
        STARTING_WEIGHTS: record["start"] and record["start"]["sha256"][:16],
    }
    present = {name: value for name, value in rare.items() if value}
    return settings_of(record["config"]) | present | {DATA_CONTENT: data["digest"][:16]}


def lasting(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys that only say "as before", so that a new key changes no folder's name."""
    old = old_behaviour()
    return {k: v for k, v in settings.items() if k not in old or plain(v) != plain(old[k])}


def short_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def describe_code(config: Mapping[str, Any]) -> str | None:
    """The name of a user's own model, and a hash of its file."""
    return code.identity_of(text) if (text := config["model"]["code"]) else None


def tested_windows(record: Mapping[str, Any], kind: str | None = None) -> str:
    """Equal for two runs only if their data and split are. `kind` is what `auto` came to."""
    settings = identity(record)
    kind = kind or settings["data.split"]
    idle = [
        "data.standardize",
        *["data.stride"] * (kind != "shuffled"),
        *["data.split_seed"] * (kind == "time"),
    ]
    keys = {k: v for k, v in settings.items() if k.startswith("data.") and k not in idle}
    return short_hash(
        [keys | {"data.split": kind}, settings[DATA_CONTENT], settings.get(GUARDED_SPLIT)]
    )


def describe_run(
    config: Mapping[str, Any],
    data: Dataset,
    chosen: Sequence[str] = (),
    guarded_split: str | None = None,
    loaded: code.Code | None = None,
) -> dict[str, Any]:
    """The content of `config.json`. `guarded_split` is the `Task`'s, and `loaded` a user's code."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    facts = {"digest": data.digest(), "guarded_split": guarded_split, "sha256": data.hashes}
    return {
        "format_version": upgrade.FORMAT_VERSION,
        "config": config,
        "chosen": list(chosen),
        "code": loaded.identity if loaded else describe_code(config),
        "start": None,
        "labels": list(data.labels),
        "rate_hz": data.rate_hz,
        "data": {"name": data.name, **facts},
        "versions": {"psrmoe": psrmoe.__version__, "python": platform.python_version(), **versions},
    }


def default_workdir(record: Mapping[str, Any]) -> Path:
    model, data = record["config"]["model"]["name"], record["data"]["name"]
    return DEFAULT_PARENT / f"{model}-{data}-{short_hash(lasting(identity(record)))}"
