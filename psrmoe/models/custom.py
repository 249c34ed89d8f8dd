"""A researcher's own model or denoiser: how it is built, and the contract that it is held to."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.models import code
from psrmoe.models.net import Net
from psrmoe.models.network import Network, weights_of
from psrmoe.models.paednet.restoration import Denoiser, restore
from psrmoe.models.spec import ModelSpec


def _built(spec: ModelSpec, *arguments: Any, rngs: nnx.Rngs) -> nnx.Module:
    assert spec.code  # A config is refused without it.
    if not isinstance(module := spec.code(*arguments, rngs=rngs, **spec.options), nnx.Module):
        raise TypeError(f"it must give a flax.nnx.Module, not a {type(module).__name__}")
    return module


class OwnModel(Net):
    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> nnx.Module:
        return _built(spec, spec.classes, spec.window, rngs=rngs)


class OwnDenoiser(Denoiser):
    @classmethod
    def from_spec(cls, spec: ModelSpec, rngs: nnx.Rngs) -> nnx.Module:
        denoiser = _built(spec, rngs=rngs)
        maps = jax.eval_shape(spec.view, jax.ShapeDtypeStruct((3, spec.window), jnp.float32))
        restored = nnx.eval_shape(lambda own, maps: restore(own, maps)[0], denoiser, maps)
        if restored.shape != maps.shape:
            raise ValueError(
                f"maps of shape {maps.shape} must keep it, not become {restored.shape}"
            )
        return denoiser


def file_of(spec: ModelSpec) -> str:
    """In which the errors of the user's code are looked for."""
    function = getattr(spec.code, "__code__", None) or getattr(spec.code.__init__, "__code__", None)  # type: ignore[misc]
    return function.co_filename if function else "your code"


def checked_network(spec: ModelSpec) -> Network:
    """The network of `spec`. A model from the user's code is first held to the contract."""
    if spec.code is None:
        return Network(spec)
    with code.blaming(file_of(spec)):
        network = Network(spec)
        weights = weights_of(network.abstract)
        if odd := [name for name, value in weights.items() if value.dtype != jnp.float32]:
            raise TypeError(f"its arrays must be float32, but {odd[0]} is {weights[odd[0]].dtype}")
        if not network.parameters:
            raise TypeError("it has no nnx.Param to train")
        windows = jax.ShapeDtypeStruct((3, spec.window), jnp.float32)
        logits = jax.eval_shape(lambda w, x: network.bind(w).model(x), weights, windows)
        if (shape := getattr(logits, "shape", type(logits).__name__)) != (3, spec.classes):
            raise ValueError(
                f"3 windows must give logits of shape (3, {spec.classes}), not {shape}"
            )
    return network
