"""Running again and again, the command and its page, and real machines."""

import contextlib
import csv
import json
import re
import sqlite3
import subprocess
import sys

import numpy as np
import pytest

import psrmoe
from psrmoe import InputError
from psrmoe.monitoring import updating


@pytest.fixture
def reads(monkeypatch):
    names, read = [], updating._read
    monkeypatch.setattr(
        updating, "_read", lambda *job: names.append(job[0].path.name) or read(*job)
    )
    return names


def test_only_new_and_changed_files_are_read(plant, reads):
    assert plant.healthy().add().states() == "n" * 11
    reads.clear()
    np.save(plant.folder / plant.rows[-1]["path"], 3 * plant.signal(samples=12_001))
    assert plant.add(fault="ball").states()[10:] == "wa"
    assert reads == [row["path"] for row in plant.rows[10:]]


@pytest.mark.parametrize("timed", [False, True])
def test_deleted_files_keep_their_history_with_or_without_their_rows(plant, timed):
    plant.healthy().add().add(3, fault="ball")
    for day, row in enumerate(plant.rows, 1):
        row |= {"time": f"2026-03-{day:02d}"} if timed else {}
    first = plant.run()
    for row in plant.rows[:12]:
        (plant.folder / row["path"]).unlink()
    assert plant.run() == first
    plant.rows = plant.rows[12:]
    assert plant.run() == plant.run() == first[12:]


def test_a_row_that_is_taken_out_or_renamed_leaves_the_history(plant):
    plant.healthy(8).healthy(1).run()
    del plant.rows[8]
    (plant.folder / plant.rows[0]["path"]).rename(plant.folder / "new.npy")
    plant.rows[0]["path"] = "new.npy"
    assert plant.states() == "n" * 8
    del plant.rows[7]
    with pytest.raises(InputError, match="it has 7 usable"):
        plant.run()


def test_a_logger_may_write_one_file_over_and_over(plant):
    plant.healthy(8, time="0").run()
    for row in plant.rows:
        (plant.folder / row["path"]).unlink()
    for hour, state in (1, "w"), (2, "a"):
        np.save(plant.folder / "now.npy", plant.signal("ball", samples=12_000 + hour))
        plant.rows = [{"path": "now.npy", "rate": 12_000, "time": hour}]
        assert plant.states() == state


def test_a_bad_row_gets_an_error_and_the_rest_go_on(plant):
    plant.healthy(time="1").add(time="soon").add(time="2", rpm="-3").add(
        change=lambda x: x[:99], time="3"
    )
    plant.rows += [{"path": "absent.npy", "time": "4"}]
    results = plant.add(time="5").run()
    causes = "'soon' is not a date", "rpm '-3'", "too short", "no such file"
    assert all(cause in r["error"] for cause, r in zip(causes, results[10:14], strict=True))
    assert results[-1]["state"] == "normal"


def test_a_run_that_dies_keeps_what_it_has_read(plant, reads, monkeypatch):
    plant.healthy(12).write()
    program = (
        "import os, sys, psrmoe; from psrmoe.monitoring import updating as u\n"
        "u._COMMIT_EVERY_S, read, count = -1, u._read, iter(range(7))\n"
        "u._read = lambda *job: os._exit(9) if next(count) == 6 else read(*job)\n"
        "psrmoe.monitor(*sys.argv[1:])"
    )
    assert (
        subprocess.run([sys.executable, "-c", program, plant.manifest, plant.workdir]).returncode
        == 9
    )
    assert (plant.states(), len(reads)) == ("n" * 12, 6)


def test_two_runs_at_once_agree_and_import_no_jax(plant):
    plant.healthy().add(2, fault="ball").write()
    program = "import sys, psrmoe.main as m; m.main(sys.argv[1:]); sys.exit('jax' in sys.modules)"
    command = [sys.executable, "-c", program, "monitor", plant.manifest, "--workdir", plant.workdir]
    both = [subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) for _ in range(2)]
    assert [json.loads(run.communicate()[0]) for run in both] == [plant.run()] * 2
    assert [run.returncode for run in both] == [0, 0]
    with contextlib.closing(sqlite3.connect(plant.workdir / "history.sqlite")) as database:
        assert database.execute("SELECT count(*) FROM files").fetchone() == (12,)


def test_what_is_not_this_versions_history_is_left_alone(plant):
    plant.healthy().run()
    with contextlib.closing(sqlite3.connect(path := plant.workdir / "history.sqlite")) as database:
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(InputError, match="format version 2"):
        plant.run()
    path.write_bytes(b"something else" * 99)
    with pytest.raises(InputError, match="is damaged"):
        plant.run()
    path.unlink()
    (plant.workdir / "report.html").write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        plant.run()
    assert (plant.workdir / "report.html").read_text() == "mine"


def test_the_command_and_its_page(plant, cli):
    names = "fine", "=late", "<b>$first$"
    for hour in range(13):
        for name, starts, gain in zip(names, (99, 11, 9), (1, 2, 5), strict=True):
            cells = {
                "machine": "Fan",
                "bearing": name,
                "time": f"2026-03-01 {hour}:00",
                "unit": "g",
            }
            plant.add(change=lambda x, by=gain if hour >= starts else 1: by * x, **cells)
    command = "monitor", plant.write(), "--workdir", plant.workdir, "--baseline=8"
    text = cli(*command).out
    assert (
        "Look at Fan <b>$first$ first: it alarmed first, at 2026-03-01 10:00:00, and rose" in text
    )
    table = list(
        csv.DictReader(cli(*command, "--csv", "--fail-on-alarm", status=3).out.splitlines())
    )
    assert [(r["bearing"], r["state"]) for r in table[-3:-1]] == [
        ("fine", "normal"),
        ("'=late", "alarm"),
    ]
    page = (plant.workdir / "report.html").read_text()
    assert re.findall(r'<h2 id="p\d">Fan (\S+)', page) == ["&lt;b&gt;$first$", "=late", "fine"]
    assert [url[:22] for url in re.findall(r'src="([^"]*)', page)] == ["data:image/png;base64,"] * 5
    for row in plant.rows:
        (plant.folder / row["path"]).unlink()
    cli(*command)
    assert (plant.workdir / "report.html").read_text() == page


def test_stopping_a_machine_does_not_end_its_alarm(plant, cli):
    plant.healthy().add(2, fault="ball").add(rpm="0")
    command = "monitor", plant.write(), "--workdir", plant.workdir, "--fail-on-alarm"
    assert "When it last ran: The band" in cli(*command, status=3).out
    plant.healthy(1).write()
    assert "Part of a new baseline" in cli(*command).out


def test_a_bearings_run_to_failure(real_data, tmp_path):
    orders = {"BPFO": 7.0921, "BPFI": 8.9079, "BSF": 4.1975, "FTF": 0.4433}
    results = psrmoe.monitor(real_data("ims") / "ims/manifest.csv", tmp_path, orders=orders)
    alarms = [
        (r["bearing"], int(r["file"][-7:-4]), r["verdict"])
        for r in results
        if r["state"] == "alarm"
    ]
    first, second = ([number for name, number, _ in alarms if name == own] for own in ("b1", "b2"))
    assert 520 <= first[0] <= 548 and second[0] >= 690 and second[-1] == 976
    assert min(number for _, number, verdict in alarms if verdict == "outer race") <= 600
    assert "Look at b1 first" in (tmp_path / "report.html").read_text()


def test_a_real_rig_at_a_speed_between_the_baselines(real_data, plant):
    files = sorted(
        real_data("hit").glob("hit/*.npy"), key=lambda p: ("Normal" not in p.name, p.name)
    )
    for path in files:
        rpm = int(path.stem.split("_")[1])
        label = "healthy" * ("Normal" in path.name and rpm != 900)
        for piece in np.load(path).reshape(8, -1):
            plant.add(change=lambda _, x=piece: x, rate=51_200, rpm=rpm, condition=rpm, label=label)
    states = plant.states()
    assert states[:24] == "n" * 24 and "n" not in states[24:] and len(states) == 168


def test_a_later_copy_does_not_push_a_deleted_recording_out(plant):
    first = plant.folder / plant.healthy(8, time="1").rows[0]["path"]
    plant.add(change=lambda _: np.load(first), time="2").run()
    first.unlink()
    del plant.rows[0]
    assert plant.states() == "n" * 8
