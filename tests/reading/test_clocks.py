"""The rate that a time column shows, and the samples that it shows to be missing."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from psrmoe import InputError, read_recording

RNG = np.random.default_rng(0)
STEPS = np.arange(3000)
RATES = st.sampled_from([400, 1000, 5120, 10_000, 12_000, 25_600, 44_100, 51_200])
FORMATS = st.sampled_from([".6f", ".7f", ".9f", ".6e", ".10g", ".17g", "g"])


def read(times, header="time", spec="", rate=None):
    values = np.random.default_rng(1).standard_normal(len(times))
    rows = "".join(f"{t:{spec}},{x:.4f}\n" for t, x in zip(times, values, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.csv").write_text(f"{header},acc\n{rows}")
        recording = read_recording(Path(folder, "a.csv"), rate=rate)
    assert len(recording.samples) == len(times)
    return recording.rate_hz


@settings(max_examples=60)
@given(RATES, FORMATS, st.sampled_from([0, 0.3, 2, -0.01]), st.booleans())
def test_even_times_give_their_rate_however_they_are_printed(rate_hz, spec, start, narrow):
    times = start + STEPS / rate_hz
    if spec != "g" or start < 2:  # Else a step is about one digit.
        assert read(times.astype(np.float32).tolist() if narrow else times, spec=spec) == rate_hz


@settings(max_examples=60)
@given(RATES, FORMATS, st.sampled_from([2, 3, 10, 1500]), st.booleans())
def test_lost_samples_never_pass(rate_hz, spec, every, told):
    times = np.delete(STEPS, np.s_[every :: every + 1]) / rate_hz
    with pytest.raises(InputError, match=r"samples are missing|rounded too coarsely"):
        read(times, spec=spec, rate=rate_hz if told else None)


@pytest.mark.parametrize(
    ("header", "unit_s"),
    [
        ("Time (min)", 60),
        ("t [h]", 3600),
        ("Time (days)", 86_400),
        ("elapsed_ms", 1e-3),
        ("Zeit in µs", 1e-6),
        ("timestampNanos", 1e-9),
        ("x (s)", 1),
    ],
)
def test_the_unit_of_a_time(header, unit_s):
    assert read(STEPS / 12_000 / unit_s, header) == 12_000


def test_the_seconds_of_a_computers_clock():
    assert read(1.7e9 + STEPS / 12_000, "timestamp", ".6f") == 12_000


def test_midnight_is_no_jump():
    times = np.datetime64("2024-12-31T23:59:59") + STEPS.astype("m8[ms]")
    assert read(times.astype(str)) == 1000


JITTER = np.cumsum(RNG.uniform(0.3, 1.9, 3000)) / 440


@pytest.mark.parametrize(
    ("times", "header", "cause"),
    [
        (JITTER, "time", "uneven"),
        (np.round(JITTER * 1000), "time_ms", "uneven"),
        (STEPS % 1000 / 400, "time", "uneven"),
        (STEPS // 150 * 0.375, "time", "uneven"),
        (STEPS // 2000, "time", "rounded too coarsely"),
        (np.cumsum(np.where(STEPS < 1500, 1, 1.2)) / 440, "time", "do not rise at one rate"),
        (45_352.4 + STEPS / 400 / 86_400, "Time", "have no unit"),
        (STEPS / 400, "Time (ticks)", "unit of its column"),
        (STEPS / 400, "revs", "does not state"),
    ],
)
def test_times_that_show_no_rate_are_no_obstacle_when_it_is_given(times, header, cause):
    with pytest.raises(InputError, match=f"{cause}.*Give the rate"):
        read(times, header)
    assert read(times, header, rate=400) == 400


@pytest.mark.parametrize(
    ("times", "header"),
    [(JITTER + 5 * (STEPS >= 700), "time"), (STEPS + (STEPS >= 700), "index")],
)
def test_a_pause_is_refused_even_with_the_rate(times, header):
    with pytest.raises(InputError, match="jumps at row 702, so samples are missing"):
        read(times, header, rate=400)


def test_each_signal_follows_its_own_times(tmp_path):
    x, y = RNG.standard_normal((2, 3000))
    table = np.stack([STEPS / 1000, x, STEPS / 8000, y], axis=1)
    np.savetxt(tmp_path / "a.txt", table, header="time x time y")
    assert [read_recording(tmp_path / "a.txt", name).rate_hz for name in "xy"] == [1000, 8000]
