"""Start from another run's weights with other classes, and ship a model of all the data."""

import tempfile
from pathlib import Path

import numpy as np

import psrmoe
from psrmoe.data.simulated import FAULTS, simulate

CODE = f"{Path(__file__).with_name('own_model.py')}:TinyCNN"
rng = np.random.default_rng(0)
mine = [
    psrmoe.Recording(simulate(FAULTS[fault], 1750, 24_000, rng), 12_000, label)
    for label, fault in {"good": "healthy", "worn": "outer race", "pitted": "inner race"}.items()
]
with tempfile.TemporaryDirectory() as first:
    psrmoe.train("paednet:demo", model=CODE, workdir=first, overrides={"train.steps": 100})
    overrides = {"train.init_from": first, "train.refit": True, "train.steps": 30}
    model = psrmoe.train("paednet:own", mine, model=CODE, overrides=overrides)
print(f"Accuracy at 0 dB, before the refit: {model.metrics['test'][0]['accuracy']:.1%}")
