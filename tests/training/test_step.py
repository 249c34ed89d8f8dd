import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import nnx

from psrmoe.models import losses
from psrmoe.models.batch import AXIS, gather
from psrmoe.models.recipe import inverse_frequency
from psrmoe.models.rgafnet.model import route_balance
from psrmoe.runs.setup import Experiment
from psrmoe.training import stages
from psrmoe.training.batches import build_batch
from tests.helpers import TINY, config, on_devices, step_on_devices

RGAFNET = {
    "data.window": 256,
    "train.batch_size": 16,
    "train.mixup": 2,
    "train.route_balance_weight": 20,
}
CASES = {
    "denoiser": ("paednet:demo", TINY, 0),
    "classifier": ("paednet:demo", TINY, 1),
    "rgafnet": ("rgafnet:demo", RGAFNET | {"train.stable_share": 0.9}, 0),
}


def prepare(spec, settings, number):
    """A stage under plain gradient descent. Adam would hide a gradient of the wrong size."""
    experiment = Experiment.prepare(config(spec, settings))
    stage = experiment.stages()[number]
    stage = dataclasses.replace(
        stage, updates=(dataclasses.replace(stage.updates[0], optimizer=optax.sgd(1.0)),)
    )
    draw = experiment.sampler.draw(experiment.task.config.train.batch_size, 0)
    return experiment.network, stage, draw


@pytest.mark.parametrize("case", CASES)
def test_a_step_on_four_devices_matches_the_step_on_one(case):
    network, stage, draw = prepare(*CASES[case])
    state = jax.device_get(stages.initial_state(network, stage, network.initial_weights(0)))
    steps = (step_on_devices(network, stage, n) for n in (1, 4))
    (one, one_terms), (four, four_terms) = (step(state, draw) for step in steps)
    for name, term in one_terms.items():
        np.testing.assert_allclose(four_terms[name], term, rtol=1e-4, err_msg=name)
    learning = network.layout_of(stage.updates[0].filter, nnx.Any(nnx.Param, nnx.BatchStat)).shapes
    changes = (network.layout.unpack(after.weights - state.weights) for after in (one, four))
    for (name, expected), change in zip(next(changes).items(), next(changes).values(), strict=True):
        np.testing.assert_allclose(
            change, expected, atol=1e-5 + 2e-3 * np.abs(expected).max(), err_msg=name
        )
        # The part that learns does so everywhere, and the rest is frozen, statistics and all.
        assert expected.any() == (name in learning), name


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("case", CASES)
def test_each_step_lowers_for_accelerators_without_the_cpus_loops(case, platform):
    spec, settings, number = CASES[case]
    experiment = Experiment.prepare(config(spec, settings))
    network, stage, draw = (
        experiment.network,
        experiment.stages()[number],
        experiment.sampler.draw(8),
    )
    state = stages.initial_state(network, stage, np.zeros(network.layout.size, np.float32))
    step = jax.vmap(stages.step_function(network, stage), (None, 0, None), axis_name=AXIS)
    exported = jax.export.export(jax.jit(step), platforms=[platform])(
        state, jax.tree.map(lambda x: x[None], draw), 1e-3
    )
    # A GPU gets matmuls in place of every convolution.
    assert ("stablehlo.convolution" in exported.mlir_module()) == (platform == "tpu")
    assert "stablehlo.while" not in exported.mlir_module()


def test_mixup_mixes_windows_and_labels_alike_across_devices():
    _, stage, draw = prepare(*CASES["rgafnet"])
    draw = draw._replace(snr_db=np.full(16, np.inf, np.float32))

    def mixed(_, draw):
        return jax.tree.map(gather, build_batch(draw, 4, lambda x: x, stage.augmentation))

    batch = on_devices(mixed, 4)(None, draw)
    moved = np.array(
        [s * np.roll(w, k) for w, k, s in zip(draw.windows, draw.shift, draw.sign, strict=True)]
    )
    share = draw.own_share[:, None]
    for ours, own in (batch.noisy, moved), (batch.target, np.eye(4)[draw.label]):
        np.testing.assert_allclose(
            ours, share * own + (1 - share) * np.roll(own, -1, axis=0), atol=1e-6
        )


def test_losses_by_hand():
    logits, target = jnp.log(jnp.array([[0.25, 0.75]])), jnp.array([[1.0, 0]])
    assert losses.cross_entropy(logits, target, jnp.array([3.0, 1]))[0] == pytest.approx(
        3 * np.log(4)
    )
    assert losses.entropy(jnp.array([[0.5, 0.5], [1, 0]])) == pytest.approx(np.log(2) / 2)
    assert losses.squared_error(jnp.full((1, 2, 3), 2.0), jnp.zeros((1, 2, 3)))[0] == 24
    assert inverse_frequency(np.array([90, 10])) == pytest.approx((5 / 9, 5))
    weights = np.array([[1, 0], [1, 0], [0, 1], [1, 0]], np.float32)
    assert on_devices(lambda _, w: route_balance(w, 0.5), 4)(None, weights) == 0.25**2


def test_the_average_spans_about_the_last_tenth_of_the_steps():
    network, stage, draw = prepare("baseline:spectrum,demo", {}, 0)
    step = step_on_devices(network, stage, 1)
    state = stages.initial_state(network, stage, network.initial_weights(0))
    first = step(state, draw)[0]
    np.testing.assert_allclose(
        first.average, first.weights, atol=1e-6
    )  # The start has no part in it.
    later = step(first._replace(steps=np.int32(90)), draw)[0]
    assert later.steps == 91 and np.abs(later.weights - first.weights).max() > 0.01
    np.testing.assert_allclose(later.average, 0.9 * first.average + 0.1 * later.weights, atol=1e-6)
