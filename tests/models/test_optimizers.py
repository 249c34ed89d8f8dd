"""The packed optimisers against Optax's own, which take each parameter apart."""

import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.models import optimizers, orthogonal
from psrmoe.models.layout import Layout
from tests.helpers import on_devices

KERNELS = {"a/kernel": (3, 6, 4), "b/kernel": (3, 3, 3, 4), "c/kernel": (1, 2, 8)}
KERNELS["stem/kernels/0"] = (9, 5)
LAYOUT = Layout({"head/kernel": (6, 3), **KERNELS, "norm/scale": (4,), "moe/cores/0": (1, 9, 1, 2)})
RATE, DECAY = 0.02, 0.1


def whitened(kernel, xp=np):
    """`[taps, inputs, outputs]`, through the singular values along each of the first two axes."""

    def quintic(s):
        return 3.4445 * s - 4.775 * s**3 + 2.0315 * s**5

    for axis in 0, 1:
        moved = xp.moveaxis(kernel, axis, 0)
        u, s, v = xp.linalg.svd(moved.reshape(len(moved), -1), full_matrices=False)
        s = s / xp.linalg.norm(s)
        scaled = u @ xp.diag(quintic(quintic(s)) ** 2 / s) @ v
        kernel = xp.moveaxis(scaled.reshape(moved.shape), 0, axis)
    return kernel


def reference(name, shape, optimizer):
    momentum, gain = (0.75, 1) if optimizer == "whitened" else (0.9, 3)
    if optimizer == "adamw" or name not in KERNELS:
        return optax.adamw(RATE, momentum, weight_decay=DECAY), shape

    def whiten(matrix, _):
        if optimizer == "whitened" and np.prod(shape[:-2]) > 1:
            return whitened(matrix.reshape(-1, *shape[-2:]), jax.numpy).reshape(matrix.shape)
        return matrix

    matrix = int(np.prod(shape[:-1])), shape[-1]
    return optax.chain(
        optax.trace(momentum, nesterov=True),
        optax.stateless(whiten),
        optax.contrib.scale_by_muon(ns_steps=3, beta=0, nesterov=False),
        optax.scale(0.2 * np.sqrt(max(matrix))),
        optax.add_decayed_weights(DECAY),
        optax.scale(-gain * RATE),
    ), matrix


@pytest.mark.parametrize(
    ("optimizer", "devices"), [("adamw", 1), ("muon", 1), ("muon", 4), ("whitened", 2)]
)
def test_three_steps_match_optax(optimizer, devices):
    start, *gradients = np.random.default_rng(0).standard_normal((4, LAYOUT.size), np.float32)
    ours = optimizers.build(optimizer, optax.constant_schedule(1.0), 0.9, DECAY)

    def train(transformation, weights, gradients, **given):
        state = transformation.init(weights)
        for gradient in gradients:
            change, state = transformation.update(gradient, state, weights, **given)
            weights = weights + change
        return weights

    packed = on_devices(lambda w, _: train(ours, w, gradients, layout=LAYOUT, rate=RATE), devices)
    found = LAYOUT.unpack(packed(start, np.zeros(devices)))
    for name, shape in LAYOUT.shapes.items():
        theirs, matrix = reference(name, shape, optimizer)
        own = [LAYOUT.unpack(x)[name].reshape(matrix) for x in (start, *gradients)]
        expected = jax.jit(train, static_argnums=0)(theirs, own[0], own[1:])
        np.testing.assert_allclose(found[name].reshape(matrix), expected, atol=1e-5, err_msg=name)


@settings(max_examples=6)
@given(st.integers(2, 9), st.integers(1, 12), st.integers(1, 6))
def test_a_kernel_gets_the_same_update_alone_stacked_or_scaled(taps, inputs, outputs):
    rng = np.random.default_rng(0)
    kernel = rng.standard_normal((taps, inputs, outputs), np.float32)
    widest = rng.standard_normal((taps, 2 ** inputs.bit_length() - 1, outputs), np.float32)
    matrix = whitened(kernel.astype(np.float64)).reshape(1, -1, outputs).astype(np.float32)
    with only_for(PLAIN):
        found = jax.jit(orthogonal.orthogonalize)(
            {"own": kernel, "small": 1e-6 * kernel, "zero": 0 * kernel, "wide": widest, "m": matrix}
        )
    for name in "own", "small":
        np.testing.assert_allclose(found[name].ravel(), found["m"].ravel(), atol=2e-4)
    assert not found["zero"].any()
