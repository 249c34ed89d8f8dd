"""The manual's own commands and programs, as they are written."""

import json
import re
import shlex
import subprocess
import sys

import numpy as np
import pytest

import psrmoe
from tests.helpers import ROOT, flags

pytestmark = pytest.mark.trains

SHORT = {"train.steps": 80, "train.batch_size": 8, "data.window": 512, "noise.test_snr_db": 0}
SHORT |= {"noise.test_draws": 1, "model.test_views": 1}
WITHOUT = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in {names}:
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
"""


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def python(program, without=("psrmoe", "jax", "jaxlib")):
    program = WITHOUT.format(names=without) + program
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_from_a_folder_of_recordings_to_verdicts_without_jax(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_recordings, on_the_box, make_history = blocks("tutorial.md", "python")
    exec(make_recordings, {})
    exec(make_history, {})
    printed = {}
    for line in "".join(blocks("tutorial.md", "sh")).replace("\\\n", "").splitlines():
        program, *arguments = shlex.split(line)
        if program == "psrmoe":
            printed[arguments[0]] = cli(*arguments, *flags(SHORT) * (arguments[0] == "train")).out
    assert "pump.wav: outer race" in printed["diagnose"]
    assert "drive end: alarm" in printed["monitor"] and "the inner race" in printed["monitor"]
    results = json.loads(cli("predict", "run", "new", "--json").out)
    assert [result["verdict"] for result in results] == ["unknown", "outer race"]
    on_box = [line.rsplit(" ", 1) for line in python(on_the_box).splitlines()]
    assert [text for text, _ in on_box] == [f"{r['file']} {r['verdict']}" for r in results]
    assert float(on_box[1][1]) == pytest.approx(results[1]["confidence"], abs=1e-4)

    cli("export", "run", "--format=stablehlo", "--out=model.stablehlo")
    np.save("samples.npy", psrmoe.read_recording("new/pump.wav").samples)
    with_onnx, with_stablehlo = blocks("export.md", "python")[:2]
    assert python(with_onnx) == "outer race\n"
    assert python(with_stablehlo, without=("psrmoe", "flax")) == "outer race\n"
