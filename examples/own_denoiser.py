"""A denoiser of your own, in front of PaEDNet's classifier.

psrmoe train --config=paednet --config.model.denoiser=custom \
  --config.model.code=examples/own_denoiser.py:Smoother
"""

import jax
from flax import nnx

import psrmoe


class Smoother(nnx.Module):
    def __init__(self, *, rngs: nnx.Rngs, size: int = 5) -> None:
        self.conv = nnx.Conv(1, 1, (size, 1), kernel_init=nnx.initializers.zeros, rngs=rngs)

    def __call__(self, maps: jax.Array) -> jax.Array:
        """From noisy `[batch, height, width]` maps, with values from 0 to 1, to clean ones."""
        return maps - self.conv(maps[..., None] - 0.5)[..., 0]


if __name__ == "__main__":
    small = {"data.window": 256, "psr.rows": 4, "psr.lags": 16, "train.steps": 100}
    overrides = {"model.denoiser": "custom", "noise.train_kinds": "white", **small}
    model = psrmoe.train("paednet:demo", model=Smoother, overrides=overrides)
    errors = model.metrics["test"][0]["diagnostics"]
    print(f"Noisy: {errors['noisy_map_mse']['mean']:.5f}")
    print(f"Restored: {errors['restored_map_mse']['mean']:.5f}")
