"""A stage's pmapped program, for several steps and several runs at a time.

A state has a first axis of runs. Draws have the axes `[steps, runs, windows]`.
"""

import functools

import jax
import jax.numpy as jnp

from psrmoe.base.shapes import Array
from psrmoe.models.network import Network
from psrmoe.models.recipe import Stage
from psrmoe.training import stages
from psrmoe.training.batches import Draw
from psrmoe.training.parallel import Devices, Parallel, each


def make_steps(network: Network, stage: Stage, devices: Devices = None) -> Parallel:
    """`(state, draws, rates, counts)` to the new state, and `[steps, runs]` of each loss term.

    Each run takes only the first of the steps, by its count. So one program serves every distance
    to a validation or a checkpoint, and a run that has stopped can wait for the others.
    """
    step = stages.step_function(network, stage)

    def steps(state: stages.TrainState, draws: Draw, rates: Array, counts: Array) -> tuple:
        length, runs = draws.label.shape[:2]

        def one(state: stages.TrainState, given: tuple[Array, Draw]) -> tuple:
            after, terms = each(lambda run: step(*run), (state, given[1], rates), together=True)
            if length * runs > 1:
                keep = functools.partial(jax.vmap(jnp.where), given[0] < counts)
                after = jax.tree.map(keep, after, state)
            return after, terms

        if length > 1:
            return jax.lax.scan(one, state, (jnp.arange(length), draws))
        state, terms = one(state, jax.tree.map(lambda x: x[0], (jnp.arange(1), draws)))
        return state, jax.tree.map(lambda term: term[None], terms)

    return Parallel(steps, devices, axis=2, donate=True)
