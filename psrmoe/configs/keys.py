"""Every config key. Defaults, flags, checks, a run's identity and the docs all come from here."""

from collections.abc import Mapping
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs.key import UNSET, Condition, Key, Values
from psrmoe.configs.plain import plain
from psrmoe.data import cwru, pu
from psrmoe.data.table import DATA_SETS
from psrmoe.models import table
from psrmoe.models.table import ADAPTIVE, CODE, CROPS, DENOISER, EXPERTS, MAPS, PATHS, ROUTER, WIDTH

PROTOCOLS = ("paednet", "rgafnet")
_NOISES = ("white", "pink", "impulsive", "sloped", "strikes", "hum", "tones")


def _has(*traits: str) -> Condition:
    return lambda values: table.traits_of(values) >= set(traits)


def _is(name: str, value: Any) -> Condition:
    return lambda values: values[name] == value


def _view(view: str) -> Condition:
    return lambda values: _has(MAPS)(values) and values["psr.view"] == view


def _never(values: Values) -> bool:
    return False


_CWRU, _PU = _is("data.name", "cwru"), _is("data.name", "pu")
_MAP, _DENOISER, _ROUTED = _has(MAPS), _has(DENOISER), _has(EXPERTS, ROUTER)
_OWN_CODE = (_has(CODE), "and baseline:custom, or model.denoiser=custom, go together")
_SEED: Any = {"least": 0, "most": 2**31 - 1}
_SNR: Any = {"least": -100, "most": 200}
_SHARE: Any = {"least": 0, "most": 1}
# A larger size is a slip, and would only fill the memory.
_SAMPLES, _SIDE, _FEW = 2**24, 2**16, 1024

# One key a line, so that the table can be scanned.
# ruff: noqa: E501
# fmt: off
_TABLE = [
    Key("seed", int, 0, "Initial weights, batches and noise. It does not move the split.", **_SEED),
    Key("protocol", str, "paednet", "The paper whose protocol the config started from, and whose figures are printed.", "rgafnet", PROTOCOLS),

    Key("data.name", str, "cwru", "Set by the variant.", "jnu", DATA_SETS),
    Key("data.manifest", str, None, "The manifest, for `own`.", matters=_never, needs=(_is("data.name", "own"), "needs the :own variant, as in --config=paednet:own")),
    Key("data.loads", int, (0,), "CWRU's loads, in horsepower.", choices=range(len(cwru.PARTS)), needs=(_CWRU, "chooses among CWRU's loads, but the data is another")),
    Key("data.cwru_classes", int, 10, "With 4, a class is a fault type, and each fault size is another bearing.", choices=(4, 10), matters=_CWRU, needs=(_CWRU, "chooses CWRU's task, but the data is another")),
    Key("data.pu_classes", int, 3, "Paderborn's task.", choices=sorted(pu.TASKS), matters=_PU),
    Key("data.pu_conditions", str, (), "Paderborn's operating conditions. With none, the task's own.", choices=pu.RPM, matters=_PU),
    Key("data.window", int, 1024, "Samples in a window. With `None`, the shaft speed decides.", 2048, least=16, most=_SAMPLES, optional=True),
    Key("data.stride", int, None, "The step between training windows. With `None` they start anywhere."),
    Key("data.split", str, "time", "See [the splits](protocol.md#splits).", choices=("auto", "time", "recording", "bearing", "condition", "shuffled")),
    Key("data.shares", float, (7.0, 1.0, 2.0), "Training, validation and test."),
    Key("data.split_seed", int, 0, "Which recordings or bearings are held out.", **_SEED, matters=lambda values: values["data.split"] != "time"),
    Key("data.test_conditions", str, (), "What the `condition` split holds out. With none, the last.", needs=(_is("data.split", "condition"), "needs --config.data.split=condition")),
    Key("data.test_bearings", str, (), "What the `bearing` split holds out. With none, `data.split_seed` chooses.", needs=(_is("data.split", "bearing"), "needs --config.data.split=bearing")),
    Key("data.split_in_time", str, (), "Classes that are split in time whatever the split, such as one with a single bearing."),
    Key("data.standardize", bool, True, "Scale each window to mean 0 and variance 1, after the noise."),

    Key("noise.train_snr_db", float, (0.0, -2.0, -4.0, -6.0), "Training and validation levels.", (-4.0, -6.0, -8.0), **_SNR),
    Key("noise.test_snr_db", float, (0.0, -2.0, -4.0, -6.0), "Test levels. No added noise is always tested too.", (-10.0,), **_SNR),
    Key("noise.train_kinds", str, ("white",), "The [kinds](protocol.md#noise) in training and validation.", choices=_NOISES, before=("white",)),
    Key("noise.test_kinds", str, ("white",), "Each is tested apart.", choices=_NOISES),
    Key("noise.train_recordings", str, (), "Files, folders or manifests of background noise, as one more kind in training.", before=(), matters=_never),
    Key("noise.test_recordings", str, (), "The same, as one more kind in the test.", before=(), matters=_never),
    Key("noise.clean_share", float, 0.1, "The share of training windows that get no noise.", 0.0, **_SHARE),
    Key("noise.test_draws", int, 10, "Draws of noise on each test window.", most=10_000),

    Key("psr.view", str, "lag", "See [PaEDNet](paednet.md#views-of-the-map).", choices=("lag", "resized", "full"), matters=_MAP),
    Key("psr.delay", int, 7, "The embedding's delay, in samples.", most=_SIDE, matters=_MAP),
    Key("psr.dimension", int, 20, "The embedding's dimension.", most=_SIDE, matters=_MAP),
    Key("psr.rows", int, 8, "The height of the lag map.", most=_SIDE, matters=_view("lag")),
    Key("psr.lags", int, 192, "The width of the lag map.", least=4, most=_SIDE, matters=_view("lag")),
    Key("psr.size", int, 224, "The side of the resized map.", least=4, most=_SIDE, matters=_view("resized")),
    Key("psr.line_limit", float, None, "Before the map, [limit the spectrum's lines](paednet.md#on-your-own-recordings) to this many times their mean.", least=1, most=_FEW, before=None, matters=_MAP),

    Key("model.name", str, "paednet", "Set by the config. See [the comparison models](baselines.md).", "rgafnet", table.MODELS),
    Key("model.code", str, None, "`FILE.py:CLASS`, for [your own model or denoiser](own-model.md).", matters=_never, needs=_OWN_CODE),
    Key("model.options", dict, {}, "Keyword arguments for that code. `model.options.NAME` sets one.", before={}, needs=_OWN_CODE),
    Key("model.width", int, 1, "A factor on the channels of `drsn`.", most=_FEW, needs=(_has(WIDTH), "widens drsn, but the model is another")),
    Key("model.denoiser", str, "copamoe", "PaEDNet's denoiser.", choices=(*table.DENOISERS, "none"), matters=_MAP),
    Key("model.denoiser_channels", int, 16, "The channels of its layers.", most=_FEW, matters=_DENOISER),
    Key("model.static_conv", bool, False, "The shared MPO kernel alone, with no router.", matters=_has(EXPERTS)),
    Key("model.perturbation", bool, True, "With `False`, all experts have the shared kernel.", matters=_ROUTED),
    Key("model.experts", int, 3, "The experts in each CoPaMoE layer.", most=_FEW, before=3, matters=_ROUTED),
    Key("model.active_experts", int, 2, "How many of them each window gets.", most=_FEW, before=2, matters=_ROUTED),
    Key("model.noisy_map", bool, False, "PaEDNet's classifier sees the noisy map beside the restored one.", before=False, matters=_DENOISER),
    Key("model.adaptive_path", str, "filter", "RGAF-Net's [second path](rgafnet.md#the-adaptive-path): ours, or the paper's `local` one.", choices=("filter", "local"), before="filter", matters=_has(ADAPTIVE)),
    Key("model.test_views", int, 1, "Test-time augmentation. 1 is none.", 4, most=_FEW),

    Key("train.steps", int, 1500, "Steps of the classifier.", 1000),
    Key("train.denoiser_steps", int, 100, "Steps of the denoiser, which trains first. 0 needs `train.init_from`.", least=0, matters=_DENOISER),
    Key("train.joint_steps", int, 0, "Steps of a last stage that tunes both, at a tenth of the learning rate.", least=0, matters=_DENOISER),
    Key("train.batch_size", int, 32, "Over all devices. On accelerators, their count must divide it.", 64, least=2, most=_SAMPLES),
    Key("train.crop", float, 0.25, "PaEDNet, RGAF-Net and `best` train on this share of a window, but on at least 4,096 samples. Not with `data.stride`.", **_SHARE, before=1.0, matters=_has(CROPS)),
    Key("train.optimizer", str, "muon", "What trains [the convolution kernels](protocol.md#the-optimiser). The rest always gets AdamW.", choices=table.OPTIMIZERS, before="adamw"),
    Key("train.learning_rate", float, 6e-3, "The peak rate. A cosine takes it to zero by the end of each stage. A baseline has [its own](baselines.md).", 3e-3),
    Key("train.warmup_share", float, 0.05, "The share of each stage that warms up.", **_SHARE),
    Key("train.weight_decay", float, 0.1, "Decoupled, as in AdamW.", least=0),
    Key("train.balance", str, "sampling", "Balance the classes by drawing them equally, or by weights in the loss.", "loss", ("sampling", "loss")),
    Key("train.mixup", float, 0.0, "Mixup's alpha.", 0.2, least=0),
    Key("train.max_shift", int, 0, "Time perturbation: the largest circular shift.", 16, least=0, most=_SAMPLES),
    Key("train.flip", bool, False, "Time perturbation: a random sign.", True),
    # At 0.01, RGAF-Net's router can settle on one path in the first 100 steps.
    Key("train.entropy_weight", float, 0.01, "The reward for the routers' entropy, in both models.", 0.2, least=0, matters=_has(ROUTER)),
    Key("train.route_balance_weight", float, 1.0, "The weight of RGAF-Net's balance term.", least=0, matters=_has(PATHS)),
    Key("train.stable_share", float, 0.5, "That term's target for the stable path.", **_SHARE, matters=_has(PATHS)),
    Key("train.validate_every", int, 500, "Steps between validations."),
    Key("train.patience", int, 0, "Stop a stage after this many validations with no new best. 0 never stops.", 5, least=0),
    Key("train.checkpoint_every", int, 500, "Steps between checkpoints.", matters=_never),
    Key("train.dtype", str, "float32", "Of activations. Weights, statistics, maps and routers stay float32.", choices=("float32", "bfloat16")),
    Key("train.init_from", str, None, "A finished run whose weights this one [starts from](runs.md#starting-from-another-run).", before=None, matters=_never),
    Key("train.control", bool, False, "Also train the `spectrum` control, and show [its scores](own-recordings.md#read-the-scores) beside the model's.", before=False, matters=_never),
    Key("train.refit", bool, False, "Once the model is tested, [train the one to ship](runs.md#training-on-all-of-the-data) on all of the data.", before=False),
]
# fmt: on
KEYS = {key.name: key for key in _TABLE}


def old_behaviour() -> dict[str, Any]:
    """Each key that is newer than the first release, with the value that does what was done then."""
    return {name: key.before for name, key in KEYS.items() if key.before is not UNSET}


def flatten(config: Mapping[str, Any] | ConfigDict, prefix: str = "") -> dict[str, Any]:
    """Every value of a config, `plain`, under its dotted key."""
    flat: dict[str, Any] = {}
    for name, value in config.items():
        nested = isinstance(value, Mapping | ConfigDict) and prefix + name not in KEYS
        flat |= flatten(value, f"{prefix}{name}.") if nested else {prefix + name: plain(value)}
    return flat
