"""Open the model in a run's folder."""

import contextlib
import os
from collections.abc import Callable

import numpy as np

from psrmoe import runs
from psrmoe.base.errors import DamagedError, InputError
from psrmoe.models import code as user_code
from psrmoe.models import custom
from psrmoe.models.network import Network
from psrmoe.runs import reference
from psrmoe.runs.spec import model_spec
from psrmoe.serving.model import Model

Code = str | Callable | None


def restore(folder: runs.RunFolder, code: Code = None) -> tuple[Network, dict[str, np.ndarray]]:
    """The run's network and its weights."""
    record = folder.record()
    stored = record["config"]["model"]["code"]
    if not (code is None or isinstance(code, str) or callable(code)):
        raise InputError(f"code must be a class or FILE.py:CLASS, not {code!r}.")
    if stored and code is None:
        flag = f"--code={stored.replace(user_code.IN_MEMORY, 'FILE.py')}"
        raise InputError(
            f"{folder.path} holds a model of your own, and a run never runs code by itself. "
            f"Name the code again: {flag}, or code= in Python."
        )
    if code is not None and not stored:
        raise InputError(f"{folder.path} holds one of psrmoe's own models, which needs no code.")
    build = user_code.load(code).build if isinstance(code, str) else code
    spec = model_spec(record["config"], len(record["labels"]), build)
    network, weights = custom.checked_network(spec), folder.load_model()
    if {name: value.shape for name, value in weights.items()} != network.layout.shapes:
        source = "that code" if code else "its config.json"
        raise InputError(f"The model in {folder.path} does not match {source}.")
    if not reference.passes_probe(network, weights, folder.reference):
        raise InputError(f"That code does not compute what the model in {folder.path} did.")
    return network, weights


def load(run: str | os.PathLike[str], code: Code = None) -> Model:
    """Open the model in a run's folder. It needs neither the training data nor the config file.

    Args:
        run: The folder.
        code: For a model of your own: its class, or `FILE.py:CLASS`.
    """
    folder = runs.RunFolder(run)
    (network, weights), record = restore(folder, code), folder.record()
    familiar = folder.reference()["data"]
    metrics = None
    with contextlib.suppress(DamagedError):  # A model needs no scores to work.
        metrics = folder.metrics()
    return Model(network, weights, record["labels"], record["rate_hz"], familiar, metrics)
