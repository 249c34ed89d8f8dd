import dataclasses

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from psrmoe.data.dealing import Segment
from psrmoe.data.windows import Windows
from psrmoe.models.batch import Augmentation
from psrmoe.runs.setup import Experiment
from psrmoe.training import sampling
from psrmoe.training.sampling import Sampler
from tests.helpers import config, dataset

# Each sample's value is its place, so a window says where it was cut.
DATA = dataset(("a", 100, {}), ("b", 1000, {}), ("a", 50, {}))
SEGMENTS = [Segment(1, 100, 419), Segment(0, 10, 59), Segment(2, 0, 29)]


def sampler(stride=1, balanced=True, clean_share=0.1, **augmentation):
    windows = Windows(DATA, SEGMENTS, 20, stride)
    return Sampler(windows, (0.0, -6.0), clean_share, balanced, Augmentation(**augmentation))


@pytest.mark.parametrize(("balanced", "share"), [(True, 0.5), (False, 40 / 340)])
def test_every_window_is_drawn_with_its_label_and_no_other(balanced, share):
    draw = sampler(balanced=balanced).draw(20_000)
    assert set(draw.windows[:, 0]) == {*range(10, 40), *range(200, 500), *range(1100, 1110)}
    assert (np.diff(draw.windows) == 1).all()
    assert (draw.label == np.isin(draw.windows[:, 0], range(200, 500))).all()
    assert np.mean(draw.label == 0) == pytest.approx(share, abs=0.015)
    assert np.mean(draw.windows[draw.label == 0, 0] >= 1100) == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("clean_share", [0, 0.1, 1])
def test_noise_and_augmentation_have_their_odds(clean_share):
    draw = sampler(clean_share=clean_share, mixup=0.2, max_shift=2, flip=True).draw(20_000)
    assert np.isinf(draw.snr_db).mean() == pytest.approx(clean_share, rel=0.1)
    assert np.mean(draw.snr_db == -6) == pytest.approx((1 - clean_share) / 2, abs=0.015)
    assert set(draw.shift) == {-2, -1, 0, 1, 2} and set(draw.sign) == {-1, 1}
    mix = stats.beta(0.2, 0.2).rvs(200_000, random_state=0)
    expected = np.quantile(np.maximum(mix, 1 - mix), [0.1, 0.3, 0.5])
    np.testing.assert_allclose(np.quantile(draw.own_share, [0.1, 0.3, 0.5]), expected, atol=0.015)
    assert len(np.unique(draw.noise_key, axis=0)) == 20_000


@settings(max_examples=8)
@given(st.integers(0, 2**31 - 2), st.integers(0, 10**9), st.sampled_from([1, 7]))
def test_a_draw_depends_on_its_seed_and_step_alone_wherever_the_data_is(seed, step, stride):
    on_host = sampler(stride, mixup=0.2, max_shift=2, flip=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PSRMOE_PACE", "accelerator")
        steps = step + np.array([[5, 0], [0, 1], [2, 2]])
        together = dataclasses.replace(on_host).draws(4, [seed + 1, seed], 3, steps)
    assert isinstance(together.windows, jax.Array)
    alone = on_host.draw(4, seed, step + 1, stream=3)
    jax.tree.map(lambda many, one: np.testing.assert_array_equal(many[1, 1], one), together, alone)
    keys = [*np.reshape(together.noise_key, (-1, 2)), *on_host.draw(4, seed, step + 1).noise_key]
    assert len(np.unique(keys, axis=0)) == 28


def test_data_that_does_not_fit_on_the_device_streams(monkeypatch):
    monkeypatch.setenv("PSRMOE_PACE", "accelerator")
    resident = sampler().draws(4, [0], 0, np.arange(3)[:, None])
    monkeypatch.setattr(sampling.devices, "device_memory", lambda: 4000)
    streamed = sampler().draws(4, [0], 0, np.arange(3)[:, None])
    assert isinstance(streamed.windows, np.ndarray)
    jax.tree.map(np.testing.assert_array_equal, resident, streamed)


@pytest.mark.parametrize(
    ("spec", "keys", "length"),
    [
        ("rgafnet:demo", {}, 5000),
        ("rgafnet:demo", {"train.crop": 0.01}, 4096),
        ("rgafnet:demo", {"data.window": 2048}, 2048),
        ("rgafnet:demo", {"data.stride": 512}, 20_000),
        ("paednet:demo", {}, 5000),
        ("baseline:spectrum,rgafnet,demo", {}, 20_000),
    ],
)
def test_models_that_train_on_crops_validate_on_whole_windows(spec, keys, length):
    experiment = Experiment.prepare(config(spec, {"data.window": 20_000} | keys))
    assert experiment.sampler.windows.length == length
    assert experiment.validation_draw().windows.shape[1] == experiment.task.config.data.window
