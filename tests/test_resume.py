"""Runs in processes of their own, which are killed, moved between devices, or joined."""

import os
import socket
from pathlib import Path

import numpy as np
import pytest

from psrmoe.runs import RunFolder
from tests.helpers import TINY, finish, flags, kill_when, metrics_of, saved_step, start

pytestmark = pytest.mark.trains

PAEDNET = ["--config=paednet:demo", *flags(TINY)]
# Its weights stay close whatever the order of a sum, so that runs on other devices can be compared.
SPECTRUM = [
    "--config=baseline:spectrum,rgafnet,demo",
    *flags({"train.steps": 400, "train.checkpoint_every": 20, "data.window": 512}),
]


def assert_same_model(first, second, tolerance):
    expected = RunFolder(second).load_model()
    for name, value in RunFolder(first).load_model().items():
        np.testing.assert_allclose(
            value, expected[name], rtol=tolerance, atol=tolerance, err_msg=name
        )


def test_a_run_killed_at_any_point_ends_as_one_left_alone_and_compiles_nothing_anew(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("PSRMOE_CACHE", str(tmp_path / "cache"))
    alone, killed = tmp_path / "alone", tmp_path / "killed"
    finish(start(*PAEDNET, "--workdir", alone))
    compiled = set(Path(os.environ["PSRMOE_CACHE"], "compiled").iterdir())
    assert compiled
    for moment in [
        (killed / "config.json").exists,
        lambda: any(not path.name.isdecimal() for path in killed.glob("checkpoints/*")),  # mid-save
        lambda: saved_step(killed) >= 20,  # between the stages
        lambda: saved_step(killed) >= 50,
        (killed / "model").exists,
    ]:
        kill_when(start(*PAEDNET, "--workdir", killed), moment)
    assert "The model is whole" in finish(start(*PAEDNET, "--workdir", killed))
    assert metrics_of(killed)["resumed_from_step"] == 80
    for key in "test", "stages", "temperature":
        assert metrics_of(killed)[key] == metrics_of(alone)[key]
    assert_same_model(killed, alone, 0)
    assert set(Path(os.environ["PSRMOE_CACHE"], "compiled").iterdir()) == compiled


@pytest.fixture(scope="module")
def on_two_devices(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("two")
    finish(start(*SPECTRUM, "--workdir", workdir, devices=2))
    return workdir


def test_a_run_saved_on_four_devices_resumes_on_one(on_two_devices, tmp_path):
    kill_when(start(*SPECTRUM, "--workdir", tmp_path, devices=4), lambda: saved_step(tmp_path))
    finish(start(*SPECTRUM, "--workdir", tmp_path))
    assert 0 < metrics_of(tmp_path)["resumed_from_step"] < 400
    assert_same_model(tmp_path, on_two_devices, 1e-3)


def pair(*arguments):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{free.getsockname()[1]}"
    return [
        start(*own, "--coordinator", address, "--processes=2", f"--process_id={i}")
        for i, own in enumerate(arguments)
    ]


def test_two_processes_match_two_devices_and_resume_after_one_is_killed(on_two_devices, tmp_path):
    command = [*SPECTRUM, "--workdir", tmp_path]
    first, second = pair(command, command)
    try:
        kill_when(second, lambda: saved_step(tmp_path))
        first.communicate(timeout=120)
    finally:
        first.kill()
    assert first.returncode != 0
    outputs = [finish(process) for process in pair(command, command)]
    assert ["accuracy" in output for output in outputs] == [True, False]
    assert metrics_of(tmp_path)["devices"] == "2 x cpu in 2 processes"
    assert 0 < metrics_of(tmp_path)["resumed_from_step"] < 400
    assert_same_model(tmp_path, on_two_devices, 1e-5)


def test_processes_with_different_configs_are_refused(tmp_path):
    command = [*SPECTRUM, "--workdir", tmp_path / "run"]
    processes = pair(command, [*command, "--config.seed=1"])
    assert "do not have the same run" in "".join(p.communicate(timeout=120)[0] for p in processes)
    assert not (tmp_path / "run").exists()
