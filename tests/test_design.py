"""Imports point one way, and a key, a data set or a model is one line in a table."""

import ast
import dataclasses
import pkgutil
import subprocess
import sys

import jax.numpy as jnp
import pytest

import psrmoe
from psrmoe.configs.key import Key
from psrmoe.configs.keys import KEYS
from psrmoe.data import simulated
from psrmoe.data.entry import Entry
from psrmoe.data.table import DATA_SETS
from psrmoe.models import table
from psrmoe.models.baselines.controls import Spectrum
from tests.helpers import ROOT, metrics_of, scalars

DOWNWARDS = [
    *("__init__", "main", "cli", "studies", "experiment", "monitoring", "serving", "runs"),
    *(
        "configs",
        "training",
        "models",
        "layers",
        "dsp",
        "data",
        "reading",
        "base",
        "edge",
        "physics",
    ),
]
MODULES = sorted(path.relative_to(ROOT / "psrmoe") for path in ROOT.glob("psrmoe/**/*.py"))


def imported_parts(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "Imports are absolute."
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        yield from (name.split(".")[1] for name in names if name.startswith("psrmoe."))


def test_a_part_imports_only_from_those_below_it():
    upwards = [
        f"{path} imports {part}"
        for path in MODULES
        for part in imported_parts(ROOT / "psrmoe" / path)
        if DOWNWARDS.index(part) < DOWNWARDS.index(path.parts[0].removesuffix(".py"))
    ]
    assert len(MODULES) > 100 and upwards == []


def test_checking_a_config_and_reading_a_file_import_no_jax():
    program = (
        "import sys, psrmoe; from psrmoe.configs import loading, sweeps, validation\n"
        "validation.validate(loading.load_config('baseline:darm,rgafnet,pu'))\n"
        "psrmoe.Recording, psrmoe.monitor, psrmoe.diagnose; sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.parametrize(
    "name",
    [
        "load",
        "diagnose",
        "monitor",
        "orders_from_geometry",
        "read_recording",
        "similarity_map",
        "lag_map",
        "use_all_cores",
        "InputError",
        "Recording",
        "train",
        "Classifier",
        "layers.CoPaMoEConv",
        "layers.MPOConv",
        "experiment:run",
        "edge:resample",
        "edge:Diagnoser",
        "dsp.selection:choose_delay",
        "configs.paednet:get_config",
        "configs.rgafnet:get_config",
        "configs.baseline:get_config",
        "configs.sweeps:sweep",
        "data.builders:Cwru",
        "data.simulated:simulate",
    ],
)
def test_a_name_in_the_manual_exists(name):
    assert callable(pkgutil.resolve_name(f"psrmoe.{name}" if ":" in name else f"psrmoe:{name}"))


class Shrunk(Spectrum):
    def loss(self, batch, recipe):
        terms = super().loss(batch, recipe)
        size = jnp.mean(self.head.kernel[...] ** 2)
        return terms | {"loss": terms["loss"] + size, "size": size}


def test_a_key_a_data_set_and_a_model_each_need_one_line(cli, tmp_path, monkeypatch):
    def load(speed):
        data = simulated.load()
        own = tuple(e for e in data.examples if e.rpm == speed)
        return dataclasses.replace(data, name="rig", examples=own)

    monkeypatch.setitem(KEYS, "data.rig_rpm", Key("data.rig_rpm", int, 1797, "Which.", before=1797))
    monkeypatch.setitem(DATA_SETS, "rig", Entry("the rig", load, keys=("rig_rpm",)))
    monkeypatch.setitem(
        table.MODELS, "shrunk", table.Entry("Shrunk", "table:Shrunk", table.CONTROL)
    )
    monkeypatch.setattr(table, "Shrunk", Shrunk, raising=False)
    flags = "--config.data.rig_rpm=1750", "--config.train.steps=50", "--workdir", tmp_path
    assert "Shrunk on the rig, time split" in cli("--config=baseline:shrunk,rig", *flags).out
    assert all("1750" in file["file"] for file in metrics_of(tmp_path)["test"][0]["files"])
    assert scalars(tmp_path, "classifier/train/size")[-1].value > 0
    assert psrmoe.load(tmp_path).labels == list(simulated.FAULTS)
    assert (
        "rig_rpm must be positive"
        in cli("--config=paednet", "--config.data.rig_rpm=0", status=1).err
    )
