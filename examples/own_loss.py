"""A model with a loss and options of its own. It also uses psrmoe's CoPaMoE layer.

psrmoe train --config=baseline:custom --config.model.code=examples/own_loss.py:FocalNet \
  --config.model.options.gamma=1.5
"""

import jax
import jax.numpy as jnp
from flax import nnx

import psrmoe
from psrmoe.layers import CoPaMoEConv
from psrmoe.models.batch import Batch
from psrmoe.models.recipe import Recipe


class FocalNet(nnx.Module):
    def __init__(
        self, classes: int, window: int, *, rngs: nnx.Rngs, width: int = 16, gamma: float = 2.0
    ) -> None:
        self.stem = nnx.Conv(1, width, kernel_size=64, strides=16, rngs=rngs)
        self.experts = CoPaMoEConv(width, 2 * width, kernel_size=(3,), rngs=rngs)
        self.norm = nnx.LayerNorm(2 * width, rngs=rngs)
        self.head = nnx.Linear(2 * width, classes, rngs=rngs)
        self.gamma = gamma

    def __call__(self, windows: jax.Array) -> jax.Array:
        x = self.experts(jnp.abs(self.stem(windows[..., None])))
        return self.head(self.norm(x.mean(axis=1)))

    def loss(self, batch: Batch, recipe: Recipe) -> dict[str, jax.Array]:
        """The focal loss, in which easy windows count less. Other entries are only logged."""
        log_p = jax.nn.log_softmax(self(batch.noisy))
        weight = jnp.maximum(1 - jnp.exp(log_p), 1e-6) ** self.gamma
        focal = -jnp.sum(batch.target * weight * log_p, axis=-1).mean()
        return {"loss": focal, "mean_weight": jnp.sum(batch.target * weight, axis=-1).mean()}


if __name__ == "__main__":
    overrides = {"model.options": {"gamma": 1.5}, "train.learning_rate": 0.01}
    model = psrmoe.train("paednet:demo", model=FocalNet, overrides=overrides)
    print(f"Accuracy at 0 dB: {model.metrics['test'][0]['accuracy']:.1%}")
