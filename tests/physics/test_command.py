"""`psrmoe diagnose`."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from psrmoe.data.simulated import FAULTS, Fault, simulate

GEOMETRY = "--geometry=9,7.94,39.04"


def rig(fault, rpm=1797, speed=None):
    return simulate(fault, rpm, 36_000, np.random.default_rng(1), speed)


def test_each_row_has_its_own_speed_and_orders_and_a_bad_one_its_error(cli, tmp_path):
    np.save(tmp_path / "a.npy", rig(FAULTS["inner race"]))
    np.save(tmp_path / "=b.npy", rig(Fault(7.09, 0, 3000), 1200))
    rows = [
        "a.npy;1797;;",
        "=b.npy;1200;7,090;8,91",
        "a.npy;1797;9;3",
        "a.npy;1797;many;",
        "c.npy;;;",
    ]
    (tmp_path / "m.csv").write_text("\n".join(["Fans", "Path;RPM;BPFO;Bpfi", *rows, "a.npy;;;"]))
    command = "diagnose", tmp_path / "m.csv", "--rate=12000", GEOMETRY
    results = json.loads(cli(*command, "--json", status=1).out)
    assert [r.get("verdict") for r in results] == [
        "inner race",
        "outer race",
        *[None] * 3,
        "unclear",
    ]
    assert [list(r) for r in results[1:3]] == [["file", "verdict", "evidence"], ["file", "error"]]
    for result, cause in zip(results[2:], ("Row 5", "not 'many'", "no such file"), strict=False):
        assert cause in result["error"]
    assert results[0]["evidence"]["lines"][0]["found_hz"] == pytest.approx(162.2, abs=0.4)
    table = list(csv.DictReader(cli(*command, "--csv", status=1).out.splitlines()))
    assert [row["verdict"] for row in table] == [r.get("verdict", "") for r in results]
    assert "a.npy: inner race, at 179" in cli(*command, status=1).out


@pytest.mark.parametrize("flags", [["--tacho=key", "--pulses=2"], ["--rpm-channel=speed"]])
def test_a_speed_from_another_channel(cli, tmp_path, flags):
    speed = np.linspace(0.7, 1.3, 36_000)
    key = np.sin(4 * np.pi * np.cumsum(speed) * 1797 / 60 / 12_000) > 0.5
    columns = np.stack([rig(FAULTS["outer race"], speed=speed), key, 1797 * speed + key], axis=1)
    np.savetxt(tmp_path / "a.csv", columns, "%.4f", ",", header="x,key,speed", comments="")
    command = "diagnose", tmp_path / "a.csv", "--rate=12000", "--channel=x", GEOMETRY, *flags
    (result,) = json.loads(cli(*command, "--json", "--plot", tmp_path).out)
    assert (result["verdict"], result["evidence"]["rpm_from"]) == ("outer race", "tachometer")
    assert result["evidence"]["rpm"] == pytest.approx(1797, rel=0.01)
    assert (tmp_path / "a.csv.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--geometry=2,8,39", "from 3"),
        ("--geometry=9.5,8,39", "whole number"),
        ("--geometry=9,39,8", "smaller than its pitch diameter"),
        ("--geometry=18,8,39", "do not fit"),
        ("--geometry=9,0.31,39", "same unit"),
        ("--geometry=9,8,39,100", "contact angle"),
        ("--geometry=9,7,94,39,04", "N,BALL,PITCH"),
        ("--orders=BPFO=3,BPFO=4", "once"),
        ("--orders=BPFO=nan", "positive number"),
        ("--pulses=2", "is for --tacho"),
    ],
)
def test_an_impossible_bearing_names_the_cause(cli, flag, cause):
    assert cause in cli("diagnose", "a.wav", "--rpm=1797", flag, status=1).err


def test_it_imports_no_jax(tmp_path):
    soundfile.write(tmp_path / "a.wav", rig(FAULTS["ball"]), 12_000)
    program = "import sys, psrmoe.main as m; m.main(sys.argv[1:]); sys.exit('jax' in sys.modules)"
    flags = "diagnose", tmp_path, "--rpm=1797", "--geometry=9;7,94;39,04"
    done = subprocess.run([sys.executable, "-c", program, *flags], capture_output=True, text=True)
    assert (done.returncode, "a.wav: rolling element" in done.stdout) == (0, True)
