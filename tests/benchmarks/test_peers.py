"""The peers do the same work as psrmoe, so that their times can be compared."""

import dataclasses
import functools
import json
import subprocess
import sys
import types

import jax
import numpy as np
import optax
import pytest
from flax import nnx

import psrmoe
from benchmarks import cases, jobs, ours, timing
from benchmarks.peers import numpy_maps
from psrmoe.configs.keys import flatten
from psrmoe.configs.paednet import QUICK
from psrmoe.training import stages
from tests.helpers import ROOT, config, on_devices

WINDOWS = np.random.default_rng(0).standard_normal((4, 2048), np.float32).cumsum(axis=1)
JOBS = {"denoiser": jobs.DENOISER, "classifier": jobs.PAEDNET, "rgafnet": jobs.RGAFNET}
JOBS["quick"] = jobs.PAEDNET.but(**QUICK)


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


@pytest.mark.parametrize(("job", "spec"), [(jobs.PAEDNET, "paednet"), (jobs.RGAFNET, "rgafnet")])
def test_the_jobs_are_the_shipped_defaults(job, spec):
    shipped = {key.rpartition(".")[2]: value for key, value in flatten(config(spec)).items()}
    own = {name: value for name, value in dataclasses.asdict(job).items() if name in shipped}
    assert len(own) > 15 and own == {name: shipped[name] for name in own}


@pytest.mark.parametrize("job", [jobs.PAEDNET, jobs.RGAFNET], ids=lambda job: job.model)
def test_predictions_agree(forms, job):
    setup, x = ours.Setup(job), WINDOWS[:, : job.window]
    model = setup.model(lively_weights(setup.network))
    expected = np.log(model.probabilities(x))
    assert np.ptp(expected, axis=0).max() > 0.01
    for layout in forms.training.layouts(job):
        peer = forms.with_weights(job, layout, model.weights).eval()
        predict = forms.predictor(functools.partial(forms.training.logits, job, peer), x, 2)
        np.testing.assert_allclose(np.log(predict()), expected, atol=2e-4)


@pytest.mark.parametrize("name", JOBS)
def test_losses_and_steps_agree(forms, name):
    import torch

    setup = ours.Setup(job := JOBS[name].but(warmup_share=0))
    network, vector = setup.network, lively_weights(setup.network)
    # The two libraries draw different noise, so there is none.
    draw = setup.sampler.draw(8)._replace(snr_db=np.full(8, np.inf, np.float32))
    step = stages.step_function(network, setup.stage)
    state = stages.initial_state(network, setup.stage, vector)
    state, terms = on_devices(lambda *given: step(*given, job.learning_rate), 2)(state, draw)
    momentum = network.layout_of(nnx.Param, setup.stage.updates[0].filter).unpack(
        optax.tree.get(state.optimizers, "mu")
    )
    layouts, unpack = forms.training.layouts(job), network.layout.unpack
    share = 0.25 if job.optimizer == "whitened" else 0.1  # Of the gradient, in the momentum
    gradients, after = (
        forms.with_weights(job, layouts[0], own).parameters()
        for own in (
            unpack(0 * vector) | {k: x / share for k, x in momentum.items()},
            unpack(state.weights),
        )
    )
    expected = [*zip(gradients, after, strict=True)]
    given = draw.windows, draw.label.astype(int), draw.snr_db, draw.shift, draw.sign, draw.own_share
    for layout in layouts:
        peer = forms.with_weights(job, layout, unpack(vector))
        optimizer = forms.training.Optimizer(forms.training.learning_part(job, peer), job, 9, False)
        loss = forms.training.loss(job, peer, *(torch.tensor(x).to(forms.DEVICE) for x in given))
        loss.backward()
        assert loss.item() == pytest.approx(float(terms["loss"]), rel=1e-3)
        for (key, own), (gradient, _) in zip(peer.named_parameters(), expected, strict=True):
            error = gradient if own.grad is None else own.grad - gradient
            assert error.norm() <= 0.02 * gradient.norm() + 1e-5, key
        before = [own.detach().clone() for own in peer.parameters()]
        optimizer.step()
        for (key, own), start, (_, end) in zip(
            peer.named_parameters(), before, expected, strict=True
        ):
            if (
                key.endswith("weight") and own.ndim == 4
            ):  # Muon's. Adam's first step is only a sign.
                assert (own - end).norm() <= 0.05 * (end - start).norm(), key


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


def test_the_benchmark_runs_without_the_libraries_that_only_training_needs(
    tmp_path, core_libraries_only
):
    command = [
        sys.executable,
        ROOT / "benchmarks/run.py",
        "--case=lag_map",
        "--rounds=1",
        "--json=rows.json",
    ]
    subprocess.run(command, cwd=tmp_path, env=core_libraries_only, check=True)
    (row,) = json.loads((tmp_path / "rows.json").read_text())
    assert 0 < row["ours_s"] < 60 and 0 < row["peer_s"] < 60
    assert (row["case"], row["peer"], row["versions"]["jax"]) == (
        "lag_map",
        "NumPy",
        jax.__version__,
    )
