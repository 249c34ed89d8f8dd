"""Time each CPU workaround against XLA's or Flax's own form, forward and backward.

Run `python -m benchmarks.kernels` after an upgrade of JAX. A ratio near 1 means that the
workaround can go.
"""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx

from benchmarks import timing
from psrmoe.layers import conv, conv_gpu, norm, pooling

_MAPS = (16, 8, 192)


def _flax_norm(x: jax.Array) -> jax.Array:
    return nnx.BatchNorm(x.shape[-1], rngs=nnx.Rngs(0))(x)


_CONVOLUTIONS = conv.convolve, conv.plain_convolve
# By name: our form, the plain one, and the shapes of their arguments on one of two devices.
KERNELS: dict[str, tuple[Callable, Callable, list[tuple[int, ...]]]] = {
    "a kernel a window": (
        conv.convolve_mix,
        conv_gpu.mix_grouped,
        [(*_MAPS, 16), (16, 3), (3, 3, 3, 16, 16)],
    ),
    "3 x 3, 1 to 16 channels": (*_CONVOLUTIONS, [(*_MAPS, 1), (3, 3, 1, 16)]),
    "3 x 3, 16 to 1": (*_CONVOLUTIONS, [(*_MAPS, 16), (3, 3, 16, 1)]),
    "3 x 3, 64 to 16": (*_CONVOLUTIONS, [(16, 8, 48, 64), (3, 3, 64, 16)]),
    "long 1-D kernel": (*_CONVOLUTIONS, [(32, 128, 16), (65, 16, 16)]),
    "BatchNorm": (lambda x: norm.BatchNorm(16)(x), _flax_norm, [(*_MAPS, 16)]),
    "max-pool": (
        functools.partial(pooling.max_pool, size=4),
        lambda x: nnx.max_pool(x, (4,), (4,)),
        [(32, 256, 48)],
    ),
}


def _forward_and_backward(function: Callable, arrays: list[jax.Array]) -> timing.Call:
    @jax.jit
    def both(*arrays: jax.Array) -> tuple:
        y, pullback = jax.vjp(function, *arrays)
        return y, pullback(jnp.abs(y))

    return lambda: jax.block_until_ready(both(*arrays))


def main() -> None:
    rng = np.random.default_rng(0)
    print(f"{'kernel':<26}{'ours, ms':>10}{'plain, ms':>11}{'ratio':>8}")
    for name, (ours, plain, shapes) in KERNELS.items():
        arrays = [jnp.asarray(rng.standard_normal(shape, np.float32)) for shape in shapes]
        forms = {
            "ours": _forward_and_backward(ours, arrays),
            "plain": _forward_and_backward(plain, arrays),
        }
        fast, slow = (t.seconds for t in timing.interleave(forms, rounds=2).values())
        print(f"{name:<26}{1e3 * fast:>10.2f}{1e3 * slow:>11.2f}{slow / fast:>7.1f}x", flush=True)


if __name__ == "__main__":
    main()
