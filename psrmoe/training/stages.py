"""A stage's step, as a function of one run on one device."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
import optax
from flax import nnx

from psrmoe.base.shapes import Array
from psrmoe.layers.basic import Dropout
from psrmoe.layers.norm import BatchNorm
from psrmoe.models.batch import AXIS, Batch
from psrmoe.models.network import Network, weights_of
from psrmoe.models.recipe import Stage, Update
from psrmoe.training.batches import Draw, build_batch

# The average spans about this share of the steps so far. It evens out the luck of single steps,
# which would otherwise decide what validation keeps.
_AVERAGED_SHARE = 0.1


class TrainState(NamedTuple):
    weights: Any  # All of the network's variables, packed into one vector
    average: Any  # Their moving average, which is what gets validated and kept
    steps: Any
    optimizers: tuple  # One state an update


def initial_state(network: Network, stage: Stage, weights: np.ndarray) -> TrainState:
    sizes = [network.layout_of(nnx.Param, update.filter).size for update in stage.updates]
    states = [
        u.optimizer.init(np.zeros(n, np.float32)) for u, n in zip(stage.updates, sizes, strict=True)
    ]
    return TrainState(weights, weights.copy(), np.int32(0), tuple(states))


def _apply(
    network: Network,
    update: Update,
    weights: dict[str, Array],
    optimizer: Any,
    batch: Batch,
    rate: Array,
) -> tuple[dict[str, Array], Any, dict[str, Array]]:
    layout = network.layout_of(nnx.Param, update.filter)

    def objective(parameters: dict[str, Array]) -> tuple[Array, tuple]:
        predictor = network.bind(weights | parameters, batch.key[0])
        learning = functools.reduce(getattr, update.part, predictor.model)
        learning.train()
        # A LayerNorm has an axis_name too, which would mix the statistics of different windows.
        learning.set_attributes(BatchNorm, nnx.BatchNorm, axis_name=AXIS, raise_if_not_found=False)
        learning.set_attributes(Dropout, window_keys=batch.key, raise_if_not_found=False)
        terms = update.loss(predictor.model, batch)
        return terms["loss"], (terms, weights_of(predictor, nnx.Variable, nnx.Not(nnx.Param)))

    parameters = {name: weights[name] for name in layout.shapes}
    gradients, (terms, statistics) = jax.grad(objective, has_aux=True)(parameters)
    gradient, terms = jax.lax.pmean((layout.pack(gradients), terms), AXIS)
    vector = layout.pack(parameters)
    change, optimizer = optax.with_extra_args_support(update.optimizer).update(
        gradient, optimizer, vector, layout=layout, rate=rate
    )
    return weights | statistics | layout.unpack(vector + change), optimizer, terms


def step_function(network: Network, stage: Stage) -> Callable[[TrainState, Draw, Array], tuple]:
    """One device's part in a step: the new state, and the loss terms of the global batch."""

    def step(state: TrainState, draw: Draw, rate: Array) -> tuple[TrainState, dict[str, Array]]:
        batch = build_batch(
            draw, network.spec.classes, network.abstract.prepare, stage.augmentation
        )
        weights, optimizers = network.layout.unpack(state.weights), []
        logged: dict[str, Array] = {}
        for i, (update, optimizer) in enumerate(zip(stage.updates, state.optimizers, strict=True)):
            weights, optimizer, terms = _apply(network, update, weights, optimizer, batch, rate)
            optimizers.append(optimizer)
            logged |= {f"{name}_{i}" if i else name: value for name, value in terms.items()}
        packed = network.layout.pack(weights)
        average = state.average + (packed - state.average) / (1 + _AVERAGED_SHARE * state.steps)
        return TrainState(packed, average, state.steps + 1, tuple(optimizers)), logged

    return step
