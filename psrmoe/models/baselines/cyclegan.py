"""CycleGAN, faithful to the original but for its size: a generator matches the DnCNN's cost."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Array, Float
from psrmoe.layers.basic import Conv
from psrmoe.models.batch import Batch
from psrmoe.models.paednet.restoration import Denoiser
from psrmoe.models.paednet.sizes import DenoiserSizes
from psrmoe.models.recipe import Recipe, Terms, Update

_RESIDUAL_BLOCKS = 6
_RATE = 1 / 3  # Of train.learning_rate, from tools/tune_rates.py
_MOMENTUM = 0.5
_CYCLE_WEIGHT, _IDENTITY_WEIGHT = 10, 5
_OTHER = {"clean": "noisy", "noisy": "clean"}


def _instance_norm(x: Array) -> Array:
    return jax.nn.standardize(x.astype(jnp.float32), axis=(1, 2)).astype(x.dtype)


class Upsampling(nnx.Module):
    """A transposed convolution of stride 2, as a 2 x 2 one that gives four pixels at a time."""

    def __init__(self, inputs: int, outputs: int, *, rngs: nnx.Rngs) -> None:
        self.conv = Conv((2, 2), inputs, 4 * outputs, rngs=rngs)

    def __call__(self, x: Array) -> Array:
        y = self.conv(x)
        _, height, width, channels = y.shape
        y = y.reshape(-1, height, width, 2, 2, channels // 4).swapaxes(2, 3)
        return y.reshape(-1, 2 * height, 2 * width, channels // 4)


class Generator(nnx.Module):
    """From one kind of map to the other, both from -1 to 1."""

    def __init__(self, base: int, *, rngs: nnx.Rngs) -> None:
        self.down = nnx.List(
            [Conv((7, 7), 1, base, rngs=rngs)]
            + [Conv((3, 3), n, 2 * n, 2, rngs=rngs) for n in (base, 2 * base)]
        )
        self.middle = nnx.List(
            [Conv((3, 3), 4 * base, 4 * base, rngs=rngs) for _ in range(2 * _RESIDUAL_BLOCKS)]
        )
        self.up = nnx.List([Upsampling(2 * n, n, rngs=rngs) for n in (2 * base, base)])
        self.last = Conv((7, 7), base, 1, bias=True, rngs=rngs)

    def __call__(self, maps: Float[Array, "batch height width"]) -> Array:
        x = maps[..., None]
        for conv in self.down:
            x = jax.nn.relu(_instance_norm(conv(x)))
        for first, second in zip(self.middle[::2], self.middle[1::2], strict=True):
            x += _instance_norm(second(jax.nn.relu(_instance_norm(first(x)))))
        for upsample in self.up:
            x = jax.nn.relu(_instance_norm(upsample(x)))
        return jnp.tanh(self.last(x))[:, : maps.shape[1], : maps.shape[2], 0]


class Critic(nnx.Module):
    """The patch discriminator: 1 for each patch that looks real, and 0 for a generated one."""

    def __init__(self, base: int, *, rngs: nnx.Rngs) -> None:
        self.first = Conv((4, 4), 1, base, 2, bias=True, rngs=rngs)
        layers = (base, 2), (2 * base, 2), (4 * base, 1)
        self.convs = nnx.List([Conv((4, 4), n, 2 * n, stride, rngs=rngs) for n, stride in layers])
        self.last = Conv((4, 4), 8 * base, 1, bias=True, rngs=rngs)

    def __call__(self, maps: Float[Array, "batch height width"]) -> Array:
        x = jax.nn.leaky_relu(self.first(maps[..., None]), 0.2)
        for conv in self.convs:
            x = jax.nn.leaky_relu(_instance_norm(conv(x)), 0.2)
        return self.last(x).astype(jnp.float32)


def _unpaired_maps(model: Any, batch: Batch) -> dict[str, Array]:
    """No window gives both a noisy map and a clean one."""
    windows = {"noisy": batch.noisy[::2], "clean": batch.clean[1::2]}
    return {k: (2 * model.view(x) - 1).astype(model.denoiser.dtype) for k, x in windows.items()}


def generator_loss(model: Any, batch: Batch, recipe: Recipe) -> Terms:
    """Least squares, with cycle and identity terms."""
    gan, real = model.denoiser, _unpaired_maps(model, batch)
    fooling = cycle = identity = jnp.zeros(())
    for kind, other in _OTHER.items():
        fake, same = jnp.split(gan.generators[kind](jnp.concatenate([real[other], real[kind]])), 2)
        fooling += jnp.mean((gan.critics[kind](fake) - 1) ** 2)
        cycle += jnp.abs(gan.generators[other](fake) - real[other]).mean(dtype=jnp.float32)
        identity += jnp.abs(same - real[kind]).mean(dtype=jnp.float32)
    loss = fooling + _CYCLE_WEIGHT * cycle + _IDENTITY_WEIGHT * identity
    return {"loss": loss, "fooling": fooling, "cycle": cycle, "identity": identity}


def critic_loss(model: Any, batch: Batch, recipe: Recipe) -> Terms:
    gan, real = model.denoiser, _unpaired_maps(model, batch)
    loss = jnp.zeros(())
    for kind, other in _OTHER.items():
        both = jnp.concatenate([real[kind], gan.generators[kind](real[other])])
        on_real, on_fake = jnp.split(gan.critics[kind](both), 2)
        loss += (jnp.mean((on_real - 1) ** 2) + jnp.mean(on_fake**2)) / 2
    return {"loss": loss}


class CycleGAN(Denoiser):
    """Each dictionary is keyed by the kind of map that its network makes, or judges."""

    def __init__(self, sizes: DenoiserSizes, dtype: str = "float32", *, rngs: nnx.Rngs) -> None:
        base, kinds = max(1, sizes.channels // 2), ("clean", "noisy")
        self.generators = nnx.Dict({kind: Generator(base, rngs=rngs) for kind in kinds})
        self.critics = nnx.Dict({kind: Critic(base, rngs=rngs) for kind in kinds})
        self.dtype = dtype

    def __call__(
        self, maps: Float[Array, "batch height width"]
    ) -> tuple[Float[Array, "batch height width"], list[Array]]:
        restored = self.generators["clean"]((2 * maps - 1).astype(self.dtype))
        return (restored.astype(jnp.float32) + 1) / 2, []

    @classmethod
    def check_batch(cls, windows_a_device: int) -> None:
        if windows_a_device % 2:
            raise InputError(
                "CycleGAN takes noisy and clean maps from alternate windows, so train.batch_size "
                f"must give each device an even number, not {windows_a_device}."
            )

    def updates(self, recipe: Recipe) -> tuple[Update, ...]:
        steps, optimizer = recipe.denoiser_steps, {"rate_factor": _RATE, "momentum": _MOMENTUM}
        return (
            recipe.update(("denoiser", "generators"), generator_loss, steps, **optimizer),
            recipe.update(("denoiser", "critics"), critic_loss, steps, **optimizer),
        )
