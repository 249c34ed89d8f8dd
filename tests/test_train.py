"""`psrmoe.train`, as a program calls it."""

import json
import shutil

import jax
import numpy as np
import pytest
from flax import nnx

import psrmoe
from psrmoe import InputError, Recording, runs
from psrmoe.configs import arguments, rgafnet
from psrmoe.data import arrays, manifest, simulated
from psrmoe.models import code
from psrmoe.runs.setup import Experiment
from psrmoe.training.sampling import Sampler
from tests.helpers import OWN_MODEL, lively_weights, metrics_of

pytestmark = pytest.mark.trains

RIG = simulated.load().examples
RECORDINGS = [Recording(e.samples, 12_000, e.label, e.bearing) for e in RIG]
SHORT = {"train.steps": 60, "noise.test_snr_db": 0, "noise.test_draws": 1}


def train(recordings=RECORDINGS, model="spectrum", workdir=None, **keys):
    overrides = SHORT | {key.replace("__", "."): value for key, value in keys.items()}
    return psrmoe.train("paednet", recordings, model=model, workdir=workdir, overrides=overrides)


def test_arrays_give_the_data_set_that_a_manifest_of_them_gives(tmp_path):
    given = [
        Recording(e.samples.tolist(), np.float32(12_000), i // 4, i // 2) for i, e in enumerate(RIG)
    ]
    for i, e in enumerate(RIG):
        np.save(tmp_path / f"{i}.npy", e.samples)
    rows = "".join(f"{i}.npy,{i // 4},12000,{i // 2}\n" for i in range(len(RIG)))
    (tmp_path / "m.csv").write_text("path,label,rate,bearing\n" + rows)
    assert arrays.load(reversed(given)).digest() == manifest.load(tmp_path / "m.csv").digest()
    assert train(tmp_path / "m.csv").labels == list("0123")


def test_a_workdir_keeps_the_run_and_changes_no_result(tmp_path, capsys):
    config = rgafnet.get_config("own")
    before = config.to_dict(), jax.config.values["jax_compilation_cache_dir"]
    settings = {"model": "spectrum", "overrides": SHORT | {"data.window": 1024}}
    kept = psrmoe.train(config, RECORDINGS, workdir=tmp_path, **settings)
    assert "classifier: 100%" in capsys.readouterr().err
    assert kept.metrics == metrics_of(tmp_path) == psrmoe.load(tmp_path).metrics
    assert kept.metrics["test"] == psrmoe.train("rgafnet", RECORDINGS, **settings).metrics["test"]
    assert runs.RunFolder(tmp_path).record()["config"]["train"]["learning_rate"] == 3e-3
    assert (config.to_dict(), jax.config.values["jax_compilation_cache_dir"]) == before


def test_five_lines_train_on_cwrus_arrays_and_diagnose_a_new_one(real_data):
    folder, files = real_data("cwru") / "cwru", {"inner": 105, "ball": 118, "outer": 130}
    x = {
        k: psrmoe.read_recording(folder / f"{n}.mat", "DE", 12_000).samples
        for k, n in files.items()
    }
    model = train([Recording(x[k][:90_000], 12_000, k) for k in x])
    assert [model.diagnose(x[k][90_000:], 12_000).verdict for k in x] == list(files)


def scaled(factor):
    class Scaled(nnx.Module):
        def __init__(self, classes, window, *, rngs, bins=8):
            self.head, self.bins = nnx.Linear(bins, classes, rngs=rngs), bins

        def __call__(self, windows):
            return self.head(factor * windows[:, : self.bins])

        def loss(self, batch, recipe):
            return ((self.head.bias[...] - 3) ** 2).mean()

    return Scaled


def test_a_class_from_a_notebook_brings_its_loss_and_options(tmp_path):
    keys = {"model__options__bins": 5, "train__learning_rate": 0.3, "train__weight_decay": 0}
    model = train(model=scaled(1), workdir=tmp_path, **keys)
    assert model.weights["model/head/kernel"].shape == (5, 4)
    np.testing.assert_allclose(model.weights["model/head/bias"], 3, atol=0.2)
    assert psrmoe.load(tmp_path, code=scaled(1)).metrics == model.metrics
    with pytest.raises(InputError, match=r"--code=FILE\.py:Scaled"):
        psrmoe.load(tmp_path)
    with pytest.raises(InputError, match="the model's code: Scaled"):
        train(model=scaled(2), workdir=tmp_path, **keys)
    assert code.given(scaled(1))[1].identity == runs.RunFolder(tmp_path).record()["code"]


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    train(model=OWN_MODEL, workdir=(folder := tmp_path_factory.mktemp("source")), train__steps=100)
    return folder


def others(labels):
    rng, faults = np.random.default_rng(5), list(simulated.FAULTS.values())
    return [
        Recording(simulated.simulate(faults[i], 1770, 30_000, rng), 12_000, x)
        for i, x in enumerate(labels)
    ]


@pytest.mark.parametrize("labels", [list(simulated.FAULTS), ["a", "b", "c"]], ids=["same", "new"])
def test_fifteen_steps_from_another_run_beat_fifteen_from_nothing(source, labels):
    warm, cold = (
        train(
            others(labels),
            OWN_MODEL,
            train__steps=15,
            train__init_from=start,
            noise__test_snr_db=-8,
        )
        for start in (source, None)
    )
    assert warm.metrics["test"][0]["accuracy"] > max(
        0.8, cold.metrics["test"][0]["accuracy"] + 0.05
    )
    assert not warm.metrics["leaky"]


def prepared(recordings, start, model=OWN_MODEL, **keys):
    config = arguments.config_of("paednet", model, {"train.init_from": start, **keys}, None, True)
    return Experiment.prepare(config, arrays.load(recordings))


def test_only_the_head_is_new_when_the_classes_differ(source):
    stored = runs.RunFolder(source).load_model()
    for labels, new in (
        (simulated.FAULTS, set()),
        ("abcd", {"model/head/kernel", "model/head/bias"}),
    ):
        experiment = prepared(others(labels), source)
        weights = experiment.network.layout.unpack(experiment.initial_weights())
        assert {k for k in stored if (weights[k] != stored[k]).any()} == {"temperature", *new}


def test_paednet_for_own_recordings_starts_from_the_papers_model(tmp_path):
    theirs = prepared(RECORDINGS, None, "paednet", **{"model.noisy_map": False})
    with (folder := runs.RunFolder(tmp_path)).claim(theirs.record):
        folder.save_model(stored := lively_weights(theirs.network))
    ours = prepared(RECORDINGS, tmp_path, "paednet")
    weights = ours.network.layout.unpack(ours.initial_weights())
    (added,) = weights.keys() - stored.keys()
    assert not weights[added].any()
    assert {k for k in stored if (weights[k] != stored[k]).any()} == {"temperature"}


def test_starting_weights_that_know_the_test_part_are_marked(source):
    assert not prepared(RECORDINGS, source).task.describe()["leaky"]
    assert prepared(RECORDINGS, source, **{"data.split": "time"}).task.describe()["leaky"]


def test_starting_weights_must_fit_and_are_part_of_the_run(source, tmp_path):
    with pytest.raises(InputError, match="holds another model"):
        prepared(RECORDINGS, source, "wdcnn")
    with pytest.raises(InputError, match=r"train\.init_from: .* is not a psrmoe run"):
        prepared(RECORDINGS, tmp_path)
    moved = runs.RunFolder(shutil.copytree(source, tmp_path / "moved"))
    names = [
        runs.default_workdir(prepared(RECORDINGS, x).record) for x in (source, moved.path, None)
    ]
    moved.save_model({name: value + 1 for name, value in moved.load_model().items()})
    assert (
        names[0]
        == names[1]
        not in (names[2], runs.default_workdir(prepared(RECORDINGS, moved.path).record))
    )


def test_a_refit_ships_a_model_of_all_the_data_beside_the_honest_scores(tmp_path, monkeypatch, cli):
    trained_on, draw = [], Sampler.draws

    def spy(self, *arguments):
        trained_on.append(len(self.windows))
        return draw(self, *arguments)

    plain = train(None, data__name="simulated")
    monkeypatch.setattr(Sampler, "draws", spy)
    shipped = train(None, workdir=tmp_path, data__name="simulated", train__refit=True)
    assert shipped.metrics["test"] == plain.metrics["test"]
    assert "before the refit" in shipped.metrics["notes"][-1]
    assert len(set(trained_on)) == 2 and trained_on[-1] > 1.25 * trained_on[0]
    assert (shipped.weights["model/head/kernel"] != plain.weights["model/head/kernel"]).all()
    assert shipped.weights["temperature"] == plain.weights["temperature"]
    assert json.loads(cli("evaluate", tmp_path, "--json").out)["test"] == plain.metrics["test"]
    shutil.rmtree(tmp_path / "model")
    again = train(None, workdir=tmp_path, data__name="simulated", train__refit=True)
    np.testing.assert_equal(again.weights, shipped.weights)


class Broken(scaled(1)):
    def loss(self, batch, recipe):
        return batch.labels


X = RIG[0].samples


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((3,), {}, "config must be a name"),
        (("rgafnet:own",), {}, "needs a manifest"),
        (("rgafnet:cwru", RECORDINGS), {}, "use its `own` variant"),
        (("rgafnet", np.zeros((4, 2048))), {}, "use psrmoe.Classifier"),
        (("rgafnet", [X]), {}, "Recording 0 is a ndarray"),
        (("rgafnet", []), {}, "No recording has a label"),
        (("rgafnet", RECORDINGS[:2]), {}, "only one class"),
        (
            ("rgafnet", [*RECORDINGS, Recording(X[:, None], 1, "a")]),
            {},
            r"16: .*shape \(30000, 1\)",
        ),
        (("rgafnet", [Recording(X * np.nan, 1, "a")]), {}, "sample 0 is empty or not a finite"),
        (("rgafnet", [Recording(X, None, "a")]), {}, "rate must be a positive number"),
        (("rgafnet", [Recording(X, 1, "a", rpm="fast")]), {}, "rpm must be a positive number"),
        (("rgafnet:demo",), {"overrides": {"steps": 5}}, "Did you mean train.steps"),
        (("rgafnet:demo",), {"overrides": {"train.steps": 2.5}}, "must be a whole number"),
        (("rgafnet:demo",), {"overrides": ["train.steps"]}, "overrides must map keys"),
        (("rgafnet:demo",), {"model": "wcdnn"}, "Unknown model 'wcdnn'"),
        (("rgafnet:demo",), {"model": nnx.Linear(1, 1, rngs=nnx.Rngs(0))}, "not an instance"),
        (("rgafnet:demo",), {"model": Broken}, r"test_train.py, line \d+, failed: AttributeError"),
        (("rgafnet:demo",), {"model": Broken, "overrides": {"model.options.x": 1}}, "argument 'x'"),
        (("rgafnet:demo",), {"model": Broken, "overrides": {"model.options.x": len}}, "JSON"),
        (("rgafnet:demo",), {"workdir": 7}, "must be a path"),
    ],
)
def test_bad_arguments_name_the_cause(arguments, options, message):
    with pytest.raises(InputError, match=message):
        psrmoe.train(*arguments, **options)
