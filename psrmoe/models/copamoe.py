"""CoPaMoE: a convolution whose kernel is a routed mix of MPO experts (PaEDNet Eq. 27-36)."""

import jax
import jax.numpy as jnp
from flax import nnx

from psrmoe.models import mpo
from psrmoe.models.conv import convolve, convolve_each
from psrmoe.models.layers import Dense, initial_variance, normal
from psrmoe.shapes import Array, Float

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
    """A 3 x 3 convolution by the shared MPO kernel alone: the paper's static-conv ablation."""

    def __init__(self, channels: int, *, rngs: nnx.Rngs) -> None:
        shapes = mpo.core_shapes(9, channels, _MAX_BOND)
        self.variance = mpo.core_variance(shapes, initial_variance(9 * channels))
        self.kernel_shape = (3, 3, channels, channels)
        self.cores = nnx.List([nnx.Param(normal(rngs, s, self.variance)) for s in shapes])

    def __call__(self, x: Array) -> Array:
        kernel = mpo.contract([core[...] for core in self.cores])
        return convolve(x, kernel.reshape(self.kernel_shape).astype(x.dtype))


class CoPaMoEConv(nnx.Module):
    """Each window is convolved once, by the gated sum of its `active` likeliest experts."""

    def __init__(
        self, channels: int, experts: int, active: int, *, perturbation: bool, rngs: nnx.Rngs
    ) -> None:
        self.shared = MPOConv(channels, rngs=rngs)
        variance = _PERTURBATION**2 * self.shared.variance
        self.perturbations = nnx.List(
            [
                nnx.Param(normal(rngs, (experts, *core.shape), variance))
                for core in self.shared.cores
            ]
            if perturbation
            else []
        )
        self.router = Dense(channels, experts, rngs=rngs)
        self.experts, self.active = experts, active

    def expert_kernels(self) -> Float[Array, "experts 3 3 channels channels"]:
        """Contract(T + A_i) for each expert i (Eq. 30)."""
        cores = [jnp.broadcast_to(t[...], (self.experts, *t.shape)) for t in self.shared.cores]
        for k, perturbation in enumerate(self.perturbations):
            cores[k] += perturbation[...]
        return mpo.contract(cores).reshape(self.experts, *self.shared.kernel_shape)

    def __call__(
        self, x: Float[Array, "batch height width channels"], experts: Array | None = None
    ) -> tuple[Float[Array, "batch height width channels"], Float[Array, "batch experts"]]:
        """The convolved maps, and the router's probabilities before the mask (Eq. 31-32).

        A caller with many batches can contract `expert_kernels()` once, and pass them in.
        """
        experts = self.expert_kernels() if experts is None else experts
        probabilities = jax.nn.softmax(self.router(x.mean(axis=(1, 2), dtype=jnp.float32)))
        gates = top_k_gates(probabilities, self.active)
        kernels = jnp.einsum("be,ehwio->bhwio", gates, experts, precision="highest")
        return convolve_each(x, kernels.astype(x.dtype)), probabilities
