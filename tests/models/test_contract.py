"""What every model owes the loop, the evaluation and `load`."""

import dataclasses

import jax
import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.configs.baseline import BASELINES
from psrmoe.models.network import Network
from psrmoe.models.paednet import MapView
from psrmoe.models.registry import MODELS, ModelSpec, check_fits

WINDOWS = np.random.default_rng(0).standard_normal((3, 1100), np.float32)


def test_every_model_has_a_config():
    assert set(MODELS) == {"paednet", "rgafnet", *BASELINES}


@pytest.mark.parametrize("name", MODELS)
def test_probabilities_depend_on_the_window_alone(name):
    network = Network(ModelSpec(name, 5, 1100, standardize=name != "rms", test_views=2))
    weights = network.layout.unpack(network.initial_weights(0))
    predict = jax.jit(lambda weights, x: network.bind(weights)(x))
    together = predict(weights, WINDOWS)
    assert together.shape == (3, 5)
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
        (ModelSpec("wdcnn", 2, 512), "too short for WDCNN"),
        (ModelSpec("paednet", 2, 1024, view=MapView("full")), "full view cannot fit in memory"),
    ],
)
def test_what_cannot_fit_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        check_fits(spec, windows_a_device=32, memory=16 * 10**9)
