import sys

import numpy as np
import pytest
from scipy import signal

from psrmoe import InputError
from psrmoe.data import cwru, jnu, pu, simulated
from psrmoe.data.splits import split_dataset
from psrmoe.runs.task import Task
from tests.data import layouts
from tests.helpers import config, flip_bit


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("PSRMOE_DATA", str(tmp_path))
    return tmp_path


def samples_of(data, name):
    return next(e.samples for e in data.examples if e.name == name)


def test_cwru_takes_each_files_own_drive_end_and_resamples_the_normal_ones(root):
    for load in 0, 2:
        layouts.write_cwru(root / "cwru", load)
    data = cwru.load((2, 0))
    assert (len(data.labels), len(data.examples), data.rate_hz) == (10, 20, 12_000)
    assert {len(e.samples) for e in data.examples} == {600}
    np.testing.assert_allclose(
        samples_of(data, "107.mat"), layouts.signal("X107_DE_time"), atol=1e-6
    )
    assert "Not the published files" in data.notes[0]
    assert "tensorflow" not in sys.modules
    test = split_dataset(data, "condition", 50, test_conditions=["0"]).test
    assert {data.examples[s.example].rpm for s in test} == {1797}


def test_an_edited_file_is_never_served_from_the_cache(root):
    layouts.write_cwru(root / "cwru")
    assert cwru.load((0,)).digest() == cwru.load((0,)).digest()
    path = root / "cwru" / "130.mat"
    path.write_bytes(path.read_bytes()[:-999])
    with pytest.raises(InputError, match=r"130.mat: it is truncated"):
        cwru.load((0,))


def test_jnu_has_ten_classes_and_no_header(root):
    layouts.write_jnu(root / "jnu")
    data = jnu.load()
    assert (len(data.labels), data.rate_hz) == (10, 50_000)
    assert [e.rpm for e in data.examples if e.label == "normal"] == [1000, 600, 800]
    np.testing.assert_allclose(
        samples_of(data, "ib800_2.csv"), layouts.signal("ib800_2.csv"), atol=1e-6
    )


def test_pu_14_classes_with_an_unreadable_recording_and_an_unpacked_archive(root):
    layouts.write_pu(root / "pu", 14)
    members = layouts.pu_members("KA04") | {
        "KA04/N09_M07_F10_KA04_2.mat": b"MATLAB 5.0" + bytes(300)
    }
    (root / "pu/KA04.rar").write_bytes(layouts.rar(members))
    (root / "pu/KB23.rar").unlink()
    (root / "pu/KB23").mkdir()
    for name, content in layouts.pu_members("KB23").items():
        (root / "pu" / name).write_bytes(content)
    data = pu.load(14)
    assert (len(data.labels), len(data.examples), data.rate_hz) == (14, 20 * 4 - 1, 64_000)
    assert any("Left out N09_M07_F10_KA04_2.mat" in note for note in data.notes)
    assert {e.bearing for e in data.examples if e.label == "KI04+KI14"} == {"KI04", "KI14"}
    names = [e.name for e in data.examples if e.label == "KB23"]
    assert names == [f"N09_M07_F10_KB23_{n}.mat" for n in (1, 2, 10, 20)]
    np.testing.assert_allclose(samples_of(data, names[2]), layouts.signal(names[2][:-4]), atol=1e-6)

    (root / "pu/KA04.rar").write_bytes(layouts.rar(dict.fromkeys(members, b"broken")))
    with pytest.raises(InputError, match="No recording can be read for KA04"):
        pu.load(14)
    (root / "pu/KA04.rar").write_bytes(layouts.rar(members)[:20_000])
    with pytest.raises(InputError, match=r"KA04.rar: it is truncated"):
        pu.load(14)


def test_pu_3_classes_needs_only_its_archives_and_tests_on_recording_20(root):
    layouts.write_pu(root / "pu", 3)
    data = pu.load(3)
    tested = [data.examples[s.example] for s in split_dataset(data, "recording", 50).test]
    assert len(tested) == 15 * 4
    assert all(e.name.endswith("_20.mat") for e in tested)
    assert len(split_dataset(data, "bearing", 50).test) == 3 * 16


def test_real_cwru_has_the_same_shaft_line_in_normal_and_faulty_files(real_data):
    real_data("cwru")
    data = cwru.load((0,))
    assert not data.notes
    for name in "97.mat", "118.mat":
        frequency, power = signal.welch(samples_of(data, name), data.rate_hz, nperseg=24_000)
        near = (frequency > 150) & (frequency < 175)
        assert frequency[near][power[near].argmax()] == pytest.approx(161.7, abs=0.5)


@pytest.mark.parametrize("label", ["inner race", "outer race", "ball"])
def test_simulated_faults_strike_at_their_frequency(label):
    example = next(e for e in simulated.load().examples if e.label == label)
    envelope = np.abs(signal.hilbert(example.samples))
    frequency, power = signal.periodogram(envelope, simulated.RATE_HZ)
    line = frequency[frequency > 70][power[frequency > 70].argmax()]
    assert line == pytest.approx(simulated.FAULTS[label].order * example.rpm / 60, rel=0.01)


@pytest.fixture
def two_bearings(root, monkeypatch):
    """Paderborn's three-class task, cut down to two bearings."""
    monkeypatch.setitem(pu.TASKS, 3, pu.Task({"a": ("K001", "KA04")}, ("N15_M07_F04",), 20))
    layouts.write_pu(root / "pu", 3)
    return root / "pu/KA04.rar"


def test_paderborns_copies_of_the_test_recording_are_not_trained_on(two_bearings):
    members = layouts.pu_members("KA04")
    members["KA04/N15_M07_F04_KA04_2.mat"] = members["KA04/N15_M07_F04_KA04_20.mat"]
    two_bearings.write_bytes(layouts.rar(members))
    task = Task.of(config("paednet:pu", {"data.window": 64}))
    train, validation, test = (
        {task.data.examples[s.example].name[12:-4] for s in p} for p in task.split.parts
    )
    assert test == {"K001_20", "KA04_20"}
    assert {name for name in train | validation if "KA04" in name} == {"KA04_1", "KA04_10"}


@pytest.mark.parametrize("content", [b"", layouts.rar({})], ids=["empty", "no members"])
def test_training_does_not_go_on_without_a_bearing(two_bearings, content):
    two_bearings.write_bytes(content)
    with pytest.raises(InputError, match="KA04"):
        pu.load(3)


def test_any_damaged_file_in_the_prepared_cache_is_made_anew(root, monkeypatch):
    monkeypatch.setenv("PSRMOE_CACHE", str(root / "cache"))
    monkeypatch.setitem(sys.modules, "array_record", None)  # As on Windows
    layouts.write_cwru(root / "cwru")
    digest = cwru.load((0,)).digest()
    files = [p for p in (root / "cache/prepared").glob("*/**/*") if p.is_file()]
    assert len(files) >= 4
    for path in files:
        flip_bit(path, 0.5 if "parquet" in path.name else 0)
        assert cwru.load((0,)).digest() == digest
