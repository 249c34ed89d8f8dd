"""Name a run's row in a table, and look up what a paper reports for it."""

import functools
import tomllib
from collections.abc import Mapping
from importlib import resources
from pathlib import PurePath
from typing import Any

from psrmoe.models.registry import MODELS

# PaEDNet's ablations. By row of `published.toml`: the title, and the key that makes it.
_ABLATIONS = {
    "paednet_no_denoiser": ("no denoiser", "model", "denoiser", "none"),
    "paednet_dncnn": ("DnCNN", "model", "denoiser", "dncnn"),
    "paednet_ffdnet": ("FFDNet", "model", "denoiser", "ffdnet"),
    "paednet_cyclegan": ("CycleGAN", "model", "denoiser", "cyclegan"),
    "paednet_static_conv": ("static conv", "model", "static_conv", True),
    "paednet_no_perturbation": ("no perturbation", "model", "perturbation", False),
    "paednet_no_entropy": ("no router entropy", "train", "entropy_weight", 0),
}
_CLASSES_ON_PU = {"paednet": 3, "rgafnet": 14}


def _ablations(config: Mapping[str, Any]) -> list[str]:
    model = config["model"]
    if model["name"] != "paednet":
        return []
    found = [
        row for row, (_, group, key, value) in _ABLATIONS.items() if config[group][key] == value
    ]
    routed = model["denoiser"] == "copamoe" and not model["static_conv"]
    return found if routed else found[:1]


def model_title(config: Mapping[str, Any]) -> str:
    """The model's name, with its ablation. A stand-in is marked."""
    model = config["model"]
    if model["name"] == "custom":
        return PurePath(model["code"]).name.rpartition(":")[2]
    return ", ".join([MODELS[model["name"]].title, *(_ABLATIONS[r][0] for r in _ablations(config))])


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text())


def _table(config: Mapping[str, Any]) -> dict[str, Any]:
    """The paper's table, if it has one for this task. Neither holds out bearings or conditions."""
    protocol, data = config["protocol"], config["data"]
    other_task = (
        (data["name"] == "pu" and data["pu_classes"] != _CLASSES_ON_PU[protocol])
        or data["cwru_classes"] != 10
        or data["split"] in ("bearing", "condition")
    )
    return {} if other_task else _tables()[protocol].get(data["name"], {})


def published(config: Mapping[str, Any], score: str = "accuracy") -> dict[float, float]:
    """The paper's figures for this model and task by SNR: in percent, or for `psnr` in dB."""
    table, rows = _table(config), _ablations(config) or [config["model"]["name"]]
    if len(rows) > 1 or (values := table.get(score, {}).get(rows[0])) is None:
        return {}
    return dict(zip(table[score].get("snr_db", table["snr_db"]), values, strict=True))


def published_source(config: Mapping[str, Any]) -> str:
    return _table(config).get("source", "")
