"""The optimisers of `train.optimizer`, on parameters that are packed into one vector."""

import collections
import functools
import math
import re
from typing import Any

import jax.numpy as jnp
import optax
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.models.batch import AXIS
from psrmoe.models.layout import Layout

# Jordan's quintic, and the scale at which an orthogonal update is as large as AdamW's (Liu et al.)
_QUINTIC, _LIKE_ADAMW = (3.4445, -4.7750, 2.0315), 0.2
_ITERATIONS = 3  # The usual five cost more, and did no better on validation data.
_GAIN = 3.0  # Kernels take this much more of the learning rate than other parameters.


def orthogonalize(x: Float[Array, "kernels rows columns"]) -> Float[Array, "kernels rows columns"]:
    """Push each matrix's singular values towards 1, by Newton-Schulz iterations.

    Optax's own has a loop for each kernel, which a GPU cannot run as one graph with the step.
    """
    if x.shape[1] < x.shape[2]:
        return orthogonalize(x.mT).mT
    (a, b, c), identity = _QUINTIC, jnp.eye(x.shape[2])[None]
    x = x / (jnp.linalg.norm(x, axis=(1, 2), keepdims=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x.mT @ x
        x = x @ (a * identity + b * gram + c * (gram @ gram))
    return x


def _all_orthogonal(matrices: dict[str, Array]) -> dict[str, Array]:
    """Matrices of about one size are padded and stacked. Rows of zeros change nothing."""
    groups, results = collections.defaultdict(list), {}
    for name, matrix in matrices.items():
        groups[len(matrix).bit_length(), matrix.shape[1]].append(name)
    for names in groups.values():
        rows = {name: len(matrices[name]) for name in names}
        most = max(rows.values())
        stack = jnp.stack([jnp.pad(matrices[n], ((0, most - rows[n]), (0, 0))) for n in names])
        for name, matrix in zip(names, jnp.unstack(orthogonalize(stack)), strict=True):
            results[name] = matrix[: rows[name]]
    return results


def _shared_out(matrices: dict[str, Array]) -> dict[str, Array]:
    """Each matrix on one device only. On a CPU, all of them would take a third of a step."""
    if (count := min(lax.axis_size(AXIS), len(matrices))) <= 1:
        return _all_orthogonal(matrices)
    costs = {name: matrix.size * min(matrix.shape) for name, matrix in matrices.items()}
    shares = [Layout({}) for _ in range(count)]
    for name in sorted(costs, key=lambda name: -costs[name]):
        idlest = min(shares, key=lambda share: sum(costs[own] for own in share.shapes))
        idlest.shapes[name] = matrices[name].shape

    def work(share: Layout) -> Array:
        vector = share.pack(_all_orthogonal({name: matrices[name] for name in share.shapes}))
        return jnp.pad(vector, (0, max(other.size for other in shares) - share.size))

    own = lax.switch(lax.axis_index(AXIS), [functools.partial(work, share) for share in shares])
    vectors = lax.all_gather(own, AXIS)
    return {k: v for i, share in enumerate(shares) for k, v in share.unpack(vectors[i]).items()}


def kernel_matrices(layout: Layout) -> dict[str, tuple[int, int]]:
    """Each convolution's kernel, with its size as a matrix of inputs by outputs."""
    return {
        name: (math.prod(shape[:-1]), shape[-1])
        for name, shape in layout.shapes.items()
        if (name.endswith("kernel") and len(shape) > 2) or re.search(r"/kernels/\d+$", name)
    }


def _adamw(momentum: float, decay: float) -> optax.GradientTransformation:
    return optax.chain(optax.scale_by_adam(momentum), optax.add_decayed_weights(decay))


def _muon(momentum: float, decay: float) -> optax.GradientTransformation:
    """AdamW's direction, but for kernels the orthogonalised Nesterov momentum."""
    adamw = _adamw(momentum, decay)

    def update(gradient: Any, state: Any, params: Any = None, **given: Any) -> tuple[Any, Any]:
        (direction, state), layout = adamw.update(gradient, state, params), given["layout"]
        nesterov = momentum * optax.tree.get(state, "mu") + (1 - momentum) * gradient
        directions, weights = layout.unpack(direction), layout.unpack(params)
        momenta = layout.unpack(nesterov)
        matrices = {k: momenta[k].reshape(size) for k, size in kernel_matrices(layout).items()}
        for name, matrix in by_platform(matrices, cpu=_shared_out, plain=_all_orthogonal).items():
            step = matrix.ravel() * (_LIKE_ADAMW * math.sqrt(max(matrix.shape)))
            directions[name] = _GAIN * (step + decay * weights[name].ravel())
        return layout.pack(directions), state

    return optax.GradientTransformationExtraArgs(adamw.init, update)


def _scale_by_rate() -> optax.GradientTransformationExtraArgs:
    def update(change: Any, state: Any, params: Any = None, **given: Any) -> tuple[Any, Any]:
        return given["rate"] * change, state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)


_DIRECTIONS = {"adamw": _adamw, "muon": _muon}


def build(
    name: str, schedule: optax.Schedule, momentum: float, weight_decay: float
) -> optax.GradientTransformationExtraArgs:
    """Its `update` takes the vector's `layout`, and the `rate` by which `schedule` is multiplied.

    As an argument, the rate changes no compiled program.
    """
    return optax.chain(
        _DIRECTIONS[name](momentum, weight_decay),
        optax.scale_by_learning_rate(schedule),
        _scale_by_rate(),
    )
