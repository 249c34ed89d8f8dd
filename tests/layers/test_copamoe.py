import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx
from hypothesis import example, given
from hypothesis import strategies as st

from psrmoe.layers import mpo
from psrmoe.layers.conv import plain_convolve
from psrmoe.layers.copamoe import CoPaMoEConv, top_k_gates
from psrmoe.models.paednet.denoiser import DnCNN
from psrmoe.models.paednet.sizes import DenoiserSizes

X = jnp.asarray(np.random.default_rng(0).standard_normal((5, 6, 8, 6), np.float32))
X += 3 * X[:, :1, :1]  # So that the windows' means differ, and with them their routes.


def by_the_paper(layer, x):
    """Eq. 30, 31, 33 and 34: convolve by every expert, then sum the two likeliest."""
    p = jax.nn.softmax(layer.router(x.mean(axis=(1, 2))))
    y = 0
    for i in range(3):
        a, b, c = (
            t[...] + d[...][i] for t, d in zip(layer.shared.cores, layer.perturbations, strict=True)
        )
        kernel = jnp.einsum("atjd,dkle,emnf->tkmjln", a, b, c).reshape(3, 3, 6, 6)
        gate = jnp.where(p.argmin(axis=1) == i, 0, p[:, i])
        y += gate[:, None, None, None] * plain_convolve(x, kernel)
    return y


@pytest.mark.parametrize("reverse_only", [True, False])
def test_the_fast_layer_matches_eq_33_34_in_value_and_gradient(reverse_only):
    graph, state = nnx.split(CoPaMoEConv(6, reverse_only=reverse_only, rngs=nnx.Rngs(0)))

    def evaluate(apply):
        def loss(state, x):
            y = apply(nnx.merge(graph, state), x)
            return jnp.sum(jnp.sin(y)), y

        return jax.tree.leaves(jax.jit(jax.grad(loss, (0, 1), has_aux=True))(state, X))

    for fast, plain in zip(
        evaluate(lambda layer, x: layer(x)), evaluate(by_the_paper), strict=True
    ):
        assert np.abs(plain).max() > 0
        np.testing.assert_allclose(fast, plain, atol=1e-4 * np.abs(plain).max())


@given(st.lists(st.sampled_from([0.1, 0.2, 0.3, 0.7]), min_size=3, max_size=3))
@example([0.3, 0.3, 0.3])
def test_exactly_two_experts_are_active_even_on_ties(probabilities):
    gates = np.array(top_k_gates(jnp.array([probabilities]), 2)[0])
    np.testing.assert_allclose(np.sort(gates), [0, *sorted(probabilities)[1:]], rtol=1e-6)


@pytest.mark.parametrize("perturbation", [True, False])
def test_experts_differ_only_by_their_perturbations(perturbation):
    kernels = CoPaMoEConv(6, perturbation=perturbation, rngs=nnx.Rngs(0)).expert_kernels()
    assert (np.abs(kernels[0] - kernels[1]).max() > 1e-3) == perturbation


@pytest.mark.parametrize("channels", [7, 16, 24])
def test_cores_start_at_the_kernel_variance(channels):
    shapes, rng = mpo.core_shapes(9, channels, 16), np.random.default_rng(0)
    deviation = mpo.core_variance(shapes, 0.02) ** 0.5
    kernels = mpo.contract([rng.normal(0, deviation, (300, *shape)) for shape in shapes])
    assert kernels.shape == (300, 9 * channels, channels)
    assert float(kernels.var()) == pytest.approx(0.02, rel=0.2)


@pytest.mark.parametrize(
    ("switches", "routers"), [({}, 4), ({"static_conv": True}, 0), ({"kind": "dncnn"}, 0)]
)
def test_the_denoiser_subtracts_its_residual(switches, routers):
    denoiser = DnCNN(DenoiserSizes(channels=6, **switches), rngs=nnx.Rngs(0))
    restore = nnx.jit(lambda denoiser: denoiser(X[..., 0]))
    restored, routing = restore(denoiser)
    assert len(routing) == routers
    assert np.abs(restored - X[..., 0]).max() > 1e-3
    denoiser.last.kernel[...] *= 0
    np.testing.assert_array_equal(restore(denoiser)[0], X[..., 0])
