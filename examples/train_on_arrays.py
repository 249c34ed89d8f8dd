"""Train on recordings that are in memory, and diagnose a new one."""

import numpy as np

import psrmoe
from psrmoe.data.simulated import FAULTS, simulate

rng = np.random.default_rng(0)
recordings = [
    psrmoe.Recording(simulate(fault, 1797, 24_000, rng), 12_000, label, bearing=f"{label} {i}")
    for label, fault in FAULTS.items()
    for i in range(2)
]
# The control trains in seconds. Leave `model` out for RGAF-Net itself.
model = psrmoe.train("rgafnet:own", recordings, model="spectrum", overrides={"train.steps": 150})
print(f"Accuracy at 0 dB: {model.metrics['test'][0]['accuracy']:.1%}")
print("Verdict:", model.diagnose(simulate(FAULTS["ball"], 1780, 24_000, rng), 12_000).verdict)
