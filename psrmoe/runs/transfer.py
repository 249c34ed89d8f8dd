"""Start from the weights of another run."""

import dataclasses
import hashlib
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from psrmoe.base.errors import InputError
from psrmoe.models import custom
from psrmoe.models.network import Network
from psrmoe.runs.folder import RunFolder
from psrmoe.runs.identity import tested_windows

log = logging.getLogger(__name__)

_NEW_HEAD_SIZE = 0.01
_NOISY_MAPS_STEM = "model/classifier/second_stem/"


def _source(path: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    try:
        return (folder := RunFolder(path)).record(), folder.load_model()
    except InputError as error:
        raise InputError(f"train.init_from: {error}") from None


def describe_start(record: Mapping[str, Any]) -> dict[str, Any]:
    """For a run's record: a hash of its starting weights, and whether they know its test part."""
    source, weights = _source(record["config"]["train"]["init_from"])
    digest = hashlib.sha256(b"".join(weights[name].tobytes() for name in sorted(weights)))
    theirs, ours = ({r["data"]["digest"], *r["data"]["sha256"].values()} for r in (source, record))
    held_out = (
        tested_windows(source) == tested_windows(record) and not source["config"]["train"]["refit"]
    )
    inherited = source["start"] and source["start"]["leaky"]
    return {
        "sha256": digest.hexdigest(),
        "leaky": bool(theirs & ours and (inherited or not held_out)),
    }


def _head(network: Network) -> set[str]:
    """The variables whose size depends on the number of classes."""
    wider = custom.checked_network(
        dataclasses.replace(network.spec, classes=network.spec.classes + 1)
    )
    return {k for k, shape in network.layout.shapes.items() if wider.layout.shapes.get(k) != shape}


def initial_weights(network: Network, record: Mapping[str, Any]) -> np.ndarray:
    """The seed's weights, or those of `train.init_from`, with a new head if the classes differ."""
    vector = network.initial_weights(record["config"]["seed"])
    if not (path := record["config"]["train"]["init_from"]):
        return vector
    (source, theirs), ours = _source(path), network.layout.unpack(vector)
    new_head = _head(network) if source["labels"] != record["labels"] else set()
    # `own` gives PaEDNet the noisy map too. From a run that had none, it starts by ignoring it.
    ignored = {k: np.zeros_like(v) for k, v in ours.items() if k.startswith(_NOISY_MAPS_STEM)}
    theirs = ignored | theirs
    for name in sorted((ours.keys() | theirs.keys()) - new_head - {"temperature"}):
        shapes = [own[name].shape if name in own else "absent" for own in (theirs, ours)]
        if shapes[0] != shapes[1]:
            raise InputError(
                f"train.init_from: {path} holds another model, or one of another size. "
                f"Its {name} is {shapes[0]}, and this model's is {shapes[1]}."
            )
        ours[name][...] = theirs[name]
    for name in new_head:  # A head of the usual size would spoil the features before it has learnt.
        ours[name] *= _NEW_HEAD_SIZE
    if new_head >= ours.keys() - {"temperature"}:
        raise InputError(
            f"train.init_from: this model is only a head, and {path} has other classes."
        )
    if source["rate_hz"] != record["rate_hz"]:
        log.warning(
            f"The starting weights were trained at {source['rate_hz']:g} Hz, not at this rate."
        )
    log.info(f"Starting from {path}{', with a new head' * bool(new_head)}.")
    return vector
