"""The packed optimisers against Optax's own, which take each parameter apart."""

import jax
import numpy as np
import optax
import pytest

from psrmoe.models import optimizers
from psrmoe.models.layout import Layout
from tests.helpers import on_devices

KERNELS = {"a/kernel": (3, 6, 4), "b/kernel": (3, 3, 3, 4), "c/kernel": (1, 2, 8)}
KERNELS["stem/kernels/0"] = (9, 5)
LAYOUT = Layout({"head/kernel": (6, 3), **KERNELS, "norm/scale": (4,), "moe/cores/0": (1, 9, 1, 2)})
RATE, DECAY = 0.02, 0.1


def reference(name, shape, optimizer):
    if optimizer == "adamw" or name not in KERNELS:
        return optax.adamw(RATE, weight_decay=DECAY), shape
    matrix = int(np.prod(shape[:-1])), shape[-1]
    return optax.chain(
        optax.trace(0.9, nesterov=True),
        optax.contrib.scale_by_muon(ns_steps=3, beta=0, nesterov=False),
        optax.scale(0.2 * np.sqrt(max(matrix))),
        optax.add_decayed_weights(DECAY),
        optax.scale(-3 * RATE),
    ), matrix


@pytest.mark.parametrize(("optimizer", "devices"), [("adamw", 1), ("muon", 1), ("muon", 4)])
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
