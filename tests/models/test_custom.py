"""A researcher's own model, from the example file."""

import dataclasses
import json
import shutil
import sys

import jax
import numpy as np
import optax
import pytest

import psrmoe
from psrmoe import InputError, runs
from psrmoe.runs.setup import Experiment
from psrmoe.training import stages
from tests.helpers import OWN_MODEL, ROOT, config, step_on_devices

SOURCE = (ROOT / "examples/own_model.py").read_text()


def edited(folder, old, new):
    assert old in SOURCE
    (folder / "edited.py").write_text(SOURCE.replace(old, new))
    return f"{folder / 'edited.py'}:TinyCNN"


def prepare(code):
    return Experiment.prepare(config("baseline:custom,demo", {"model.code": code}))


def test_the_example_trains_by_its_sweep_reports_and_loads_only_with_its_code(cli, tmp_path):
    flags = "--seeds=0", "--models=custom", "--config.train.steps=100", "--workdir", tmp_path
    cli("sweep", f"--config={ROOT}/configs/sweep.py:demo", *flags)
    assert "| TinyCNN | your own |" in (tmp_path / "report/report.md").read_text()
    (run,) = (tmp_path / "runs").iterdir()
    assert runs.RunFolder(run).metrics()["test"][0]["accuracy"] > 0.9

    # The path in a stored config is never followed.
    record = json.loads((run / "config.json").read_text())
    (tmp_path / "planted.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')\n{SOURCE}")
    record["config"]["model"]["code"] = f"{tmp_path / 'planted.py'}:TinyCNN"
    moved = shutil.copytree(run, tmp_path / "elsewhere/run")
    (moved / "config.json").write_text(json.dumps(record))
    assert "Name the code again" in cli("evaluate", moved, status=1).err
    cli("report", moved.parent)
    assert not (tmp_path / "ran").exists()

    window = np.random.default_rng(0).standard_normal((1, 1024))
    reworded = psrmoe.load(moved, code=edited(tmp_path, "Optional", "If you like"))
    expected = psrmoe.load(run, code=OWN_MODEL).probabilities(window)
    np.testing.assert_array_equal(reworded.probabilities(window), expected)
    with pytest.raises(InputError, match="does not compute what"):
        psrmoe.load(moved, code=edited(tmp_path, "nnx.relu", "nnx.sigmoid"))


def test_flaxs_norms_give_the_same_step_on_any_number_of_devices(tmp_path):
    bare_array = "Dropout(0.0, rngs=rngs)\n        self.fixed = jax.numpy.ones(2)"
    experiment = prepare(edited(tmp_path, "Dropout(0.1, rngs=rngs)", bare_array))
    network, (stage,) = experiment.network, experiment.stages()
    descent = dataclasses.replace(stage.updates[0], optimizer=optax.sgd(1.0))
    stage = dataclasses.replace(stage, updates=(descent,))
    state, draw = (
        stages.initial_state(network, stage, network.initial_weights(0)),
        experiment.sampler.draw(8, 0),
    )
    one, four = (step_on_devices(network, stage, n)(state, draw)[0] for n in (1, 4))
    np.testing.assert_allclose(four.weights, one.weights, atol=1e-4)
    assert network.layout.unpack(one.weights)["model/norm/mean"].any()
    assert network.layout.unpack(one.weights)["model/fixed"].tolist() == [1, 1]


def test_flaxs_dropout_follows_the_key():
    network = prepare(OWN_MODEL).network
    weights = {name: np.ones(shape, np.float32) for name, shape in network.layout.shapes.items()}

    def mask(seed):
        dropout = network.bind(weights, jax.random.key(seed)).model.dropout
        return np.array(dropout(np.ones(200), deterministic=False) == 0)

    assert (mask(1) == mask(1)).all()
    assert (mask(1) != mask(2)).any()


def test_edited_code_is_another_run(tmp_path):
    first, second = prepare(OWN_MODEL), prepare(edited(tmp_path, "strides=8", "strides=4"))
    folders = {runs.default_workdir(e.record) for e in (first, second)}
    assert len(folders) == 2


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("import jax", "import no_such_module", r"line \d+, failed: ModuleNotFoundError"),
        ("class TinyCNN", "class TinyCNN2", "defines no TinyCNN. Did you mean TinyCNN2"),
        ("Linear(32, classes", "Linear(32, 7", r"shape \(3, 4\), not \(3, 7\)"),
        ("Linear(32,", "Linear(31,", r"edited.py, line \d+, failed: TypeError"),
        ("self.head =", "self.n = jax.numpy.arange(2)\n        self.head =", "model/n is int32"),
    ],
)
def test_a_fault_in_the_code_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        prepare(edited(tmp_path, old, new))


def test_an_edit_of_the_same_length_is_seen_at_once(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    sizes = [
        prepare(edited(tmp_path, "kernel_size=64", f"kernel_size={n}")).network.parameters
        for n in (32, 16)
    ]
    assert sizes[0] - sizes[1] == 16 * 32
