"""Even out the directions of kernels' updates, by Newton-Schulz iterations.

A kernel is `[taps, inputs, outputs]`. With one tap, it is the matrix that Muon orthogonalises.
"""

import collections
import functools

import jax.numpy as jnp
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.models.batch import AXIS
from psrmoe.models.layout import Layout

Kernels = dict[str, Array]
_QUINTIC = 3.4445, -4.7750, 2.0315  # Jordan's
_ITERATIONS = 3  # The usual five cost more, and did no better on validation data.


def _factor(gram: Float[Array, "kernels size size"]) -> Float[Array, "kernels size size"]:
    """What one iteration multiplies a matrix by, from its Gram matrix."""
    a, b, c = _QUINTIC
    return a * jnp.eye(gram.shape[1])[None] + b * gram + c * (gram @ gram)


def _unit(x: Array) -> Array:
    return x / (jnp.linalg.norm(x, axis=(1, 2), keepdims=True) + 1e-12)


def _orthogonal(x: Float[Array, "kernels rows columns"]) -> Float[Array, "kernels rows columns"]:
    """Push each matrix's singular values towards 1.

    Optax's own has a loop for each kernel, which a GPU cannot run as one graph with the step.
    """
    if x.shape[1] < x.shape[2]:
        return _orthogonal(x.mT).mT
    x = _unit(x)
    for _ in range(_ITERATIONS):
        x = x @ _factor(x.mT @ x)
    return x


def _whitened(stack: Array, axis: int) -> Array:
    """Divide each kernel by its Gram matrix along one axis.

    Two iterations give a damped inverse root, which lifts no direction by more than twelve times.
    """
    moved = jnp.moveaxis(stack, axis, 1)
    x = _unit(moved.reshape(*moved.shape[:2], -1))
    first = _factor(gram := x @ x.mT)
    root = _factor(first @ gram @ first) @ first
    return jnp.moveaxis((root @ root @ x).reshape(moved.shape), 1, axis)


def _on_this_device(kernels: Kernels) -> Kernels:
    """Kernels of about one size are padded and stacked. Inputs of zeros change nothing."""
    groups: dict[tuple[int, int, int], dict[str, int]] = collections.defaultdict(dict)
    results = {}
    for name, kernel in kernels.items():
        taps, inputs, outputs = kernel.shape
        size = inputs.bit_length() if taps == 1 else 0  # Whitening costs most to compile.
        groups[taps, size, outputs][name] = inputs
    for (taps, _, outputs), inputs_of in groups.items():
        most = max(inputs_of.values())
        stack = jnp.stack(
            [jnp.pad(kernels[k], ((0, 0), (0, most - n), (0, 0))) for k, n in inputs_of.items()]
        )
        if taps > 1:
            stack = _whitened(_whitened(stack, axis=1), axis=2)
        stack = _orthogonal(stack.reshape(len(stack), -1, outputs)).reshape(stack.shape)
        for (name, inputs), kernel in zip(inputs_of.items(), jnp.unstack(stack), strict=True):
            results[name] = kernel[:, :inputs]
    return results


def _shared_out(kernels: Kernels) -> Kernels:
    """Each kernel on one device only. On a CPU, all of them would take a third of a step."""
    if (count := min(lax.axis_size(AXIS), len(kernels))) <= 1:
        return _on_this_device(kernels)
    costs = {name: kernel.size * min(kernel.shape[1:]) for name, kernel in kernels.items()}
    shares = [Layout({}) for _ in range(count)]
    for name in sorted(costs, key=lambda name: -costs[name]):
        idlest = min(shares, key=lambda share: sum(costs[own] for own in share.shapes))
        idlest.shapes[name] = kernels[name].shape

    def work(share: Layout) -> Array:
        vector = share.pack(_on_this_device({name: kernels[name] for name in share.shapes}))
        return jnp.pad(vector, (0, max(other.size for other in shares) - share.size))

    own = lax.switch(lax.axis_index(AXIS), [functools.partial(work, share) for share in shares])
    vectors = lax.all_gather(own, AXIS)
    return {k: v for i, share in enumerate(shares) for k, v in share.unpack(vectors[i]).items()}


def orthogonalize(kernels: Kernels) -> Kernels:
    """Orthogonalise each. One with several taps is first whitened along those and its inputs."""
    return by_platform(kernels, cpu=_shared_out, plain=_on_this_device)
