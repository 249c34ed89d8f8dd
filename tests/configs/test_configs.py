import json

import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.configs.keys import PROTOCOLS, flatten
from psrmoe.configs.loading import load_config
from psrmoe.configs.protocols import data_words
from psrmoe.configs.validation import validate
from psrmoe.models.table import MODELS
from tests.helpers import ROOT, config
from tools import key_reference

SPECS = [
    f"{m}:{data}{paper}"
    for m in (*PROTOCOLS, "best")
    for data in data_words()
    for paper in ("", ",paper")
]


@pytest.mark.parametrize("spec", [*SPECS, *(f"baseline:{name},rgafnet" for name in MODELS)])
def test_entry_files_give_the_shipped_valid_configs(spec):
    name, variant = spec.split(":")
    settings = {"data.manifest": "m.csv"} if "own" in variant else {}
    settings |= {"model.code": "m.py:M"} if "custom" in variant else {}
    shipped = config(spec, settings)
    validate(shipped)
    assert config(f"{ROOT}/configs/{name}.py:{variant}", settings).to_dict() == shipped.to_dict()


@pytest.mark.parametrize(
    ("spec", "trained", "tested"),
    [
        ("rgafnet", (-4, -6, -8), -10),
        ("rgafnet:cwru", (-4, -6, -8), -10),
        ("rgafnet:pu", (2, 0, -2), -4),
    ],
)
def test_the_cross_noise_levels(spec, trained, tested):
    noise = load_config(spec).noise
    assert (noise.train_snr_db, noise.test_snr_db, noise.clean_share) == (trained, (tested,), 0)


def test_paper_settings():
    paednet = load_config("paednet:cwru,paper")
    assert (paednet.data.stride, paednet.train.learning_rate, paednet.noise.clean_share) == (
        1024,
        5e-4,
        0,
    )
    assert (
        load_config("rgafnet:paper").data.stride,
        load_config("rgafnet:pu,paper").data.stride,
    ) == (100, 2048)


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("name", MODELS)
def test_a_baseline_gets_the_same_data_budget_and_augmentation(name, protocol):
    ours, theirs = (
        flatten(load_config(s)) for s in (f"{protocol}:cwru", f"baseline:{name},{protocol}")
    )
    own = {"darm": "train.mixup", "rms": "data.standardize"} | dict.fromkeys(
        PROTOCOLS, "train.entropy_weight"
    )
    assert {key for key in ours if ours[key] != theirs[key]} <= {
        "model.name",
        "train.learning_rate",
        own.get(name),
        *["model.test_views", "train.flip"] * (name == "best"),
    }


@pytest.mark.parametrize("text", ["(-4,-6)", "-4,-6", "[-4.0, -6]", "(-4, -6,)"])
def test_tuples_in_any_spelling(text):
    assert load_config("paednet", {"noise.train_snr_db": text}).noise.train_snr_db == (-4, -6)


def test_the_docs_have_the_key_table_as_it_is():
    page = (ROOT / "docs/configs.md").read_text(encoding="utf-8")
    assert page == key_reference.updated(page), "Run python tools/key_reference.py"
    assert [key for key in flatten(load_config("paednet")) if f"| `{key}` |" not in page] == []


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (
            "paednet",
            {"train.stpes": 5},
            "Unknown config key 'train.stpes'. Did you mean train.steps",
        ),
        ("paednet", {"steps": 5}, "Did you mean train.steps"),
        ("paednet", {"train.steps": "many"}, "train.steps must be a whole number"),
        ("paednet", {"train.steps": 0}, "train.steps must be positive"),
        ("paednet", {"train.learning_rate": "nan"}, "must be positive"),
        ("paednet", {"train.steps": 99999999999}, "train.steps must be at most 1,000,000,000"),
        ("paednet", {"train.max_shift": 99999999999}, "train.max_shift must be from 0 to"),
        ("paednet", {"seed": 10**400}, "seed must be from 0"),
        ("paednet", {"train.denoiser_steps": 0}, "behind an untrained denoiser"),
        ("paednet", {"noise.clean_share": 2}, "from 0 to 1"),
        ("paednet", {"psr.view": "big"}, "Choose from: lag, resized, full"),
        ("paednet", {"data.loads": "0,4"}, "Unknown data.loads 4"),
        ("paednet", {"data.manifest": "m.csv"}, "needs the :own variant"),
        ("paednet", {"data.test_conditions": 3}, "needs --config.data.split=condition"),
        ("paednet", {"data.test_bearings": "K001"}, "needs --config.data.split=bearing"),
        ("paednet", {"noise.test_kinds": "brown"}, "Choose from: white, pink, impulsive"),
        ("paednet", {"model.width": 2}, "widens drsn"),
        ("baseline:custom", {}, "go together"),
        ("paednet", {"model.denoiser": "custom"}, "go together"),
        ("paednet", {"model.options.width": 3}, "go together"),
        ("baseline:custom", {"model.options": "[1]"}, "must be a mapping"),
        ("baseline:rms", {"data.standardize": True}, "rms control needs data.standardize=False"),
        ("paednet", {"model.experts": 1}, "active_experts is 2, but model.experts is only 1"),
        ("paednet:own", {}, "needs a manifest"),
        ("paednet:cwur", {}, "Unknown variant"),
        ("paednet:cwru,pu", {}, "one data set"),
        ("baseline", {}, "Name a model"),
        ("nowhere/paednet.py", {}, "The shipped one is --config=paednet"),
    ],
)
def test_bad_configs_name_the_cause(spec, settings, message):
    with pytest.raises(InputError, match=message):
        validate(config(spec, settings))


def test_a_typo_in_a_config_file(tmp_path):
    text = (ROOT / "configs/paednet.py").read_text()
    (tmp_path / "mine.py").write_text(
        text.replace("    return", "    config.train.stpes = 1\n    return")
    )
    with pytest.raises(InputError, match="stpes"):
        load_config(str(tmp_path / "mine.py"))


def test_numpys_numbers_become_pythons():
    own = load_config("paednet")
    own.seed, own.train.learning_rate, own.train.flip = np.int64(3), np.float32(0.5), np.True_
    own.noise.test_snr_db, own.data.window = np.arange(2), np.int32(512)
    validate(own)
    stored = flatten(json.loads(json.dumps(own.to_dict())))
    keys = "seed", "train.learning_rate", "train.flip", "noise.test_snr_db", "data.window"
    assert [stored[key] for key in keys] == [3, 0.5, True, (0, 1), 512]


def test_quick_changes_only_how_paednet_trains_on_cwru():
    usual, quick = (flatten(load_config(spec)) for spec in ("paednet", "paednet:CWRU, Quick"))
    changed = {key.removeprefix("train.") for key in usual if usual[key] != quick[key]}
    assert changed == {"optimizer", "learning_rate", "steps", "denoiser_steps"}
    assert quick["train.optimizer"] == "whitened"
    for word in "own", "paper":
        with pytest.raises(InputError, match=f"does not go with {word}"):
            load_config(f"paednet:quick,{word}")
