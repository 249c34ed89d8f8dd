"""The peers do the same work as psrmoe, so that their times can be compared."""

import dataclasses
import json
import os
import subprocess
import sys
import types

import jax
import numpy as np
import optax
import pytest

import psrmoe
from benchmarks import cases, ours, timing
from benchmarks.peers import numpy_maps
from psrmoe.models.network import Network
from psrmoe.serving.model import Model
from psrmoe.training import stages
from tests.helpers import ROOT

WINDOWS = np.random.default_rng(0).standard_normal((4, 2048), np.float32).cumsum(axis=1)
JOBS = {"denoiser": ours.DENOISER_JOB, "densenet": ours.DENSENET_JOB, "rgafnet": ours.RGAFNET_JOB}


@pytest.fixture
def forms():
    torch = pytest.importorskip("torch")
    from benchmarks.peers import forms

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    return forms


def lively_weights(network):
    """Fresh weights give nearly the same output for every window, which would hide a mismatch."""
    rng, vector = np.random.default_rng(0), network.initial_weights(0)
    for name, value in network.layout.unpack(vector).items():
        if name.endswith(("mean", "bias")):
            value += rng.normal(0, 0.1, value.shape)
        elif name.endswith(("var", "scale")):
            value *= rng.uniform(0.5, 1.5, value.shape) * (0.25 if name.endswith("var") else 1)
    return vector


def test_numpy_maps_agree():
    x = WINDOWS[:, :1024]
    np.testing.assert_allclose(
        numpy_maps.similarity_map(x, 7, 20), psrmoe.similarity_map(x, 7, 20), atol=1e-5
    )
    np.testing.assert_allclose(
        numpy_maps.lag_map(x, 7, 20, 16, 128), psrmoe.lag_map(x, 7, 20, 16, 128), atol=1e-5
    )


@pytest.mark.parametrize("spec", [ours.PAEDNET, ours.RGAFNET], ids=lambda spec: spec.name)
def test_predictions_agree(forms, spec):
    network, x = Network(spec), WINDOWS[:, : spec.window]
    weights = network.layout.unpack(lively_weights(network))
    expected = np.log(Model(network, weights, list("0123456789"), 1, {}).probabilities(x))
    assert np.ptp(expected, axis=0).max() > 0.01
    for _, peer in forms.networks(spec, weights):
        np.testing.assert_allclose(
            np.log(forms.predictor(spec, peer.eval(), x, 2)()), expected, atol=2e-4
        )


@pytest.mark.parametrize("name", JOBS)
def test_losses_and_gradients_agree(forms, name):
    job = JOBS[name]
    network = Network(job.spec)
    stage, vector = job.stage(network), lively_weights(network)
    update = dataclasses.replace(stage.updates[0], optimizer=optax.sgd(1.0))
    stage = dataclasses.replace(stage, updates=(update,))
    # The two libraries draw different noise, so there is none.
    draw = job.sampler().draw(8, 0)._replace(snr_db=np.full(8, np.inf, np.float32))
    state, terms = stages.make_step(network, stage)(
        stages.initial_state(network, stage, vector.copy()), draw
    )
    _, expected = next(
        forms.networks(job.spec, network.layout.unpack(vector - jax.device_get(state.weights)))
    )
    for _, peer in forms.networks(job.spec, network.layout.unpack(vector)):
        loss = forms.loss_of(job.spec, peer)[1](*forms.batch_on_device(job, draw))
        loss.backward()
        assert loss.item() == pytest.approx(float(terms["loss"]), rel=1e-3)
        for (key, own), gradient in zip(
            peer.named_parameters(), expected.parameters(), strict=True
        ):
            error = gradient if own.grad is None else own.grad - gradient
            assert error.norm() <= 0.02 * gradient.norm() + 1e-5, key


def test_several_steps_a_dispatch_train():
    job = ours.Job(dataclasses.replace(ours.RGAFNET, name="spectrum"), batch_size=8)
    single, scanned = ours.Step(job)(), ours.Step(job, steps=3)()
    assert scanned["loss"].shape == (3,)
    assert float(scanned["loss"][0]) == pytest.approx(float(single["loss"]), rel=1e-5)


def test_the_ratio_is_against_the_peers_fastest_form(monkeypatch):
    clock = types.SimpleNamespace(now=0.0, sleep=lambda seconds: None)
    clock.perf_counter = lambda: clock.now

    def taking(seconds, compiling=0):
        first = [compiling]
        return lambda: setattr(clock, "now", clock.now + seconds + (first or [0]).pop())

    contest = cases.Contest(taking(2, compiling=50), {"slow": taking(10), "fast": taking(6, 99)})
    monkeypatch.setattr(timing, "time", clock)
    monkeypatch.setitem(cases.CASES, "made up", lambda options: contest)
    row = cases.measure("made up", cases.Options(rounds=1))
    assert (row["ratio"], row["peer"], row["ours_compile_s"], row["peer_compile_s"]) == (
        3,
        "fast",
        50,
        99,
    )


def test_the_benchmark_runs_without_the_libraries_that_only_training_needs(tmp_path):
    absent = "jaxtyping ml_collections tensorflow_datasets "
    absent += "platformdirs tqdm tensorboard pooch matplotlib"
    for name in absent.split():
        (tmp_path / f"{name}.py").write_text("raise ModuleNotFoundError(__name__)")
    command = [
        sys.executable,
        ROOT / "benchmarks/run.py",
        "--case=lag_map",
        "--rounds=1",
        "--json=rows.json",
    ]
    subprocess.run(
        command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": str(tmp_path)}, check=True
    )
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert 0 < row["ours_s"] < 60 and 0 < row["peer_s"] < 60
    assert (row["case"], row["peer"], row["versions"]["jax"]) == (
        "lag_map",
        "NumPy",
        jax.__version__,
    )
