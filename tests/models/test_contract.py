"""What every model owes the loop, the evaluation and `load`."""

import collections
import dataclasses
import functools

import jax
import jax.extend
import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.models.batch import AXIS
from psrmoe.models.network import Network
from psrmoe.models.paednet.sizes import DenoiserSizes, MapView
from psrmoe.models.rgafnet import paths
from psrmoe.models.spec import ModelSpec
from psrmoe.models.table import MODELS
from psrmoe.runs.setup import Experiment
from psrmoe.training import stages
from tests.helpers import OWN_MODEL, ROOT, RUN_ONCE, config, lively_weights

WINDOWS = np.random.default_rng(0).standard_normal((3, 1100), np.float32)
EVERY = [*MODELS, "paednet+ffdnet", "paednet+cyclegan"]


def test_the_docs_give_each_models_fidelity():
    rows = [line.split(" | ") for line in (ROOT / "docs/baselines.md").read_text().splitlines()]
    stated = {row[0].strip("| `"): row[1].lower() for row in rows if len(row) > 2}
    compared = set(MODELS) - {"paednet", "rgafnet", "custom"}
    assert {name: stated.get(name) for name in compared} == {
        n: MODELS[n].fidelity for n in compared
    }


def experiment_of(name, settings, variant="demo"):
    name, _, denoiser = name.partition("+")
    settings |= {"model.denoiser": denoiser} if denoiser else {}
    settings |= {"model.code": OWN_MODEL} if name == "custom" else {}
    return Experiment.prepare(
        config(f"baseline:{name},{variant}", settings | {"data.window": 1100})
    )


def products(jaxpr):
    """The dtype and size of each convolution's and matmul's result, at any depth."""
    for equation in jaxpr.eqns:
        if equation.primitive.name in ("conv_general_dilated", "dot_general"):
            yield str(equation.outvars[0].aval.dtype), equation.outvars[0].aval.size
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from products(inner)


@pytest.mark.parametrize("name", EVERY)
def test_each_stage_computes_in_bfloat16_and_keeps_its_state_in_float32(name):
    settings = {"train.dtype": "bfloat16", "train.joint_steps": int(name == "paednet")}
    experiment = experiment_of(name, settings)
    network, draw = experiment.network, experiment.sampler.draw(4, 0)
    assert len(experiment.stages()) == (3 if name == "paednet" else 1 + ("+" in name))
    for stage in experiment.stages():
        state = stages.initial_state(network, stage, np.zeros(network.layout.size, np.float32))
        trace = jax.make_jaxpr(
            stages.step_function(network, stage), axis_env=[(AXIS, 1)], return_shape=True
        )
        with only_for(PLAIN):  # A CPU's own forms take several times as long to trace.
            jaxpr, (after, terms) = trace(state, draw, 1.0)
        assert (after.weights.shape, after.weights.dtype) == ((network.layout.size,), np.float32)
        assert {leaf.dtype.name for leaf in jax.tree.leaves(after)} == {"float32", "int32"}
        assert (terms["loss"].shape, terms["loss"].dtype) == ((), np.float32)
        sizes = collections.Counter()
        for dtype, size in products(jaxpr.jaxpr):
            sizes[dtype] += size
        # The controls are tiny, and a user's model is given no dtype.
        assert (sizes["bfloat16"] > 10_000) == (name not in ("spectrum", "rms", "custom")), (
            stage.name
        )


@pytest.mark.parametrize("name", EVERY)
def test_probabilities_depend_on_the_window_alone(name):
    network = experiment_of(name, {"model.test_views": 2}).network
    weights = lively_weights(network, gain=2 if name == "cwt_efficientnet" else 1)  # It is deep.

    @functools.partial(jax.jit, compiler_options=RUN_ONCE)
    def both(weights, x):
        predictor = network.bind(weights)
        return predictor(x), jax.nn.softmax(predictor.examine(x, x).logits)

    together, examined = both(weights, WINDOWS)
    np.testing.assert_allclose(examined, together, atol=1e-6)  # What is tested is what is served.
    assert together.shape == (3, 4)
    np.testing.assert_allclose(together.sum(axis=1), 1, rtol=1e-5)
    assert np.abs(together[0] - together[1]).max() > 0
    others = np.stack([WINDOWS[2], 0 * WINDOWS[0], 1e3 * WINDOWS[1] + 50])
    apart = both(weights, others)[0]
    assert np.isfinite(apart).all()
    np.testing.assert_allclose(apart[0], together[2], atol=1e-6)
    if name != "rms":
        np.testing.assert_allclose(apart[2], together[1], atol=1e-5)


@pytest.mark.parametrize(
    ("name", "published"), [("improved_wdcnn", 327.3e3), ("duf_net", 634.6e3), ("rgafnet", 707.6e3)]
)
@pytest.mark.parametrize("path", paths.ADAPTIVE)
def test_parameter_counts_are_the_papers(name, published, path):
    network = Network(ModelSpec(name, 14, 2048, adaptive_path=path))
    assert network.parameters == pytest.approx(published, rel=0.05)


def test_under_paper_the_adaptive_path_is_finer_than_the_stable_one_and_does_not_filter():
    model = experiment_of("rgafnet", {}, "demo,rgafnet,paper").network.abstract.model
    assert model.adaptive.branches.stride < model.stable.branches.stride
    strides = [path.branches.stride * path.pool for path in (model.stable, model.adaptive)]
    assert strides[0] == strides[1]  # The paper's Table 1 gives both one shape after pooling.
    assert {conv.kernel.shape[0] for conv in model.adaptive.interaction.convs} == {3}


@pytest.mark.parametrize("noisy_map", [False, True])
def test_the_noisy_map_reaches_the_classifier_past_a_denoiser_that_loses_everything(noisy_map):
    spec = ModelSpec("paednet", 2, 1100, view=MapView(rows=4, lags=16), noisy_map=noisy_map)
    model = (network := Network(spec)).bind(lively_weights(network)).model
    model.denoiser = jax.numpy.zeros_like
    logits = jax.jit(lambda x: model(x), compiler_options=RUN_ONCE)(WINDOWS)
    assert (np.ptp(logits, axis=0).max() > 1e-4) == noisy_map


def test_paednet_reads_a_long_window_as_the_mean_of_pieces_that_cover_it():
    def logits(x, **keys):
        view = MapView(rows=4, lags=16)
        network = Network(ModelSpec("paednet", 3, x.shape[1], view=view, denoiser=None, **keys))
        weights = lively_weights(network)
        return jax.jit(lambda x: network.bind(weights).logits(x), compiler_options=RUN_ONCE)(x)

    x = np.random.default_rng(0).standard_normal((2, 9000), np.float32).cumsum(axis=1)
    pieces = np.concatenate([x[:, :4096], x[:, 2452:6548], x[:, -4096:]])
    expected = logits(pieces).reshape(3, 2, 3).mean(axis=0)
    np.testing.assert_allclose(logits(x, crop=0.25), expected, atol=1e-5)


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
        spec.check_fits(windows_a_device=31, memory=16 * 10**9)
