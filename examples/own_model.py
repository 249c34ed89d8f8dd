"""A model of your own, in plain Flax NNX. psrmoe needs no edit to train it:

psrmoe train --config=baseline:custom --config.model.code=examples/own_model.py:TinyCNN
"""

import jax
from flax import nnx


class TinyCNN(nnx.Module):
    def __init__(self, classes: int, window: int, *, rngs: nnx.Rngs) -> None:
        self.conv = nnx.Conv(1, 32, kernel_size=64, strides=8, use_bias=False, rngs=rngs)
        # Flax's default momentum, 0.99, leaves stale statistics after a short run.
        self.norm = nnx.BatchNorm(32, momentum=0.9, rngs=rngs)
        self.feature_norm = nnx.LayerNorm(32, rngs=rngs)
        self.dropout = nnx.Dropout(0.1, rngs=rngs)
        self.head = nnx.Linear(32, classes, rngs=rngs)

    def features(self, windows: jax.Array) -> jax.Array:
        """Optional: what the report's t-SNE shows. Without it, it shows the logits."""
        x = nnx.relu(self.norm(self.conv(windows[..., None])))
        return self.feature_norm(x.mean(axis=1))

    def __call__(self, windows: jax.Array) -> jax.Array:
        """From standardised `[batch, window]` samples to `[batch, classes]` logits."""
        return self.head(self.dropout(self.features(windows)))
