import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from psrmoe.configs.loading import load_config
from psrmoe.data.dataset import Dataset, Example

ROOT = Path(__file__).parents[1]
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


def dataset(*rows):
    """A data set from rows of (label, length, facts). Each sample's value is unique to it."""
    examples, offset = [], 0
    for i, (label, length, facts) in enumerate(rows):
        samples = np.arange(offset, offset + length, dtype=np.float32)
        examples.append(Example(f"r{i}", samples, label, **{"source": f"r{i}", **facts}))
        offset += length
    return Dataset("test", tuple(dict.fromkeys(row[0] for row in rows)), 1000.0, tuple(examples))
