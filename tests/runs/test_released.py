"""What users stored with the first release, opened by a later one. `PSRMOE_RELEASED` holds it."""

import csv
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import psrmoe
from psrmoe import edge
from psrmoe.data import simulated
from tests.helpers import contents, flags, metrics_of

RELEASED = os.environ.get("PSRMOE_RELEASED") and Path(os.environ["PSRMOE_RELEASED"]).absolute()
pytestmark = pytest.mark.skipif(not RELEASED, reason="needs PSRMOE_RELEASED")


@pytest.fixture
def stored(tmp_path, next_release):
    def copy(name):
        folder = shutil.copytree(RELEASED / name, tmp_path / name)
        for path in folder, *folder.rglob("*"):
            path.chmod(0o755)
        return folder

    next_release()
    return copy


@pytest.mark.parametrize("name", ["paednet", "rgafnet", "wdcnn"])
def test_a_run_gives_the_same_probabilities_and_is_not_rewritten(stored, name):
    before, expected = contents(run := stored(name)), np.load(RELEASED / f"{name}_expected.npz")
    found = psrmoe.load(run).probabilities(expected["windows"])
    np.testing.assert_allclose(found, expected["probabilities"], atol=1e-4)
    assert contents(run) == before


@pytest.mark.trains
def test_the_interrupted_run_resumes_with_its_own_settings(stored, cli):
    settings = {"seed": 5, "train.steps": 300, "train.denoiser_steps": 100}
    settings |= {"train.checkpoint_every": 20, "noise.test_snr_db": "0,-10,-14"}
    command = "train", "--config=paednet:demo", "--workdir", (run := stored("interrupted"))
    record = (run / "config.json").read_bytes()
    error = cli(*command, *flags(settings | {"train.polish": 3}), status=1).err
    assert "train.polish: 1 there, 3 now" in error
    assert "seed: 5 there, 0 now" in cli(*command, status=1).err
    cli(*command, *flags(settings))
    assert metrics_of(run)["resumed_from_step"] == 380
    assert metrics_of(run)["test"][0]["accuracy"] > 0.9
    assert (run / "config.json").read_bytes() == record


def test_the_sweep_trains_nothing_again_and_reports(stored, cli):
    before = contents((study := stored("study")) / "runs")
    cli(
        "sweep",
        "--config=paednet_table3:demo",
        "--models=spectrum",
        "--seeds=0,1",
        "--workdir",
        study,
    )
    assert contents(study / "runs") == before
    rows = list(csv.DictReader((study / "report/results.csv").read_text().splitlines()))
    assert {(row["seeds"], row["validation_accuracy"]) for row in rows} == {("2", "")}
    assert all(float(row["validation_loss"]) > 0 for row in rows)
    run = min(study.glob("runs/*"))
    assert (
        json.loads(cli("evaluate", run, "--json").out)["test"][0]["correct"]
        == metrics_of(run)["test"][0]["correct"]
    )


def test_the_onnx_file_diagnoses_as_its_run_does_and_can_be_replaced(
    stored, cli, tmp_path, monkeypatch
):
    monkeypatch.setattr(edge, "FORMAT_VERSION", edge.FORMAT_VERSION + 1)
    run, x = stored("wdcnn"), simulated.load().examples[5].samples
    exported = edge.Diagnoser.from_onnx(RELEASED / "wdcnn.onnx").diagnose(x, 12_000)
    live = psrmoe.load(run).diagnose(x, 12_000)
    assert exported.verdict == live.verdict
    assert exported.probabilities == pytest.approx(live.probabilities, abs=1e-4)
    cli("export", run, "--out", shutil.copyfile(RELEASED / "wdcnn.onnx", tmp_path / "m.onnx"))
