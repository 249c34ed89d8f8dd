"""Compare learning rates on validation data. The test part is never read.

    python tools/tune_rates.py baseline:mlsca baseline:drsn,rgafnet "paednet model.denoiser=ffdnet"

Each argument is a config, perhaps with keys. Its first stage trains at each rate, with the same
seed, and on an accelerator at all of them together. The grid grows by a step for as long as its
best rate lies at an end.
"""

import argparse
import functools
import math

import psrmoe
from psrmoe.base import cache
from psrmoe.base.errors import DivergedError
from psrmoe.configs.loading import load_config
from psrmoe.runs.setup import Experiment
from psrmoe.training import pace
from psrmoe.training.evaluation import Evaluator
from psrmoe.training.journal import Learner
from psrmoe.training.loop import LoopSettings, Trainer
from psrmoe.training.validation import Validation

RATES = (1e-4, 3e-4, 1e-3, 3e-3, 1e-2, 3e-2, 1e-1)
_FIRST_TRIED = (1e-3, 3e-3, 1e-2, 3e-2)


def tune(experiment: Experiment) -> dict[float, float]:
    """The validation loss at each rate that was tried."""
    size, stage = experiment.task.config.train.batch_size, experiment.stages()[0]
    evaluator = Evaluator(experiment.network, size)
    validation = Validation(evaluator, experiment.validation_draw, experiment.noise)
    settings = LoopSettings(size, stage.steps, 0, stage.steps)
    trainer = Trainer(experiment.network, [stage], experiment.sampler, settings)
    at = functools.partial(
        Learner, 0, initial_weights=experiment.initial_weights, validation=validation.scores
    )

    def trial(rates: list[float]) -> list[float]:
        try:
            journals = trainer.train(list(map(at, rates)), evaluator.compile)
        except DivergedError:
            return [trial([rate])[0] for rate in rates] if len(rates) > 1 else [math.inf]
        return [journal.progress.finished[0]["validation_loss"] for journal in journals]

    losses: dict[float, float] = {}
    queue, together = list(_FIRST_TRIED), pace.current().runs
    while queue:
        rates, queue = queue[:together], queue[together:]
        losses |= dict(zip(rates, trial(rates), strict=True))
        best = RATES.index(min(losses, key=losses.__getitem__))
        queue = queue or [r for r in RATES[max(0, best - 1) : best + 2] if r not in losses]
    return losses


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
        name, *keys = spec.split()
        overrides = dict.fromkeys(("train.steps", "train.denoiser_steps"), str(arguments.steps))
        config = load_config(name, overrides | dict(key.split("=", 1) for key in keys))
        found = tune(Experiment.prepare(config))
        tried = ", ".join(f"{rate:g}: {found[rate]:.4f}" for rate in sorted(found))
        print(f"{spec}: best at {min(found, key=found.__getitem__):g} ({tried})", flush=True)
