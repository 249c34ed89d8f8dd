"""Pooling over steps that do not overlap. A remainder is dropped."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from psrmoe.base.shapes import Array, Float


def _groups(x: Array, size: int, axis: int) -> Array:
    """`axis` split in two, with the `size` steps of a group on the second."""
    count = x.shape[axis] // size
    whole = lax.slice_in_dim(x, 0, count * size, axis=axis)
    return whole.reshape(*x.shape[:axis], count, size, *x.shape[axis + 1 :])


@jax.custom_vjp
def _largest(groups: Array) -> Array:
    return functools.reduce(jnp.maximum, jnp.unstack(groups, axis=2))


def _largest_forward(groups: Array) -> tuple[Array, tuple[Array, Array]]:
    largest, *others = members = jnp.unstack(groups, axis=2)
    place = jnp.zeros(largest.shape, jnp.int32)
    # Not by equality with the maximum: XLA may compute a member twice, and round it differently.
    for i, member in enumerate(others, start=1):
        place, largest = jnp.where(member > largest, i, place), jnp.maximum(largest, member)
    return largest, (place, jnp.arange(len(members)))


def _largest_backward(saved: tuple[Array, Array], g: Array) -> tuple[Array]:
    place, places = saved
    return (jnp.where(place[:, :, None] == places[None, None, :, None], g[:, :, None], 0),)


_largest.defvjp(_largest_forward, _largest_backward)


def max_pool(
    x: Float[Array, "batch steps channels"], size: int = 2
) -> Float[Array, "batch fewer channels"]:
    """The maximum of each `size` steps. On a CPU this is faster than `reduce_window`."""
    return _largest(_groups(x, size, axis=1))


def average_pool(x: Float[Array, "batch *space channels"]) -> Float[Array, "batch *half channels"]:
    """Halve each spatial axis that is longer than 1, by averaging pairs."""
    for axis in range(1, x.ndim - 1):
        if x.shape[axis] > 1:
            first, second = jnp.unstack(_groups(x, 2, axis), axis=axis + 1)
            x = (first + second) / 2
    return x


def global_mean(x: Float[Array, "batch *space channels"]) -> Float[Array, "batch channels"]:
    """Each channel's mean, in float32."""
    return x.mean(axis=tuple(range(1, x.ndim - 1)), dtype=jnp.float32)
