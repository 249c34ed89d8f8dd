"""`predict` through the cached StableHLO of a run."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import psrmoe
from psrmoe.data import simulated
from psrmoe.runs import RunFolder
from psrmoe.serving import stored
from tests.helpers import flip_bit

WINDOWS = simulated.load().examples[5].samples[: 20 * 1024].reshape(20, -1)


@pytest.fixture
def folder(spectrum_run, tmp_path, monkeypatch):
    monkeypatch.setenv("PSRMOE_CACHE", str(tmp_path / "cache"))
    return RunFolder(shutil.copytree(spectrum_run.path, tmp_path / "run"))


def assert_agrees(folder):
    for x in WINDOWS, WINDOWS[:1]:
        expected = psrmoe.load(folder.path).probabilities(x)
        np.testing.assert_allclose(stored.StoredModel(folder).probabilities(x), expected, atol=1e-6)


def test_it_follows_the_model_and_mends_its_own_damage(folder, tmp_path, monkeypatch):
    assert_agrees(folder)
    (cached,) = (tmp_path / "cache/predictors").iterdir()
    flip_bit(cached)
    assert_agrees(folder)
    monkeypatch.setattr(stored, "_KEPT", 1)
    folder.save_model({name: 2 * x for name, x in folder.load_model().items()})
    assert_agrees(folder)
    assert len([*cached.parent.iterdir()]) == 1 and not cached.exists()
    flip_bit(max((folder.path / "model").rglob("d/*"), key=lambda path: path.stat().st_size))
    with pytest.raises(psrmoe.InputError, match="damaged"):
        stored.StoredModel(folder)


def test_a_second_predict_imports_neither_flax_nor_orbax(folder, tmp_path, cli):
    np.save(file := tmp_path / "x.npy", WINDOWS.ravel())
    command = "predict", str(folder.path), str(file), "--rate=12000", "--json"
    (first,) = json.loads(cli(*command).out)
    program = (
        "import sys, jax; from psrmoe import main\n"
        "jax.config.update('jax_default_matmul_precision', 'highest'); main.main(sys.argv[1:])\n"
        "sys.exit(bool({'flax', 'optax', 'orbax'} & sys.modules.keys()))"
    )
    (second,) = json.loads(subprocess.check_output([sys.executable, "-c", program, *command]))
    assert second["probabilities"] == pytest.approx(first["probabilities"], abs=1e-6)
