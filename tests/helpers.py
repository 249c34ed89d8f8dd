import dataclasses
import json
import math
import os
import subprocess
import sys
import time
from pathlib import Path

import jax
import numpy as np
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from psrmoe.configs.loading import load_config
from psrmoe.data.dataset import Dataset, Example
from psrmoe.data.table import DATA_SETS
from psrmoe.models.batch import AXIS
from psrmoe.training import stages

ROOT = Path(__file__).parents[1]
OWN_MODEL = f"{ROOT}/examples/own_model.py:TinyCNN"
RUN_ONCE = {"xla_backend_optimization_level": 0}
# A PaEDNet with every stage, on maps so small that a step takes a few milliseconds.
TINY = {
    "data.window": 256,
    "psr.rows": 4,
    "psr.lags": 16,
    "model.denoiser_channels": 4,
    "train.batch_size": 8,
    "train.denoiser_steps": 20,
    "train.steps": 60,
    "train.validate_every": 20,
    "train.checkpoint_every": 10,
    "noise.test_snr_db": 0,
    "noise.test_draws": 1,
}


def config(spec, settings=None):
    return load_config(spec, {key: str(value) for key, value in (settings or {}).items()})


def lively_weights(network, gain=1):
    """Random weights that keep the signal's size, so that a fault anywhere shows in the output."""
    rng, weights = np.random.default_rng(0), {}
    for name, shape in network.layout.shapes.items():
        values = rng.standard_normal(shape)
        if name.endswith(("var", "scale", "temperature")):
            values = np.exp(0.1 * values) * gain ** name.endswith("scale")
        else:
            values *= math.prod(shape[:-1]) ** -0.5 if len(shape) > 1 else 0.1
        weights[name] = np.asarray(values, np.float32)
    return weights


def flags(settings):
    return [f"--config.{key}={value}" for key, value in settings.items()]


def start(*arguments, devices=1, cwd=None):
    """The command line in a new process, on CPU devices."""
    return subprocess.Popen(
        [sys.executable, "-m", "psrmoe.main", *map(str, arguments)],
        env=os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)},
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process):
    try:
        output = process.communicate(timeout=600)[0]
    finally:
        process.kill()
    assert process.returncode == 0, output
    return output


def kill_when(process, condition):
    while not condition():
        assert process.poll() is None, process.communicate()[0]
        time.sleep(0.002)
    process.kill()
    process.communicate()


def saved_step(workdir):
    return max(
        (int(p.name) for p in workdir.glob("checkpoints/*") if p.name.isdecimal()), default=0
    )


def metrics_of(workdir):
    return json.loads((workdir / "metrics.json").read_text())


def scalars(workdir, tag):
    return EventAccumulator(str(workdir / "events")).Reload().Scalars(tag)


def dataset(*rows):
    """A data set from rows of (label, length, facts). Each sample's value is unique to it."""
    examples, offset = [], 0
    for i, (label, length, facts) in enumerate(rows):
        samples = np.arange(offset, offset + length, dtype=np.float32)
        examples.append(Example(f"r{i}", samples, label, **{"source": f"r{i}", **facts}))
        offset += length
    return Dataset("own", tuple(dict.fromkeys(row[0] for row in rows)), 1000.0, tuple(examples))


def on_devices(function, count):
    mapped = jax.pmap(
        function,
        AXIS,
        in_axes=(None, 0),
        out_axes=None,
        devices=jax.devices("cpu")[:count],
    )
    return lambda shared, batch: jax.device_get(
        mapped(shared, jax.tree.map(lambda x: x.reshape(count, -1, *x.shape[1:]), batch))
    )


def step_on_devices(network, stage, count):
    step = stages.step_function(network, stage)
    return on_devices(lambda state, draw: step(state, draw, 1e-3), count)


def flip_bit(path, share=0.5):
    content = bytearray(path.read_bytes())
    content[int(share * len(content))] ^= 1
    path.write_bytes(content)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def serve(monkeypatch, data):
    """Make `data` the simulated rig."""
    entry = dataclasses.replace(DATA_SETS["simulated"], load=lambda: data)
    monkeypatch.setitem(DATA_SETS, "simulated", entry)
