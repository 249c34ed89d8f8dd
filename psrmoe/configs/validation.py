"""Refuse a config that cannot work, before any data is read or JAX is imported."""

import math
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs import baseline, paednet, protocols
from psrmoe.configs.loading import OPTIONAL, flatten
from psrmoe.errors import InputError, suggestion, unknown

_CHOICES = {
    "protocol": tuple(protocols.DATA),
    "data.name": ("cwru", "pu", "jnu", "simulated", "own"),
    "data.split": ("auto", "time", "recording", "bearing", "condition", "shuffled"),
    "data.loads": (0, 1, 2, 3),
    "data.cwru_classes": (4, 10),
    "data.pu_classes": (3, 14),
    "data.pu_conditions": ("N15_M07_F10", "N09_M07_F10", "N15_M01_F10", "N15_M07_F04"),
    "noise.test_kinds": ("white", "pink", "impulsive"),
    "psr.view": ("lag", "resized", "full"),
    "model.name": tuple(baseline.BASELINES),
    "model.denoiser": ("copamoe", "dncnn", "ffdnet", "cyclegan", "none"),
    "train.balance": ("sampling", "loss"),
    "train.dtype": ("float32", "bfloat16"),
}
_SNR_DB, _SEED, _SHARE = (-100, 200), (0, 2**31 - 1), (0, 1)
_MOST = 10**9  # JAX counts in 32 bits.
# A larger value of these is a slip, and would only fill the memory.
_LARGEST = {
    **dict.fromkeys(("data.window", "train.max_shift", "train.batch_size"), 2**24),
    **dict.fromkeys(("psr.delay", "psr.dimension", "psr.rows", "psr.lags", "psr.size"), 2**16),
    **dict.fromkeys(("model.width", "model.test_views", "model.denoiser_channels"), 1024),
    "noise.test_draws": 10_000,
}
# Other numbers must be positive.
_RANGES: dict[str, tuple[float, float]] = {
    "seed": _SEED,
    "data.split_seed": _SEED,
    "data.window": (16, math.inf),
    "noise.train_snr_db": _SNR_DB,
    "noise.test_snr_db": _SNR_DB,
    "noise.clean_share": _SHARE,
    "psr.lags": (4, math.inf),
    "psr.size": (4, math.inf),
    "train.batch_size": (2, math.inf),
    "train.warmup_share": _SHARE,
    "train.stable_share": _SHARE,
} | dict.fromkeys(
    (
        "train.denoiser_steps",
        "train.joint_steps",
        "train.weight_decay",
        "train.mixup",
        "train.max_shift",
        "train.entropy_weight",
        "train.route_balance_weight",
        "train.patience",
    ),
    (0, math.inf),
)


def _check_value(key: str, value: Any) -> None:
    if key in _CHOICES:
        if value not in _CHOICES[key]:
            raise unknown(key, value, map(str, _CHOICES[key]))
    elif isinstance(value, int | float) and not isinstance(value, bool):
        low, high = _RANGES.get(key, (math.ulp(0), math.inf))
        if high == math.inf and isinstance(value, int) and value > _LARGEST.get(key, _MOST):
            raise InputError(f"{key} must be at most {_LARGEST.get(key, _MOST):,}, not {value}.")
        if not (low <= value <= high and math.isfinite(value)):
            bound = f"at least {low}" if high == math.inf else f"from {low} to {high}"
            raise InputError(
                f"{key} must be {bound if key in _RANGES else 'positive'}, not {value}."
            )


def validate(config: ConfigDict) -> None:
    """Refuse a config that cannot be trained."""
    validate_keys(config)
    model = config.model
    if model.name == "paednet" and model.denoiser != "none" and not config.train.denoiser_steps:
        raise InputError(
            "With train.denoiser_steps=0, the classifier would train behind an untrained denoiser. "
            "To leave the denoiser out, set model.denoiser=none."
        )


def validate_keys(config: ConfigDict) -> None:
    values, known = flatten(config), flatten(paednet.get_config())
    for key in sorted(values.keys() ^ known.keys()):
        if key in known:
            raise InputError(f"The config lacks {key}. Start from a shipped config's get_config.")
        raise InputError(f"Unknown config key {key!r}.{suggestion(key, known)}")
    for key, value in values.items():
        if value is None and key not in OPTIONAL:
            raise InputError(f"{key} needs a value.")
        for item in value if isinstance(value, tuple | list) else [value]:
            _check_value(key, item)

    data = config.data
    if data.name == "own" and not data.manifest:
        raise InputError("The :own config needs a manifest: --config.data.manifest=FILE.")
    if data.manifest and data.name != "own":
        raise InputError("data.manifest needs the :own variant, as in --config=paednet:own.")
    if len(data.shares) != 3:
        raise InputError("data.shares needs three numbers: training, validation and test.")
    if not data.loads:
        raise InputError("data.loads needs at least one load.")
    if tuple(data.loads) != (0,) and data.name != "cwru":
        raise InputError(f"data.loads chooses among CWRU's loads, but the data is {data.name}.")
    if data.cwru_classes != 10 and data.name != "cwru":
        raise InputError(f"data.cwru_classes chooses CWRU's task, but the data is {data.name}.")
    for key, split in ("test_conditions", "condition"), ("test_bearings", "bearing"):
        if data[key] and data.split != split:
            raise InputError(f"data.{key} needs --config.data.split={split}.")
    if not config.noise.test_kinds:
        raise InputError("noise.test_kinds needs at least one kind of noise.")
    if (config.model.name == "custom") != bool(config.model.code):
        raise InputError("baseline:custom and --config.model.code=FILE.py:CLASS go together.")
    if config.model.width != 1 and config.model.name != "drsn":
        raise InputError(f"model.width widens drsn, but the model is {config.model.name}.")
    if not config.noise.train_snr_db and config.noise.clean_share < 1:
        raise InputError("noise.train_snr_db is empty. For no noise, set noise.clean_share=1.")
    if config.model.name == "rms" and data.standardize:
        raise InputError("The rms control needs data.standardize=False.")
