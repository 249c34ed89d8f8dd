"""Whole runs in this process."""

import dataclasses
import json
import shutil

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import psrmoe
from psrmoe import InputError, experiment, runs
from psrmoe.base.errors import DivergedError
from psrmoe.data import simulated
from psrmoe.runs.setup import Experiment
from psrmoe.training.journal import Journal
from psrmoe.training.sampling import Sampler
from tests.helpers import TINY, config, contents, saved_step, scalars, serve

pytestmark = pytest.mark.trains

SPECTRUM = {"train.steps": 100, "train.validate_every": 20, "train.checkpoint_every": 20}


def run(workdir, settings=None, spec="baseline:spectrum,demo", **options):
    return experiment.run(config(spec, SPECTRUM | (settings or {})), workdir, **options)


def same_weights(first, second):
    a, b = first.load_model(), second.load_model()
    return all(np.array_equal(a[name], b[name]) for name in a)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    return run(tmp_path_factory.mktemp("run"), profile=True)


def test_a_run_leaves_its_record(finished):
    metrics, record = finished.metrics(), finished.record()
    assert [row["snr_db"] for row in metrics["test"]] == [0, -2, -4, -6, None]
    assert metrics["test"][0]["accuracy"] > 0.95
    assert metrics["test"][0]["file_accuracy"] == 1
    assert (metrics["split"], metrics["parameters"], metrics["resumed_from_step"]) == (
        "bearing",
        2056,
        0,
    )
    assert (record["format_version"], record["data"]["name"]) == (1, "simulated")
    events = EventAccumulator(str(finished.events)).Reload()
    assert [e.step for e in events.Scalars("classifier/validation/loss")] == [20, 40, 60, 80, 100]
    assert list(finished.events.rglob("*.xplane.pb"))


def test_a_moved_run_loads_and_gives_the_tested_model(finished, tmp_path):
    model = psrmoe.load(shutil.copytree(finished.path, tmp_path / "moved"))
    windows = Experiment.prepare(config("baseline:spectrum,demo")).task.test_windows()
    numbers = np.arange(len(windows))
    probabilities = model.probabilities(windows.samples(numbers))
    assert (
        np.mean(probabilities.argmax(1) == windows.labels(numbers))
        == finished.metrics()["test"][-1]["accuracy"]
    )
    assert (model.labels, model.rate_hz, model.window) == (list(simulated.FAULTS), 12_000, 1024)
    np.testing.assert_allclose(
        model.probabilities(windows.samples(numbers[:1])), probabilities[:1], atol=1e-5
    )
    assert model.probabilities(np.empty((0, 1024))).shape == (0, 4)
    with pytest.raises(InputError, match=r"shape \[batch, 1024\]"):
        model.probabilities(np.ones((2, 1000)))


def test_a_used_workdir_is_neither_mixed_nor_overwritten(finished):
    before = contents(finished.path)
    with pytest.raises(InputError, match=r"(?s)different config.*seed: 0 there, 1 now"):
        run(finished.path, {"seed": 1})
    run(finished.path, {"train.checkpoint_every": 7, "psr.delay": 3})  # Neither changes the result.
    assert contents(finished.path) == before


def test_foreign_newer_and_busy_folders_are_refused(finished, tmp_path):
    (tmp_path / "foreign/model").mkdir(parents=True)
    with pytest.raises(InputError, match="would overwrite its model"):
        run(tmp_path / "foreign")
    (tmp_path / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade psrmoe"):
        psrmoe.load(tmp_path)
    with (
        runs.RunFolder(tmp_path / "busy").claim(finished.record()),
        pytest.raises(InputError, match="Another process"),
    ):
        run(tmp_path / "busy")


def test_the_default_workdir_follows_the_data(finished):
    record, data = finished.record(), simulated.load()
    assert runs.default_workdir(runs.describe_run(record["config"], data)) == runs.default_workdir(
        record
    )
    data.examples[0].samples[5] += 1
    assert runs.default_workdir(runs.describe_run(record["config"], data)) != runs.default_workdir(
        record
    )


def test_neither_the_target_snr_nor_the_test_part_reaches_training_or_selection(
    tmp_path, monkeypatch
):
    spec, seen, draw = "baseline:spectrum,rgafnet,demo", set(), Sampler._on_host
    levels = {"noise.train_snr_db": "-4,-6,-8", "noise.clean_share": 0, "data.split": "time"}

    def spy(self, *arguments):
        drawn = draw(self, *arguments)
        seen.update(drawn.snr_db.flat)
        return drawn

    monkeypatch.setattr(Sampler, "_on_host", spy)
    first = run(tmp_path / "a", levels | {"noise.test_snr_db": -10}, spec)
    assert seen == {-4, -6, -8}
    prepared = Experiment.prepare(config(spec, levels))
    for example, start, stop in prepared.task.split.test:
        prepared.task.data.examples[example].samples[start:stop] = np.sin(np.arange(start, stop))
    serve(monkeypatch, prepared.task.data)
    second = run(tmp_path / "b", levels | {"noise.test_snr_db": -20}, spec)
    assert same_weights(first, second)
    assert second.metrics()["test"][-1]["accuracy"] < 0.5 < first.metrics()["test"][-1]["accuracy"]


def test_shuffled_labels_score_near_chance(tmp_path, monkeypatch):
    data = simulated.load()
    pieces = [(e, start) for e in data.examples for start in range(0, 29 * 1024, 1024)]
    labels = np.random.default_rng(0).permutation([e.label for e, _ in pieces])
    examples = tuple(
        dataclasses.replace(
            e, samples=e.samples[at : at + 1024], label=str(label), source=f"{e.name}{at}"
        )
        for (e, at), label in zip(pieces, labels, strict=True)
    )
    serve(monkeypatch, dataclasses.replace(data, examples=examples))
    settings = {
        "data.split": "recording",
        "train.steps": 600,
        "train.validate_every": 600,
        "noise.clean_share": 1,
    }
    folder = run(tmp_path, settings | {"train.learning_rate": 0.03, "train.checkpoint_every": 600})
    # It has learnt its training windows by heart, so a leak would show.
    assert (
        EventAccumulator(str(folder.events)).Reload().Scalars("classifier/train/accuracy")[-1].value
        > 0.8
    )
    assert folder.metrics()["test"][-1]["accuracy"] == pytest.approx(0.25, abs=0.13)


def test_a_nan_stops_the_run_and_keeps_the_last_good_checkpoint(finished, tmp_path, monkeypatch):
    draws = Sampler.draws

    def poisoned(self, count, seeds, stream, steps):
        drawn = draws(self, count, seeds, stream, steps)
        return drawn._replace(windows=drawn.windows * np.nan) if 50 in steps else drawn

    with monkeypatch.context() as patch:
        patch.setattr(Sampler, "draws", poisoned)
        with pytest.raises(DivergedError, match=r"NaN.*checkpoint, of step 40, is kept"):
            run(tmp_path)
    assert saved_step(tmp_path) == 40
    assert same_weights(run(tmp_path), finished)


def test_early_stopping_keeps_the_best_weights(tmp_path, monkeypatch):
    validated, validate = {}, Journal.validate

    def spy(self, stage, weights):
        validated[self.progress.step] = layout.unpack(weights)
        validate(self, stage, weights)

    layout = Experiment.prepare(config("baseline:spectrum,demo")).network.layout

    monkeypatch.setattr(Journal, "validate", spy)
    settings = {"train.learning_rate": 30, "train.steps": 2000, "train.warmup_share": 0.9}
    folder = run(tmp_path, settings | {"train.patience": 2, "noise.train_snr_db": -25})
    (stage,) = folder.metrics()["stages"]
    best = min(scalars(tmp_path, "classifier/validation/loss"), key=lambda event: event.value)
    assert stage["steps"] == stage["best_step"] + 2 * 20 < 2000
    assert (stage["best_step"], stage["validation_loss"]) == (best.step, pytest.approx(best.value))
    kept, name = folder.load_model(), "model/head/kernel"
    assert [n for n, own in validated.items() if np.array_equal(own[name], kept[name])] == [
        best.step
    ]


@pytest.mark.parametrize(
    "settings",
    [
        {"psr.view": "full", "data.window": 160, "model.denoiser": "dncnn"},
        {"psr.view": "resized", "psr.size": 16, "model.denoiser": "none"},
        {"train.dtype": "bfloat16", "train.joint_steps": 20, "model.experts": 4},
    ],
)
def test_other_views_and_precisions_train(tmp_path, settings):
    folder = experiment.run(
        config("paednet:demo", TINY | {"noise.clean_share": 0.8} | settings), tmp_path
    )
    events = EventAccumulator(str(folder.events)).Reload()
    losses = [e.value for e in events.Scalars("classifier/train/loss")]
    assert losses[-1] < min(losses[0], np.log(4))
    assert {value.dtype for value in folder.load_model().values()} == {np.dtype("float32")}
    if experts := settings.get("model.experts"):
        assert folder.internals()["experts"].shape[1:] == (4, experts)


def test_rgafnet_learns_and_its_router_does_not_collapse(tmp_path):
    settings = {
        "data.window": 512,
        "train.steps": 100,
        "train.batch_size": 16,
        "model.test_views": 1,
    }
    row = experiment.run(config("rgafnet:demo", settings), tmp_path).metrics()["test"][0]
    weight = row["diagnostics"]["stable_weight"]
    assert row["accuracy"] > 0.8
    assert 0.2 < weight["mean"] < 0.8
    assert 0.001 < weight["std"] < 0.25  # Each window gets weights of its own.


def test_own_recordings_get_a_window_of_two_shaft_turns(tmp_path):
    for name, seed in ("a", 0), ("b", 1):
        np.save(tmp_path / f"{name}.npy", np.random.default_rng(seed).standard_normal(50_000))
    (tmp_path / "m.csv").write_text("path,label,rate,rpm\na.npy,a,20000,1000\nb.npy,b,40000,1400\n")
    settings = {"data.manifest": tmp_path / "m.csv"}
    assert Experiment.prepare(config("paednet:own", settings)).task.config.data.window == 4096
    chosen = Experiment.prepare(config("paednet:own", settings | {"data.window": 512}))
    assert chosen.task.config.data.window == 512


def test_real_cwru_is_learnt_at_minus_6_db(real_data, tmp_path):
    real_data("cwru")
    folder = run(tmp_path, {"train.steps": 600, "train.validate_every": 200}, "baseline:spectrum")
    assert folder.metrics()["test"][3]["accuracy"] > 0.85
    assert len(folder.record()["data"]["sha256"]) == 10
