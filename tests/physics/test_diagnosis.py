"""The diagnosis with no training, on the simulated rig and on real recordings."""

import collections
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import psrmoe
from psrmoe import InputError
from psrmoe.data import sources
from psrmoe.data.simulated import FAULTS, Fault, simulate
from psrmoe.physics import envelopes
from psrmoe.physics.labels import state_named

ORDERS = {"BPFO": 3.585, "BPFI": 5.415, "BSF": 2.357, "FTF": 0.3983}
# Each of this bearing's lines is within 2% of a multiple of the speed.
NEAR_WHOLE = {"BPFO": 3.053, "BPFI": 4.947, "BSF": 1.994, "FTF": 0.3816}
STATES = {
    "no fault found": None,
    "outer race": FAULTS["outer race"],
    "inner race": FAULTS["inner race"],
    "rolling element": FAULTS["ball"],
    "cage": Fault(0.3983, 0, 3000),
}
T = np.arange(60_000) / 12_000
NOISE = np.random.default_rng(0).standard_normal(len(T))


def rig(fault, speed=None, samples=60_000, seed=1):
    return simulate(fault, 1750, samples, np.random.default_rng(seed), speed)


def noisy(x, snr_db):
    return x + NOISE[: len(x)] * x.std() * 10 ** (-snr_db / 20)


def strikes(hz):
    """With no slip, so that they are all tones."""
    train = np.bincount((np.arange(1, int(5 * hz)) / hz * 12_000).astype(int), minlength=len(T))
    return signal.lfilter(np.exp(-T[:100] / 1.2e-3) * np.sin(6000 * np.pi * T[:100]), 2, train)


def diagnose(x, rpm=1750, orders=ORDERS, **tachometer):
    return psrmoe.diagnose(x, 12_000, rpm, orders, **tachometer)


def test_a_6205s_geometry_gives_its_published_orders():
    assert psrmoe.orders_from_geometry(9, 0.3126, 1.537) == pytest.approx(ORDERS, abs=1e-3)


@pytest.mark.parametrize("seconds", [2, 50])
def test_an_envelope_spectrum_matches_the_analytic_signals(seconds):
    t = np.arange(12_000 * seconds) / 12_000
    carrier = np.random.default_rng(0).standard_normal(len(t))
    x = (7 + (1 + 0.3 * np.cos(2 * np.pi * 100 * t)) * carrier).astype(np.float32)
    spectra = envelopes.envelope_spectra(x, [(0, len(x))], 12_000, 30, 500)
    envelope = np.abs(signal.hilbert(x - x.mean()))
    plain = 2 * abs(np.mean(envelope * np.exp(-200j * np.pi * t))) / envelope.mean()
    for band in envelopes.WHOLE, envelopes.WITH_TONES:
        assert spectra.hz[spectra.envelopes[band].argmax()] == pytest.approx(100, abs=0.3)
        assert spectra.envelopes[band].max() ** 0.5 == pytest.approx(plain, rel=0.05)
    assert spectra.over_floor[:, 20:150].mean() == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize(("snr_db", "error"), [(60, 0.04), (-6, 0), (-6, -0.04)])
def test_each_part_is_named_in_noise_and_with_a_nameplate_speed(state, snr_db, error):
    found = diagnose(noisy(rig(STATES[state]), snr_db), 1750 * (1 + error))
    assert (found.verdict, found.evidence["also"]) == (state, [])
    if snr_db > 0:
        assert found.evidence["rpm"] == pytest.approx(1750, rel=5e-4)
    json.dumps(found.evidence, allow_nan=False)


@given(
    st.sampled_from(list(STATES)[:4]), st.integers(-25, 25), st.floats(-50, 50), st.integers(0, 99)
)
def test_the_verdict_depends_on_no_unit_or_offset(state, power, offset, seed):
    x = rig(STATES[state], samples=36_000, seed=seed).astype(float)
    assert diagnose((x + offset) * 10.0**power).verdict == state


@pytest.mark.parametrize("state", ["outer race", "inner race"])
@pytest.mark.parametrize(
    "trouble",
    [
        30 * np.sin(2 * np.pi * 50.07 * T),
        signal.lfilter(*signal.butter(4, 0.1), 10 * NOISE),
        8 * NOISE * (np.arange(len(T)) * 7919 % 10_007 < 30),
        2 * strikes(71.3),
    ],
    ids=["hum", "rumble", "knocks", "another machine"],
)
def test_a_fault_shows_through_other_vibration(state, trouble):
    assert diagnose(rig(STATES[state]) + trouble).verdict == state


@pytest.mark.parametrize("state", ["outer race", "inner race"])
@pytest.mark.parametrize("snr_db", [np.inf, 30, -6])
def test_strikes_with_no_slip_are_named(state, snr_db):
    assert diagnose(noisy(strikes(STATES[state].order * 1750 / 60), snr_db)).verdict == state


@pytest.mark.parametrize(
    ("fault", "part"),
    [(Fault(3.053, 0, 3000), "outer race"), (Fault(4.947, 1, 3000), "inner race")],
)
def test_a_line_beside_a_multiple_of_the_speed_is_named(fault, part):
    assert diagnose(rig(fault), 1800, NEAR_WHOLE).verdict == part


def test_tones_that_beat_at_the_cages_rate_name_no_cage():
    assert diagnose(strikes(5.4152 * 2950 / 60), 2950).verdict in ("inner race", "unclear")


def test_of_two_faults_the_stronger_is_the_verdict():
    found = diagnose(rig(STATES["inner race"]) + 0.7 * rig(STATES["outer race"], seed=2))
    assert (found.verdict, found.evidence["also"]) == ("inner race", ["outer race"])
    assert "Also, BPFO (outer race)" in found.evidence["text"]


@pytest.mark.parametrize("order", [1.195, 1.7924, 2.7076, 4.2, 7.17])
def test_strikes_that_only_share_a_harmonic_with_a_part_are_unclear(order):
    found = diagnose(rig(Fault(order, 0, 3000)))
    assert (found.verdict, "fits no part" in found.evidence["text"]) == ("unclear", True)
    assert found.evidence["rates_hz"][0] == pytest.approx(order * 1750 / 60, rel=0.01)


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_strikes_in_step_with_the_shaft_name_no_part(order):
    assert diagnose(rig(None) + strikes(order * 1750 / 60), 1780, NEAR_WHOLE).verdict == "unclear"


@pytest.mark.parametrize(
    "x",
    [
        NOISE,
        np.sin(2 * np.pi * 104.56 * T),
        np.sin(4000 * np.pi * T) + np.sin(2 * np.pi * 2104.56 * T) + 0.1 * NOISE,
        (1 + 0.8 * np.cos(2 * np.pi * 100 * T)) * NOISE,
        (1 + 0.1 * np.cos(2 * np.pi * 104.56 * T)) * signal.lfilter([1], [1, 0.9], NOISE),
    ],
    ids=["noise", "a tone at BPFO", "tones that beat at BPFO", "mains", "a faint line"],
)
def test_what_is_no_fault_names_no_part(x):
    assert diagnose(x).verdict in ("no fault found", "unclear")


def test_no_fault_found_says_what_was_looked_for():
    text = diagnose(rig(None), orders={"bpfo": 3.585}).evidence["text"]
    assert "Looked for: outer race at 104.6 Hz, with" in text


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (
            (rig(STATES["outer race"]), 12_000, None, ORDERS),
            "speed. The strongest repetition rates are 104.",
        ),
        ((rig(STATES["outer race"]), 12_000, 1750), "geometry or orders. The strongest"),
        ((rig(STATES["outer race"])[:2000], 12_000, 1750, ORDERS), "too short"),
        ((NOISE, 1000, 1750, ORDERS), "too slowly sampled"),
        ((NOISE**5, 12_000, 1750, ORDERS), "keep no steady rate"),
    ],
)
def test_unclear_says_why(arguments, cause):
    found = psrmoe.diagnose(*arguments)
    assert (found.verdict, cause in found.evidence["text"]) == ("unclear", True)


@given(
    st.sampled_from([64, 65, 999, 5000]),
    st.sampled_from([1e-9, 1, 500, 12_000, 1e8]),
    st.sampled_from([None, 1e-3, 10, 1750, 1e5, 1e9]),
    st.sampled_from([None, ORDERS, {"FTF": 0.01}, {"BPFI": 900}]),
)
def test_noise_names_no_part_at_any_length_rate_or_speed(length, rate_hz, rpm, orders):
    found = psrmoe.diagnose(NOISE[:length], rate_hz, rpm, orders)
    assert found.verdict in ("no fault found", "unclear")
    json.dumps(found.evidence, allow_nan=False)


@pytest.mark.parametrize("state", ["no fault found", "inner race", "rolling element"])
@pytest.mark.parametrize("speed", [0.95 + T / 50, 1 + 0.03 * np.sin(1.7 * T)], ids=["ramp", "sway"])
def test_a_drifting_speed_is_followed_from_the_signal(state, speed):
    found = diagnose(noisy(rig(STATES[state], speed), 0) + 0.1 * np.sin(100 * np.pi * T))
    assert found.verdict == state
    assert found.evidence["drift"] == pytest.approx(np.ptp(speed), rel=0.25)


@pytest.mark.parametrize("state", ["no fault found", "outer race", "inner race"])
@pytest.mark.parametrize("pulses", [0, 1, 7])
def test_a_run_up_is_followed_by_a_tachometer_or_a_record_of_the_speed(state, pulses):
    speed = np.clip(T / 3 - 0.1, 0.01, None)
    x, count = noisy(rig(STATES[state], speed), 0), pulses * np.cumsum(speed) * 1750 / 60 / 12_000
    tacho = (
        5 * (count % 1 < 0.3) * (count.astype(int) % 29 != 20) + 0.2 * NOISE
    )  # Some are missing.
    tacho[40_000:40_002] = 5 - tacho[40_000:40_002]
    found = diagnose(x, None, tacho=tacho, pulses=pulses) if pulses else diagnose(x, 1750 * speed)
    assert (found.verdict, found.evidence["rpm_from"]) == (state, "tachometer")
    assert diagnose(x).verdict != state or state == "no fault found"


def test_a_dropout_is_left_out():
    x = rig(STATES["outer race"]) + 3
    x[20_000:35_000] = 0
    assert diagnose(x).verdict == "outer race"
    assert diagnose(np.where(x == 0, 0, rig(None) + 3)).verdict == "no fault found"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"samples": np.zeros((2, 500))}, "one channel"),
        ({"samples": NOISE[:10]}, "too short"),
        ({"samples": np.ones(500)}, "constant"),
        ({"rate_hz": 0}, "rate must be a positive"),
        ({"rpm": "fast"}, "speed must be a positive"),
        ({"rpm": np.zeros(len(T))}, "speed is 0"),
        ({"orders": {"BPFX": 3}}, "any of BPFO"),
        ({"orders": {"BPFO": 5.4, "BPFI": 3.6}}, "Swap them"),
        ({"orders": {"FTF": 11.9}}, "not Hz"),
        ({"tacho": T[:9]}, "one number for each"),
        ({"tacho": np.zeros(len(T))}, "0 pulses"),
        ({"tacho": NOISE}, "no regular pulses"),
        ({"tacho": np.sin(8 * np.pi * 1750 / 60 * T)}, "pulses a turn"),
    ],
)
def test_bad_input_names_its_cause(change, cause):
    with pytest.raises(InputError, match=cause):
        psrmoe.diagnose(
            **{"samples": NOISE, "rate_hz": 12_000, "rpm": 1750, "orders": ORDERS} | change
        )


@pytest.mark.parametrize(
    ("state", "labels"),
    [
        ("outer race", ["Outer Race", "outer_021", "OR007", "OR 2", "KA04", "outerrace"]),
        ("inner race", ["inner", "IR2_600", "ball bearing, inner ring", "KI21"]),
        ("rolling element", ["ball 014", "B007", "Rolling element", "roller"]),
        ("healthy", ["Normal", "healthy 2"]),
        (None, ["inner or outer", "worn or loose", "motor", "class 1", "abnormal", "not healthy"]),
    ],
)
def test_the_part_that_a_label_names(state, labels):
    assert [state_named(label) for label in labels] == [state] * len(labels)


@pytest.mark.parametrize(("snr_db", "least"), [(np.inf, 70), (-6, 55)])
def test_five_real_rigs(real_data, snr_db, least):
    listed = real_data("cwru", "hit", "uestc", "ims", "formats") / "five_rigs.csv"
    counts, rng = collections.Counter(), np.random.default_rng(1)
    for source in sources.find([listed], None, None, None):
        x = source.read().samples
        x = x + rng.standard_normal(len(x)) * x.std() * 10 ** (-snr_db / 20)
        verdict = psrmoe.diagnose(x, source.rate_hz, source.rpm, source.orders).verdict
        if verdict not in ("no fault found", "unclear"):
            counts[verdict[-4:] if verdict == source.label else f"not {source.label[-4:]}"] += 1
    assert counts["race"] >= least
    assert counts["not race"] + counts["not ment"] <= 2 and counts["not lthy"] <= 1
