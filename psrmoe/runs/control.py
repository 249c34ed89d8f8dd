"""The `spectrum` control that goes with a run: the score that its model has to beat."""

import dataclasses

from psrmoe.configs.keys import KEYS
from psrmoe.models.table import CONTROL, MODELS
from psrmoe.runs.continuation import with_values
from psrmoe.runs.setup import Experiment

# These belong to the run's own model. The control has the run's windows, noise and steps.
_MODELS_OWN = ("model.code", "model.options", "model.width", "model.test_views", "train.init_from")


def wanted(experiment: Experiment) -> bool:
    is_one = MODELS[experiment.network.spec.name].fidelity == CONTROL
    return experiment.task.config.train.control and not is_one


def control_of(experiment: Experiment) -> Experiment:
    values = {name: KEYS[name].default for name in (*_MODELS_OWN, "data.standardize")}
    values |= {"model.name": "spectrum", "train.learning_rate": MODELS["spectrum"].rates[0]}
    task = experiment.task
    return Experiment.on(dataclasses.replace(task, config=with_values(task.config, values)))
