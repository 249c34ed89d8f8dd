"""Look up what a paper reports for a run's model and data."""

import tomllib
from collections.abc import Mapping
from importlib import resources
from typing import Any


def _row_name(config: Mapping[str, Any]) -> str | None:
    """The model's name in `published.toml`, or None for a mix of ablations that has no row."""
    model = config["model"]
    if model["name"] != "paednet":
        return model["name"]
    if model["denoiser"] != "copamoe":
        return {"none": "paednet_no_denoiser", "dncnn": "paednet_dncnn"}[model["denoiser"]]
    if model["static_conv"]:
        return "paednet_static_conv"
    return {
        (True, True): "paednet",
        (False, True): "paednet_no_perturbation",
        (True, False): "paednet_no_entropy",
    }.get((model["perturbation"], config["train"]["entropy_weight"] > 0))


def published_accuracy(config: Mapping[str, Any]) -> tuple[dict[float, float], str]:
    """The paper's accuracy in percent by SNR, and its source. Empty if it has no such row."""
    tables = tomllib.loads(resources.files(__package__).joinpath("published.toml").read_text())
    protocol, data = config["protocol"], config["data"]
    table = tables[protocol].get(data["name"])
    other_task = (
        data["name"] == "pu" and data["pu_classes"] != {"paednet": 3, "rgafnet": 14}[protocol]
    )
    if table is None or other_task or (row := table["accuracy"].get(_row_name(config))) is None:
        return {}, ""
    return dict(zip(table["snr_db"], row, strict=True)), table["source"]
