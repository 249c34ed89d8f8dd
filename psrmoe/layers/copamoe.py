"""CoPaMoE: a convolution whose kernel is a routed mix of MPO experts (PaEDNet Eq. 27-36)."""

import math

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.base.errors import InputError, whole_number
from psrmoe.base.shapes import Array, Float
from psrmoe.layers import mpo
from psrmoe.layers.basic import Dense, initial_variance, normal
from psrmoe.layers.conv import convolve, convolve_mix, plain_convolve

_MAX_BOND = 16
# Relative to the shared cores. At zero the experts would start identical, and the router idle.
_PERTURBATION = 0.1


def top_k_gates(
    probabilities: Float[Array, "batch experts"], k: int
) -> Float[Array, "batch experts"]:
    """Keep each window's k likeliest experts and zero the rest (Eq. 32).

    The kept weights are not renormalised, so the router still gets a gradient through the mass
    it gives away. Ties go to the lower index, so exactly k are kept.
    """
    mine, other = probabilities[:, :, None], probabilities[:, None, :]
    earlier = jnp.tri(probabilities.shape[-1], k=-1, dtype=bool)[None]
    rank = jnp.sum((other > mine) | ((other == mine) & earlier), axis=-1)
    return jnp.where(rank < k, probabilities, 0)


class MPOConv(nnx.Module):
    """A convolution whose kernel is a matrix product operator (Eq. 28-29).

    It takes channels-last `[batch, height, width, inputs]`, or `[batch, steps, inputs]` with a
    kernel of one size, and keeps the spatial size. It has no bias.

    Args:
        inputs: The input's channels.
        outputs: The output's channels. By default, as many.
        kernel_size: One or two odd sizes.
        reverse_only: Use hand-written gradients, which are faster on a CPU but rule out `jvp`.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int | None = None,
        kernel_size: tuple[int, ...] = (3, 3),
        *,
        reverse_only: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        inputs = whole_number("inputs", inputs)
        outputs = whole_number("outputs", inputs if outputs is None else outputs)
        sizes = kernel_size if isinstance(kernel_size, tuple | list) else [kernel_size]
        taps = tuple(whole_number("kernel_size", size) for size in sizes)
        if len(taps) not in (1, 2) or not all(size % 2 for size in taps):
            raise InputError(f"kernel_size must be one or two odd sizes, not {kernel_size}.")
        shapes = mpo.core_shapes(math.prod(taps), inputs, _MAX_BOND, outputs)
        self.variance = mpo.core_variance(shapes, initial_variance(math.prod(taps) * inputs))
        self.kernel_shape, self.reverse_only = (*taps, inputs, outputs), reverse_only
        self.cores = nnx.List([nnx.Param(normal(rngs, s, self.variance)) for s in shapes])

    def checked(self, x: Array) -> Array:
        *taps, inputs, _ = self.kernel_shape
        if x.ndim != len(taps) + 2 or x.shape[-1] != inputs:
            space = "height, width" if len(taps) == 2 else "steps"
            raise InputError(f"Expected [batch, {space}, {inputs}], channels last, not {x.shape}.")
        return jnp.asarray(x, None if jnp.issubdtype(x.dtype, jnp.floating) else jnp.float32)

    def __call__(self, x: Array) -> Array:
        x, kernel = self.checked(x), mpo.contract([core[...] for core in self.cores])
        form = convolve if self.reverse_only else plain_convolve
        return form(x, kernel.reshape(self.kernel_shape).astype(x.dtype))


class CoPaMoEConv(nnx.Module):
    """Each example is convolved once, by the gated sum of its likeliest experts (Eq. 30-32).

    It takes and gives what `MPOConv` does, and shares its arguments. Its others are:

    Args:
        experts: How many there are. Each is the shared MPO kernel with perturbed cores.
        active_experts: How many each example gets.
        perturbation: With False, every expert is the shared kernel.
    """

    def __init__(
        self,
        inputs: int,
        outputs: int | None = None,
        kernel_size: tuple[int, ...] = (3, 3),
        *,
        experts: int = 3,
        active_experts: int = 2,
        perturbation: bool = True,
        reverse_only: bool = False,
        rngs: nnx.Rngs,
    ) -> None:
        self.experts = whole_number("experts", experts)
        self.active = whole_number("active_experts", active_experts, most=self.experts)
        self.shared = MPOConv(inputs, outputs, kernel_size, reverse_only=reverse_only, rngs=rngs)
        variance = _PERTURBATION**2 * self.shared.variance
        perturbed = self.shared.cores if perturbation else ()
        self.perturbations = nnx.List(
            [nnx.Param(normal(rngs, (experts, *core.shape), variance)) for core in perturbed]
        )
        self.router = Dense(inputs, experts, rngs=rngs)

    def expert_kernels(self) -> Float[Array, "experts *taps inputs outputs"]:
        """Contract(T + A_i) for each expert i (Eq. 30)."""
        cores = [jnp.broadcast_to(t[...], (self.experts, *t.shape)) for t in self.shared.cores]
        for k, perturbation in enumerate(self.perturbations):
            cores[k] += perturbation[...]
        return mpo.contract(cores).reshape(self.experts, *self.shared.kernel_shape)

    def route(
        self, x: Float[Array, "batch *space inputs"], experts: Array | None = None
    ) -> tuple[Float[Array, "batch *space outputs"], Float[Array, "batch experts"]]:
        """The output, and the router's probabilities before the mask, as for an entropy term.

        A caller with many batches can contract `expert_kernels()` once, and pass them in.
        """
        x, experts = self.shared.checked(x), self.expert_kernels() if experts is None else experts
        if signal := x.ndim == 3:
            x, experts = x[:, None], experts[:, None]
        probabilities = jax.nn.softmax(self.router(x.mean(axis=(1, 2), dtype=jnp.float32)))
        gates = top_k_gates(probabilities, self.active)
        y = convolve_mix(x, gates, experts, self.shared.reverse_only)
        return y[:, 0] if signal else y, probabilities

    def __call__(
        self, x: Float[Array, "batch *space inputs"]
    ) -> Float[Array, "batch *space outputs"]:
        return self.route(x)[0]
