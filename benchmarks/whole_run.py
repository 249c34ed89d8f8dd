"""psrmoe's whole run on made-up recordings, for `accelerator.py`.

Its argument is JSON for `main`, and it prints the result as JSON.
"""

import hashlib
import itertools
import json
import os
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np

from benchmarks import jobs, ours
from psrmoe.base import cache, devices
from psrmoe.models.recipe import Stage


def _gaps_to_the_cpu(setup: ours.Setup, weights: np.ndarray) -> dict[str, float]:
    """The largest difference in a probability, at each matmul precision."""
    windows, gaps = setup.sampler.draw(64).windows, {}
    windows += 3 * np.random.default_rng(0).standard_normal(windows.shape, np.float32)
    with jax.default_device(devices.host()):
        expected = np.array(jax.jit(setup.model(weights).predictor)(windows))
    for precision in "default", "highest":
        with jax.default_matmul_precision(precision):
            gaps[precision] = float(
                abs(setup.model(weights).probabilities(windows) - expected).max()
            )
    return gaps


def main(
    job: Mapping[str, Any],
    seeds: Sequence[int],
    folder: str,
    killed: bool = False,
    check: bool = False,
) -> dict[str, Any]:
    """A `killed` run ends at its third validation. `check` compares the model with the CPU's."""
    cache.cache_compiled_programs()
    setup, validations = ours.Setup(jobs.Job(**job)), itertools.count(1)

    def watch(stage: Stage) -> None:
        if killed and next(validations) == 3:
            while not any(
                int(p.name) > setup.job.denoiser_steps for p in Path(folder).glob("*/[0-9]*")
            ):
                time.sleep(0.01)  # Its checkpoint is written in the background.
            print("{}", flush=True)
            os._exit(0)

    results = setup.run(seeds, Path(folder), watch)
    return {
        "accuracy": [accuracy for _, accuracy, _ in results],
        "resumed_from_step": results[0][2],
        "sha256": hashlib.sha256(results[0][0].tobytes()).hexdigest(),
    } | ({"gap_to_cpu": _gaps_to_the_cpu(setup, results[0][0])} if check else {})


if __name__ == "__main__":
    print(json.dumps(main(**json.loads(sys.argv[1]))))
