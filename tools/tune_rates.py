"""Compare learning rates on validation data. The test part is never read.

    python tools/tune_rates.py baseline:mlsca baseline:drsn,rgafnet "paednet model.denoiser=ffdnet"

Each argument is a config, perhaps with keys. Its first stage trains at each rate, with the same
seed. The grid grows by a step for as long as its best rate lies at an end.
"""

import argparse
import dataclasses
import time
from collections.abc import Callable

import numpy as np
import optax

import psrmoe
from psrmoe.base import cache
from psrmoe.configs.loading import load_config
from psrmoe.models.recipe import Stage
from psrmoe.runs.setup import Experiment
from psrmoe.training import parallel, stages

RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
_FIRST_TRIED = (1e-3, 3e-3, 1e-2)


def _trials(experiment: Experiment) -> Callable[[float], tuple[float, float]]:
    """From a rate to the validation loss, and the accuracy on validation windows at 0 dB."""
    network, config, stage = experiment.network, experiment.task.config, experiment.stages()[0]

    def at(rate: float) -> Stage:
        # As a factor in the optimiser's state, the rate changes no compiled program.
        scale = optax.inject_hyperparams(optax.scale)(rate / config.train.learning_rate)
        updates = (
            dataclasses.replace(u, optimizer=optax.chain(u.optimizer, scale)) for u in stage.updates
        )
        return dataclasses.replace(stage, updates=tuple(updates))

    step, scorer = stages.make_step(network, at(1.0)), stages.make_scorer(network, stage)
    weights, validation = network.initial_weights(0), experiment.validation_draws()

    def trial(rate: float) -> tuple[float, float]:
        state = parallel.replicate(stages.initial_state(network, at(rate), weights))
        for i in range(stage.steps):
            state, _ = step(state, experiment.sampler.draw(config.train.batch_size, 0, i))
        losses = np.concatenate([scorer(state.average, draw)["loss"] for draw in validation])
        at_0_db = [scorer(state.average, d._replace(snr_db=0 * d.sign)) for d in validation[:8]]
        accuracy = np.mean([scores.get("accuracy", np.nan) for scores in at_0_db])
        return float(np.nan_to_num(losses.mean(axis=0).min(), nan=np.inf)), float(accuracy)

    return trial


def tune(spec: str, steps: int) -> None:
    name, *keys = spec.split()
    overrides = dict.fromkeys(("train.steps", "train.denoiser_steps"), str(steps))
    config = load_config(name, overrides | dict(key.split("=", 1) for key in keys))
    trial, losses, queue = _trials(Experiment.prepare(config)), {}, list(_FIRST_TRIED)
    while queue:
        started, rate = time.monotonic(), queue.pop(0)
        losses[rate], accuracy = trial(rate)
        seconds = time.monotonic() - started
        print(
            f"{spec} at {rate:g}: loss {losses[rate]:.4f}, {accuracy:.1%} at 0 dB, {seconds:.0f} s",
            flush=True,
        )
        best = RATES.index(min(losses, key=losses.__getitem__))
        queue = queue or [r for r in RATES[max(0, best - 1) : best + 2] if r not in losses]
    print(f"{spec}: best at {RATES[best]:g}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("configs", nargs="+")
    parser.add_argument("--steps", type=int, default=300)
    arguments = parser.parse_args()
    cache.cache_compiled_programs()
    psrmoe.use_all_cores()
    for spec in arguments.configs:
        tune(spec, arguments.steps)
