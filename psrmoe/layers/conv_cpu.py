"""Stride-1 convolutions, rearranged so that XLA's CPU back end runs them near its matmul speed.

It is slow where a layer has few channels, and at a kernel's gradient inside a loop. So taps are
moved into the channels, and a kernel's gradient is one matmul. `benchmarks/kernels.py` times each
form here against XLA's own.
"""

import functools
import itertools

import jax.numpy as jnp
import numpy as np
from jax import lax

from psrmoe.base.shapes import Array

_LAYOUTS = {3: ("NWC", "WIO", "NWC"), 4: ("NHWC", "HWIO", "NHWC")}
# XLA's own 2-D form is fast once either side has over 16 channels.
_NARROW = 16
LONG_KERNEL = 33
_BLOCK = 128


def plain_convolve(x: Array, kernel: Array, stride: int = 1) -> Array:
    """XLA's own convolution, padded so that only the stride changes the size."""
    strides = (stride,) * (x.ndim - 2)
    return lax.conv_general_dilated(x, kernel, strides, "SAME", dimension_numbers=_LAYOUTS[x.ndim])


def _convolve_by_dft(x: Array, kernel: Array) -> Array:
    """A product of spectra. The DFTs are matmuls, as is the mix of channels at each frequency."""
    (batch, steps, inputs), (taps, _, outputs) = x.shape, kernel.shape
    size = (steps + taps // 2) | 1  # Nothing wraps round, and there is no Nyquist bin.
    bins = size // 2 + 1

    def basis(times: np.ndarray) -> np.ndarray:
        angles = 2 * np.pi * np.outer(np.arange(bins), times) / size
        return np.stack([np.cos(angles), -np.sin(angles)], axis=1).reshape(2 * bins, -1)

    forward = basis(np.arange(steps))
    # Each bin but the first also stands for its mirror image.
    inverse = forward.T * np.where(np.arange(2 * bins) < 2, 1, 2) / size
    response = basis(taps // 2 - np.arange(taps)).astype(x.dtype) @ kernel.reshape(taps, -1)
    real, imaginary = jnp.unstack(response.reshape(bins, 2, inputs, outputs), axis=1)
    mix = jnp.block([[real, imaginary], [-imaginary, real]])
    # The channels stay last throughout, as a CPU is slow to move single numbers.
    spectra = forward.astype(x.dtype) @ x.swapaxes(0, 1).reshape(steps, -1)
    spectra = spectra.reshape(bins, 2, batch, inputs).swapaxes(1, 2).reshape(bins, batch, -1) @ mix
    spectra = spectra.reshape(bins, batch, 2, outputs).swapaxes(1, 2).reshape(2 * bins, -1)
    return (inverse.astype(x.dtype) @ spectra).reshape(steps, batch, outputs).swapaxes(0, 1)


def convolve_1d(x: Array, kernel: Array) -> Array:
    """A long kernel goes through a DFT, in blocks that overlap if the signal is long too."""
    (batch, steps, inputs), margin = x.shape, len(kernel) // 2
    if len(kernel) < LONG_KERNEL:
        return plain_convolve(x, kernel)
    if steps <= 2 * _BLOCK:
        return _convolve_by_dft(x, kernel)
    padded = jnp.pad(x, ((0, 0), (margin, margin + -steps % _BLOCK), (0, 0)))
    blocks = [padded[:, at : at + _BLOCK + 2 * margin] for at in range(0, steps, _BLOCK)]
    y = _convolve_by_dft(jnp.stack(blocks, axis=1).reshape(-1, _BLOCK + 2 * margin, inputs), kernel)
    return y[:, margin:-margin].reshape(batch, -1, y.shape[-1])[:, :steps]


def neighbours(x: Array, taps: int, axis: int) -> Array:
    """Each position's `taps` nearest along `axis`, side by side as channels."""
    padded = jnp.pad(x, [(taps // 2, taps // 2) if i == axis else (0, 0) for i in range(x.ndim)])
    shifted = [lax.slice_in_dim(padded, i, i + x.shape[axis], axis=axis) for i in range(taps)]
    return jnp.concatenate(shifted, axis=-1)


def _patches(x: Array, down: int, across: int) -> Array:
    return neighbours(neighbours(x, across, 2), down, 1)


def _seen_by_tap(plane: Array, tap: tuple[int, int], taps: tuple[int, ...]) -> Array:
    """One channel, `[batch, height, width]`, as one tap of the kernel sees it."""
    padded = jnp.pad(plane, [(0, 0), *((n // 2, n // 2) for n in taps)])
    return padded[:, tap[0] : tap[0] + plane.shape[1], tap[1] : tap[1] + plane.shape[2]]


def _each_tap(kernel: Array) -> list[tuple[int, int]]:
    return list(itertools.product(range(kernel.shape[0]), range(kernel.shape[1])))


def _rows(x: Array) -> Array:
    return x.reshape(-1, x.shape[-1])


def forward_2d(x: Array, kernel: Array) -> Array:
    down, across, inputs, outputs = kernel.shape
    if inputs == 1:
        terms = (
            _seen_by_tap(x[..., 0], tap, (down, across))[..., None] * kernel[tap][None, None]
            for tap in _each_tap(kernel)
        )
        return functools.reduce(jnp.add, terms)
    if outputs == 1:
        planes = (kernel.reshape(-1, inputs) @ _rows(x).T).reshape(down, across, *x.shape[:-1])
        terms = (_seen_by_tap(planes[tap], tap, (down, across)) for tap in _each_tap(kernel))
        return functools.reduce(jnp.add, terms)[..., None]
    if max(inputs, outputs) <= _NARROW:
        return plain_convolve(neighbours(x, across, 2), kernel.reshape(down, 1, -1, outputs))
    return plain_convolve(x, kernel)


def narrows(kernel: Array) -> bool:
    """Whether there are so few outputs that a copy of their gradient for each tap is cheap."""
    return kernel.shape[-2] >= 2 * kernel.shape[-1]


def _kernel_gradient(x: Array, kernel: Array, g: Array) -> Array:
    """A tap that looks ahead in x looks behind in g, so shifts of g give the taps in reverse."""
    down, across, inputs, outputs = kernel.shape
    if 1 in (inputs, outputs):
        plane, other = (x, g) if inputs == 1 else (g, x)
        seen = [_seen_by_tap(plane[..., 0], tap, (down, across)) for tap in _each_tap(kernel)]
        dw = (jnp.stack(seen).reshape(len(seen), -1) @ _rows(other)).reshape(kernel.shape)
        return dw if inputs == 1 else dw[::-1, ::-1]
    # Shifting x down and g across gives all nine taps from two 3-fold copies, not one 9-fold.
    dw = _rows(neighbours(x, down, 1)).T @ _rows(neighbours(g, across, 2))
    return dw.reshape(down, inputs, across, outputs).swapaxes(1, 2)[:, ::-1]


def backward_2d(x: Array, kernel: Array, g: Array) -> tuple[Array, Array]:
    down, across, inputs, outputs = kernel.shape
    mirrored = kernel[::-1, ::-1].swapaxes(2, 3)
    if outputs == 1 or not narrows(kernel):
        return forward_2d(g, mirrored), _kernel_gradient(x, kernel, g)
    patches = _rows(_patches(g, down, across))
    dw = (_rows(x).T @ patches).reshape(inputs, down, across, outputs)
    return (patches @ _rows(mirrored)).reshape(x.shape), jnp.moveaxis(dw, 0, 2)[::-1, ::-1]


def forward_each(x: Array, kernels: Array) -> Array:
    """One kernel a window, in a loop. Under `vmap` it is over ten times slower."""
    if x.shape[0] == 1:
        return forward_2d(x, kernels[0])
    return lax.map(lambda own: forward_2d(own[0][None], own[1])[0], (x, kernels))


def backward_each(x: Array, kernels: Array, g: Array) -> tuple[Array, Array]:
    def one(own: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        dx, dw = backward_2d(own[0][None], own[1], own[2][None])
        return dx[0], dw

    return lax.map(one, (x, kernels, g))


def each_by_matmul(x: Array, kernels: Array) -> Array:
    """One kernel a window, as a batched matmul of patches. It needs no loop and no groups."""
    (_, height, width, inputs), (_, down, across, _, outputs) = x.shape, kernels.shape
    size = down * across * inputs
    patches = _patches(x, down, across).reshape(-1, height * width, size)
    y = patches @ kernels.reshape(-1, size, outputs)
    return y.reshape(-1, height, width, outputs)
