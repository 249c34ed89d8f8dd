"""Convolution kernels as matrix product operators (PaEDNet Eq. 28-30).

A kernel is a matrix whose rows are (tap, input channel) and whose columns are output channels.
Both are factorised, and core k has the shape `[bond, rows_k, columns_k, next bond]`.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp

from psrmoe.base.shapes import Array, Float

Shape = tuple[int, int, int, int]


def _factors(channels: int) -> tuple[int, int]:
    low = max(n for n in range(1, math.isqrt(channels) + 1) if channels % n == 0)
    return channels // low, low


def core_shapes(taps: int, inputs: int, max_bond: int, outputs: int | None = None) -> list[Shape]:
    """Three cores: one for the taps, and two that share the channels between them."""
    (high_in, low_in), (high_out, low_out) = _factors(inputs), _factors(outputs or inputs)
    first, second = min(max_bond, taps), min(max_bond, low_in * low_out)
    return [(1, taps, 1, first), (first, high_in, high_out, second), (second, low_in, low_out, 1)]


def core_variance(shapes: Sequence[Shape], kernel_variance: float) -> float:
    """The variance of every core's entries that gives the kernel `kernel_variance`."""
    bonds = math.prod(shape[-1] for shape in shapes)
    return (kernel_variance / bonds) ** (1 / len(shapes))


def contract(cores: Sequence[Array]) -> Float[Array, "*experts rows columns"]:
    """Contract a chain of cores along its bonds (Eq. 29). Leading axes are kept."""
    matrix = cores[0][..., 0, :, :, :]
    for core in cores[1:]:
        joined = jnp.einsum("...ijd,...dkle->...ikjle", matrix, core, precision="highest")
        *experts, i, k, j, n, bond = joined.shape
        matrix = joined.reshape(*experts, i * k, j * n, bond)
    return matrix[..., 0]
