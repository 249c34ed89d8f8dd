"""The config that a call from Python describes."""

import os
from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError, unknown
from psrmoe.configs import choices, loading, protocols, validation
from psrmoe.configs.keys import KEYS, flatten
from psrmoe.configs.plain import config_from
from psrmoe.models.table import MODELS


def _start(config: Any, own_data: bool) -> ConfigDict:
    if isinstance(config, ConfigDict):
        validation.require_every_key(config)
        return config_from(flatten(config))
    if not isinstance(config, str | os.PathLike):
        raise InputError(
            f"config must be a name such as 'rgafnet:own', or a ConfigDict, not {config!r}."
        )
    name, variant = loading.parse_spec(os.fspath(config))
    named = protocols.data_words().keys() & protocols.words_of(variant)
    if own_data and name in loading.SHIPPED and not named:
        variant += ",own"
    return loading.load_config(f"{name}:{variant}")


def protocol_of(model: str) -> str:
    """A paper's model has its own, and any other has PaEDNet's."""
    return (model in MODELS and MODELS[model].protocol) or "paednet"


def _with_model(config: ConfigDict, name: str) -> ConfigDict:
    """Another model in its place. It brings its own defaults, such as its learning rate."""
    values, chosen = flatten(config), choices.chosen_keys(config)
    variant = choices.variant_of(values, chosen)._replace(model=name)
    kept = {key: values[key] for key in (*chosen, *choices.PATHS) if key in KEYS}
    return config_from(protocols.defaults(variant) | kept)


def flat(overrides: Any) -> dict[str, Any]:
    """Under dotted keys, whether they were given so or nested."""
    overrides = {} if overrides is None else overrides
    if not isinstance(overrides, Mapping) or not all(isinstance(key, str) for key in overrides):
        raise InputError("overrides must map keys to values, as in {'train.steps': 100}.")
    return flatten(overrides)


def config_of(
    config: Any,
    model: Any,
    overrides: Mapping[str, Any] | None,
    manifest: Any,
    has_recordings: bool,
) -> ConfigDict:
    """A valid config. `model` is a shipped model's name, `FILE.py:CLASS`, or None."""
    own_data = has_recordings or manifest is not None
    config, overrides = _start(config, own_data), flat(overrides)
    if own_data and config.data.name != "own":
        raise InputError(
            f"The config is for the data set {config.data.name}. For your own recordings, use its "
            "`own` variant, as in 'rgafnet:own'."
        )
    if isinstance(model, str) and ":" not in model:
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        overrides, model = {"model.name": model, **overrides}, None
    # The code is the denoiser if the config asks for one, and otherwise it is the whole model.
    elif model and "custom" not in (config.model.denoiser, overrides.get("model.denoiser")):
        overrides = {"model.name": "custom", **overrides}
    if (name := str(overrides.get("model.name"))) in MODELS:
        config = _with_model(config, name)
    paths = {"model.code": model, "data.manifest": manifest}
    for key, value in ({k: v for k, v in paths.items() if v is not None} | overrides).items():
        loading.set_key(config, key, value)
    validation.validate(config, has_recordings)
    return config
