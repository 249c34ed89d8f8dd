"""The model that a config describes."""

from collections.abc import Callable, Mapping
from typing import Any

from psrmoe.configs.plain import plain
from psrmoe.models.paednet.sizes import DenoiserSizes, MapView
from psrmoe.models.spec import ModelSpec


def model_spec(config: Mapping[str, Any], classes: int, code: Callable | None = None) -> ModelSpec:
    """`code` builds a custom model. The path in a stored config is never followed."""
    model = config["model"]
    denoiser = DenoiserSizes(
        kind=model["denoiser"],
        channels=model["denoiser_channels"],
        static_conv=model["static_conv"],
        perturbation=model["perturbation"],
        experts=model["experts"],
        active_experts=model["active_experts"],
    )
    return ModelSpec(
        name=model["name"],
        classes=classes,
        window=config["data"]["window"],
        dtype=config["train"]["dtype"],
        view=MapView(**config["psr"]),
        denoiser=None if model["denoiser"] == "none" else denoiser,
        standardize=config["data"]["standardize"],
        test_views=model["test_views"],
        crop=1.0 if config["data"]["stride"] else config["train"]["crop"],
        width=model["width"],
        adaptive_path=model["adaptive_path"],
        noisy_map=model["noisy_map"],
        code=code,
        options=plain(model["options"]),
    )
