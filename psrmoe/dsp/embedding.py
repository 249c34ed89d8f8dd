"""Delay embedding, the first step of phase-space reconstruction (PaEDNet Eq. 3-5)."""

import jax.numpy as jnp

from psrmoe.base.errors import InputError
from psrmoe.base.shapes import Array, Float


def embedded_length(samples: int, delay: int, dimension: int) -> int:
    """The number of state vectors, T = N - (m - 1) * tau (Eq. 5)."""
    if delay < 1 or dimension < 1:
        raise InputError(f"The delay ({delay}) and dimension ({dimension}) must be at least 1.")
    span = (dimension - 1) * delay + 1
    if samples < span:
        raise InputError(
            f"A window of {samples} samples is too short for the embedding: one state vector "
            f"with delay {delay} and dimension {dimension} spans {span} samples."
        )
    return samples - span + 1


def delay_coordinates(
    x: Float[Array, "*batch samples"], delay: int, dimension: int
) -> list[Float[Array, "*batch states"]]:
    """The columns of the trajectory matrix: x(t), x(t + tau), ..., x(t + (m - 1) * tau)."""
    states = embedded_length(x.shape[-1], delay, dimension)
    return [x[..., j * delay : j * delay + states] for j in range(dimension)]


def delay_embed(
    x: Float[Array, "*batch samples"], delay: int, dimension: int
) -> Float[Array, "*batch states dimension"]:
    """The trajectory matrix, with one state vector a row (Eq. 3-4)."""
    return jnp.stack(delay_coordinates(x, delay, dimension), axis=-1)
