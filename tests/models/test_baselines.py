"""The comparison models' own layers and losses, against plain references."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from jax import lax
from scipy import special

from psrmoe.layers.basic import Dropout
from psrmoe.models.baselines import blocks, cwt_efficientnet, darm
from psrmoe.models.batch import AXIS, Augmentation, gather
from psrmoe.models.paednet.sizes import DenoiserSizes
from psrmoe.models.table import DENOISERS
from psrmoe.runs.setup import Experiment
from psrmoe.training.batches import build_batch
from tests.helpers import TINY, config, on_devices

RNG = np.random.default_rng(0)


def normal(*shape):
    return RNG.standard_normal(shape, np.float32)


@pytest.mark.parametrize(
    ("taps", "stride", "size"), [(3, 1, (4, 5)), (5, 2, (7, 4)), (5, 1, (1, 2))]
)
def test_depthwise_is_a_grouped_convolution(taps, stride, size):
    layer, x = cwt_efficientnet.Depthwise(taps, 3, stride, rngs=nnx.Rngs(0)), normal(2, *size, 3)
    expected = lax.conv_general_dilated(
        x,
        layer.kernel[...][:, :, None],
        (stride, stride),
        [(taps // 2, taps // 2)] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=3,
    )
    np.testing.assert_allclose(nnx.jit(type(layer).__call__)(layer, x), expected, atol=1e-5)


def test_the_scalogram_finds_a_tone_and_gives_white_noise_1():
    tone = np.sin(np.pi * 20.5 / 64 * np.arange(4096, dtype=np.float32))
    images = jax.jit(cwt_efficientnet.scalogram)(np.stack([tone, normal(4096)]))
    assert (np.argmax(images[0], axis=-1) == 20).all()
    assert np.mean(images[1] ** 2) == pytest.approx(1, abs=0.08)


def test_the_lstm_matches_its_equations():
    lstm, x = blocks.LSTM(3, 2, rngs=nnx.Rngs(0)), normal(4, 5, 3)
    hidden = cell = np.zeros((4, 2))
    for t in range(5):
        gates = x[:, t] @ np.array(lstm.inputs.kernel[...]) + hidden @ np.array(lstm.recurrent[...])
        f, i, o, g = np.split(gates, 4, axis=1)
        cell = special.expit(f + 1) * cell + special.expit(i) * np.tanh(g)
        hidden = special.expit(o) * np.tanh(cell)
    np.testing.assert_allclose(lstm(jnp.asarray(x))[:, -1], hidden, atol=1e-6)


def test_a_half_open_gate_shrinks_by_half_the_mean_size():
    layer = blocks.SoftThreshold(1, rngs=nnx.Rngs(0))
    layer.output.kernel[...] *= 0
    shrunk = nnx.jit(type(layer).__call__)(layer, jnp.array([[[4.0], [-3], [0.5], [-0.5]]]))
    np.testing.assert_allclose(shrunk.ravel(), [3, -2, 0, 0])


def test_dropout_draws_the_same_masks_on_any_number_of_devices():
    draw = Experiment.prepare(config("paednet:demo", TINY)).sampler.draw(8, 0)

    def dropped(_, draw):
        batch, dropout = build_batch(draw, 4, lambda x: x, Augmentation()), Dropout(0.25)
        dropout.window_keys = batch.key
        return gather(dropout(jnp.ones_like(batch.noisy)))

    one, four = (on_devices(dropped, count)(None, draw) for count in (1, 4))
    np.testing.assert_array_equal(one, four)
    assert (np.mean(one == 0), one.mean()) == pytest.approx((0.25, 1), abs=0.04)
    assert (one[0] != one[1]).any()


@pytest.mark.parametrize("devices", [1, 4])
def test_darms_contrast_and_its_gradient_span_the_global_batch(devices):
    x, label = normal(8, 3), np.array([0, 0, 0, 1, 1, 2, 2, 0], np.int32)
    snr_db = np.array([0, 0, -2, 0, 0, np.inf, -2, np.inf], np.float32)  # Class 1 has no positive.
    x[3] = x[4]  # A distance of zero must not give a NaN.

    def plain(scale):
        distance, terms = np.linalg.norm((x[:, None] - x[None]).astype(float) * scale, axis=-1), []
        for i in range(8):
            if (positive := (label == label[i]) & (snr_db != snr_db[i])).any():
                everyone = special.logsumexp(-np.delete(distance[i], i))
                terms.append(np.mean(distance[i, positive] + everyone))
        return np.mean(terms)

    def ours(scale, batch):
        loss = jax.value_and_grad(lambda s: darm.cross_domain_contrast(s * batch[0], *batch[1:]))
        return lax.pmean(loss(scale), AXIS)

    value, slope = on_devices(ours, devices)(1.0, (x, label, snr_db))
    assert (value, slope) == pytest.approx(
        (plain(1), (plain(1.001) - plain(0.999)) / 0.002), rel=1e-3
    )


def test_darms_crowding_by_hand():
    crowding = darm.prototype_crowding(jnp.array([[0.0, 0], [3, 4]]))
    assert crowding == pytest.approx(np.log1p(np.exp(-5)), rel=1e-4)


def test_the_denoisers_cost_about_the_same_and_keep_an_odd_size():
    flops = {}
    for kind in "dncnn", "ffdnet", "cyclegan":
        denoiser = nnx.eval_shape(
            lambda k=kind: DENOISERS[k].load()(DenoiserSizes(k), rngs=nnx.Rngs(0))
        )
        graph, state = nnx.split(denoiser)
        restore = jax.jit(lambda state, maps, graph=graph: nnx.merge(graph, state)(maps)[0])
        flops[kind] = restore.lower(state, normal(2, 16, 128)).cost_analysis()["flops"]
        assert restore.eval_shape(state, normal(2, 7, 13)).shape == (2, 7, 13)
    assert max(flops.values()) < 1.3 * min(flops.values())


def test_cyclegans_two_updates_share_its_weights_between_them():
    experiment = Experiment.prepare(config("paednet:demo", TINY | {"model.denoiser": "cyclegan"}))
    network, updates = experiment.network, experiment.stages()[0].updates
    generators, critics = (set(network.layout_of(update.filter).shapes) for update in updates)
    assert generators and critics and not generators & critics
    assert generators | critics == {name for name in network.layout.shapes if "denoiser" in name}
