"""`evaluate`, and the windows that `inspect` writes for other frameworks."""

import csv
import json

import numpy as np
import pytest

import psrmoe
from psrmoe import edge, experiment
from psrmoe.data import simulated
from psrmoe.data.splits import split_dataset
from psrmoe.runs.task import Task
from psrmoe.studies import inspection
from psrmoe.training.conditions import Condition
from tests.helpers import config, dataset


def test_evaluate_repeats_the_runs_scores_and_adds_other_noise(spectrum_run, cli):
    output = cli(
        "evaluate", spectrum_run.path, "--snr", "-6,-20", "--noise=white,pink", "--json"
    ).out
    rows, own = json.loads(output)["test"], spectrum_run.metrics()["test"]
    assert [(row["noise"], row["snr_db"]) for row in rows] == [
        *((kind, snr_db) for kind in ("white", "pink") for snr_db in (-6, -20)),
        (None, None),
    ]
    assert (rows[0], rows[-1]) == (own[3], own[-1])
    assert rows[1]["accuracy"] < 0.6 < rows[0]["accuracy"]
    assert "-6 dB impulsive" in cli("evaluate", spectrum_run.path, "--noise=impulsive").out


def test_another_manifest_is_scored_whole_without_the_files_trained_on(cli, tmp_path):
    rng = np.random.default_rng(1)
    for name, fault in ("ok", "healthy"), ("worn", "outer race"), ("new", "outer race"):
        x = simulated.simulate(simulated.FAULTS[fault], 1797, 20_480, rng)
        np.save(tmp_path / f"{name}.npy", edge.resample(x, 12_000, 24_000) if name == "new" else x)
    header, old = "path,label,rate\n", "ok.npy,ok,12000\nworn.npy,worn,12000\n"
    (tmp_path / "old.csv").write_text(header + old)
    settings = {"data.manifest": tmp_path / "old.csv", "train.steps": 50}
    run = experiment.run(config("baseline:spectrum,own", settings), tmp_path / "run").path

    def evaluate(rows, status=0):
        (tmp_path / "new.csv").write_text(header + rows)
        return cli("evaluate", run, "--manifest", tmp_path / "new.csv", "--json", status=status)

    scores = json.loads(evaluate("ok.npy,ok,12000\nnew.npy,WORN,24000\n").out)
    assert (scores["split"], scores["test"][-1]["confusion"]) == (None, [[0, 0], [0, 20]])
    assert "as the run has read them: ok.npy" in scores["notes"][-1]
    assert json.loads(evaluate(old).out)["split"] == "time"  # Its own data, so its test part
    assert "No recording is left" in evaluate("ok.npy,ok,12000\n", 1).err
    np.save(tmp_path / "cut.npy", 2 * edge.resample(np.load(tmp_path / "worn.npy"), 1, 2)[999:])
    assert (
        "cut.npy (row 2) that worn.npy (row 3) holds too" in evaluate("cut.npy,worn,24000\n", 1).err
    )
    assert "no class 'cage'. It has: ok, worn" in evaluate("new.npy,cage,24000\n", 1).err
    np.save(tmp_path / "ok.npy", rng.standard_normal(20_480))
    assert "data has changed" in cli("evaluate", run, status=1).err


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--config.data.window=512", "fixed by training"),
        ("--noise=brown", "Choose from"),
        ("--snr=low", "a number"),
    ],
)
def test_bad_flags_name_the_cause(spectrum_run, cli, flag, message):
    assert message in cli("evaluate", spectrum_run.path, flag, status=1).err


def test_inspect_describes_a_task_and_writes_the_very_windows_that_are_tested(
    spectrum_run, cli, tmp_path
):
    out = tmp_path / "windows"
    text = cli("inspect", "demo", "--plot", tmp_path, "--windows", out).out
    assert "bearing split" in text and "ACF and FNN suggest a delay of" in text
    assert text.splitlines()[2].split()[:7] == ["healthy", "4", "2", "10.0", "50", "8", "58"]
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "simulated-maps.png",
        "simulated-embedding.png",
    }

    noisy, labels = np.load(out / "test_white_-6dB.npy"), np.load(out / "test_labels.npy")
    model = psrmoe.load(spectrum_run.path)
    right = [model.probabilities(draw).argmax(axis=1) == labels for draw in noisy]
    assert np.sum(right, axis=0).tolist() == spectrum_run.metrics()["test"][3]["correct"]
    tested = Condition("white", -6, 2, seed=0).apply(
        np.load(out / "test.npy"), np.ones_like(labels)
    )
    np.testing.assert_array_equal(noisy[1], tested)
    row = next(
        r
        for r in csv.DictReader((out / "split.csv").read_text().splitlines())
        if r["part"] == "test"
    )
    signal = np.load(out / row["signal"])[int(row["start"]) :]
    np.testing.assert_array_equal(signal[:1024], np.load(out / "test.npy")[0])
    assert "not empty" in cli("inspect", "demo", "--windows", out, status=1).err


def test_inspect_describes_a_manifest_that_cannot_be_trained_on(cli, tmp_path):
    np.save(tmp_path / "a.npy", np.random.default_rng(0).standard_normal(1500))
    (tmp_path / "m.csv").write_text("path,label,rate\na.npy,healthy,1000\nb.npy,,1000\n")
    text = cli("inspect", tmp_path / "m.csv", "--plot", tmp_path).out
    assert text.splitlines()[2].split()[:4] == ["healthy", "1", "-", "1.5"]
    assert all(part in text for part in ("only one class", "too short to split", "with no label"))


def test_inspect_embeds_only_some_of_very_many_classes(monkeypatch):
    data = dataset(*((f"c{i}", 4000, {}) for i in range(200)))
    task = Task(config("paednet"), data, split_dataset(data, "time", 1024), None)
    monkeypatch.setattr(inspection.selection, "false_neighbours", lambda *_: np.zeros(3))
    embeddings = inspection.suggest_embeddings(task)
    assert len(embeddings) == 14
    lines = inspection.describe(task, embeddings).splitlines()
    assert lines[201].split()[0] == "c199" and "those of 14 of the classes" in lines[203]
