"""A stand-in for SC-CAPSENET, built from its name alone: capsules, with squeeze-excitation."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import ConvNorm, WideConv, normal
from psrmoe.layers.norm import BatchNorm
from psrmoe.layers.pooling import max_pool
from psrmoe.models.baselines.blocks import SqueezeExcite
from psrmoe.models.net import Net

_TYPES, _PRIMARY, _CLASS_CAPSULE = 8, 8, 16
_ROUNDS = 3


def _squash(capsules: Array) -> Array:
    """Keep each capsule's direction, and bring its length below 1."""
    square = jnp.sum(capsules**2, axis=-1, keepdims=True)
    return capsules * square / (1 + square) * jax.lax.rsqrt(square + 1e-9)


class Lengths(nnx.Module):
    """Logits that are the class capsules' lengths, scaled so that a softmax can be confident."""

    def __call__(self, features: Array) -> Array:
        capsules = features.reshape(-1, features.shape[1] // _CLASS_CAPSULE, _CLASS_CAPSULE)
        return 10 * jnp.sqrt(jnp.sum(capsules**2, axis=-1) + 1e-9)


class SCCapseNet(Net):
    """Capsules of one type share their weights along time, so any window length fits."""

    shortest_window = 128

    def __init__(self, classes: int, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        self.stem, self.norm = WideConv((64,), 32, 8, rngs=rngs), BatchNorm(32)
        self.conv = ConvNorm((5,), 32, 64, rngs=rngs)
        self.attention = SqueezeExcite(64, 16, rngs=rngs)
        self.primary = ConvNorm((3,), 64, _TYPES * _PRIMARY, rngs=rngs)
        self.votes = nnx.Param(normal(rngs, (_TYPES, _PRIMARY, classes, _CLASS_CAPSULE), 0.5))
        self.head = Lengths()
        self.dtype = dtype

    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        x = jax.nn.relu(max_pool(self.norm(self.stem(windows.astype(self.dtype))), 4))
        x = self.attention(jax.nn.relu(max_pool(self.conv(x), 4)))
        steps, classes = x.shape[1], self.votes.shape[2]
        primary = _squash(self.primary(x).astype(jnp.float32).reshape(-1, steps, _TYPES, _PRIMARY))
        votes = jnp.einsum("bstp,tpcd->bstcd", primary, self.votes[...])
        agreement = jnp.zeros((*votes.shape[:-1], 1))
        for _ in range(_ROUNDS):
            shares = jax.nn.softmax(agreement, axis=3)
            capsules = _squash(jnp.sum(shares * votes, axis=(1, 2), keepdims=True) / steps)
            agreement += jnp.sum(votes * capsules, axis=-1, keepdims=True)
        return capsules.reshape(-1, classes * _CLASS_CAPSULE)
