import numpy as np
import pytest

import psrmoe
from psrmoe.dsp import envelope

CWRU = {"BPFO": 3.585, "BPFI": 5.415, "BSF": 2.357, "FTF": 0.3983}
MFPT = {"BPFO": 3.245, "BPFI": 4.755}
T = np.arange(120_000) / 12_000
NOISE = np.random.default_rng(0).standard_normal(len(T))


def named(samples, rate_hz, rpm, orders=CWRU):
    best = envelope.fault_lines(
        *envelope.envelope_spectrum(samples, float(rate_hz)), float(rpm), orders
    )[0]
    return best.name if best.stands_out else None


def test_a_6205s_geometry_gives_its_published_orders():
    assert envelope.orders_from_geometry(9, 0.3126, 1.537) == pytest.approx(CWRU, abs=1e-3)


@pytest.mark.parametrize("seconds", [2, 50])
def test_the_spectrum_shows_a_modulations_depth(seconds):
    t = np.arange(12_000 * seconds) / 12_000
    x = 7 + (1 + 0.3 * np.cos(2 * np.pi * 100 * t)) * np.sin(2 * np.pi * 3000 * t)
    hz, amplitude = envelope.envelope_spectrum(x, 12e3)
    assert hz[amplitude.argmax()] == pytest.approx(100, abs=0.1)
    assert amplitude.max() == pytest.approx(0.3, rel=0.16)  # Between two bins, a peak is lower.


@pytest.mark.parametrize(
    ("order", "line"), [(3.585, "BPFO"), (5.415 * 0.985, "BPFI"), (2 * 2.357, "BSF"), (4.2, None)]
)
def test_a_line_is_named_up_to_two_percent_off(order, line):
    assert named((1 + 0.8 * np.cos(2 * np.pi * 30 * order * T)) * NOISE, 12_000, 1800) == line


def test_noise_a_tone_and_a_shaft_harmonic_name_no_line():
    assert named(NOISE, 12_000, 1797) is None
    assert named(np.sin(2 * np.pi * 107.4 * T).astype(np.float32), 12_000, 1797) is None
    assert (
        named((1 + 0.8 * np.cos(2 * np.pi * 90 * T)) * NOISE, 12_000, 1800, {"BPFO": 3.05}) is None
    )


@pytest.mark.parametrize(
    ("file", "rate", "rpm", "orders", "line"),
    [
        ("formats/OuterRaceFault_vload_1.mat", None, 1500, MFPT, "BPFO"),
        ("formats/InnerRaceFault_vload_1.mat", None, 1500, MFPT, "BPFI"),
        ("cwru/130.mat", 12_000, 1797, CWRU, "BPFO"),
        ("cwru/105.mat", 12_000, 1797, CWRU, "BPFI"),
        ("cwru/97.mat", 48_000, 1797, CWRU, None),
        ("cwru/197.mat", 12_000, 1797, CWRU, None),
    ],
)
def test_real_recordings(real_data, file, rate, rpm, orders, line):
    recording = psrmoe.read_recording(real_data("cwru", "formats") / file, rate and "DE", rate)
    assert named(recording.samples, recording.rate_hz, rpm, orders) == line
