"""A run goes on as it started, whatever keys, defaults and splits come later."""

import itertools
import json
import shutil
import zlib

import numpy as np
import pytest

import psrmoe
from psrmoe import InputError, experiment, runs
from psrmoe.configs import protocols
from psrmoe.configs.keys import PROTOCOLS, old_behaviour
from psrmoe.runs import upgrade
from psrmoe.runs.task import Task
from tests.helpers import config, contents

FIRST_MODELS = """wdcnn drsn darm cnn_lstm resnet resnet_small mscnn cwt_efficientnet sl_transformer
mlsca sc_capsenet mdcae_cacnn densenet_1d improved_wdcnn duf_net spectrum rms custom paednet
rgafnet"""
SPEC, SETTINGS = "baseline:spectrum,demo", {"train.steps": 150, "train.validate_every": 150}


@pytest.fixture
def run(spectrum_run, tmp_path, monkeypatch):
    """A finished run in its default workdir."""
    monkeypatch.chdir(tmp_path)
    return shutil.copytree(
        spectrum_run.path, tmp_path / runs.default_workdir(spectrum_run.record())
    )


def test_the_same_command_finds_its_run_in_a_later_release(run, next_release):
    before = contents(run)
    next_release()
    assert runs.default_workdir(runs.RunFolder(run).record()).name == run.name
    for workdir in run, None:
        assert experiment.run(config(SPEC, SETTINGS), workdir).path == run
    assert contents(run.parent) == before


@pytest.mark.parametrize(
    ("spec", "settings", "message"),
    [
        (SPEC, SETTINGS | {"train.polish": 2}, "train.polish: 1 there, 2 now"),
        (SPEC, SETTINGS | {"train.weight_decay": 0.5}, "weight_decay: 0.1 there, 0.5 now"),
        (SPEC, {"train.validate_every": 150}, "train.steps: 150 there, 500 now"),
        (f"{SPEC},paper", SETTINGS, "data.stride: None there, 1024 now"),
        ("baseline:spectrum,rgafnet,demo", SETTINGS, "protocol: paednet there"),
    ],
)
def test_what_either_command_chose_must_agree(run, next_release, spec, settings, message):
    next_release()
    with pytest.raises(InputError, match=message):
        experiment.run(config(spec, settings), run, given=settings)


def test_a_migration_runs_on_what_is_read(run, next_release, monkeypatch):
    def rename(kind, stored):
        return stored | {"labels": list("wxyz")} if kind == "config.json" else stored

    monkeypatch.setitem(upgrade.MIGRATIONS, upgrade.FORMAT_VERSION, rename)
    next_release()
    assert psrmoe.load(run).labels == list("wxyz")


@pytest.mark.parametrize(
    ("edit", "message"),
    [(lambda c: c["train"].update(polish=1), "Upgrade psrmoe"), (lambda c: c.pop("psr"), "lacks")],
)
def test_no_gap_is_filled_with_a_default_and_no_key_is_ignored(run, cli, edit, message):
    record = json.loads((run / "config.json").read_text())
    edit(record["config"])
    (run / "config.json").write_text(json.dumps(record))
    assert message in cli("evaluate", run, status=1).err


def test_the_first_releases_defaults_are_as_it_shipped_them():
    data = "cwru", "pu", "jnu", "simulated", "own"
    variants = itertools.product(sorted(FIRST_MODELS.split()), PROTOCOLS, data, (False, True))
    rows = [upgrade.first_defaults(protocols.Variant(*variant)) for variant in variants]
    rows = [{k: v for k, v in row.items() if k not in old_behaviour()} for row in rows]
    text = json.dumps(json.loads(json.dumps(rows), parse_int=float), sort_keys=True)
    assert zlib.crc32(text.encode()) == 607969978  # From the configs of that release themselves


def test_a_run_that_started_with_a_leaky_split_keeps_it_and_says_so(tmp_path):
    noise = np.random.default_rng(0).standard_normal((2, 12_000))
    for i, x in enumerate([*noise, noise[0, 500:], noise[1, 900:]]):
        np.save(tmp_path / f"{i}.npy", x)
    (tmp_path / "m.csv").write_text(
        "path,label,rate\n" + "".join(f"{i}.npy,{i % 2},1\n" for i in range(4))
    )
    own = config("baseline:spectrum,own", {"data.manifest": tmp_path / "m.csv"})
    today = Task.of(own)
    record = today.record()
    assert Task.of(own, record=record).split == today.split
    record["data"]["guarded_split"] = None
    then = Task.of(own, record=record)
    assert (today.split.kind, then.split.kind) == ("time", "recording")
    assert "its scores may be wrong" in then.split.notes[-1]
    assert (
        runs.default_workdir(then.record())
        == runs.default_workdir(record)
        != runs.default_workdir(today.record())
    )
