"""Convolutions as matmuls, for a GPU, and the forms of the convolution by a mix of experts.

cuDNN's repeatable kernels are slow on so few channels, and slower still for several runs under
`vmap`, where a matmul only gains a batch axis. `benchmarks/accelerator.py` times the forms.
"""

import functools
import itertools

import jax
import jax.numpy as jnp

from psrmoe.base.shapes import Array
from psrmoe.layers import conv_cpu
from psrmoe.layers.conv_cpu import each_by_matmul, plain_convolve


def _each_by_taps(x: Array, kernels: Array) -> Array:
    """Multiply by every tap at once, then shift and add. It copies outputs, not inputs."""
    (_, height, width, inputs), (count, down, across, _, outputs) = x.shape, kernels.shape
    y = x.reshape(count, -1, inputs) @ jnp.moveaxis(kernels, 3, 1).reshape(count, inputs, -1)
    margins = (0, 0), (down // 2, down // 2), (across // 2, across // 2), (0, 0)
    y = jnp.pad(y.reshape(*x.shape[:-1], down * across * outputs), margins)
    terms = (
        y[:, i : i + height, j : j + width, tap * outputs : (tap + 1) * outputs]
        for tap, (i, j) in enumerate(itertools.product(range(down), range(across)))
    )
    return functools.reduce(jnp.add, terms)


def convolve(x: Array, kernel: Array) -> Array:
    """One kernel for the whole batch, in one or two dimensions."""
    *taps, inputs, outputs = kernel.shape
    if x.ndim == 3 and taps[0] >= conv_cpu.LONG_KERNEL:
        return conv_cpu.convolve_1d(x, kernel)
    if x.ndim == 4 and outputs <= inputs:
        return _each_by_taps(x, kernel[None])
    for axis in reversed(range(len(taps))):
        x = conv_cpu.neighbours(x, taps[axis], axis + 1)
    return (x.reshape(-1, x.shape[-1]) @ kernel.reshape(-1, outputs)).reshape(
        *x.shape[:-1], outputs
    )


def convolve_strided(x: Array, kernel: Array, stride: int) -> Array:
    """`[batch, samples]` by `[width, outputs]`, unpadded."""
    steps, pieces = (x.shape[1] - len(kernel)) // stride + 1, -(-len(kernel) // stride)
    x = jnp.pad(x, ((0, 0), (0, stride)))[:, : (steps + pieces - 1) * stride]
    x = x.reshape(-1, steps + pieces - 1, stride)
    patches = jnp.concatenate([x[:, i : i + steps] for i in range(pieces)], axis=-1)
    kernel = jnp.pad(kernel, ((0, pieces * stride - len(kernel)), (0, 0)))
    return (patches.reshape(-1, len(kernel)) @ kernel).reshape(-1, steps, kernel.shape[1])


# Each `mix_` form takes the maps, the `[batch, experts]` gates and the experts' kernels.


def mixed_kernels(gates: Array, experts: Array, dtype: jnp.dtype) -> Array:
    return jnp.einsum("be,ehwio->bhwio", gates, experts, precision="highest").astype(dtype)


def mix_grouped(x: Array, gates: Array, experts: Array) -> Array:
    """One convolution, with a group for each window."""
    if jax.export.is_symbolic_dim(x.shape[0]):  # An export cannot have a varying group count.
        return mix_by_patches(x, gates, experts)
    return jax.vmap(plain_convolve)(x[:, None], mixed_kernels(gates, experts, x.dtype))[:, 0]


def mix_by_patches(x: Array, gates: Array, experts: Array) -> Array:
    return each_by_matmul(x, mixed_kernels(gates, experts, x.dtype))


def mix_by_taps(x: Array, gates: Array, experts: Array) -> Array:
    return _each_by_taps(x, mixed_kernels(gates, experts, x.dtype))


def mix_of_all(x: Array, gates: Array, experts: Array) -> Array:
    """One convolution by every expert, whose outputs the gates then mask."""
    side_by_side = jnp.concatenate(jnp.unstack(experts), axis=-1).astype(x.dtype)
    outputs = jnp.split(plain_convolve(x, side_by_side), len(experts), axis=-1)
    terms = (y * gates[:, i, None, None, None].astype(x.dtype) for i, y in enumerate(outputs))
    return functools.reduce(jnp.add, terms)


MIX_FORMS = {
    "taps": mix_by_taps,
    "patches": mix_by_patches,
    "grouped": mix_grouped,
    "all experts": mix_of_all,
}
# Inside `with mix_form(NAME)`, a GPU's programs are traced with that one.
mix_form = jax.make_user_context(default_value="taps")


def mix(x: Array, gates: Array, experts: Array) -> Array:
    return MIX_FORMS[mix_form.value](x, gates, experts)
