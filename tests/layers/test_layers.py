import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from scipy import signal

from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.layers import conv, conv_gpu, norm, pooling
from psrmoe.layers.basic import WideConv


def arrays(*shapes):
    rng = np.random.default_rng(0)
    return [jnp.asarray(rng.standard_normal(shape, np.float32)) for shape in shapes]


def assert_same_value_and_gradients(fast, plain, *inputs):
    def both(function):
        def run(*inputs):
            y, pullback = jax.vjp(function, *inputs)
            return y, *pullback(jnp.cos(jnp.arange(y.size)).reshape(y.shape))

        return jax.jit(run)(*inputs)

    for ours, expected in zip(both(fast), both(plain), strict=True):
        np.testing.assert_allclose(ours, expected, atol=2e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    "shapes",
    [
        *(
            ((2, 5, 7, i), (3, 3, i, o))
            for i, o in [(1, 4), (4, 1), (1, 1), (4, 4), (20, 3), (3, 20)]
        ),
        ((2, 1, 2, 4), (3, 3, 4, 4)),
        ((2, 6, 9, 2), (3, 5, 2, 3)),
        ((2, 6, 9, 5), (3, 5, 5, 2)),
        ((1, 5, 7, 4), (3, 3, 4, 4)),
        ((2, 32, 3), (33, 3, 2)),
        ((2, 16, 2), (65, 2, 2)),
        ((2, 301, 3), (33, 3, 2)),
    ],
)
def test_convolve_matches_xla(shapes):
    assert_same_value_and_gradients(conv.convolve, conv.plain_convolve, *arrays(*shapes))


@pytest.mark.parametrize("batch", [1, 3])
def test_convolve_mix_matches_xla(batch):
    inputs = arrays((batch, 5, 6, 4), (batch, 3), (3, 3, 3, 4, 4))
    assert_same_value_and_gradients(conv.convolve_mix, conv_gpu.mix_grouped, *inputs)


@pytest.mark.parametrize("name", conv_gpu.MIX_FORMS)
def test_each_gpu_form_of_the_mix_is_the_gated_sum_of_the_experts(name):
    def plain(x, gates, experts):
        each = jnp.stack([conv.plain_convolve(x, kernel) for kernel in experts])
        return jnp.einsum("be,ebhwo->bhwo", gates, each)

    with only_for("gpu"), conv_gpu.mix_form(name):
        inputs = arrays((2, 5, 6, 4), (2, 3), (3, 3, 5, 4, 2))
        assert_same_value_and_gradients(conv.convolve_mix, plain, *inputs)


@pytest.mark.parametrize(
    "shapes",
    [
        [(2, 5, 6, 4), (3, 5, 4, 2)],
        [(2, 1, 6, 1), (3, 3, 1, 4)],
        [(2, 9, 3), (5, 3, 2)],
        [(2, 40, 2), (33, 2, 2)],
    ],
)
def test_the_gpus_convolutions_match_xla(shapes):
    with only_for("gpu"):
        assert_same_value_and_gradients(conv.convolve, conv.plain_convolve, *arrays(*shapes))


@pytest.mark.parametrize(("samples", "width", "stride"), [(64, 16, 8), (70, 33, 4), (39, 5, 5)])
def test_the_gpus_wide_convolution_matches_xla(samples, width, stride):
    def on(backend):
        def form(x, kernel):
            with only_for(backend):
                return conv.convolve_wide(x, kernel, stride)

        return form

    assert_same_value_and_gradients(on("gpu"), on(PLAIN), *arrays((2, samples), (width, 3)))


@pytest.mark.parametrize("stride", [8, 32])
def test_wide_branches_are_centred_correlations(stride):
    layer, (x,) = WideConv((64, 32, 16), 1, stride, rngs=nnx.Rngs(0)), arrays((1, 256))
    for i, kernel in enumerate(layer.kernels):
        full = signal.correlate(np.pad(x[0], 64), kernel[...][:, 0], "valid")
        first = 64 - (kernel.shape[0] - stride) // 2
        np.testing.assert_allclose(
            layer(x)[0, :, i], full[first::stride][: 256 // stride], atol=1e-5
        )


@pytest.mark.parametrize("training", [True, False])
def test_batch_norm_matches_flax(training):
    def through(make):
        def apply(x, scale, bias):
            layer = make()
            layer.scale[...], layer.bias[...] = scale, bias
            layer(x + 1)
            if not training:
                layer.eval()
                # The running statistics are constants, whichever batch they came from.
                nnx.update(layer, jax.lax.stop_gradient(nnx.state(layer, nnx.BatchStat)))
            return layer(2 * x + 3)

        return apply

    assert_same_value_and_gradients(
        through(lambda: norm.BatchNorm(3)),
        through(lambda: nnx.BatchNorm(3, momentum=0.9, rngs=nnx.Rngs(0))),
        *arrays((4, 6, 3), (3,), (3,)),
    )


@pytest.mark.parametrize("size", [2, 4])
def test_max_pool_matches_flax_also_on_ties(size):
    x = jnp.round(arrays((2, 19, 3))[0])
    assert_same_value_and_gradients(
        lambda x: pooling.max_pool(x, size), lambda x: nnx.max_pool(x, (size,), (size,)), x
    )


def test_average_pool_matches_flax():
    plain = lambda x: nnx.avg_pool(x, (2, 2), (2, 2))  # noqa: E731
    assert_same_value_and_gradients(pooling.average_pool, plain, *arrays((2, 5, 8, 3)))
