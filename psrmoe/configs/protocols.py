"""What the configs share: every key with its default, and the two papers' protocols."""

from collections.abc import Sequence

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from psrmoe.configs.plain import config_from
from psrmoe.errors import InputError, unknown

WINDOWS = {"paednet": 1024, "rgafnet": 2048}
DATA = {
    "paednet": ("cwru", "pu", "jnu", "demo", "own"),
    "rgafnet": ("jnu", "pu", "cwru", "demo", "own"),
}


def _defaults(model: str, protocol: str, data: str) -> ConfigDict:
    """Every key. docs/configs.md describes them."""
    return config_from(
        dict(
            seed=0,
            protocol=protocol,
            data=dict(
                name="simulated" if data == "demo" else data,
                manifest=placeholder(str),
                loads=(0,),
                cwru_classes=10,
                pu_classes=3,
                pu_conditions=(),
                window=placeholder(int),
                stride=placeholder(int),
                split="time",
                shares=(7.0, 1.0, 2.0),
                split_seed=0,
                test_conditions=(),
                test_bearings=(),
                split_in_time=(),
                standardize=True,
            ),
            noise=dict(
                train_snr_db=(0.0, -2.0, -4.0, -6.0),
                test_snr_db=(0.0, -2.0, -4.0, -6.0),
                test_kinds=("white",),
                clean_share=0.1,
                test_draws=10,
            ),
            psr=dict(view="lag", delay=7, dimension=20, rows=16, lags=128, size=224),
            model=dict(
                name=model,
                code=placeholder(str),
                width=1,
                denoiser="copamoe",
                denoiser_channels=16,
                static_conv=False,
                perturbation=True,
                test_views=1,
            ),
            train=dict(
                steps=4000,
                denoiser_steps=400,
                joint_steps=0,
                batch_size=32,
                learning_rate=3e-3,
                warmup_share=0.2,
                weight_decay=0.01,
                balance="sampling",
                mixup=0.0,
                max_shift=0,
                flip=False,
                entropy_weight=0.01,
                route_balance_weight=1.0,
                stable_share=0.5,
                validate_every=250,
                patience=0,
                checkpoint_every=500,
                dtype="float32",
            ),
        )
    )


def _paednet(config: ConfigDict, data: str, paper: bool) -> None:
    if data == "pu":
        config.data.update(window=2048, split="recording")
    if paper:
        config.data.stride = config.data.window or WINDOWS["paednet"]
        config.noise.clean_share = 0.0
        config.train.update(learning_rate=5e-4, warmup_share=0.0)


def _rgafnet(config: ConfigDict, data: str, paper: bool) -> None:
    config.noise.update(train_snr_db=(-4.0, -6.0, -8.0), test_snr_db=(-10.0,), clean_share=0.0)
    config.model.test_views = 4
    config.train.update(
        steps=2500,
        batch_size=64,
        learning_rate=1e-3,
        warmup_share=0.05,
        weight_decay=0.0,
        balance="loss",
        mixup=0.2,
        max_shift=16,
        flip=True,
        entropy_weight=0.2,  # At 0.01, the router can settle on one path in the first 100 steps.
        patience=5,
    )
    if data in ("pu", "jnu"):
        config.data.shares = (7.0, 2.0, 1.0)
    if data == "pu":
        config.data.update(pu_classes=14, split="time" if paper else "recording")
        config.noise.update(train_snr_db=(2.0, 0.0, -2.0), test_snr_db=(-4.0,))
    if paper:
        config.data.stride = 100 if data == "jnu" else WINDOWS["rgafnet"]


def words_of(variant: str) -> list[str]:
    return [word.strip().lower() for word in variant.split(",") if word.strip()]


def build(model: str, protocol: str, words: Sequence[str], default_data: str) -> ConfigDict:
    """The config of `model` under `protocol`. `words` may name the data, and `paper`."""
    choices = (*DATA[protocol], "paper")
    for word in words:
        if word not in choices:
            raise unknown(f"variant of the {protocol} protocol", word, choices)
    data, *others = [word for word in words if word != "paper"] or [default_data]
    if others:
        raise InputError(f"A config has one data set, not both {data} and {others[0]}.")
    config = _defaults(model, protocol, data)
    if data != "own":
        config.data.window = WINDOWS[protocol]
    {"paednet": _paednet, "rgafnet": _rgafnet}[protocol](config, data, "paper" in words)
    if data in ("own", "demo"):
        config.data.split = "auto"
        config.noise.update(test_snr_db=(0.0, -2.0, -4.0, -6.0), clean_share=0.1)
        config.noise.train_snr_db = (0.0, -2.0, -4.0, -6.0)
    if data == "own":
        config.noise.train_snr_db = (12.0, 6.0, *config.noise.train_snr_db)
    if data == "demo":
        config.noise.test_draws = 2
        config.train.update(steps=250, denoiser_steps=50)
    return config.lock()
