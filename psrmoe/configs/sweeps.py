"""The shipped sweeps. A sweep lists models x settings x seeds."""

import functools
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from psrmoe.configs import protocols
from psrmoe.configs.keys import KEYS
from psrmoe.configs.plain import plain
from psrmoe.data.entry import Entry
from psrmoe.data.folds import bearing_folds
from psrmoe.data.manifest import PAEDNET_ADDITIONS
from psrmoe.data.table import DATA_SETS
from psrmoe.models.table import MODELS

Keys = Mapping[str, Any]
_NOISE_TITLE = "Kinds of noise"


def sweep(
    title: str,
    models: Sequence[str | Keys],
    *,
    protocol: str = "paednet",
    data: str = "cwru",
    settings: Sequence[Keys] = ({},),
    seeds: Sequence[int] = (0, 1, 2),
) -> ConfigDict:
    """Every model under every setting, with every seed.

    Args:
        title: The heading in the report.
        models: Each is a name, or config keys that include `model.name`. Three more keys are
            allowed: `label`, the name in tables; `paper`, for the paper's stated settings; and
            `protocol`, if it is not the sweep's. The report compares every model with the first.
        protocol: `paednet` or `rgafnet`.
        data: As in a config's variant, such as `pu` or `own`.
        settings: Each is a set of config keys.
        seeds: Each row of a table is the mean over them.
    """
    models = tuple({"model.name": m} if isinstance(m, str) else dict(m) for m in models)
    lists = {"models": models, "settings": tuple(map(dict, settings)), "seeds": plain(seeds)}
    return ConfigDict(dict(title=title, protocol=protocol, data=data, **lists)).lock()


def _paednet_with(key: str, value: object) -> Keys:
    return {"model.name": "paednet", key: value}


def _denoised_by(*denoisers: str) -> list[Keys]:
    return [_paednet_with("model.denoiser", name) for name in denoisers]


def _entry(variant: str) -> Entry:
    config = protocols.build("paednet", "paednet", protocols.words_of(variant))
    return DATA_SETS[config.data.name]


def _tuned(protocol: str, data: str) -> Keys:
    """What that data sets under the protocol, but not under `paper`."""
    return _entry(data).settings.get(f"{protocol},{protocols.TUNED}", {})


def _published_noise(protocol: str, data: str) -> dict[str, Any]:
    """The paper's noise, which the `own` variant would otherwise replace."""
    own = _entry(data).settings.get(protocol, {})
    names = "noise.train_snr_db", "noise.clean_share"
    levels = {name: own.get(name, KEYS[name].default_under(protocol)) for name in names}
    return levels | {"noise.train_kinds": ("white",)}


def _paper_table(
    title: str, protocol: str, models: Sequence[str | Keys], usual: str, variant: str
) -> ConfigDict:
    data = variant.strip().lower() or usual
    setting, tuned = _published_noise(protocol, data), _tuned(protocol, data)
    own = _entry(data).settings.get("", {})
    setting |= {key: KEYS[key].default for key in PAEDNET_ADDITIONS if key in tuned}
    if protocol == "rgafnet":  # Its Figures 5, 7 and 8 follow the scores down the SNRs.
        setting["noise.test_snr_db"] = (-2.0, -4.0, -6.0, -8.0, -10.0)
    # Denoisers differ only once they have trained for longer than the classifier needs them to.
    if models in (_EXPERTS, _DENOISERS) and "train.denoiser_steps" not in own:
        setting["train.denoiser_steps"] = 400
    rows = [protocol, *models, "spectrum"]
    return sweep(title, rows, protocol=protocol, data=data, settings=[setting])


def _fair_test(title: str, settings: Callable[[str], list[Keys]], variant: str) -> ConfigDict:
    data = variant.strip().lower() or "cwru"
    noise = _published_noise("paednet", data) | {
        "noise.test_kinds": ("white", "pink", "impulsive"),
        "noise.test_snr_db": (0.0, -6.0),
        "noise.test_draws": 3,
    }
    models = ["paednet", "rgafnet", "best", "wdcnn", "spectrum"]
    return sweep(title, models, data=data, settings=[noise | own for own in settings(data)])  # type: ignore[operator]


def _noise_test(variant: str) -> ConfigDict:
    """Each model as `own` trains it, and then on white noise alone."""
    own = DATA_SETS["own"].settings[""]
    setting = {key: value for key, value in own.items() if key.startswith("noise.")} | {
        "data.split": "time",
        "noise.test_kinds": ("white", "pink", "impulsive"),
        "noise.test_snr_db": (-6.0,),
    }
    models: list[str | Keys] = []
    for name, protocol in ("best", "rgafnet"), ("rgafnet", "rgafnet"), ("paednet", "paednet"):
        mixed = {"model.name": name, "protocol": protocol, **_tuned(protocol, "own")}
        label = f"{MODELS[name].title}, white only"
        models += [mixed, mixed | {"label": label, "noise.train_kinds": ("white",)}]
    data = variant.strip().lower() or "cwru"
    return sweep(_NOISE_TITLE, [*models, "spectrum"], data=data, settings=[setting])


def _bearing_folds(data: str) -> list[Keys]:
    folds = _entry(data).folds.get("bearing") or [{"data.split_seed": seed} for seed in range(3)]
    return [{"data.split": "bearing", **fold} for fold in folds]


def with_own_bearings(name: str, sweep_: ConfigDict, manifest: str | None) -> ConfigDict:
    """The shipped sweep `name`, with the folds that only its manifest can give."""
    if name != "held_out_bearing" or not manifest or not Path(manifest).expanduser().is_file():
        return sweep_
    folds = [
        {"data.split": "bearing"} | fold for fold in bearing_folds(Path(manifest).expanduser())
    ]
    return _fair_test("Each bearing held out", lambda _: list(folds), sweep_.data)


def _condition_folds(data: str) -> list[Keys]:
    return [
        {"data.split": "condition", **fold} for fold in _entry(data).folds.get("condition", [{}])
    ]


def _leak(data: str) -> list[Keys]:
    return [{"data.split": kind, "data.stride": 256} for kind in ("time", "shuffled")]


_PAEDNET_RIVALS = (
    *("wdcnn", "cnn_lstm", "resnet", "cwt_efficientnet"),
    *("sc_capsenet", "sl_transformer", "mlsca", "mdcae_cacnn"),
)
_RGAFNET_RIVALS = ("wdcnn", "drsn", "mscnn", "resnet_small", "darm")
_STAGES: list[str | Keys] = ["densenet_1d", *_denoised_by("none", "dncnn")]
_EXPERTS = [
    _paednet_with("model.static_conv", True),
    _paednet_with("model.perturbation", False),
    _paednet_with("train.entropy_weight", 0.0),
]
_DENOISERS = _denoised_by("dncnn", "ffdnet", "cyclegan")
_REMEDIES: dict[str, Keys] = {
    "2,000 denoiser steps": {"train.denoiser_steps": 2000},
    "with the noisy map": {"model.noisy_map": True},
    "500 of its steps joint": {"train.steps": 1000, "train.joint_steps": 500},
}
_DENOISER_STUDY = _denoised_by("none") + [
    {"model.name": "paednet", "label": f"PaEDNet, {label}", **keys}
    for label, keys in _REMEDIES.items()
]
_LOCAL_PATH: list[str | Keys] = [
    {"model.name": "rgafnet", "model.adaptive_path": "local", "label": "RGAF-Net, local path"},
    {"model.name": "duf_net", "model.adaptive_path": "local", "label": "DUF-Net, local path"},
    *({"model.name": name, "paper": True} for name in ("rgafnet", "duf_net", "improved_wdcnn")),
]
_RUNGS = ("wdcnn", "improved_wdcnn", "duf_net")
# By name: the title, the rows between the paper's model and the control, and the paper's data.
_TABLES: dict[str, tuple[str, Sequence[str | Keys], str]] = {
    "paednet_table1": ("PaEDNet's Table 1: comparison", _PAEDNET_RIVALS, "cwru"),
    "paednet_table2": ("PaEDNet's Table 2: comparison", _PAEDNET_RIVALS, "pu"),
    "paednet_table3": ("PaEDNet's Table 3: stages", _STAGES, "cwru"),
    "paednet_table4": ("PaEDNet's Table 4: stages", _STAGES, "pu"),
    "paednet_table5": ("PaEDNet's Table 5: CoPaMoE", _EXPERTS, "cwru"),
    "paednet_table6": ("PaEDNet's Table 6: CoPaMoE", _EXPERTS, "pu"),
    "paednet_figure8": (
        "PaEDNet's Figure 8: denoisers",
        _DENOISERS,
        "cwru",
    ),
    "paednet_paper": (
        "PaEDNet with its paper's settings",
        [{"model.name": "paednet", "paper": True}],
        "cwru",
    ),
    "paednet_denoiser": ("Ways to make PaEDNet's denoiser pay", _DENOISER_STUDY, "cwru"),
    "paednet_best": ("PaEDNet and best", ["best"], "cwru"),
    "rgafnet_table4": ("RGAF-Net's Table 4: comparison", _RGAFNET_RIVALS, "pu"),
    "rgafnet_table5": ("RGAF-Net's Table 5: comparison", _RGAFNET_RIVALS, "jnu"),
    "rgafnet_table6": ("RGAF-Net's Table 6: ablation", _RUNGS, "pu"),
    "rgafnet_table7": ("RGAF-Net's Table 7: ablation", _RUNGS, "jnu"),
    "rgafnet_paper": ("RGAF-Net with its paper's path and settings", _LOCAL_PATH, "jnu"),
    "rgafnet_best": ("RGAF-Net and best", ["best"], "jnu"),
}
_FAIR_TESTS = {
    "held_out_bearing": ("Bearings held out", _bearing_folds),
    "held_out_condition": ("A load or speed held out", _condition_folds),
    "leak": ("Windows split in time, and shuffled", _leak),
}
SHIPPED: dict[str, Callable[[str], ConfigDict]] = {
    name: functools.partial(_paper_table, title, name.split("_")[0], models, data)
    for name, (title, models, data) in _TABLES.items()
} | {name: functools.partial(_fair_test, *test) for name, test in _FAIR_TESTS.items()}
SHIPPED["noise"] = _noise_test
TITLES = [*(title for title, *_ in (*_TABLES.values(), *_FAIR_TESTS.values())), _NOISE_TITLE]
GROUPS = {
    "paednet": [name for name in _TABLES if name.startswith("paednet")],
    "rgafnet": [name for name in _TABLES if name.startswith("rgafnet")],
    "papers": list(_TABLES),
    "fair": list(_FAIR_TESTS),
}
