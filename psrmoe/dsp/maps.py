"""Cosine similarity maps of a delay embedding (PaEDNet Eq. 6-7), whole or by lag.

Each kernel is written for one window.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from psrmoe.base.errors import InputError, whole_number
from psrmoe.base.shapes import Array, ArrayLike, Float, Real
from psrmoe.dsp.embedding import delay_coordinates, embedded_length
from psrmoe.dsp.platforms import by_platform, plain_only

# GPUs and TPUs round the operands of a matmul unless asked not to.
_EXACT = lax.Precision.HIGHEST
# Windows are scaled to this peak. Float32 then holds the squares of samples 1e30 times quieter.
_PEAK = 2.0**40
# The lag map multiplies at most this many state vectors at once by those that follow them.
_TILE = 64


@jax.custom_jvp
def _inverse_root(energy: Array) -> Array:
    return jnp.where(energy == 0, 0, lax.rsqrt(energy))


@_inverse_root.defjvp
def _inverse_root_jvp(primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """JAX's own rule gives NaN on silence, and its energy ** -1.5 underflows at this scale."""
    (energy,), (change,) = primals, tangents
    root = _inverse_root(energy)
    return root, -0.5 * root * lax.optimization_barrier(change / jnp.where(energy == 0, 1, energy))


def _with_inverse_norms(x: Array, delay: int, dimension: int) -> tuple[Array, Array]:
    """The rescaled windows, and 1 / norm of each state vector, which is 0 for a zero vector."""
    x = x.astype(jnp.float32)
    peak = lax.stop_gradient(jnp.max(jnp.abs(x), axis=-1, keepdims=True))  # No map depends on it.
    # The barrier stops XLA from merging the two factors, whose product can overflow.
    x = lax.optimization_barrier(x / jnp.where(peak == 0, 1, peak)) * _PEAK
    energy = functools.reduce(jnp.add, delay_coordinates(x * x, delay, dimension))
    return x, _inverse_root(energy)


def _stretches(x: Array, starts: ArrayLike, length: int) -> Array:
    """Slices of the last axis, stacked. As one gather, they are one kernel to compile."""
    if plain_only():  # jax2onnx gets the gather wrong.
        return jnp.stack([x[..., at : at + length] for at in np.asarray(starts).tolist()])
    return jax.vmap(lambda at: lax.dynamic_slice_in_dim(x, at, length, -1))(starts)


def _unit_vectors(x: Array, inverse_norms: Array, delay: int, dimension: int) -> Array:
    """One window's state vectors at length 1, as `[dimension, states]`."""
    return _stretches(x, delay * np.arange(dimension), len(inverse_norms)) * inverse_norms[None]


def _each_window(kernel: Callable[[Array], Array], x: Array, delay: int, dimension: int) -> Array:
    """Apply `kernel` to the unit state vectors of every window of `[..., samples]`."""
    flat = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])

    def one(x: Array, inverse_norms: Array) -> Array:
        return kernel(_unit_vectors(x, inverse_norms, delay, dimension))

    maps = jax.vmap(one)(*_with_inverse_norms(flat, delay, dimension))
    return maps.reshape(*x.shape[:-1], *maps.shape[1:])


def _checked(function: Callable) -> Callable:
    """Jit a map, whose arguments after `x` are sizes. They are checked first, for a clear error."""
    signature = inspect.signature(function)
    jitted = jax.jit(function, static_argnums=range(1, len(signature.parameters)))

    @functools.wraps(function)
    def checked(*arguments: Any, **keywords: Any) -> Array:
        sizes = signature.bind(*arguments, **keywords).arguments
        x = sizes.pop("x")
        try:
            x = x if isinstance(x, Array) else np.asarray(x)
        except ValueError:
            raise InputError("The windows in x must all have one length.") from None
        if x.ndim == 0 or not any(
            jnp.issubdtype(x.dtype, real) for real in (jnp.floating, jnp.integer)
        ):
            raise InputError("A map needs real samples along the last axis of x.")
        if x.ndim > 1 and x.shape[-1] == 1:
            raise InputError(
                f"x has shape {x.shape}, and its last axis, which must hold the samples, has "
                "length 1. Drop that axis, as in x[..., 0]."
            )
        return jitted(x, *(whole_number(name, size) for name, size in sizes.items()))

    return checked


def _grey(left: Array, right: Array) -> Array:
    """(cosine + 1) / 2 for all pairs. A row of ones puts the offset inside the matmul."""
    # jax2onnx cannot convert `jnp.pad` under `vmap`.
    left, right = (jnp.concatenate([u, jnp.ones((1, u.shape[1]), u.dtype)]) for u in (left, right))
    return jnp.matmul(0.5 * left.T, right, precision=_EXACT)


@_checked
def similarity_map(
    x: Real[ArrayLike, "*batch samples"], delay: int, dimension: int
) -> Float[Array, "*batch states states"]:
    """The grey map I = (S + 1) / 2, where S is the cosine between state vectors (Eq. 3-7).

    A zero vector has similarity 0 to everything, so grey 0.5.
    """
    x = jnp.asarray(x)
    return _each_window(lambda units: _grey(units, units), x, delay, dimension)


@_checked
def resized_map(
    x: Real[ArrayLike, "*batch samples"], delay: int, dimension: int, size: int
) -> Float[Array, "*batch size size"]:
    """`similarity_map`, resized to `size` x `size`, bilinearly and without antialiasing.

    Resizing is linear, so it is applied to the unit vectors and the full map is never built.
    """

    def kernel(units: Array) -> Array:
        # jax2onnx cannot convert `jax.image.resize` under `vmap`.
        states = units.shape[1]
        centres = np.clip((np.arange(size) + 0.5) * states / size - 0.5, 0, states - 1)
        weights = np.maximum(0, 1 - np.abs(np.arange(states)[:, None] - centres))
        units = jnp.matmul(units, weights.astype(np.float32), precision=_EXACT)
        return _grey(units, units)

    return _each_window(kernel, jnp.asarray(x), delay, dimension)


def lag_block(samples: int, delay: int, dimension: int, rows: int, lags: int) -> int:
    """The number of state vectors that one row of a lag map averages."""
    states = embedded_length(samples, delay, dimension)
    if states < rows:
        raise InputError(
            f"A window of {samples} samples is too short for the embedding: delay {delay} and "
            f"dimension {dimension} leave {states} state vectors for {rows} rows."
        )
    return states // rows


def _sums_by_lag(later: Array, in_block: np.ndarray, lags: int) -> Array:
    """The sum of a block's cosines at each lag.

    `later` is `[tiles, dimension, reach]`: each tile's unit vectors, and then those that follow.
    """
    tile, reach = in_block.shape[-1], later.shape[-1]
    own = (later[..., :tile] * in_block).reshape(-1, tile)[:, ::-1]
    # The matmul also sums over the tiles, so that it writes only one tile's worth.
    cosines = jnp.matmul(own.T, later.reshape(-1, reach), precision=_EXACT)
    # Its rows run back in time. So in rows that are one shorter, each lag is a column.
    return cosines.ravel()[tile - 1 : -1].reshape(tile, reach - 1)[:, :lags].sum(axis=0)


def _in_turn(function: Callable) -> Callable:
    return functools.partial(lax.map, function)


def _mean_by_lag(
    x: Array, delay: int, dimension: int, rows: int, lags: int, each: Callable
) -> Array:
    """The mean cosine of each block of state vectors with those 0, 1, ... steps later.

    `each` maps over the windows, and over the rows of one.
    """
    block = lag_block(x.shape[1], delay, dimension, rows, lags)
    x, inverse_norms = _with_inverse_norms(x, delay, dimension)
    states, tiles = inverse_norms.shape[1], -(-block // _TILE)
    tile = -(-block // tiles)
    starts = block * np.arange(rows)[:, None] + tile * np.arange(tiles)
    in_block = (np.arange(tiles * tile) < block).reshape(tiles, 1, tile).astype(np.float32)
    reach = 16 * -(-(tile + lags) // 16)  # Whole SIMD registers

    def of_window(window: tuple[Array, Array]) -> Array:
        units = _unit_vectors(*window, delay, dimension)
        if plain_only():
            later = _stretches(units, starts.ravel(), reach).reshape(rows, tiles, -1, reach)
            return each(lambda own: _sums_by_lag(own, in_block, lags))(later)
        return each(lambda row: _sums_by_lag(_stretches(units, row, reach), in_block, lags))(starts)

    # Vectors past the end are zero, so the pairs that do not exist add nothing to a sum.
    margins = (0, 0), (0, max(0, int(starts.max()) + reach - states))
    padded = jnp.pad(x, margins), jnp.pad(inverse_norms, margins)
    pairs = np.clip(states - np.arange(lags) - starts[:, :1], 1, block)
    return each(of_window)(padded) / pairs[None].astype(np.float32)


@_checked
def lag_map(
    x: Real[ArrayLike, "*batch samples"], delay: int, dimension: int, rows: int, lags: int
) -> Float[Array, "*batch rows lags"]:
    """The diagonals of `similarity_map`, averaged over `rows` blocks of time.

    With `block = T // rows`, cell `(r, k)` is the mean of `I[i, i + k]` over the `i` in
    `[r * block, (r + 1) * block)` that have `i + k < T`. A cell with no such `i` is 0.5.
    """
    x = jnp.asarray(x)
    flat = x.reshape(math.prod(x.shape[:-1]), x.shape[-1])

    def form(each: Callable) -> Callable[[Array], Array]:
        return lambda x: _mean_by_lag(x, delay, dimension, rows, lags, each)

    # A CPU is several times faster on one row at a time: its products stay in the cache.
    means = by_platform(flat, cpu=form(_in_turn), plain=form(jax.vmap))
    return (0.5 * means + 0.5).reshape(*x.shape[:-1], rows, lags)
