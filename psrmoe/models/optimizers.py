"""The optimisers of `train.optimizer`, on parameters that are packed into one vector."""

import collections
import math
import re
from typing import TYPE_CHECKING, Any

import jax.numpy as jnp
import optax
from jax import lax

from psrmoe.base.shapes import Array, Float
from psrmoe.dsp.platforms import by_platform
from psrmoe.models.batch import AXIS

if TYPE_CHECKING:
    from psrmoe.models.network import Layout

# Jordan's quintic, and the scale at which an orthogonal update is as large as AdamW's (Liu et al.)
_QUINTIC, _LIKE_ADAMW = (3.4445, -4.7750, 2.0315), 0.2
_ITERATIONS = 3  # The usual five cost more, and did no better on validation data.
_GAIN = 3.0  # Kernels take this much more of the learning rate than other parameters.


def orthogonalize(x: Float[Array, "kernels rows columns"]) -> Float[Array, "kernels rows columns"]:
    """Push each matrix's singular values towards 1, by Newton-Schulz iterations.

    Optax's own has a loop for each kernel, which a GPU cannot run as one graph with the step.
    """
    if x.shape[1] > x.shape[2]:
        return orthogonalize(x.mT).mT
    (a, b, c), identity = _QUINTIC, jnp.eye(x.shape[1])[None]
    x = x / (jnp.linalg.norm(x, axis=(1, 2), keepdims=True) + 1e-12)
    for _ in range(_ITERATIONS):
        gram = x @ x.mT
        x = (a * identity + b * gram + c * (gram @ gram)) @ x
    return x


def _on_every_device(stacks: list[Array]) -> list[Array]:
    return list(map(orthogonalize, stacks))


def _shared_out(stacks: list[Array]) -> list[Array]:
    """`orthogonalize` each stack on one device only. On a CPU it would take a third of a step."""
    if (count := lax.axis_size(AXIS)) == 1:
        return _on_every_device(stacks)
    costs = [stack.size * min(stack.shape[1:]) for stack in stacks]
    loads, own = [0] * count, list(stacks)
    for i in sorted(range(len(stacks)), key=lambda i: -costs[i]):
        loads[owner := loads.index(min(loads))] += costs[i]
        own[i] = lax.cond(lax.axis_index(AXIS) == owner, orthogonalize, jnp.zeros_like, stacks[i])
    return lax.psum(own, AXIS)


def kernel_matrices(layout: "Layout") -> dict[str, tuple[int, int]]:
    """Each convolution's kernel, with its size as a matrix of inputs by outputs."""
    return {
        name: (math.prod(shape[:-1]), shape[-1])
        for name, shape in layout.shapes.items()
        if (name.endswith("kernel") and len(shape) > 2) or re.search(r"/kernels/\d+$", name)
    }


def _orthogonal_updates(momenta: dict[str, Array], layout: "Layout") -> dict[str, Array]:
    """Kernels of about one size are padded and stacked. Rows of zeros change nothing."""
    sizes, groups = kernel_matrices(layout), collections.defaultdict(list)
    for name, (inputs, outputs) in sizes.items():
        groups[inputs.bit_length(), outputs].append(name)
    stacks = []
    for names in groups.values():
        most = max(sizes[name][0] for name in names)
        matrices = (momenta[name].reshape(sizes[name]) for name in names)
        stacks.append(jnp.stack([jnp.pad(m, ((0, most - len(m)), (0, 0))).T for m in matrices]))
    stacks = by_platform(stacks, cpu=_shared_out, plain=_on_every_device) if stacks else []
    return {
        name: matrix.T[: sizes[name][0]] * (_LIKE_ADAMW * math.sqrt(max(sizes[name])))
        for names, stack in zip(groups.values(), stacks, strict=True)
        for name, matrix in zip(names, jnp.unstack(stack), strict=True)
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
        for name, matrix in _orthogonal_updates(layout.unpack(nesterov), layout).items():
            directions[name] = _GAIN * (matrix.ravel() + decay * weights[name].ravel())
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
