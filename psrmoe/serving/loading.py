"""Open the model in a run's folder."""

import os

from psrmoe import runs
from psrmoe.errors import InputError
from psrmoe.models.network import Network
from psrmoe.serving.model import Model


def load(run: str | os.PathLike[str]) -> Model:
    """Open the model in a run's folder. It needs neither the training data nor the config file."""
    folder = runs.RunFolder(run)
    record = folder.record()
    network = Network(runs.model_spec(record["config"], len(record["labels"])))
    weights = folder.load_model()
    if {name: value.shape for name, value in weights.items()} != network.layout.shapes:
        raise InputError(f"The model in {folder.path} does not match its config.json.")
    return Model(network, weights, record["labels"], record["rate_hz"])
