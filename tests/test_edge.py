import ast
import itertools
import runpy

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal

import psrmoe
from psrmoe import InputError, edge
from psrmoe.data import simulated
from psrmoe.physics.samples import dropouts
from psrmoe.serving import ownership

RNG = np.random.default_rng(0)
T = np.arange(24_000) / 12_000


def fresh(label, samples=24_000):
    return simulated.simulate(simulated.FAULTS[label], 1780, samples, np.random.default_rng(1))


def noisy(x, snr_db):
    return x + np.random.default_rng(2).standard_normal(len(x)) * x.std() * 10 ** (-snr_db / 20)


@pytest.fixture(scope="module")
def model(spectrum_run):
    return psrmoe.load(spectrum_run.path)


@given(
    st.sampled_from([8000, 25_600, 44_100, 48_000, 64_000]),
    st.integers(500, 5000),
    st.integers(50, 900),
)
def test_resampling_in_blocks_matches_scipy_on_the_whole(rate_hz, length, block):
    x = np.random.default_rng(length).normal(3, 1, length).astype(np.float32)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(edge, "_BLOCK", block)
        blocks = edge.resample(x, rate_hz, 12_000)
    whole = signal.resample_poly(x.astype(float), 12_000, rate_hz, padtype="mean")
    np.testing.assert_allclose(blocks, whole, atol=1e-5)


@pytest.mark.parametrize("label", simulated.FAULTS)
def test_a_new_recording_gets_its_label_whatever_its_unit_offset_rate_and_noise(model, label):
    x = fresh(label)
    first = model.diagnose(x, 12_000)
    assert (first.verdict, first.reason, len(first.seconds)) == (label, None, 23)
    for scaled in x * 1e-9, x * 9.81e6 + 4e7:
        assert model.diagnose(scaled, 12_000).probabilities == pytest.approx(
            first.probabilities, abs=1e-4
        )
    others = [
        (edge.resample(x, 12_000, 44_100), 44_100),
        (noisy(x, 0), 12_000),
        (noisy(x, -6), 12_000),
    ]
    assert [model.diagnose(*other).verdict for other in others] == [label] * 3


@pytest.mark.parametrize(
    ("x", "reason"),
    [
        (RNG.standard_normal(24_000), "it is noise"),
        (noisy(fresh("ball", 120_000), -18), "far noisier"),
        (np.sin(2 * np.pi * 50 * T), "unlike any"),
        (signal.lfilter([1], [1, -0.9], RNG.standard_normal(24_000)), "unlike any"),
        (simulated.simulate(simulated.Fault(3.585, 0, 1200), 1797, 24_000, RNG), "unlike any"),
    ],
)
def test_a_foreign_signal_is_unknown(model, x, reason):
    diagnosis = model.diagnose(x, 12_000)
    assert (diagnosis.verdict, diagnosis.confidence) == ("unknown", 0)
    assert reason in diagnosis.reason


def diagnoser(model, probabilities, **reference):
    return edge.Diagnoser(probabilities, model.labels, 12_000, 1024, model.reference | reference)


def test_a_label_that_the_spectrum_contradicts_is_unknown(model):
    wrong = diagnoser(model, lambda windows: np.eye(4)[[0] * len(windows)])
    assert "leans to healthy, but" in wrong.diagnose(fresh("outer race"), 12_000).reason


@pytest.mark.parametrize("own_snr_db", [np.inf, 3, -6])
def test_a_model_trained_only_on_noise_never_gets_a_cleaner_window(model, own_snr_db):
    seen, x = [], fresh("outer race", 23 * 1024)

    def spy(windows):
        seen.append(windows.ravel())
        return model.probabilities(windows)

    assert (
        diagnoser(model, spy, highest_snr_db=-4).diagnose(noisy(x, own_snr_db), 12_000).verdict
        == "outer race"
    )
    snr_db = 10 * np.log10(x.var() / np.var(np.concatenate(seen) - x))
    assert snr_db == pytest.approx(min(own_snr_db, -4), abs=0.6)


def test_silence_has_no_vote(model):
    diagnosis = model.diagnose(np.concatenate([np.zeros(50 * 1024), fresh("ball")]), 12_000)
    assert (diagnosis.verdict, diagnosis.seconds[0]) == ("ball", 50 * 1024 / 12_000)


@pytest.mark.parametrize(
    ("x", "rate_hz", "message"),
    [
        (T[:4000], 48_000, "too short"),
        (np.full(5000, 0.1), 48_000, "constant"),
        (T, 12, "12 Hz, is too far from the model's 12000 Hz"),
        (T * np.nan, 12_000, "finite"),
    ],
)
def test_what_cannot_be_diagnosed_is_named(model, x, rate_hz, message):
    with pytest.raises(InputError, match=message):
        model.diagnose(x, rate_hz)


def test_a_dropout_has_no_vote_at_another_rate_either(model):
    x = edge.resample(fresh("ball"), 12_000, 44_100) + 1
    holed = model.diagnose(
        np.concatenate([x[:40_000], np.zeros(200_000), x[40_000:]]), np.float32(44_100)
    )
    assert (holed.verdict, len(holed.seconds)) == ("ball", 10 + 12)
    assert holed.seconds[10] == pytest.approx(240_000 / 44_100)


@pytest.mark.parametrize(("gain", "offset"), [(1000, 2**30), (1e-3, 1e5)])
def test_an_offset_is_taken_off_before_narrowing(model, gain, offset):
    x = fresh("ball").astype(np.float64)
    moved, windows = model.diagnose(gain * x + offset, 12_000), x[:2048].reshape(2, -1)
    assert moved.probabilities == pytest.approx(model.diagnose(x, 12_000).probabilities, abs=1e-4)
    np.testing.assert_allclose(
        model.probabilities(gain * windows + offset), model.probabilities(windows), atol=1e-4
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([1, 127, 255, 256, 600])), min_size=1))
def test_dropouts_are_the_long_runs_of_one_value(runs):
    x, expected, at = np.repeat(*zip(*runs, strict=True)), [], 0
    for _, run in itertools.groupby(x):
        length = len(list(run))
        expected += [(at, at + length)] * (length >= 256)
        at += length
    assert dropouts(x) == expected


def test_varied_validation_data_does_not_let_a_foreign_signal_through(model):
    varied = diagnoser(model, model.probabilities, spread=[1.0] * len(edge.LEVELS_DB))
    foreign = simulated.simulate(simulated.Fault(3.585, 0, 1200), 1797, 24_000, RNG)
    signals = foreign, noisy(foreign, -6), RNG.standard_normal(24_000), fresh("ball")
    assert [varied.diagnose(x, 12_000).verdict for x in signals] == ["unknown"] * 3 + ["ball"]


@pytest.mark.parametrize("rpm", [1600, 1950])
def test_the_same_bearing_at_a_new_speed_gets_its_answer(model, rpm):
    x = simulated.simulate(simulated.FAULTS["inner race"], rpm, 60_000, np.random.default_rng(1))
    assert model.diagnose(x, 12_000).verdict == "inner race"


def test_a_class_that_the_fault_lines_contradict_is_unknown(model):
    orders, rng = psrmoe.orders_from_geometry(9, 7.94, 39.04), np.random.default_rng(1)
    # It rings as the trained inner race does, and strikes as an outer race does.
    x = simulated.simulate(simulated.Fault(3.585, 0, 2900), 1797, 36_000, rng)
    assert model.diagnose(x, 12_000).verdict == "inner race"
    checked = model.diagnose(x, 12_000, 1797, orders)
    assert (checked.verdict, checked.findings.verdict) == ("unknown", "outer race")
    assert "disagree: it leans to inner race, and they name the outer race" in checked.reason
    assert model.diagnose(fresh("ball"), 12_000, 1780, orders).verdict == "ball"


def test_the_exported_module_stands_alone_and_defines_no_name_twice(tmp_path):
    body = ast.parse(source := ownership.edge_source()).body
    imports = [node for node in body if isinstance(node, ast.Import | ast.ImportFrom)]
    assert "psrmoe" not in "".join(map(ast.unparse, imports))
    names = [node.name for node in body if isinstance(node, ast.FunctionDef | ast.ClassDef)]
    targets = [t for node in body if isinstance(node, ast.Assign) for t in node.targets]
    names += [n.id for t in targets for n in ast.walk(t) if isinstance(n, ast.Name)]
    assert len(names) > 80 and len(set(names)) == len(names)
    (tmp_path / "psrmoe_edge.py").write_text(source, encoding="utf-8")
    alone, x = runpy.run_path(str(tmp_path / "psrmoe_edge.py")), fresh("inner race")
    arguments = x, 12_000, 1780, alone["orders_from_geometry"](9, 7.94, 39.04)
    assert alone["diagnose"](*arguments).evidence == psrmoe.diagnose(*arguments).evidence


def test_a_held_out_recording_of_another_class_rules_a_class_out(model):
    x = simulated.simulate(simulated.FAULTS["inner race"], 1600, 60_000, np.random.default_rng(1))
    assert {label for label, _ in model.reference["held_out"]} == {0, 1, 2, 3}
    for label, verdict in (1, "inner race"), (2, "unknown"):
        rival = diagnoser(model, model.probabilities, held_out=[[label, edge.band_powers(x)]])
        assert rival.diagnose(x, 12_000).verdict == verdict
