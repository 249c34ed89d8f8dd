import os
import subprocess
import sys

import jax
import pytest

from psrmoe import InputError
from psrmoe.training import parallel
from psrmoe.training.parallel import devices_for
from tests.helpers import ROOT, finish, metrics_of, start


def python(code, **environment):
    environment = {
        k: v for k, v in os.environ.items() if not k.startswith(("JAX", "XLA"))
    } | environment
    return subprocess.run(
        [sys.executable, "-c", code], env=environment, capture_output=True, text=True, check=True
    ).stdout


def test_help_imports_nothing_heavy():
    output = python(
        "import atexit, sys, psrmoe.main\n"
        "atexit.register(lambda: print({'jax', 'numpy', 'ml_collections'} & set(sys.modules)))\n"
        "psrmoe.main.main(['--help'])"
    )
    assert "usage: psrmoe" in output
    assert output.endswith("set()\n")


def test_cpu_devices_divide_the_batch_and_yield_to_the_user():
    code = (
        "import os, jax, psrmoe; os.sched_getaffinity = lambda pid: range(6)\n"
        "psrmoe.use_all_cores(32); print(jax.device_count())"
    )
    assert python(code, JAX_PLATFORMS="cpu") == "4\n"
    assert python(code, JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="3") == "3\n"


def test_flags_come_from_a_flagfile_too(tmp_path, cli):
    (tmp_path / "flags").write_text("# A comment\n--config=paednet\n--config.train.steps=-1\n")
    assert "train.steps must be positive" in cli(f"--flagfile={tmp_path / 'flags'}", status=1).err


@pytest.mark.trains
def test_the_demo_scores_90_percent_outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.delenv("XLA_FLAGS")  # As users run it
    output = finish(start("--config=paednet:demo", devices=2, cwd=tmp_path))
    assert output.startswith("Devices: 2 x cpu")
    assert "PaEDNet on simulated data" in output
    (workdir,) = (tmp_path / "runs").glob("paednet-simulated-*")
    row = metrics_of(workdir)["test"][0]
    assert (row["snr_db"], row["accuracy"] > 0.9) == (0, True)
    assert (workdir / "confusion.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--config.trian.steps=1"], "Unknown config key 'trian.steps'"),
        (["--config.data.window", "100"], "too short for the embedding"),
        (["--config.psr.view=full", "--config.train.batch_size=40000"], "cannot fit in memory"),
        (["--config.data.split=bearing", "--config.data.window=40000"], "split is not possible"),
        ([f"--workdir={ROOT}/README.md"], "Cannot write to the workdir"),
        (["--workdir=l\udce4ger"], "whose name is not UTF-8"),
        (["--processes=2"], "go together"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(
    arguments, message, tmp_path, monkeypatch, cli
):
    monkeypatch.chdir(tmp_path)
    sys.stderr.reconfigure(errors="backslashreplace")  # As it is outside pytest
    error = cli("--config=paednet:demo", *arguments, status=1).err
    assert error.startswith("error: ")
    assert message in error
    assert not list(tmp_path.iterdir())


SWALLOWING = """
import gc, os, signal, sys, time
from psrmoe.cli import commands
from psrmoe import main

def train(options):
    gc.callbacks.append(lambda *_: signal.raise_signal(signal.SIGINT))
    gc.collect()  # Python ignores an exception in such a callback, and JAX has one.
    gc.callbacks.clear()
    return 0

signal.signal(signal.SIGINT, signal.default_int_handler)
commands.train, sys.argv[1:] = train, ["--config=paednet"]
main.run()
"""


def test_ctrl_c_is_never_swallowed():
    done = subprocess.run([sys.executable, "-c", SWALLOWING], capture_output=True, text=True)
    assert (done.returncode, done.stderr.split()[0]) == (130, "Interrupted.")


def test_an_accelerators_devices_must_divide_the_batch_and_a_cpu_takes_fewer(monkeypatch):
    monkeypatch.setattr(parallel, "devices_for", devices_for)
    assert (parallel.windows_a_device(32), parallel.windows_a_device(30)) == (8, 10)
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    with pytest.raises(InputError, match="which 4 devices do not divide"):
        parallel.windows_a_device(30)
