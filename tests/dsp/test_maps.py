import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psrmoe import InputError, lag_map, similarity_map
from psrmoe.dsp.embedding import delay_embed
from psrmoe.dsp.maps import resized_map


def reference_map(x, delay, dimension):
    x = np.asarray(x, np.float64)
    count = len(x) - (dimension - 1) * delay
    states = np.array([x[t : t + (dimension - 1) * delay + 1 : delay] for t in range(count)])
    norms = np.linalg.norm(states, axis=1, keepdims=True)
    units = np.divide(states, norms, out=np.zeros_like(states), where=norms > 0)
    return (units @ units.T + 1) / 2


def reference_lag_map(x, delay, dimension, rows, lags):
    full = reference_map(x, delay, dimension)
    block, cells = len(full) // rows, np.full((rows, lags), 0.5)
    for r, k in np.ndindex(rows, lags):
        if len(values := np.diagonal(full, k)[r * block : (r + 1) * block]):
            cells[r, k] = values.mean()
    return cells


NOISE, TIME = np.random.default_rng(0).standard_normal(1024), np.arange(1024)
WINDOWS = {
    "noise": NOISE,
    "silent": 0 * NOISE,
    "half silent": NOISE * (TIME > 500),
    "offset": NOISE + 1e4,
    "burst": NOISE * np.where((TIME > 100) & (TIME < 130), 1e8, 1e-8),
    "tiny units": NOISE * 1e-30,
    "huge units": NOISE * 1e30,
    "impulse": 1.0 * (TIME == 300),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_both_maps_match_float64(name):
    x = WINDOWS[name].astype(np.float32)
    np.testing.assert_allclose(similarity_map(x, 7, 20), reference_map(x, 7, 20), atol=1e-5)
    expected = reference_lag_map(x, 7, 20, 16, 128)
    np.testing.assert_allclose(lag_map(x, 7, 20, 16, 128), expected, atol=1e-5)


@settings(max_examples=12)
@given(
    st.integers(1, 5), st.integers(1, 6), st.integers(1, 6), st.integers(1, 90), st.integers(0, 300)
)
def test_lag_map_matches_at_any_size(delay, dimension, rows, lags, spare):
    x = NOISE[: (dimension - 1) * delay + rows + spare].astype(np.float32)
    sizes = delay, dimension, rows, lags
    np.testing.assert_allclose(lag_map(x, *sizes), reference_lag_map(x, *sizes), atol=1e-5)


def test_a_case_by_hand():
    x = np.array([1, 0, -1, 0], np.int16)
    np.testing.assert_array_equal(
        delay_embed(jax.numpy.float32(x), 1, 2), [[1, 0], [0, -1], [-1, 0]]
    )
    expected = [[1, 0.5, 0], [0.5, 1, 0.5], [0, 0.5, 1]]
    np.testing.assert_allclose(similarity_map(x, 1, 2), expected, atol=1e-6)
    np.testing.assert_allclose(lag_map(x, 1, 2, 1, 4), [[1, 0.5, 0, 0.5]], atol=1e-6)


def test_leading_axes_and_vmap_agree_with_single_windows():
    x = NOISE[:768].reshape(3, 4, 64).astype(np.float32)
    for kernel in lambda w: similarity_map(w, 2, 3), lambda w: lag_map(w, 2, 3, 4, 8):
        expected = [[kernel(window) for window in group] for group in x]
        np.testing.assert_allclose(kernel(x), expected, atol=1e-6)
        np.testing.assert_allclose(jax.vmap(kernel)(x), expected, atol=1e-6)


def test_resized_map_is_the_full_map_resized():
    x = NOISE.astype(np.float32)
    expected = jax.image.resize(reference_map(x, 7, 20), (64, 64), "linear", antialias=False)
    np.testing.assert_allclose(resized_map(x, 7, 20, 64), expected, atol=1e-5)


def test_a_nan_does_not_pass_for_silence():
    assert np.isnan(lag_map(np.where(TIME == 5, np.nan, NOISE), 7, 20, 16, 128)).any()


@pytest.mark.parametrize(
    ("samples", "sizes", "message"),
    [
        (100, (7, 20, 4, 8), "too short for the embedding.*134 samples"),
        (140, (7, 20, 16, 8), "7 state vectors for 16 rows"),
        (140, (0, 20, 4, 8), "at least 1"),
        (140, (1, 2, 4, 0), "lags must be a whole number, at least 1"),
    ],
)
def test_impossible_sizes(samples, sizes, message):
    with pytest.raises(InputError, match=message):
        lag_map(NOISE[:samples], *sizes)
