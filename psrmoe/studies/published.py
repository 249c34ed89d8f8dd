"""Name a run's row in a table, and look up what a paper reports for it."""

import functools
import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any

from psrmoe.configs.keys import KEYS, flatten
from psrmoe.data.manifest import PAEDNET_ADDITIONS
from psrmoe.models.table import CODE, MODELS


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text())


def _ablations(values: Mapping[str, Any]) -> dict[str, str]:
    """The titles of the ablations that a flat config makes, by their rows in the papers' tables."""
    known = _tables()["ablations"].get(values["model.name"], {})
    return {
        row: own["title"]
        for row, own in known.items()
        if KEYS[own["key"]].matters(values) and values[own["key"]] == own["value"]
    }


def model_title(config: Mapping[str, Any]) -> str:
    """The model's name, with its ablation. A stand-in is marked, and a user's code is named."""
    values = flatten(config)
    entry, code = MODELS[values["model.name"]], values["model.code"]
    shipped = [entry.title] * (CODE not in entry.traits)
    return ", ".join(
        [*shipped, *([code.rpartition(":")[2]] if code else []), *_ablations(values).values()]
    )


def _table(config: Mapping[str, Any]) -> dict[str, Any]:
    """The paper's table, if it has one for this task. Neither holds out bearings or conditions."""
    values = flatten(config)
    table = _tables()[values["protocol"]].get(values["data.name"], {})
    other_task = any(values[key] != value for key, value in table.get("task", {}).items())
    other_model = values["model.code"] or any(
        KEYS[key].matters(values) and values[key] != KEYS[key].default
        for key in ("model.experts", "model.active_experts", *PAEDNET_ADDITIONS)
    )
    return (
        {}
        if other_task or other_model or values["data.split"] in ("bearing", "condition")
        else table
    )


def published(config: Mapping[str, Any], score: str = "accuracy") -> dict[float, float]:
    """The paper's figures for this model and task by SNR: in percent, or for `psnr` in dB."""
    table, rows = _table(config), list(_ablations(flatten(config))) or [config["model"]["name"]]
    if len(rows) > 1 or (values := table.get(score, {}).get(rows[0])) is None:
        return {}
    return dict(zip(table[score].get("snr_db", table["snr_db"]), values, strict=True))


def published_source(config: Mapping[str, Any]) -> str:
    return _table(config).get("source", "")
