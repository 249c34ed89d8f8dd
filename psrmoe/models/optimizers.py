"""The optimisers of `train.optimizer`, on parameters that are packed into one vector."""

import math
import re
from collections.abc import Callable
from typing import Any

import optax

from psrmoe.base.shapes import Array
from psrmoe.models.layout import Layout
from psrmoe.models.orthogonal import orthogonalize

_LIKE_ADAMW = 0.2  # The scale at which an orthogonal update is as large as AdamW's (Liu et al.)
_MUON_GAIN = 3.0  # Under `muon`, kernels take this much more of the rate than other parameters.
_WHITENED_MOMENTUM = 0.75  # At most. Whitened steps are long, so old gradients soon mislead.


def _kernels(vector: Array, layout: Layout, by_tap: bool) -> dict[str, Array]:
    """Each convolution's, as `[taps, inputs, outputs]`. Unless `by_tap`, taps count as inputs."""
    return {
        name: x.reshape(-1, *x.shape[-2:])
        if by_tap and x.ndim > 2
        else x.reshape(1, -1, x.shape[-1])
        for name, x in layout.unpack(vector).items()
        if (name.endswith("kernel") and x.ndim > 2) or re.search(r"/kernels/\d+$", name)
    }


def _adamw(momentum: float, decay: float) -> optax.GradientTransformation:
    return optax.chain(optax.scale_by_adam(momentum), optax.add_decayed_weights(decay))


def _muon(
    momentum: float, decay: float, gain: float = _MUON_GAIN, by_tap: bool = False
) -> optax.GradientTransformation:
    """AdamW's direction, but for kernels the orthogonalised Nesterov momentum."""
    adamw = _adamw(momentum, decay)

    def update(gradient: Any, state: Any, params: Any = None, **given: Any) -> tuple[Any, Any]:
        (direction, state), layout = adamw.update(gradient, state, params), given["layout"]
        nesterov = momentum * optax.tree.get(state, "mu") + (1 - momentum) * gradient
        directions, weights = layout.unpack(direction), layout.unpack(params)
        for name, kernel in orthogonalize(_kernels(nesterov, layout, by_tap)).items():
            taps, inputs, outputs = kernel.shape
            step = kernel.ravel() * (_LIKE_ADAMW * math.sqrt(max(taps * inputs, outputs)))
            directions[name] = gain * (step + decay * weights[name].ravel())
        return layout.pack(directions), state

    return optax.GradientTransformationExtraArgs(adamw.init, update)


def _whitened(momentum: float, decay: float) -> optax.GradientTransformation:
    """Muon, on kernels whose taps and inputs are whitened first.

    Neighbouring pixels of a map are much alike, and so are channels after a ReLU. A kernel's
    gradient then points along what they share, and Muon alone is slow to learn how they differ.
    """
    return _muon(min(momentum, _WHITENED_MOMENTUM), decay, gain=1.0, by_tap=True)


def _scale_by_rate() -> optax.GradientTransformationExtraArgs:
    def update(change: Any, state: Any, params: Any = None, **given: Any) -> tuple[Any, Any]:
        return given["rate"] * change, state

    return optax.GradientTransformationExtraArgs(optax.init_empty_state, update)


_DIRECTIONS: dict[str, Callable[[float, float], optax.GradientTransformation]] = {
    "adamw": _adamw,
    "muon": _muon,
    "whitened": _whitened,
}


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
