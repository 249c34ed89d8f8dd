"""The mix of noises, and a user's own background recordings."""

import json

import jax
import numpy as np
import pytest
import soundfile
from scipy import signal, stats

import psrmoe
from psrmoe import InputError, edge
from psrmoe.configs import keys, loading
from psrmoe.data import simulated
from psrmoe.data.background import Background
from psrmoe.dsp import noise
from psrmoe.studies import plans
from psrmoe.training.conditions import Condition

KEYS = jax.random.split(jax.random.key(0), 400)


def draws(*kinds, background=None, samples=1000):
    return np.array(jax.jit(jax.vmap(lambda k: noise.Noise(kinds, background)(k, samples)))(KEYS))


def hall(seed, samples=30_000):
    ringing = signal.butter(2, (900, 1300), "bandpass", fs=12_000)
    return signal.lfilter(*ringing, np.random.default_rng(seed).normal(0, 0.3, samples))


def test_the_config_offers_every_kind():
    assert tuple(noise.NOISES) == keys.KEYS["noise.train_kinds"].choices


@pytest.mark.parametrize(
    ("spec", "count"),
    [("paednet", 1), ("rgafnet:cwru", 1), ("paednet:own,paper", 1), ("rgafnet:own", 5)],
)
def test_only_ones_own_recordings_and_the_demo_get_the_mix(spec, count):
    assert len(loading.load_config(spec).noise.train_kinds) == count


def test_under_paper_and_in_the_papers_tables_paednet_is_the_papers_on_any_data(tmp_path):
    (manifest := tmp_path / "m.csv").touch()

    def additions(config):
        return config.psr.line_limit, config.model.noisy_map, config.train.steps

    def first_of(sweep):
        return plans.make_plans([sweep], {"data.manifest": str(manifest)})[0].runs[0].config

    assert additions(loading.load_config("paednet:own")) == (5, True, 3000)
    assert additions(loading.load_config("paednet:own,paper")) == (None, False, 4000)
    assert additions(loading.load_config("rgafnet:own")) == (None, False, 1000)
    assert first_of("paednet_table3:own").noise.train_snr_db == (0, -2, -4, -6)
    assert additions(first_of("paednet_table3:own")) == (None, False, 3000)
    assert additions(first_of("held_out_condition:own")) == (5, True, 3000)


def test_slopes_and_strikes_span_their_ranges():
    hz, power = signal.periodogram(draws("sloped"))
    slopes = np.polyfit(np.log(hz[1:-1]), np.log(power[:, 1:-1]).T, 1)[0]
    assert np.quantile(slopes, [0.1, 0.5, 0.9]) == pytest.approx([-1.75, -0.75, 0.25], abs=0.15)
    struck = draws("strikes")
    shares = np.mean(np.abs(struck) > 7 * np.median(np.abs(struck), 1, keepdims=True), axis=1)
    assert 0.004 < np.median(shares) < 0.01 and np.median(stats.kurtosis(struck, axis=1)) > 30


def test_lines_match_plain_sines():
    cycles, sizes, phases = jax.numpy.array([[0.003, 0.31], [1, 0.4], [0.2, 0.7]])
    plain = sizes @ np.sin(2 * np.pi * (np.outer(cycles, np.arange(1000)) + phases[:, None]))
    np.testing.assert_allclose(
        noise._lines(cycles, sizes, phases, 1000), stats.zscore(plain), atol=1e-3
    )


def test_a_mix_gives_each_window_one_kind_and_white_half_of_them():
    kinds = "white", "sloped", "strikes", "hum", "tones"
    mixed, each = draws(*kinds), [draws(kind) for kind in kinds]
    shares = [np.mean(np.abs(mixed - alone).max(axis=1) < 1e-3) for alone in each]
    assert sum(shares) == pytest.approx(1, abs=0.01)
    assert shares == pytest.approx([0.5, *[0.125] * 4], abs=0.06)
    assert mixed.var(axis=1) == pytest.approx(1, abs=0.2)


def test_recorded_noise_is_cut_from_all_over_the_background(tmp_path):
    soundfile.write(tmp_path / "a.wav", x := hall(0, 3000), 12_000, "FLOAT")
    cuts = draws("recorded", background=Background.read([tmp_path / "a.wav"], 12_000, 1000))
    every = stats.zscore(np.lib.stride_tricks.sliding_window_view(x, 1000), axis=1)
    matches = np.abs(cuts @ every.T) / 1000
    assert matches.max(axis=1) == pytest.approx(1, abs=1e-3)
    assert len(set(matches.argmax(axis=1))) > 300


@pytest.mark.parametrize(
    ("samples", "rate_hz", "cause"), [(1500, 12_000, "two windows"), (9000, 8000, "cannot cover")]
)
def test_a_background_that_cannot_be_used_is_named(tmp_path, samples, rate_hz, cause):
    soundfile.write(tmp_path / "a.wav", hall(0, samples), rate_hz)
    with pytest.raises(InputError, match=cause):
        Background.read([tmp_path], 12_000, 1024)


@pytest.fixture(scope="module")
def mixed():
    settings = {"train.steps": 150, "noise.train_kinds": "white,sloped,strikes,hum,tones"}
    return psrmoe.train("baseline:spectrum,demo", overrides=settings)


@pytest.mark.parametrize("kind", ["pink", "sloped", "hum", "tones"])
def test_unknown_accepts_the_noise_that_was_trained_on_but_not_that_noise_alone(mixed, kind):
    rng = np.random.default_rng(0)
    x = simulated.simulate(simulated.FAULTS["ball"], 1780, 24_000, rng)[None]
    noisy, drowned = (Condition(kind, db, 1, 0).apply(x, np.zeros(1, int))[0] for db in (-3, -60))
    assert [mixed.diagnose(y, 12_000).verdict for y in (noisy, drowned)] == ["ball", "unknown"]


def test_trained_noise_does_not_hide_a_held_out_recording_of_another_class(mixed):
    powers = np.exp(3 * np.sin(np.arange(edge.BANDS) / 3))
    like_it = powers * np.exp(0.2 * np.sin(np.arange(edge.BANDS)))
    stored = mixed.reference | {"classes": [0], "spectra": [powers]}
    for label, explained in (0, True), (1, False):
        known = edge.Reference(stored | {"held_out": [[label, like_it]]})
        assert known.explains(like_it, 60_000, 0) == explained


def test_training_and_testing_in_a_users_background(cli, tmp_path):
    for seed, name in enumerate(("hall.wav", "other.wav")):
        soundfile.write(tmp_path / name, hall(seed), 12_000)
    settings = {"train.steps": 150, "noise.test_snr_db": -6, "noise.train_kinds": "white"}
    settings |= {"noise.train_recordings": str(tmp_path / "hall.wav")}
    model = psrmoe.train("baseline:spectrum,demo", workdir=tmp_path / "run", overrides=settings)
    x = simulated.simulate(simulated.FAULTS["ball"], 1780, 30_000, np.random.default_rng(0))
    assert model.diagnose(x + 2 * x.std() * stats.zscore(hall(2)), 12_000).verdict == "ball"
    flag = f"--config.noise.test_recordings={tmp_path / 'other.wav'}"
    rows = json.loads(cli("evaluate", tmp_path / "run", flag, "--json").out)["test"]
    assert (rows[1]["noise"], rows[1]["accuracy"] > 0.95) == ("recorded", True)
    soundfile.write(tmp_path / "hall.wav", hall(3), 12_000)
    with pytest.raises(InputError, match="recorded noise"):
        psrmoe.train("baseline:spectrum,demo", workdir=tmp_path / "run", overrides=settings)
