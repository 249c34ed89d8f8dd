"""Stride-1 convolutions that keep the size, in the form that suits each back end.

Arrays are channels-last, and kernels have odd sizes.
"""

from collections.abc import Callable

import jax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.layers import conv_cpu
from psrmoe.layers.conv_cpu import plain_convolve

Convolution = Callable[[Array, Array], Array]


def _with_gradient(
    plain: Convolution, cpu_forward: Convolution, cpu_backward: Callable
) -> Convolution:
    def forward(x: Array, kernel: Array) -> Array:
        return by_platform(x, kernel, cpu=cpu_forward, plain=plain)

    def backward(saved: tuple[Array, Array], g: Array) -> tuple[Array, Array]:
        return by_platform(
            *saved,
            g,
            cpu=cpu_backward,
            plain=lambda x, kernel, g: jax.vjp(plain, x, kernel)[1](g),
        )

    convolution = jax.custom_vjp(forward)
    convolution.defvjp(lambda x, kernel: (forward(x, kernel), (x, kernel)), backward)
    return convolution


def plain_convolve_each(x: Array, kernels: Array) -> Array:
    """XLA's own form of `convolve_each`: a grouped convolution."""
    if jax.export.is_symbolic_dim(x.shape[0]):  # An export cannot have a varying group count.
        return conv_cpu.each_by_matmul(x, kernels)
    return jax.vmap(plain_convolve)(x[:, None], kernels)[:, 0]


_convolve_2d = _with_gradient(plain_convolve, conv_cpu.forward_2d, conv_cpu.backward_2d)
_convolve_each = _with_gradient(plain_convolve_each, conv_cpu.forward_each, conv_cpu.backward_each)


def convolve(
    x: Float[Array, "batch *space inputs"], kernel: Float[Array, "*taps inputs outputs"]
) -> Float[Array, "batch *space outputs"]:
    """Convolve the whole batch by one kernel, in one or two dimensions."""
    if x.ndim == 3:
        return by_platform(x, kernel, cpu=conv_cpu.convolve_1d, plain=plain_convolve)
    # For a whole batch and other shapes, XLA's own form is the faster one.
    if x.shape[0] == 1 or 1 in kernel.shape[-2:] or conv_cpu.narrows(kernel):
        return _convolve_2d(x, kernel)
    return plain_convolve(x, kernel)


def convolve_each(
    x: Float[Array, "batch height width inputs"],
    kernels: Float[Array, "batch down across inputs outputs"],
) -> Float[Array, "batch height width outputs"]:
    """Convolve each window's map by its own kernel."""
    return _convolve_each(x, kernels)


def convolve_each_in_any_mode(x: Array, kernels: Array) -> Array:
    """`convolve_each` with no gradient of its own: slower on a CPU, but it works under `jvp`."""
    return by_platform(x, kernels, cpu=conv_cpu.each_by_matmul, plain=plain_convolve_each)
