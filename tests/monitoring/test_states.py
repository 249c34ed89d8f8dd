import numpy as np
import pytest

from psrmoe import InputError
from psrmoe.monitoring import features
from psrmoe.monitoring.times import parse_times

ORDERS = {"BPFO": 3.585, "BPFI": 5.415}


def louder(db):
    return lambda x: x * 10 ** (db / 20)


def knock(x):
    return x + 5 * (np.arange(len(x)) == 6000)


def test_one_knock_is_a_watch_and_a_lasting_change_an_alarm(plant):
    plant.healthy().add(3).add(change=knock).add(2).add(3, fault="outer race", rpm=1500).add()
    assert plant.states() == "n" * 13 + "wnn" + "waa" + "n"
    results = plant.run(orders=ORDERS)
    assert results[13]["reason"].startswith("The kurtosis rose from 2.")
    assert results[-2]["reason"].startswith("The band from 3375 to 3750 Hz rose by 1")
    assert (results[-2]["verdict"], results[-2]["evidence"]["line"]) == ("outer race", "BPFO")
    assert list(results[0])[:6] == ["file", "bearing", "time", "state", "score", "reason"]


def test_a_state_depends_only_on_the_rows_up_to_it(plant):
    for db in 0, 1, 3, 0, 5, 5, -30, 5, 0:
        (plant if plant.rows else plant.healthy()).add(change=louder(db))
    whole = plant.healthy(9, change=louder(8)).add(2).run()
    for count in range(11, 20):
        plant.rows, every = plant.rows[:count], plant.rows
        assert plant.run() == whole[:count]
        plant.rows = every


def test_new_healthy_rows_start_a_new_baseline(plant):
    plant.healthy().add(2, louder(10)).healthy(3, change=louder(5))
    assert plant.states()[10:] == "wannn"
    assert "it has 3 usable healthy recordings, and needs 8" in plant.run()[-1]["reason"]
    assert plant.healthy(5, change=louder(5)).add(2, louder(5)).states()[10:] == "wa" + "n" * 10


@pytest.mark.parametrize("speeds", [(600, 1800), (600, 1000, 1800), range(600, 1801, 75)])
def test_like_speeds_are_compared(plant, speeds):
    def at(rpm, db=0):
        return {"rpm": rpm, "change": louder(db + 10 * (rpm - 600) / 1200)}

    for rpm in speeds:
        plant.healthy(-(-16 // len(speeds)), **at(rpm))
    start = len(plant.rows)
    for rpm in 800, 1200, 1500, 1800, 610, 2100, 450:
        plant.add(**at(rpm))
    plant.add(**at(600, 6)).add(**at(1800)).add(**at(600, 6))
    assert plant.states()[start:] == "n" * 7 + "wna"
    outside = ["outside the baseline's 600 to 1800 rpm" in r["reason"] for r in plant.run()[start:]]
    assert outside == [False] * 5 + [True] * 2 + [False] * 3


def test_a_shaft_that_barely_turns_is_stopped(plant):
    results = plant.healthy(rpm=1500).add(change=louder(-30), rpm=15).run()
    assert results[-1]["reason"].startswith("The machine is stopped")


def test_like_conditions_are_compared(plant):
    plant.healthy(6, condition="idle").healthy(6, condition="Full", change=louder(10))
    plant.add(2, louder(10), condition="full").add(change=louder(7), condition="half")
    assert plant.add(2, louder(6), condition="idle").states()[12:] == "nnnwa"
    assert "lacks its condition" in plant.run()[14]["reason"]


@pytest.mark.parametrize("level_db", [0, -80])
@pytest.mark.parametrize(
    ("trouble", "cause"),
    [
        ({"change": louder(-20)}, "machine is stopped"),
        ({"rpm": "0"}, "machine is stopped"),
        ({"change": lambda x: 0 * x + 3}, "sensor is dead"),
        ({"change": lambda x: np.append(x[:5000], 0 * x)}, "drops out"),
        ({"change": lambda x: np.clip(9 * x, -1, 1)}, "clipped"),
        ({"rate": 6000}, "from the baseline's 12000 Hz to 6000 Hz"),
    ],
)
def test_trouble_with_the_recording_is_named_and_spoils_no_baseline(
    plant, trouble, cause, level_db
):
    def add(count, change=lambda x: x, **cells):
        plant.add(count, lambda x: louder(level_db)(change(x)), **cells)

    add(5, **trouble, label="healthy")
    add(9, label="healthy")
    add(3, **trouble)
    add(1)
    add(2, louder(4))
    assert plant.states() == "w" * 5 + "n" * 9 + "www" + "nwa"
    assert all(cause in result["reason"] for result in plant.run()[14:17])


def test_a_knock_in_the_baseline_does_not_widen_it(plant):
    plant.healthy(5).healthy(1, change=louder(15)).healthy(5).add(2, louder(4))
    assert plant.states() == "nnnnnwnnnnnwa"


def test_a_shorter_recording_is_allowed_its_chance(plant):
    assert plant.healthy().add(10, lambda x: x[:2048]).states() == "n" * 20


def test_too_small_a_baseline_is_refused_with_the_number_needed(plant):
    with pytest.raises(InputError, match="P1: it has 4 usable healthy recordings, and needs 8"):
        plant.healthy(4, bearing="P1").add(bearing="p1").run()
    assert plant.healthy(8, bearing="P2").states() == "e" * 5 + "n" * 8


@pytest.mark.parametrize("amount", [9, "9", "9 days", "216h"])
def test_without_labels_a_flag_gives_the_baseline(plant, amount):
    for day in range(12, 0, -1):
        plant.add(change=louder(6 * (day > 9)), time=f"{day} March 2026")
    assert plant.states(baseline=amount) == "aaw" + "n" * 9
    with pytest.raises(InputError, match=r"0 usable healthy recordings.*--baseline"):
        plant.run()


@pytest.mark.parametrize(
    ("unit", "amplitude"),
    [("g", 0.32035), ("m/s²", 3.1416), ("0,001 G", 320.35), ("mm/s", 10), ("µm", 31.831)],
)
def test_the_velocity_of_a_known_vibration(plant, unit, amplitude):
    """It is 10 mm/s at 50 Hz, with a tone above the band."""
    t = np.arange(12_000) / 12_000
    tones = amplitude * (np.sin(100 * np.pi * t) + np.sin(6001 * np.pi * t))
    results = plant.healthy(8, change=lambda x: tones * (1 + x / 100), unit=unit).run()
    assert results[0]["velocity_mm_s"] == pytest.approx(10 / np.sqrt(2), rel=0.01)


def test_a_change_of_unit_is_no_change_of_level(plant):
    plant.healthy(unit="g").add(2, lambda x: 9.80665 * x, unit="m/s2")
    assert plant.states() == "n" * 12


def test_the_spectrum_holds_the_signals_power():
    x = np.random.default_rng(0).laplace(5, 2, 3_000_000).astype(np.float32)
    measured = features.measure(x, 25_600)
    assert np.sum(10 ** (measured.spectrum_db / 10)) == pytest.approx(8, rel=0.01)
    assert measured.kurtosis == pytest.approx(6, rel=0.02)


@pytest.mark.parametrize(
    "cells",
    [
        ("2026-02-03T16:05", "2026-02-13 16:05:00"),
        ("03/02/2026 16:05", "13/02/2026 16:05"),
        ("2/3/26 4:05 PM", "2/13/26 4:05 PM"),
        ("3.2.2026, 16.05", "Fri 13. 2. 2026 16:05"),
        ("3 Feb 2026 16:05", "Friday, February 13th, 2026 4:05pm"),
        ("2026.02.03.16.05.00", "2026/2/13 16h05"),
        ("20260203_160500", "202602131605"),
    ],
)
def test_times_as_people_write_them(cells):
    times, _ = parse_times(dict(enumerate(cells)), None)
    assert [time.text for time in times.values()] == ["2026-02-03T16:05:00", "2026-02-13T16:05:00"]


def test_zones_and_epochs_are_put_on_one_clock():
    cells = "2026-02-03T17:05+01:00", "2026-02-03 16:05 UTC", "1770134700", "1770134700000"
    times, _ = parse_times(dict(enumerate(cells)), None)
    assert [time.value for time in times.values()] == [1770134700] * 4


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (("03/02/2026", "04/02/2026"), "'03/02/2026' in row 0 is ambiguous"),
        (("13/02/2026", "02/13/2026"), "ambiguous"),
        (("2026-02-03", "2026-02-04T10:00Z"), "row 1 has a date with a time zone"),
        (("2026-02-03", "17"), "row 1 has a number"),
    ],
)
def test_times_that_cannot_be_ordered_name_the_cause(cells, cause):
    with pytest.raises(InputError, match=cause):
        parse_times(dict(enumerate(cells)), None)


def test_the_order_of_day_and_month_is_remembered():
    _, order = parse_times({0: "01/31/2026"}, None)
    assert parse_times({0: "02/01/2026"}, order)[0][0].text == "2026-02-01T00:00:00"
