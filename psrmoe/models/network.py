"""A predictor as pure functions of its weights, so that NNX's graph is split only once."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from psrmoe.base import devices
from psrmoe.base.shapes import Array, ArrayLike
from psrmoe.layers.basic import HostRngs
from psrmoe.models.layout import Layout
from psrmoe.models.predictor import Predictor
from psrmoe.models.spec import ModelSpec

# Every variable of a predictor, under its path: "model/head/kernel".
Weights = dict[str, Array]


def _name(path: tuple) -> str:
    return "/".join(map(str, path))


def weights_of(module: nnx.Module, *filters: nnx.filterlib.Filter) -> Weights:
    """The variables and arrays of `module` that pass all of `filters`. Random streams are not."""
    state = nnx.state(module, nnx.All(nnx.Not(nnx.RngState), *filters))
    return {
        _name(path): leaf.get_value() if isinstance(leaf, nnx.Variable) else leaf
        for path, leaf in nnx.to_flat_state(state)
    }


class Network:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec

        def create() -> Predictor:
            return Predictor(spec, rngs=nnx.Rngs(0))

        # A user's model is built untraced, as their own program would. Traced, an array that is
        # not an `nnx.Variable` would be taken for a static value.
        self.abstract = create() if spec.code else nnx.eval_shape(create)
        self._graph, state = nnx.split(self.abstract)
        self._variables = list(nnx.to_flat_state(state))
        self.layout = self.layout_of()

    def layout_of(self, *filters: nnx.filterlib.Filter) -> Layout:
        return Layout({k: v.shape for k, v in weights_of(self.abstract, *filters).items()})

    @property
    def parameters(self) -> int:
        return self.layout_of(nnx.Param).size

    def initial_weights(self, seed: int) -> np.ndarray:
        """Fresh weights, packed. They are the same whichever device trains."""
        with jax.default_device(devices.host()):
            rngs = nnx.Rngs(seed) if self.spec.code else HostRngs(seed)
            weights = weights_of(Predictor(self.spec, rngs=rngs))
        return self.layout.pack(jax.device_get(weights))

    def bind(self, weights: Mapping[str, ArrayLike], key: Array | None = None) -> Predictor:
        """A predictor with these weights, in inference mode. `key` seeds its random streams."""

        def fill(number: int, path: tuple, leaf: Any) -> Any:
            if isinstance(leaf, nnx.RngKey):
                own = jax.random.fold_in(jax.random.key(0) if key is None else key, number)
                return leaf.replace(jax.random.split(own, leaf.shape))
            if isinstance(leaf, nnx.RngCount):
                return leaf.replace(jnp.zeros(leaf.shape, leaf.dtype))
            value = weights[_name(path)]
            return leaf.replace(value) if isinstance(leaf, nnx.Variable) else value

        state = [(path, fill(i, path, leaf)) for i, (path, leaf) in enumerate(self._variables)]
        predictor = nnx.merge(self._graph, nnx.from_flat_state(state))
        predictor.eval()
        return predictor
