"""What a model's own components do with a batch, for the diagnostics and the plots."""

from typing import Any

import jax.numpy as jnp

from psrmoe.models.paednet import PaEDNet
from psrmoe.models.predictor import Predictor
from psrmoe.models.rgafnet import DUFNet, RGAFNet
from psrmoe.shapes import Array


def observe(predictor: Predictor, noisy: Array, clean: Array) -> dict[str, Any]:
    """`diagnostics`, a number a window; `activations`, arrays a window; and the first's `maps`."""
    model: Any = predictor.model
    x, maps = predictor.prepare(noisy), None
    diagnostics = {}
    # A user's own model need not offer its features. Its logits stand in for them.
    features = model.features if callable(getattr(type(model), "features", None)) else model
    activations = {"features": features(x).reshape(len(x), -1).astype(jnp.float32)}
    if isinstance(model, DUFNet):
        activations |= {"stable": model.stable(x), "adaptive": model.adaptive(x)}
    if isinstance(model, RGAFNet):
        routed = model.route(x)
        diagnostics = {"stable_weight": routed.weights[:, 0], "u": routed.u}
    if isinstance(model, PaEDNet) and model.denoiser is not None:
        truth, before = model.view(predictor.prepare(clean)), model.view(x)
        after, routing = model.denoiser(before)
        diagnostics = {
            "noisy_map_mse": jnp.mean((before - truth) ** 2, axis=(1, 2)),
            "restored_map_mse": jnp.mean((after - truth) ** 2, axis=(1, 2)),
        }
        maps = jnp.stack([truth[:1], before[:1], after[:1]], axis=1)
        if routing:
            activations["experts"] = jnp.stack(routing, axis=1)
    return {"diagnostics": diagnostics, "activations": activations, "maps": maps}
