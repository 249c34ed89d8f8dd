"""Convolutions in the form that suits each back end.

Arrays are channels-last. Those with a stride of 1 keep the size, and their kernels have odd sizes.
"""

import functools
from collections.abc import Callable

import jax
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.layers import conv_cpu, conv_gpu
from psrmoe.layers.conv_cpu import plain_convolve

Convolution = Callable[..., Array]


def _with_gradient(
    plain: Convolution, gpu: Convolution, cpu_forward: Convolution, cpu_backward: Callable
) -> Convolution:
    def forward(*arrays: Array) -> Array:
        return by_platform(*arrays, cpu=cpu_forward, gpu=gpu, plain=plain)

    def derived(form: Convolution) -> Callable:
        return lambda *given: jax.vjp(form, *given[:-1])[1](given[-1])

    def backward(saved: tuple[Array, ...], g: Array) -> tuple[Array, ...]:
        return by_platform(*saved, g, cpu=cpu_backward, gpu=derived(gpu), plain=derived(plain))

    convolution = jax.custom_vjp(forward)
    convolution.defvjp(lambda *arrays: (forward(*arrays), arrays), backward)
    return convolution


def _forward_mix(x: Array, gates: Array, experts: Array) -> Array:
    return conv_cpu.forward_each(x, conv_gpu.mixed_kernels(gates, experts, x.dtype))


def _backward_mix(x: Array, gates: Array, experts: Array, g: Array) -> tuple[Array, ...]:
    mixing = functools.partial(conv_gpu.mixed_kernels, dtype=x.dtype)
    kernels, pull_back = jax.vjp(mixing, gates, experts)
    dx, d_kernels = conv_cpu.backward_each(x, kernels, g)
    return dx, *pull_back(d_kernels)


_convolve_2d = _with_gradient(
    plain_convolve, conv_gpu.convolve, conv_cpu.forward_2d, conv_cpu.backward_2d
)
_convolve_mix = _with_gradient(conv_gpu.mix_grouped, conv_gpu.mix, _forward_mix, _backward_mix)


def convolve(
    x: Float[Array, "batch *space inputs"], kernel: Float[Array, "*taps inputs outputs"]
) -> Float[Array, "batch *space outputs"]:
    """Convolve the whole batch by one kernel, in one or two dimensions."""
    # For a whole batch and other shapes, XLA's own form is the faster one on a CPU.
    if x.ndim == 4 and (x.shape[0] == 1 or 1 in kernel.shape[-2:] or conv_cpu.narrows(kernel)):
        return _convolve_2d(x, kernel)
    on_cpu = conv_cpu.convolve_1d if x.ndim == 3 else plain_convolve
    return by_platform(x, kernel, cpu=on_cpu, gpu=conv_gpu.convolve, plain=plain_convolve)


def convolve_wide(
    x: Float[Array, "batch samples"], kernel: Float[Array, "width outputs"], stride: int
) -> Float[Array, "batch steps outputs"]:
    """Convolve one channel with a stride, padded so that there are `samples // stride` steps."""
    margin = len(kernel) - stride
    padding = margin // 2, margin - margin // 2

    def plain(x: Array, kernel: Array) -> Array:
        layout = "NWC", "WIO", "NWC"
        return lax.conv_general_dilated(
            x[..., None], kernel[:, None], (stride,), [padding], dimension_numbers=layout
        )

    def on_gpu(x: Array, kernel: Array) -> Array:
        padded = lax.pad(x, x.dtype.type(0), [(0, 0, 0), (*padding, 0)])
        return conv_gpu.convolve_strided(padded, kernel, stride)

    return by_platform(x, kernel, cpu=plain, gpu=on_gpu, plain=plain)


def convolve_mix(
    x: Float[Array, "batch height width inputs"],
    gates: Float[Array, "batch experts"],
    experts: Float[Array, "experts down across inputs outputs"],
    reverse_only: bool = True,
) -> Float[Array, "batch height width outputs"]:
    """Convolve each window's map by the sum of the experts' kernels, weighted by its gates.

    With no gradient of its own it is slower on a CPU, but it works under `jvp`.
    """
    if reverse_only:
        return _convolve_mix(x, gates, experts)
    return by_platform(
        x, gates, experts, cpu=conv_gpu.mix_by_patches, gpu=conv_gpu.mix, plain=conv_gpu.mix_grouped
    )
