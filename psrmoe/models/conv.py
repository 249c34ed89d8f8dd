"""Stride-1 convolutions whose gradients are fast on a CPU too.

Arrays are channels-last, in one or two dimensions, and kernels have odd sizes. XLA's CPU back
end is slow at a kernel's gradient, and over 100 times slower at one kernel a window under `vmap`.
So on a CPU both gradients are matmuls with one matrix of patches. Other back ends use XLA's own.
"""

import itertools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

_LAYOUTS = {3: ("NWC", "WIO", "NWC"), 4: ("NHWC", "HWIO", "NHWC")}


def plain_convolve(x: Array, kernel: Array) -> Array:
    """XLA's convolution, padded to keep the size."""
    strides = (1,) * (x.ndim - 2)
    return lax.conv_general_dilated(x, kernel, strides, "SAME", dimension_numbers=_LAYOUTS[x.ndim])


def _plain_gradients(x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    return jax.vjp(plain_convolve, x, kernel)[1](g)


def _patch_gradients(x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    *taps, inputs, outputs = kernel.shape
    padded = jnp.pad(g, [(0, 0), *((n // 2, n // 2) for n in taps), (0, 0)])
    # The offsets run backwards: a tap that looks ahead in x gets its gradient from behind in g.
    shifted = [
        padded[:, *(slice(i, i + n) for i, n in zip(offset, g.shape[1:-1], strict=True))]
        for offset in itertools.product(*(reversed(range(n)) for n in taps))
    ]
    patches = jnp.concatenate(shifted, axis=-1).reshape(-1, len(shifted) * outputs)
    dx = patches @ kernel.swapaxes(-1, -2).reshape(-1, inputs)
    dw = x.reshape(-1, inputs).T @ patches
    return dx.reshape(x.shape), jnp.moveaxis(dw.reshape(inputs, *taps, outputs), 0, -2)


@jax.custom_vjp
def convolve(
    x: Float[Array, "batch *space inputs"], kernel: Float[Array, "*taps inputs outputs"]
) -> Float[Array, "batch *space outputs"]:
    """Convolve the whole batch by one kernel."""
    return plain_convolve(x, kernel)


convolve.defvjp(
    lambda x, kernel: (plain_convolve(x, kernel), (x, kernel)),
    lambda saved, g: lax.platform_dependent(
        *saved, g, cpu=_patch_gradients, default=_plain_gradients
    ),
)


def _window_by_window(on_cpu: Callable, elsewhere: Callable, *arrays: Array) -> Array:
    """Apply a function to each window: in a loop on a CPU, and all at once elsewhere."""
    return lax.platform_dependent(
        *arrays,
        cpu=lambda *arrays: lax.map(lambda window: on_cpu(*window), arrays),
        default=jax.vmap(elsewhere),
    )


@jax.custom_vjp
def convolve_each(
    x: Float[Array, "batch *space inputs"], kernels: Float[Array, "batch *taps inputs outputs"]
) -> Float[Array, "batch *space outputs"]:
    """Convolve each window by its own kernel."""
    return _window_by_window(plain_convolve, plain_convolve, x[:, None], kernels)[:, 0]


def _each_backward(saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
    x, kernels = saved
    dx, dw = _window_by_window(_patch_gradients, _plain_gradients, x[:, None], kernels, g[:, None])
    return dx[:, 0], dw


convolve_each.defvjp(lambda x, kernels: (convolve_each(x, kernels), (x, kernels)), _each_backward)
