"""Refuse a config that cannot work, before any data is read or JAX is imported."""

from ml_collections import ConfigDict

from psrmoe.base.errors import InputError, suggestion
from psrmoe.configs.key import Values
from psrmoe.configs.keys import KEYS, flatten
from psrmoe.models.table import CODE, DENOISER, MODELS, traits_of


def _check_together(values: Values) -> None:
    """The rules that tie one key to another, or that one key's range cannot express."""
    traits, model = traits_of(values), MODELS[values["model.name"]]
    if len(values["data.shares"]) != 3:
        raise InputError("data.shares needs three numbers: training, validation and test.")
    kinds = ((f"noise.{use}_kinds", "kind of noise") for use in ("train", "test"))
    for name, what in ("data.loads", "load"), *kinds:
        if not values[name]:
            raise InputError(f"{name} needs at least one {what}.")
    if not values["noise.train_snr_db"] and values["noise.clean_share"] < 1:
        raise InputError("noise.train_snr_db is empty. For no noise, set noise.clean_share=1.")
    if CODE in traits and not values["model.code"]:
        raise InputError("A custom model and --config.model.code=FILE.py:CLASS go together.")
    if values["model.active_experts"] > values["model.experts"]:
        raise InputError(
            f"model.active_experts is {values['model.active_experts']}, but model.experts is only "
            f"{values['model.experts']}."
        )
    for name, value in model.required.items():
        if values[name] != value:
            raise InputError(f"The {model.name} {model.fidelity} needs {name}={value}.")


def require_every_key(config: ConfigDict) -> None:
    if not isinstance(config, ConfigDict):
        raise InputError(f"Expected a ConfigDict, as get_config gives, not {config!r}.")
    for name in sorted(flatten(config).keys() ^ KEYS.keys()):
        if name in KEYS:
            raise InputError(f"The config lacks {name}. Start from a shipped config's get_config.")
        raise InputError(f"Unknown config key {name!r}.{suggestion(name, KEYS)}")


def validate_keys(config: ConfigDict) -> None:
    require_every_key(config)
    values = flatten(config)
    for name, key in KEYS.items():
        key.check(values[name])
    for name, key in KEYS.items():
        if key.needs and values[name] != key.default and not key.needs[0](values):
            raise InputError(f"{name} {key.needs[1]}.")
    _check_together(values)


def validate(config: ConfigDict, has_recordings: bool = False) -> None:
    """Refuse a config that cannot be trained. A program that `has_recordings` needs no manifest."""
    validate_keys(config)
    if config.data.name == "own" and not (config.data.manifest or has_recordings):
        raise InputError("The :own config needs a manifest: --config.data.manifest=FILE.")
    trained = config.train.denoiser_steps or config.train.init_from
    if DENOISER in traits_of(flatten(config)) and not trained:
        raise InputError(
            "With train.denoiser_steps=0, the classifier would train behind an untrained denoiser. "
            "To leave the denoiser out, set model.denoiser=none."
        )
