"""Shared content is found in any guise, and separate recordings of one machine stay apart."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

from psrmoe import edge, read_recording
from psrmoe.data import copies, simulated

MACHINE = [e.samples for e in simulated.load().examples]
T = np.arange(20_000) / 12_000


def through(x, rate_hz):
    """To another rate by FFT, and back as a manifest would bring it."""
    other = signal.resample(x, int(len(x) * rate_hz / 12_000)).astype(np.float32)
    return edge.resample(other, rate_hz, 12_000)


@given(
    st.integers(0, 7),
    st.sampled_from([12_000, 8000, 25_600, 44_100]),
    st.sampled_from([1e-20, -1, 9.81, 1e20]),
    st.integers(0, 20_000),
    st.integers(1500, 10_000),
)
def test_a_cut_is_found_whatever_its_rate_gain_and_offset(number, rate_hz, gain, start, length):
    cut = (through(MACHINE[number][start : start + length], rate_hz) + 7) * np.float32(gain)
    assert copies.find_shared([*MACHINE[:8], cut]) == [(number, 8, 0, len(cut))]


def test_only_the_overlap_is_shared():
    x, y = MACHINE[4], MACHINE[5]
    assert copies.find_shared([x[:9000], x[8000:12_000]]) == [(0, 1, 0, 1000)]
    ((_, _, start, stop),) = copies.find_shared(
        [x, np.concatenate([y[:5000], x[9000:15_000], y[5000:]])]
    )
    assert 4500 < start <= 5000 and 11_000 <= stop < 11_500


def test_a_copy_that_was_once_at_a_far_lower_rate():
    assert copies.find_shared([MACHINE[4], through(MACHINE[4], 3000)]) == [(0, 1, 0, 30_000)]


def test_one_copy_among_thousands_of_recordings():
    signals = list(np.random.default_rng(0).standard_normal((2000, 1024), np.float32))
    assert copies.find_shared([*signals, 3 * signals[1234][200:]]) == [(1234, 2000, 0, 824)]


def strikes():
    train = np.zeros(len(T))
    train[::112] = 1
    return np.convolve(train, np.exp(-800 * T[:200]) * np.sin(2 * np.pi * 2500 * T[:200]))[: len(T)]


@pytest.mark.parametrize("noise", [0.1, 0.003])
@pytest.mark.parametrize(
    "steady",
    [
        strikes(),
        sum(np.sin(2 * np.pi * hz * T) for hz in (30, 60, 370, 1234)),
        32_767.0 * (T == 0),
        np.zeros(len(T)),
    ],
    ids=["strikes", "tones", "spike", "silence"],
)
def test_recordings_that_share_all_but_their_noise_are_separate(steady, noise):
    own = np.random.default_rng(0).normal(0, noise, (4, len(T)))
    own[:, 8000:] *= steady.any()
    signals = list((steady + own).astype(np.float32))
    assert copies.find_shared(signals) == []
    assert not copies.are_same(*signals[:2])
    assert {s[:2] for s in copies.find_shared([*signals, 2 * signals[1]])} == {(1, 4)}


@pytest.mark.parametrize(("pattern", "channel"), [("cwru/*.mat", "DE"), ("hit/*.npy", None)])
def test_real_recordings_and_their_pieces_are_separate(real_data, pattern, channel):
    paths = sorted(real_data(pattern.split("/")[0]).glob(pattern))
    whole = [read_recording(path, channel, 1).samples for path in paths]
    assert copies.find_shared([*whole, through(whole[3], 25_600)[999:]])[0][:2] == (3, len(whole))
    pieces = [x[i : i + 4096] for x in whole for i in range(0, 8 * 4096, 4096)]
    assert copies.find_shared(whole) == copies.find_shared(pieces) == []
