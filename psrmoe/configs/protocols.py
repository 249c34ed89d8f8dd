"""Build a shipped config: a model, under one paper's protocol, on one data set."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError, unknown
from psrmoe.configs.keys import KEYS
from psrmoe.configs.plain import config_from
from psrmoe.data.table import DATA_SETS
from psrmoe.models.table import MODELS, OPTIMIZERS

PAPER, TUNED = "paper", "tuned"
# The papers' optimiser, with the longer training and the map that its tables were made with
_ADAM = {
    "train.optimizer": "adamw",
    "train.crop": 1.0,
    "train.denoiser_steps": 400,
    "train.validate_every": 250,
    "psr.rows": 16,
    "psr.lags": 128,
}
# What each paper states in place of the tuned recipe, besides fixed training windows.
_AS_STATED: dict[str, dict[str, Any]] = {
    "paednet": _ADAM
    | {"train.steps": 4000, "train.learning_rate": 5e-4, "train.weight_decay": 0.01}
    | {"noise.clean_share": 0.0, "train.warmup_share": 0.0},
    "rgafnet": _ADAM
    | {"train.steps": 2500, "train.learning_rate": 1e-3, "train.weight_decay": 0.0}
    | {"model.adaptive_path": "local"},
}


class Variant(NamedTuple):
    model: str
    protocol: str
    data: str
    paper: bool


def defaults(variant: Variant) -> dict[str, Any]:
    """Every key of that shipped config."""
    model, protocol, data, paper = variant
    values = {name: key.default_under(protocol) for name, key in KEYS.items()}
    values |= {"model.name": model, "data.name": data} | (_AS_STATED[protocol] if paper else {})
    window = values["data.window"]
    for scope in "", protocol, f"{protocol},{PAPER if paper else TUNED}":
        values |= DATA_SETS[data].settings.get(scope, {})
    if paper:
        values["noise.train_kinds"] = KEYS["noise.train_kinds"].default
        values["data.stride"] = values["data.stride"] or values["data.window"] or window
    if (entry := MODELS[model]).protocol != protocol:
        rate = dict(zip(OPTIMIZERS, entry.rates, strict=False)).get(values["train.optimizer"])
        values["train.learning_rate"] = rate or values["train.learning_rate"]
        values |= {**entry.settings, **entry.required}
    return values


def data_words() -> dict[str, str]:
    """Each data set's name, by the word for it in a variant."""
    return {entry.word or name: name for name, entry in DATA_SETS.items()}


def words_of(variant: str) -> list[str]:
    return [word.strip().lower() for word in variant.split(",") if word.strip()]


def build(model: str, protocol: str, words: Sequence[str], data: str = "") -> ConfigDict:
    """`words` may name the data, and `paper`. Otherwise it is `data`, or the protocol's own."""
    names = data_words()
    if strange := [word for word in words if word not in (*names, PAPER)]:
        raise unknown(f"variant of the {protocol} protocol", strange[0], (*names, PAPER))
    if len(given := [word for word in words if word != PAPER]) > 1:
        raise InputError(f"A config has one data set, not both {given[0]} and {given[1]}.")
    data = names[given[0]] if given else data or KEYS["data.name"].default_under(protocol)
    return config_from(defaults(Variant(model, protocol, data, PAPER in words)))
