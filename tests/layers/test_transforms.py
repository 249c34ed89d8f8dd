"""The public layers and maps under JAX's transforms, against plain references."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import nnx

import psrmoe
from psrmoe import InputError
from psrmoe.layers import CoPaMoEConv, MPOConv

RNG = np.random.default_rng(0)


def plain_map(x):
    states = jnp.stack([x[j * 2 : j * 2 + 24] for j in range(4)], axis=1)
    units = states / jnp.linalg.norm(states, axis=1, keepdims=True)
    return (units @ units.T + 1) / 2


def plain_lags(x):
    full = plain_map(x)
    return jnp.array(
        [[jnp.diagonal(full, k)[r : r + 12].mean() for k in range(4)] for r in (0, 12)]
    )


MAPS = {
    "full": (lambda x: psrmoe.similarity_map(x, 2, 4), plain_map),
    "lag": (lambda x: psrmoe.lag_map(x, 2, 4, 2, 4), plain_lags),
}


def derivatives(function):
    def both(x, direction):
        gradient = jax.grad(lambda x: jnp.sin(function(x)).sum())(x)
        return gradient, jax.jvp(function, (x,), (direction,))[1]

    return jax.jit(jax.vmap(both))


@pytest.mark.parametrize("name", MAPS)
def test_a_maps_derivatives_are_right_in_any_unit_and_finite_on_silence(name):
    ours, plain = map(derivatives, MAPS[name])
    x, direction = RNG.standard_normal((2, 3, 30), np.float32)
    for unit in 1, 1e-20, 1e20:
        gradient, change = ours(unit * x, unit * direction)
        np.testing.assert_allclose(unit * gradient, plain(x, direction)[0], atol=1e-4)
        np.testing.assert_allclose(change, plain(x, direction)[1], atol=1e-5)
    x[0], x[1, :20], x[2, 5:] = 0, 0, 1e-15
    assert all(np.isfinite(part).all() for part in ours(x, direction))


@pytest.mark.parametrize("layer", [MPOConv, CoPaMoEConv])
@pytest.mark.parametrize(("size", "space"), [((3, 3), (4, 5)), ((5,), (9,))])
def test_a_layers_derivatives_agree_in_both_modes_and_are_finite_on_silence(layer, size, space):
    own, fast = (layer(3, 4, size, reverse_only=x, rngs=nnx.Rngs(0)) for x in (False, True))
    x, direction = RNG.standard_normal((2, 2, 1, *space, 3), np.float32)
    x[1] = 0
    gradient, change = derivatives(own)(x, direction)
    assert change.shape == (2, 1, *space, 4) and np.isfinite(gradient).all() and gradient[1].any()
    expected, y = jax.jit(jax.grad(lambda x: (jnp.sin(y := fast(x)).sum(), y), has_aux=True))(x[0])
    np.testing.assert_allclose(gradient[0], expected, atol=1e-5)
    assert float(np.sum(np.cos(y) * change[0])) == pytest.approx(
        float(np.sum(expected * direction[0])), abs=1e-4
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: psrmoe.similarity_map(np.ones((500, 1)), 2, 4), r"\(500, 1\), and its last axis"),
        (lambda: psrmoe.lag_map(np.ones(500), 2.5, 4, 2, 4), "delay must be a whole number"),
        (lambda: psrmoe.similarity_map("pump.wav", 2, 4), "real samples"),
        (lambda: MPOConv(3, 4, (2, 2), rngs=nnx.Rngs(0)), "one or two odd sizes"),
        (lambda: CoPaMoEConv(3, experts=1, rngs=nnx.Rngs(0)), "active_experts must be"),
        (lambda: CoPaMoEConv(3, rngs=nnx.Rngs(0))(np.ones((1, 3, 8, 8))), "channels last"),
    ],
)
def test_bad_arguments_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
