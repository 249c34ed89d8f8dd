import numpy as np
import pytest
from scipy import special, stats

from psrmoe.runs.setup import Experiment
from psrmoe.training.conditions import Condition
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.validation import fit_temperature
from tests.helpers import config


def test_test_noise_depends_on_neither_batch_size_nor_other_levels():
    experiment = Experiment.prepare(config("baseline:spectrum,demo"))
    network, windows = experiment.network, experiment.task.test_windows()
    weights = network.initial_weights(0)

    def confusion(batch_size, levels, seed=0):
        conditions = [Condition("white", snr_db, 3, seed) for snr_db in levels]
        rows = Evaluator(network, batch_size).test(
            weights, experiment.task.data, windows, conditions
        )
        assert np.sum(rows[-1]["confusion"]) == 3 * len(windows) == 3 * rows[-1]["windows"]
        return rows[-1]["confusion"]

    assert confusion(4, [-6]) == confusion(52, [0, -6]) != confusion(4, [-6], seed=1)


def test_calibration_finds_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.standard_normal((5000, 4))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)


def test_a_perfect_validation_does_not_make_the_model_certain():
    labels = np.arange(100) % 4
    logits = 5 * np.eye(4)[labels]
    confidence = special.softmax(logits[0] / fit_temperature(logits, labels)).max()
    assert confidence == pytest.approx(101 / 102, abs=1e-4)


@pytest.mark.parametrize("kind", ["white", "pink", "impulsive"])
def test_each_kind_of_noise_has_its_snr_and_its_character(kind):
    clean = np.random.default_rng(0).normal(5, 3, (70, 1024)).astype(np.float32)
    noise = Condition(kind, -6, 1, 0).apply(clean, np.zeros(70, int)) - clean
    assert np.mean(clean.var(axis=1) / noise.var(axis=1)) == pytest.approx(10**-0.6, rel=0.02)
    power = np.mean(np.abs(np.fft.rfft(noise)) ** 2, axis=0)[2:]
    slope = np.polyfit(np.log(np.arange(2, 513)), np.log(power), 1)[0]
    assert slope == pytest.approx(-(kind == "pink"), abs=0.05)
    assert (stats.kurtosis(noise, axis=1).mean() > 30) == (kind == "impulsive")
