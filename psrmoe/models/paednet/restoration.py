"""What a denoiser can say about itself, and how it trains when it says nothing."""

from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.models import losses
from psrmoe.models.batch import Batch
from psrmoe.models.recipe import Recipe, Terms, Update

if TYPE_CHECKING:
    from psrmoe.models.spec import ModelSpec

Maps = Float[Array, "batch height width"]


def restore(denoiser: Any, maps: Maps) -> tuple[Maps, list[Array]]:
    """The restored maps, and each router's probabilities. One with no router gives only maps."""
    return result if isinstance(result := denoiser(maps), tuple) else (result, [])


def residual_loss(model: Any, batch: Batch, recipe: Recipe) -> tuple[Maps, Terms]:
    """The restored maps, and the residual loss less the routers' entropy (PaEDNet Eq. 37)."""
    restored, routing = restore(model.denoiser, model.view(batch.noisy))
    error = losses.squared_error(restored, model.view(batch.clean)).mean()
    entropy = sum(map(losses.entropy, routing), jnp.zeros(()))
    loss = error - recipe.entropy_weight * entropy
    return restored, {"loss": loss, "squared_error": error, "entropy": entropy}


class Denoiser(nnx.Module):
    """Calling it restores maps. A user's need not derive from it."""

    @classmethod
    def from_spec(cls, spec: "ModelSpec", rngs: nnx.Rngs) -> nnx.Module:
        return cls(spec.denoiser, spec.dtype, rngs=rngs)  # type: ignore[call-arg]

    @classmethod
    def check_batch(cls, windows_a_device: int) -> None:
        """Raise an `InputError` if it cannot train on so many windows."""

    def updates(self, recipe: Recipe) -> tuple[Update, ...]:
        """What a step of the denoiser's stage does. Each loss is given the whole PaEDNet."""

        def loss(*arguments: Any) -> Terms:
            return residual_loss(*arguments)[1]

        return (recipe.update(("denoiser",), loss, recipe.denoiser_steps),)
