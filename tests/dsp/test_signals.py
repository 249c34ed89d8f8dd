import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from psrmoe import InputError
from psrmoe.dsp import selection
from psrmoe.dsp.descriptors import BANDS, describe
from psrmoe.dsp.noise import add_noise, perturb, standardize
from psrmoe.dsp.platforms import PLAIN, only_for
from psrmoe.dsp.spectra import limit_lines
from psrmoe.edge import resample

X, NOISE = np.random.default_rng(0).standard_normal((2, 3, 4096)).astype(np.float32)


@given(st.floats(-15, 15), st.integers(-25, 25), st.floats(-50, 50))
def test_snr_is_by_variance_in_any_unit(snr_db, exponent, offset):
    x = jnp.asarray((X + offset) * 10.0**exponent)
    added = np.float64(add_noise(x, jnp.asarray(NOISE), jnp.full(3, snr_db))) - np.float64(x)
    measured = 10 * np.log10(np.float64(x).var(axis=1) / added.var(axis=1) * NOISE.var(axis=1))
    np.testing.assert_allclose(measured, snr_db, atol=0.01)


def test_an_infinite_snr_adds_nothing():
    np.testing.assert_array_equal(
        add_noise(jnp.asarray(X), jnp.asarray(NOISE), jnp.full(3, np.inf)), X
    )


@given(st.integers(-25, 25), st.floats(-50, 50))
def test_standardize_removes_unit_and_offset(exponent, offset):
    z = standardize(jnp.asarray((X + offset) * 10.0**exponent))
    np.testing.assert_allclose(z, stats.zscore(X, axis=1), atol=1e-4)


def test_a_constant_window_stays_finite():
    constant = jnp.full((1, 1000), 0.1)
    np.testing.assert_array_equal(standardize(constant), 0)
    assert np.isfinite(describe(constant)).all()


@pytest.mark.parametrize("form", [None, PLAIN])
@pytest.mark.parametrize("samples", [1100, 101])
def test_limiting_lines_matches_numpy_in_any_unit_and_leaves_silence_silent(samples, form):
    x = X[:, :samples] + 5 * np.sin(0.7 * np.arange(samples), dtype=np.float32)
    lines = np.fft.rfft(stats.zscore(x, axis=1))
    sizes = np.abs(lines) / np.abs(lines).mean(axis=1, keepdims=True)
    expected = np.fft.irfft(lines / np.hypot(1, sizes / 4), samples)
    windows = np.vstack([(x + 3) * np.float32([[1e-20], [1], [1e20]]), np.full_like(x[:1], 7)])
    with only_for(form):
        found = jax.jit(lambda x: limit_lines(x, 4.0))(windows)
    np.testing.assert_allclose(found, np.vstack([expected, np.zeros(samples)]), atol=1e-4)


def test_perturb_by_hand():
    x = jnp.array([[1.0, 2, 3], [4, 5, 6]])
    moved = perturb(x, jnp.array([1, -1]), jnp.array([1.0, -1]))
    np.testing.assert_array_equal(moved, [[3, 1, 2], [-5, -6, -4]])


def test_descriptors_match_scipy():
    x = np.exp(X)
    power = np.abs(np.fft.rfft(x - x.mean(axis=1, keepdims=True))) ** 2
    frequency = np.fft.rfftfreq(x.shape[1])
    expected = [
        [
            np.sqrt(np.mean(w**2)),
            stats.kurtosis(w, fisher=False),
            stats.skew(w),
            np.ptp(w),
            np.cov(frequency, aweights=p, ddof=0),
            *np.histogram(frequency, BANDS, (0, 0.5), weights=p / p.sum())[0],
        ]
        for w, p in zip(x, power, strict=True)
    ]
    np.testing.assert_allclose(describe(jnp.asarray(x)), expected, rtol=1e-3)


def test_autocorrelation_by_hand():
    np.testing.assert_allclose(
        selection.autocorrelation(np.array([1, 2, 3]), 2), [1, 0, -0.5], atol=1e-12
    )


def test_the_delay_of_a_sine_is_a_quarter_period():
    assert selection.choose_delay(np.sin(2 * np.pi * np.arange(4000) / 40)) == 10


def test_the_henon_map_unfolds_in_two_dimensions():
    x = [0.1, 0.1]
    for _ in range(2000):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    shares = selection.false_neighbours(np.array(x[100:]), 1, 4, threshold=10.0)
    assert shares[0] > 0.5
    assert shares[1] == 0


def test_a_sine_needs_two_dimensions_and_noise_more():
    assert selection.choose_dimension(np.sin(np.arange(2000) * 0.1571), 10, 8) == 2
    assert selection.choose_dimension(X[0, :1000], 1, 8) > 4


def test_selection_refuses_unusable_signals():
    with pytest.raises(InputError, match="constant"):
        selection.choose_delay(np.ones(100))
    with pytest.raises(InputError, match="cannot be embedded"):
        selection.false_neighbours(X[0, :50], 7)


def test_resampling_keeps_low_tones_and_offset_and_does_not_alias():
    t = np.arange(48_000) / 48_000
    low = 5 + np.sin(2 * np.pi * 300 * t)
    y = resample((low + np.sin(2 * np.pi * 10_000 * t)).astype(np.float32), 48_000.0, 12_000.0)
    np.testing.assert_allclose(y[20:-20], low[::4][20:-20], atol=0.01)
    assert np.abs(y - low[::4]).max() < 0.3
