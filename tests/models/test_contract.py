"""What every model owes the loop, the evaluation and `load`."""

import dataclasses

import jax
import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.configs.baseline import BASELINES
from psrmoe.experiment import Experiment
from psrmoe.models.denoiser import DenoiserSizes
from psrmoe.models.network import Network
from psrmoe.models.paednet import MapView
from psrmoe.models.registry import MODELS, ModelSpec, check_fits
from psrmoe.training import parallel, stages
from tests.helpers import OWN_MODEL, ROOT, RUN_ONCE, config, lively_weights

WINDOWS = np.random.default_rng(0).standard_normal((3, 1100), np.float32)
EVERY = [*MODELS, "paednet+ffdnet", "paednet+cyclegan"]


def test_every_model_has_a_config():
    assert set(MODELS) == set(BASELINES)


def test_the_docs_give_each_models_fidelity():
    rows = [line.split(" | ") for line in (ROOT / "docs/baselines.md").read_text().splitlines()]
    stated = {row[0].strip("| `"): row[1].lower() for row in rows if len(row) > 2}
    compared = set(MODELS) - {"paednet", "rgafnet", "custom"}
    assert {name: stated.get(name) for name in compared} == {
        n: MODELS[n].fidelity for n in compared
    }


def experiment_of(name, settings):
    name, _, denoiser = name.partition("+")
    settings |= {"model.denoiser": denoiser} if denoiser else {}
    settings |= {"model.code": OWN_MODEL} if name == "custom" else {}
    return Experiment.prepare(config(f"baseline:{name},demo", settings | {"data.window": 1100}))


@pytest.mark.parametrize("name", EVERY)
def test_each_stage_traces_in_bfloat16_and_keeps_its_state_in_float32(name):
    experiment = experiment_of(name, {"train.dtype": "bfloat16"})
    network, stage = experiment.network, experiment.stages()[0]
    state = stages.initial_state(network, stage, np.zeros(network.layout.size, np.float32))
    step = jax.vmap(stages.step_function(network, stage), (None, 0), axis_name=parallel.AXIS)
    draw = jax.tree.map(lambda x: x[None], experiment.sampler.draw(4, 0))
    after, terms = jax.eval_shape(step, state, draw)
    assert (after.weights.shape, after.weights.dtype) == ((1, network.layout.size), np.float32)
    assert (terms["loss"].shape, terms["loss"].dtype) == ((1,), np.float32)


@pytest.mark.parametrize("name", EVERY)
def test_probabilities_depend_on_the_window_alone(name):
    network = experiment_of(name, {"model.test_views": 2}).network
    weights = lively_weights(network, gain=2 if name == "cwt_efficientnet" else 1)  # It is deep.
    predict = jax.jit(lambda weights, x: network.bind(weights)(x), compiler_options=RUN_ONCE)
    together = predict(weights, WINDOWS)
    assert together.shape == (3, 4)
    np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 0
    others = np.stack([WINDOWS[2], 0 * WINDOWS[0], 1e3 * WINDOWS[1] + 50])
    apart = predict(weights, others)
    assert np.isfinite(apart).all()
    np.testing.assert_allclose(apart[0], together[2], atol=1e-6)
    if name != "rms":
        np.testing.assert_allclose(apart[2], together[1], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "published"), [("improved_wdcnn", 327.3e3), ("duf_net", 634.6e3), ("rgafnet", 707.6e3)]
)
def test_parameter_counts_are_the_papers(name, published):
    assert Network(ModelSpec(name, 14, 2048)).parameters == pytest.approx(published, rel=0.05)


def test_wdcnn_has_the_original_size():
    # The original's 54,310 include 240 convolution biases, which a BatchNorm cancels.
    assert Network(ModelSpec("wdcnn", 10, 2048)).parameters == 54_310 - 240


def test_test_time_views_average_logits_over_shifts_and_signs():
    spec = ModelSpec("wdcnn", 5, 1100)
    single, double = Network(spec), Network(dataclasses.replace(spec, test_views=2))
    weights = single.layout.unpack(single.initial_weights(0))
    logits = jax.jit(lambda x: single.bind(weights).logits(x))
    expected = (logits(WINDOWS) + logits(-np.roll(WINDOWS, 5, axis=1))) / 2
    np.testing.assert_allclose(jax.jit(double.bind(weights).logits)(WINDOWS), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        (ModelSpec("paednet", 2, 100), "too short for the embedding"),
        (ModelSpec("paednet", 2, 135, view=MapView("full")), "too short for the embedding"),
        (ModelSpec("paednet", 2, 1024, denoiser=DenoiserSizes("cyclegan")), "an even number"),
        (ModelSpec("wdcnn", 2, 512), "too short for WDCNN"),
        (ModelSpec("paednet", 2, 1024, view=MapView("full")), "full view cannot fit in memory"),
    ],
)
def test_what_cannot_fit_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        check_fits(spec, windows_a_device=31, memory=16 * 10**9)
