"""What a model can say about itself, and what holds when it says nothing."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import jax.numpy as jnp
from flax import nnx

from psrmoe.base.shapes import Array, Float
from psrmoe.models.batch import Batch
from psrmoe.models.recipe import Recipe, Stage, Terms

if TYPE_CHECKING:
    from psrmoe.models.spec import ModelSpec


class Internals(NamedTuple):
    """What a model's parts do with a batch, for the diagnostics and the plots."""

    logits: Array
    diagnostics: dict[str, Array]  # A number a window
    activations: dict[str, Array]  # An array a window
    maps: Array | None = None  # The first window's clean, noisy and restored map


class Net(nnx.Module, abc.ABC):
    """A model whose logits are its `head` on its `features`. Reports plot the features by t-SNE.

    A user's model need not derive from it: `method` gives it these defaults.
    """

    shortest_window: ClassVar[int] = 1
    head: Callable[[Array], Array]

    @classmethod
    def from_spec(cls, spec: "ModelSpec", rngs: nnx.Rngs) -> nnx.Module:
        return cls(spec.classes, spec.dtype, rngs=rngs)  # type: ignore[call-arg]

    @classmethod
    def check_fits(cls, spec: "ModelSpec", windows_a_device: int, memory: int) -> None:
        """Raise an `InputError` if a step cannot work on this batch, or in `memory` bytes."""

    @abc.abstractmethod
    def features(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch features"]:
        """In float32, whatever the model's dtype."""

    def __call__(self, windows: Float[Array, "batch samples"]) -> Float[Array, "batch classes"]:
        return self.head(self.features(windows))

    def loss(self, batch: Batch, recipe: Recipe) -> Terms:
        return recipe.classification(self(batch.noisy), batch)

    def stages(self, recipe: Recipe) -> list[Stage]:
        update = recipe.update((), method(self, "loss"), recipe.steps)
        return [recipe.stage("classifier", recipe.steps, update)]

    def internals(self, noisy: Array, clean: Array) -> Internals:
        """`clean` has the first of the `noisy` windows without their noise."""
        # The logits stand in for the features of a model that offers none.
        features = getattr(type(self), "features", type(self).__call__)(self, noisy)
        features = features.reshape(len(noisy), -1).astype(jnp.float32)
        return Internals(self(noisy), {}, {"features": features})


def method(model: Any, name: str, default: type = Net) -> Callable[..., Any]:
    """The method of the model's class, or else the default one. Either takes the model first."""
    return getattr(type(model), name, getattr(default, name))
