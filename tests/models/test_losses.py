"""The values of the losses that are made of several terms."""

import types

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from psrmoe.models.baselines import cyclegan
from psrmoe.models.batch import Batch
from psrmoe.runs.setup import Experiment
from tests.helpers import TINY, config

NOISY, CLEAN = np.random.default_rng(0).random((2, 4, 2, 3), np.float32)
LABELS = np.array([0, 2, 1, 1])
BATCH = Batch(NOISY, CLEAN, LABELS, np.zeros(4), np.eye(3, dtype=np.float32)[LABELS], None)


def test_the_joint_stage_adds_the_error_by_the_pixel_to_the_cross_entropy():
    settings = TINY | {"train.joint_steps": 5, "train.entropy_weight": 0.3}
    stage = Experiment.prepare(config("paednet:demo", settings)).stages()[-1]
    routing = np.array([[0.2, 0.8]] * 4, np.float32)
    classifier = types.SimpleNamespace(features=lambda x, noisy: x, head=lambda x: x.sum(axis=1))
    model = types.SimpleNamespace(
        view=lambda x: x, denoiser=lambda x: (x / 2, [routing]), classifier=classifier
    )
    cross_entropy = -special.log_softmax(NOISY.sum(axis=1) / 2, axis=1)[np.arange(4), LABELS].mean()
    restoration = np.sum((NOISY / 2 - CLEAN) ** 2) / 4 - 0.3 * special.entr([0.2, 0.8]).sum()
    (update,) = stage.updates
    assert (stage.name, stage.steps, update.part) == ("joint", 5, ())
    assert update.loss(model, BATCH)["loss"] == pytest.approx(
        cross_entropy + restoration / 6, rel=1e-5
    )


def test_cyclegans_losses_by_hand():
    generators = {"clean": lambda x: x / 2, "noisy": lambda x: x + 0.25}
    critics = {"clean": lambda x: 3 * x, "noisy": lambda x: -x}
    gan = types.SimpleNamespace(generators=generators, critics=critics, dtype="float32")
    model = types.SimpleNamespace(view=jnp.asarray, denoiser=gan)
    n, c = 2 * NOISY[::2] - 1, 2 * CLEAN[1::2] - 1
    fooling = np.mean((3 * n / 2 - 1) ** 2) + np.mean((-(c + 0.25) - 1) ** 2)
    cycle = np.abs(n / 2 + 0.25 - n).mean() + np.abs((c + 0.25) / 2 - c).mean()
    identity = np.abs(c / 2 - c).mean() + 0.25
    loss = cyclegan.generator_loss(model, BATCH, None)["loss"]
    assert loss == pytest.approx(fooling + 10 * cycle + 5 * identity, rel=1e-5)
    judged = [(3 * c - 1) ** 2, (3 * n / 2) ** 2, (-n - 1) ** 2, (c + 0.25) ** 2]
    loss = cyclegan.critic_loss(model, BATCH, None)["loss"]
    assert loss == pytest.approx(sum(map(np.mean, judged)) / 2, rel=1e-5)
