import jax
import numpy as np
import pytest
from scipy import signal

from psrmoe.configs.loading import load_config
from psrmoe.models import best
from psrmoe.models.network import Network
from psrmoe.models.spec import ModelSpec
from tests.helpers import RUN_ONCE, lively_weights

RNG = np.random.default_rng(0)


def test_the_spectrogram_is_scipys_half_a_band_up():
    x = RNG.standard_normal((2, 1000), np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (24, 24)]), 64, axis=1)
    taper = signal.windows.cosine(64)
    plain = np.abs(np.fft.rfft(frames[:, ::16] * taper, 128))[..., 1::2] / np.linalg.norm(taper)
    np.testing.assert_allclose(best.spectrogram(x), plain, atol=1e-4)


def test_a_long_windows_spectrum_vote_is_the_mean_of_its_whole_pieces():
    network = Network(ModelSpec("best", 3, 9000))
    model, x = network.bind(lively_weights(network)).model, RNG.standard_normal((2, 9000), "f4")
    vote = jax.jit(lambda x: model.votes(x)[2], compiler_options=RUN_ONCE)(x)
    magnitudes = np.abs(np.fft.rfft(x[:, :8192].reshape(2, 2, 4096))).mean(axis=1) / 64 - 0.886
    np.testing.assert_allclose(vote, model.spectrum.head(magnitudes.astype("f4")), atol=1e-4)


@pytest.mark.parametrize(
    ("spec", "protocol", "data"),
    [
        ("best", "paednet", "cwru"),
        ("best:rgafnet", "rgafnet", "cwru"),
        ("best:own", "rgafnet", "own"),
        ("best:own,paednet", "paednet", "own"),
    ],
)
def test_its_variants(spec, protocol, data):
    config = load_config(spec)
    assert (config.model.name, config.protocol, config.data.name) == ("best", protocol, data)
