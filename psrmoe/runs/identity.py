"""What decides a run's result, and so what tells one run from another."""

import hashlib
import importlib.metadata
import json
import platform
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psrmoe
from psrmoe.configs.loading import flatten
from psrmoe.configs.plain import plain
from psrmoe.data.dataset import Dataset
from psrmoe.runs import upgrade

DATA_CONTENT = "the data's content"
GUARDED_SPLIT = "the split"
DEFAULT_PARENT = Path("runs")
_LIBRARIES = ("jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "scipy")


def _idle_keys(config: Mapping[str, Any]) -> tuple[str, ...]:
    """The prefixes of the keys that cannot change this config's result."""
    data, model, view = config["data"], config["model"], config["psr"]["view"]
    paednet, rgafnet = model["name"] == "paednet", model["name"] == "rgafnet"
    denoiser = paednet and model["denoiser"] != "none"
    copamoe = paednet and model["denoiser"] == "copamoe"
    routed = copamoe and not model["static_conv"]
    matters = {
        ("train.checkpoint_every", "data.manifest", "model.code"): False,
        ("data.cwru_",): data["name"] == "cwru",
        ("data.pu_",): data["name"] == "pu",
        ("data.split_seed",): data["split"] != "time",
        ("psr.", "model.denoiser"): paednet,
        ("psr.rows", "psr.lags"): view == "lag",
        ("psr.size",): view == "resized",
        ("model.denoiser_channels", "train.denoiser_steps", "train.joint_steps"): denoiser,
        ("model.static_conv",): copamoe,
        ("model.perturbation",): routed,
        ("train.entropy_weight",): routed or rgafnet,
        ("train.route_balance_weight", "train.stable_share"): rgafnet,
    }
    return tuple(key for keys, used in matters.items() if not used for key in keys)


def settings_of(config: Mapping[str, Any]) -> dict[str, Any]:
    """The keys that decide a config's result. A whole float is an int, since 0 dB is 0.0 dB."""
    config = json.loads(
        json.dumps(config),
        parse_float=lambda text: int(float(text)) if float(text).is_integer() else float(text),
    )
    idle = _idle_keys(config)
    return {key: value for key, value in flatten(config).items() if not key.startswith(idle)}


def identity(record: Mapping[str, Any]) -> dict[str, Any]:
    """All that decides a run's result."""
    data = record["data"]
    rare = {"the model's code": record["code"], GUARDED_SPLIT: data["guarded_split"]}
    present = {name: value for name, value in rare.items() if value}
    return settings_of(record["config"]) | present | {DATA_CONTENT: data["digest"][:16]}


def lasting(settings: Mapping[str, Any]) -> dict[str, Any]:
    """Without the keys that only say "as before", so that a new key changes no folder's name."""
    old = upgrade.ADDED_KEYS
    return {k: v for k, v in settings.items() if k not in old or plain(v) != plain(old[k])}


def short_hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:10]


def describe_code(config: Mapping[str, Any]) -> str | None:
    """The name of a user's own model, and a hash of its file."""
    if not (code := config["model"]["code"]):
        return None
    from psrmoe.models import custom

    return f"{custom.locate(code)[1]} {custom.source_hash(code)[:10]}"


def describe_run(
    config: Mapping[str, Any],
    data: Dataset,
    chosen: Sequence[str] = (),
    guarded_split: str | None = None,
) -> dict[str, Any]:
    """The content of `config.json`. `guarded_split` is the `Task`'s."""
    versions = {name: importlib.metadata.version(name) for name in _LIBRARIES}
    facts = {"digest": data.digest(), "guarded_split": guarded_split, "sha256": data.hashes}
    return {
        "format_version": upgrade.FORMAT_VERSION,
        "config": config,
        "chosen": list(chosen),
        "code": describe_code(config),
        "labels": list(data.labels),
        "rate_hz": data.rate_hz,
        "data": {"name": data.name, **facts},
        "versions": {"psrmoe": psrmoe.__version__, "python": platform.python_version(), **versions},
    }


def default_workdir(record: Mapping[str, Any]) -> Path:
    model, data = record["config"]["model"]["name"], record["data"]["name"]
    return DEFAULT_PARENT / f"{model}-{data}-{short_hash(lasting(identity(record)))}"
